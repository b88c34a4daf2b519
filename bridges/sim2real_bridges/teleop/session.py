"""A person at the controls, with or without a policy to take over from."""

import contextlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pygame

from sim2real_agents import Policy
from sim2real_agents.recording import Recorder
from sim2real_envs.detective.tracker import ScoreTracker, SimulatedTracker
from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.errors import check_count, check_range, closed_on_failure
from sim2real_wrappers.stages.clues import Clues
from sim2real_wrappers.stages.stage import find_stage

from ..robot.bridge import RobotBridge
from ..waiting import terminate_as_interrupt
from .window import Window


class Session:
    """Steps an env by the window's controls, and records.

    With a policy, only the frames in which the person takes over are recorded.
    Standing still is a wait, once an episode's driving has begun. Before that the person is only
    getting ready, which would teach a clone never to start.
    """

    def __init__(
        self, env: gym.Env, policy: Policy | None, recorder: Recorder, seeds: Iterator[int]
    ) -> None:
        self._env, self._base, self._policy = env, camera_env(env), policy
        self._recorder, self._seeds, self._is_new = recorder, seeds, True
        self._has_begun = False
        self._observation: Any = None
        self._picture: Any = None
        self._info: dict[str, Any] = {}
        self._is_robot = isinstance(self._base, RobotBridge)
        self._base.follow(None)
        self._clues, tracker = find_stage(env, Clues), self._base.score_tracker
        self._headings = tracker.contexts if isinstance(tracker, ScoreTracker) else ()
        self._npcs = tracker if isinstance(tracker, SimulatedTracker) else None
        self.commands = {"record", "save", "discard", "restart"}
        self.commands |= {"policy"} if policy else set()
        self.commands |= {"freeze"} if self._npcs else set()
        # A real robot stands still until it is told to drive.
        self._lit = {"policy"} if policy and not self._is_robot else set()

    def run(self, window: Window, keeps_still: bool) -> None:
        base, controls, clock = self._base, window.controls, pygame.time.Clock()
        if not self._is_robot:  # compile now, so that the window never hangs
            self._env.reset()
            self._env.step(self._by_hand(np.zeros(4)))
        self._restart()
        window.open()
        window.draw(self._picture, np.zeros(2), self._lit, [])  # the first is slow
        while "quit" not in (commands := window.commands()):
            for command in commands:
                self._obey(command)
            action = self._by_hand(controls.axes)
            is_by_hand = controls.is_touched or "policy" not in self._lit
            if self._policy and not is_by_hand:
                action, _ = self._policy.predict(self._observation, episode_start=self._is_new)
            picture, before = self._picture, self._info
            self._has_begun |= controls.is_touched or not is_by_hand
            self._observation, reward, terminated, truncated, self._info = self._env.step(action)
            self._picture, self._is_new = base.draw("colour"), False
            if "record" in self._lit and is_by_hand and (self._has_begun or keeps_still):
                step_s = (
                    self._info["time_s"] - before["time_s"] if self._is_robot else 1 / base.rate_hz
                )
                self._recorder.add(
                    picture, action, float(reward), terminated, self._picture, step_s
                )
            else:
                self._recorder.skip()
            stick = action[[1 if base.control == "waypoint" else -1, 0]]
            window.draw(picture, stick, self._lit, self._status(is_by_hand))
            if self._is_robot and (terminated or truncated):
                return
            if terminated or truncated:
                self._restart()
            clock.tick(0 if self._is_robot else base.rate_hz)  # a robot's step keeps its own time

    def _by_hand(self, axes: np.ndarray) -> np.ndarray:
        if self._base.control == "waypoint":  # the robot turns towards the point by itself
            axes[1] = np.clip(axes[1] + axes[3], -1, 1)
        return axes[self._base.robot.action_axes(self._base.control)].astype(np.float32)

    def _obey(self, command: str) -> None:
        if command in ("let go", "restart") and self._is_robot:
            self._lit.discard("policy")  # nobody may be able to take over from it
        if command == "let go":
            self._has_begun = False
        elif command == "restart":
            self._restart()
        elif command in ("save", "discard"):
            self._recorder.save() if command == "save" else self._recorder.discard()
            self._lit.discard("record")
        elif command in self.commands:
            self._lit ^= {command}
        if command == "freeze" and self._npcs:
            self._npcs.freeze_npcs("freeze" in self._lit)

    def _restart(self) -> None:
        self._recorder.skip()
        self._observation, self._info = self._env.reset(seed=next(self._seeds))
        self._picture, self._is_new = self._base.draw("colour"), True
        self._has_begun = False
        if "freeze" in self._lit and self._npcs:
            self._npcs.freeze_npcs()

    def _status(self, is_by_hand: bool) -> list[str]:
        recorder, info = self._recorder, self._info
        who = "you drive" if is_by_hand else "the policy drives"
        progress = [f"{info.get('progress', info.get('distance_m')):.1f} m"]
        progress += [f"score {info['score']}"] if "score" in info else []
        lines = [
            ", ".join([who, *progress]),
            f"{recorder.unsaved} frames in this take, {recorder.saved} saved",
        ]
        if self._clues:
            headings, answers = self._headings, self._clues.answers[0]
            lines += [f"{headings[board - 1]}: {answers[board]}" for board in sorted(answers)]
        return lines


def teleoperate(
    env: gym.Env,
    policy: Policy | None,
    out: Path,
    seed: int = 0,
    expo: float = 0.6,
    keeps_still: bool = False,
) -> dict[str, Any]:
    """Drive by hand until the window is closed, and then close the env.

    Args:
        policy: drives whenever no control is touched.
        out: the recording to start or add to. A take that is still open is saved.
        expo: from 0 for linear sticks, to 1 for cubic ones.
        keeps_still: also record the standstill before an episode's first control.
    """
    with closed_on_failure(env):
        check_range("expo", expo, 0, 1)
        seeds, base = count(check_count("seed", seed, 0, 2**62)), camera_env(env)
        recorder = Recorder(out, env)
    # The env closes first, so that a robot does not wait for the last take to be saved.
    with contextlib.closing(recorder), env, terminate_as_interrupt():
        session = Session(env, policy, recorder, seeds)
        window = Window(
            f"sim2real teleop {base.task_type.name}", base.camera, session.commands, expo
        )
        with contextlib.closing(window), contextlib.suppress(KeyboardInterrupt):
            session.run(window, keeps_still)
    return {"recording": str(out) if recorder.saved else None, "frames": recorder.saved}
