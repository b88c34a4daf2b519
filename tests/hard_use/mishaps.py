"""Kills writers, or fills their disk: `mishaps.py FOLDER`. Forking spares each the imports."""

import itertools
import os
import resource
import signal
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

from sim2real_agents import recording
from sim2real_agents.training import run
from sim2real_envs import TASKS, UsageError

FOLDER, ENV = Path(sys.argv[1]), gym.make(TASKS["line"], image_size=(16, 200))
PICTURE = np.random.default_rng(0).integers(256, size=(16, 200, 3), dtype=np.uint8)
run._CHECKPOINT_EVERY_S = 0


def checkpoint(folder, done):
    """As every phase of `train` and `adapt` does."""
    weights = np.zeros(500_000)
    with run.Run(folder, {}).phase("phase", {"weights": weights}, 0, 10**9) as reached:
        for step in itertools.count(1):
            weights[:] = step
            reached(step)
            done()


def checkpointed(folder):
    weights = np.zeros(500_000)
    step = run.Run(folder, {}, resume=True).restore("phase", {"weights": weights})
    assert (weights == step).all()
    return step


def record(folder, done):
    recorder = recording.Recorder(folder, ENV)
    for frame in itertools.count(1):
        recorder.add(PICTURE, np.ones(4), 0.0, False, PICTURE, 0.1)
        done()
        if frame % 7 == 0:
            recorder.save()
            time.sleep(0.01)


def recorded(folder):
    frames = recording.describe(folder)["frames"]
    recording.Recorder(folder, ENV).close()  # as the next teleop does
    assert len(recording.demonstrations(folder, ENV)[1]) == frames
    return frames


def survive(write, read, folder, delay_s):
    """Whatever the writer was told is done can be read. With no delay, its disk fills up."""
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        count = itertools.count(1)

        def done():
            os.write(theirs, b".")
            if next(count) == 10 and not delay_s:
                resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

        try:
            write(folder, done)
        except (OSError, UsageError):
            os._exit(0)
        finally:
            os._exit(1)
    os.close(theirs)
    with os.fdopen(ours, "rb", 0) as pipe:
        pipe.read(1)
        if delay_s:
            time.sleep(delay_s)
            os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == (signal.SIGKILL if delay_s else 0)
        return 1 + len(pipe.readall()), folder, read


# All forks come first, because reading starts threads.
outcomes = [
    survive(write, read, FOLDER / f"{write.__name__}-{index}", delay_s)
    for write, read in ((checkpoint, checkpointed), (record, recorded))
    for index, delay_s in enumerate([0, *np.random.default_rng(0).uniform(0.001, 0.15, 15)])
]
for promised, folder, read in outcomes:
    assert promised <= read(folder) <= promised + 1, folder
