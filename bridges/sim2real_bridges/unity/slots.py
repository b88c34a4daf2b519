"""Keeps a behavior's agents in step, though Unity lets each decide and restart when it likes."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sim2real_envs.errors import UsageError

from .specs import ActionTuple, Scene, UnityError

# In steps of the scene: for any agent, and for one that has ended or has not yet been seen.
_MOST_WAITS, _SHORT_WAITS = 2000, 30


class Ending(NamedTuple):
    """An agent's last report of an episode."""

    observations: list[np.ndarray]
    is_timeout: bool
    reward: float


@dataclass
class Slot:
    """What one agent has reported since it was last given an action."""

    agent: int | None = None
    observations: list[np.ndarray] = field(default_factory=list)
    """At its latest decision, which after an ending is of its next episode."""
    forbidden: np.ndarray | None = None
    reward: float = 0.0
    episodes: int = 0
    ending: Ending | None = None
    is_idle: bool = True
    has_acted: bool = True
    has_answered: bool = False
    steps_away: int = 0
    """Since its episode ended, if its next has not begun."""

    @property
    def is_away(self) -> bool:
        return self.steps_away > _SHORT_WAITS


class Slots:
    """Steps a scene as a batch, in which each of one behavior's agents keeps its row.

    Args:
        count: how many agents to drive. Any others get zero actions. None takes them all.
    """

    def __init__(self, scene: Scene, behavior: str | None, count: int | None) -> None:
        self.scene = scene
        self.step_rewards: deque[float] = deque(maxlen=10_000)
        """Of the latest decisions that did not end their episodes."""
        scene.reset()
        self.behavior = self._find(behavior)
        self.spec = scene.behavior_specs[self.behavior]
        self.count = count or self._count()

    def reset(self) -> list[Slot]:
        self.slots = [Slot() for _ in range(self.count)]
        self._slot_of: dict[int, int] = {}
        self._vacant = list(range(self.count))
        self._bystanders: set[int] = set()
        axes, branches = self.spec.action_spec
        self._actions = ActionTuple(
            np.zeros((self.count, axes), np.float32),
            np.zeros((self.count, len(branches)), np.int32),
        )
        self.scene.reset()
        self._listen()
        self._advance()
        return self.slots

    def step(self, actions: ActionTuple, idle: np.ndarray) -> list[Slot]:
        """Run until each agent has taken its action and decided again. An early one repeats it.

        Args:
            idle: agents that are to take zero actions, and whose rewards and endings are dropped.
                So is one that is away, whose action was chosen on an old observation.
        """
        self._actions = actions
        for slot, is_told_to_idle in zip(self.slots, idle.tolist(), strict=True):
            is_idle = is_told_to_idle or slot.is_away
            slot.reward, slot.ending, slot.is_idle = 0.0, None, is_idle
            slot.has_acted, slot.has_answered = is_idle, is_idle and not slot.steps_away
        self._advance()
        return self.slots

    def _advance(self) -> None:
        def step() -> None:
            given = [np.zeros((len(self._asking), a.shape[1]), a.dtype) for a in self._actions]
            for row, index in enumerate(self._asking):
                if index is not None and not self.slots[index].is_idle:
                    given[0][row], given[1][row] = (part[index] for part in self._actions)
                    self.slots[index].has_acted = True
            self.scene.set_actions(self.behavior, ActionTuple(*given))
            self.scene.step()
            self._listen()

        _repeat(
            step,
            lambda: (
                all(slot.has_answered or slot.is_away for slot in self.slots)
                and not all(slot.is_away for slot in self.slots)
            ),
            f"fewer than {self.count} agents of {self.behavior} ask for decisions",
        )

    def _listen(self) -> None:
        deciding, ended = self.scene.get_steps(self.behavior)
        rewards, last_rewards = ((s.reward + s.group_reward).tolist() for s in (deciding, ended))
        for slot in self.slots:
            slot.steps_away += slot.steps_away > 0
        for row, agent in enumerate(ended.agent_id.tolist()):
            self._bystanders.discard(agent)
            if agent in self._slot_of:
                self._vacant.append(self._slot_of.pop(agent))
                slot, reward = self.slots[self._vacant[-1]], last_rewards[row]
                if not slot.is_idle:
                    last = [a[row] for a in ended.obs]
                    slot.ending = Ending(last, bool(ended.interrupted[row]), reward)
                    slot.reward += reward
                slot.episodes, slot.steps_away = slot.episodes + 1, 1
                slot.is_idle, slot.has_acted, slot.has_answered = True, True, False
        self._asking = list(map(self._seat, deciding.agent_id.tolist()))
        for row, index in enumerate(self._asking):
            if index is not None:
                slot, masks = self.slots[index], deciding.action_mask
                slot.observations, slot.has_answered = (
                    [a[row] for a in deciding.obs],
                    slot.has_acted,
                )
                slot.steps_away = 0
                slot.forbidden = np.concatenate([each[row] for each in masks]) if masks else None
                if not slot.is_idle:
                    slot.reward += rewards[row]
                    self.step_rewards.append(rewards[row])

    def _seat(self, agent: int) -> int | None:
        """An agent that restarts keeps its slot, and only a new episode may take another's."""
        if agent not in self._slot_of and not self._vacant:
            self._bystanders.add(agent)
        if agent not in self._slot_of and agent not in self._bystanders:
            own = [index for index in self._vacant if self.slots[index].agent == agent]
            index = self._slot_of[agent] = (own or self._vacant)[0]
            self._vacant.remove(index)
            self.slots[index].agent = agent
        return self._slot_of.get(agent)

    def _find(self, wanted: str | None) -> str:
        def matches() -> list[str]:
            return [
                n for n in self.scene.behavior_specs if wanted in (None, n, n.partition("?")[0])
            ]

        _repeat(
            self.scene.step,
            matches,
            f"no agent of {wanted or 'any behavior'} asks for a decision. "
            f"The scene began with: {', '.join(self.scene.behavior_specs) or 'none'}",
        )
        if len(matches()) > 1:
            raise UsageError(f"choose one with behavior=: {', '.join(matches())}")
        return matches()[0]

    def _count(self) -> int:
        """The most whose episodes are under way at once, in the scene's first steps."""
        active: set[int] = set()
        most = 1
        for _ in range(_SHORT_WAITS):
            deciding, ended = self.scene.get_steps(self.behavior)
            active = active.difference(ended.agent_id.tolist()).union(deciding.agent_id.tolist())
            most = max(most, len(active))
            self.scene.step()
        return most


def _repeat(step: Callable[[], None], is_done: Callable[[], Any], failure: str) -> None:
    for _ in range(_MOST_WAITS):
        if is_done():
            return
        step()
    raise UnityError(f"after {_MOST_WAITS} steps, {failure}")
