"""Group rewards, and which endings count as successes."""

import numpy as np
import pytest

from sim2real_bridges import UnityBridge, UnityVectorBridge
from sim2real_bridges.unity.decoding import steps_of
from sim2real_bridges.unity.protocol import DemoStep
from sim2real_bridges.unity.specs import ActionSpec, BehaviorSpec, ObservationSpec
from sim2real_envs import UsageError
from sim2real_wrappers import SB3VecEnv

SPEC = BehaviorSpec([ObservationSpec("camera", (16, 16, 3), (2, 2, 1))], ActionSpec(2, ()))


class Paying:
    """One agent, which gets these pairs of its own and its group's reward, and then ends."""

    def __init__(self, *rewards):
        self.behavior_specs, self.rewards = {"a": SPEC}, [(0, 0), *rewards]
        self.set_actions = self.close = lambda *_: None

    def reset(self):
        self.tick = 0

    def step(self):
        self.tick = self.tick % (len(self.rewards) - 1) + 1

    def get_steps(self, _):
        paid, first = self.report(*self.rewards[self.tick]), self.report(0, 0)
        if self.tick == len(self.rewards) - 1:
            return steps_of([first], SPEC), steps_of([paid], SPEC)
        return steps_of([paid], SPEC), steps_of([], SPEC)

    def report(self, own, shared):
        picture = {"floats": {"packed": np.linspace(0, 1, 768, dtype="<f4").tobytes()}}
        agent = {"reward": own, "group_reward": shared, "observations": [picture]}
        return DemoStep(agent=agent).agent


def play(rewards, **keywords):
    env = UnityBridge(Paying(*rewards), **keywords)
    env.reset()
    steps = [env.step([0, 0]) for _ in rewards]
    assert steps[-1][2]
    return [step[1] for step in steps], steps[-1][4].get("is_success")


def test_an_agent_earns_its_groups_reward_too():
    assert play([(0, 0.25), (0.5, -0.25), (0, 1)]) == ([0.25, 0.25, 1], True)


def test_the_group_reward_is_where_unitys_package_puts_it(reference):
    agent = DemoStep.FromString(reference("group_reward")["bytes"].tobytes()).agent
    assert (agent.reward, agent.group_reward) == (0.5, 2)


@pytest.mark.parametrize(
    ("usual", "last", "is_success"),
    [(0, 1, True), (-0.1, 0.1, True), (0.25, 1.25, True), (0.25, -1, False), (0, 0, False)],
)
def test_a_goal_is_an_ending_whose_reward_stands_out(usual, last, is_success):
    assert play([(usual, 0), (usual, 0), (last, 0)], task="campus")[1] is is_success


@pytest.mark.filterwarnings("ignore:.*the same picture")
def test_a_rare_checkpoint_does_not_hide_the_goal():
    assert play([(1, 0), *[(0.125, 0)] * 200, (1, 0)], task="campus")[1] is True


def test_an_ending_that_is_paid_like_any_step_is_not_guessed_at():
    progress = [(0.125, 0), (0.25, 0), (0.375, 0)]
    assert play(progress)[1] is None
    with pytest.raises(UsageError, match="success_reward="):
        play(progress, task="campus")
    assert play(progress, task="campus", success_reward=1)[1] is False
    assert play(progress, task="campus", success_reward=0)[1] is True


def test_a_batch_masks_such_an_ending_and_knows_when_it_is_closed():
    envs = UnityVectorBridge(Paying((1, 0), (1, 0)))
    envs.reset(seed=np.int64(3))
    infos = [envs.step([[0, 0]])[4] for _ in range(2)]
    assert [(info["is_success"][0], info["_is_success"][0]) for info in infos] == [(0, 1), (0, 0)]
    assert not envs.closed
    envs.close()
    assert envs.closed


def test_sb3_does_not_count_such_an_ending_as_a_failure():
    envs = SB3VecEnv(UnityVectorBridge(Paying((1, 0), (1, 0))))
    envs.reset()
    infos = [envs.step(np.zeros((1, 2)))[3][0] for _ in range(2)]
    assert [info.get("is_success") for info in infos] == [False, None]
