"""A build for the tests: `scripted.py KIND --mlagents-port N`. It does what ours never does."""

import os
import sys
import time

import cv2
import numpy as np

from sim2real_bridges.unity import protocol
from sim2real_bridges.unity.player import play

PERIOD, NAME = 3, "Walker?team=0"


def png(rgb):
    return cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()


def floats(name, values, properties):
    packed = np.asarray(values, "<f4").tobytes()
    shape = np.shape(values)
    return {"name": name, "shape": shape, "properties": properties, "floats": {"packed": packed}}


class Staggered:
    """Agent i decides at ticks i, i + 3, and so on, and earns its continuous action at each tick.

    Agent 0 fails at tick 10 and agent 1 runs out of time at tick 20, both between decisions.
    """

    def __init__(self, kind):
        self.kind = kind

    def greeting(self):
        return {"greeting": {"version": "2.0.0" if self.kind == "newer" else "1.5.0"}}

    def answer(self, given):
        if given.HasField("welcome"):
            return {}
        if given.order.command == protocol.RESET:
            self.tick, self.held, self.earned = 0, np.zeros((3, 3)), np.zeros(3)
        else:
            for action in (action for plan in given.order.plans for action in plan.moves.actions):
                assert action.old[:] == action.continuous[:] + action.discrete[:]
                self.held[self.tick % PERIOD] = action.old[:]
            self.tick, self.earned = self.tick + 1, self.earned + self.held[:, 0]
        if self.tick == 9 and self.kind == "dying":
            print("out of memory", flush=True)
            os._exit(3)
        if self.tick == 9 and self.kind == "hanging":
            time.sleep(600)
        endings = {10: [(0, False)], 20: [(1, True)]}.get(self.tick, [])
        agents = [self.agent(i) | {"done": True, "interrupted": late} for i, late in endings]
        agents.append(self.agent(self.tick % PERIOD))
        behavior = {"name": NAME, "actions": {"continuous": 1, "discrete": 2, "branches": [2, 3]}}
        return {
            "report": {"teams": [{"behavior": NAME, "members": {"agents": agents}}]},
            "greeting": {"behaviors": [behavior]},
        }

    def agent(self, index):
        rng = np.random.default_rng([self.tick * (self.kind != "frozen"), index])
        frames = rng.integers(256, size=(2, 16, 20, 3), dtype=np.uint8)
        if self.kind == "blind":
            frames[:] = 205
        joined = {"is_png": 1, "pngs": b"".join(map(png, frames)), "properties": (1, 2, 2)}
        observations = [
            {"name": "greys", "shape": (2, 16, 20), "mapping": [0, 0, 0, 1, 1, 1]} | joined,
            {"name": "rgba", "shape": (4, 16, 20), "mapping": [0, 1, 2, 3, -1, -1]} | joined,
            floats("chw", frames[0].transpose(2, 0, 1) / 255, (1, 2, 2)),
            floats("hwc", frames[0] / 255, (2, 2, 1)),
            floats("state", [self.tick, *self.held[index]], (1,)),
        ]
        reward, self.earned[index] = self.earned[index], 0
        forbidden = [False, False, index == 1, False, False]
        return {
            "id": 7 + index,
            "reward": reward,
            "observations": observations,
            "forbidden": forbidden,
        }


if __name__ == "__main__":
    if sys.argv[1] == "silent":
        time.sleep(600)
    play(Staggered(sys.argv[1]), int(sys.argv[sys.argv.index("--mlagents-port") + 1]))
