"""`backend="unity"`: making envs, the defaults that a scene takes, and evaluation."""

import gymnasium as gym
import numpy as np
import pytest

from sim2real_agents.evaluation.episodes import run_episodes
from sim2real_agents.policies.policy import Controller
from sim2real_bridges import UnityBridge, UnityError, UnityVectorBridge
from sim2real_bridges.unity.specs import ActionSpec, BehaviorSpec, ObservationSpec, Steps
from sim2real_envs import TASKS, CameraEnv, UsageError
from sim2real_envs.engine.backends import with_defaults
from sim2real_envs.engine.vehicles.robot import find_robot
from sim2real_envs.registry import task_type

UNITY = {"backend": "unity"}


class Rota:
    """Each episode is an agent, its first tick and its last. A step pays 1, and an ending 10."""

    def __init__(self, *episodes, axes=2, sensor="camera"):
        sensors = [ObservationSpec(sensor, (16, 16, 3), (2, 2, 1))]
        self.behavior_specs = {"a": BehaviorSpec(sensors, ActionSpec(axes, ()))}
        self.episodes, self.is_closed = episodes, False

    def reset(self):
        self.tick = 0

    def set_actions(self, *_):
        pass

    def step(self):
        self.tick += 1
        assert self.tick < 5000, "the evaluation waits for an episode that never began"

    def close(self):
        self.is_closed = True

    def get_steps(self, _):
        deciding = [agent for agent, first, last in self.episodes if first <= self.tick < last]
        ended = [agent for agent, _, last in self.episodes if last == self.tick]
        return self.steps(np.array(deciding, int), 1), self.steps(np.array(ended, int), 10)

    def steps(self, ids, reward):
        pictures = np.full((len(ids), 16, 16, 3), self.tick % 256, np.uint8)
        return Steps([pictures], np.full(len(ids), reward, float), ids, ids < 0, None)


def steps_of_episodes(scene, count):
    policy = Controller("campus", lambda picture: [1, 0])
    episodes = run_episodes(policy, count, 0, file_name=scene, **UNITY)
    assert scene.is_closed
    assert [(each.seed, each.success) for each in episodes] == [(i, True) for i in range(count)]
    steps = [round(each.seconds * 5) for each in episodes]
    # The first may hold a long step, which waited for another agent.
    assert [each.total_reward for each in episodes[1:]] == [each + 9 for each in steps[1:]]
    return steps


@pytest.mark.parametrize("task", TASKS)
def test_any_task_can_be_played_by_a_scene(task):
    axes = len(find_robot(task_type(task).default_robot).axes)
    env = gym.make(TASKS[task], file_name=Rota((0, 0, 99), axes=axes), **UNITY)
    envs = gym.make_vec(TASKS[task], 2, file_name=Rota((0, 0, 99), (1, 0, 99), axes=axes), **UNITY)
    assert (type(env), type(envs), envs.num_envs) == (UnityBridge, UnityVectorBridge, 2)
    for each in (env, envs):
        assert isinstance(each, CameraEnv)
        assert (each.task_type, each.simulator) == (task_type(task), None)
        assert (each.has_colour, each.true_layers) == (True, ())
        each.reset()
        assert each.step(each.action_space.sample())[0] in each.observation_space


def test_a_scene_with_only_a_segmentation_camera_says_so():
    env = UnityBridge(Rota((0, 0, 99), sensor="segmentation"))
    assert (env.has_colour, env.true_layers) == (False, ("labels",))


def test_a_scene_takes_few_defaults_and_only_a_build_takes_the_seed():
    defaults = {"image_size": (32, 48), "num_envs": 16, "randomize": 0.5}
    taken = {"image_size": (32, 48), "num_envs": None}
    assert with_defaults(UNITY, defaults, 7) == UNITY | taken | {"seed": 7}
    assert with_defaults(UNITY, {"randomize": 0.5}) == UNITY
    given = UNITY | {"file_name": Rota(), "num_envs": 3, "image_size": (8, 8)}
    assert with_defaults(given, defaults, 7) == given


def test_one_agents_episodes_are_counted_whole():
    assert steps_of_episodes(Rota((0, 0, 3), (0, 3, 10), (0, 10, 15), (0, 15, 99)), 3) == [3, 7, 5]


def test_the_first_episodes_to_start_are_counted_and_not_the_first_to_end():
    quick = [(1, tick, tick + 4) for tick in range(0, 60, 4)]
    # A restart costs a step while other agents go on.
    assert steps_of_episodes(Rota((0, 0, 40), (0, 40, 99), *quick), 3) == [40, 4, 3]


def test_an_agent_that_never_returns_is_not_waited_for():
    stays = [(0, tick, tick + 50) for tick in range(0, 250, 50)]
    assert steps_of_episodes(Rota(*stays, (1, 0, 2)), 4)[1:] == [2, 50, 50]


def test_the_time_that_an_agent_is_away_belongs_to_no_episode():
    assert steps_of_episodes(Rota((0, 0, 200), (0, 200, 999), (1, 0, 2), (2, 80, 86)), 3)[2] == 6


def test_a_scenes_failure_is_not_a_users_mistake():
    with pytest.raises(UnityError, match="ask for decisions") as failure:
        steps_of_episodes(scene := Rota((0, 0, 3)), 2)
    assert isinstance(failure.value, RuntimeError)
    assert not isinstance(failure.value, ValueError)
    assert scene.is_closed
    with pytest.raises(UsageError, match="continuous actions"):
        UnityBridge(scene := Rota((0, 0, 9), axes=3), task="campus")
    assert scene.is_closed
    with pytest.raises(UsageError, match="rate_hz"):
        UnityBridge(scene := Rota(), rate_hz=-1)
    assert scene.is_closed
