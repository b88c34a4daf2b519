"""The adapter's bookkeeping, on timetables that real scenes can have."""

import numpy as np

from sim2real_bridges import UnityBridge, UnityVectorBridge
from sim2real_bridges.unity.specs import ActionSpec, BehaviorSpec, ObservationSpec, Steps


class Timetable:
    """Functions of the tick say who decides and who ends. An agent sees its id and the tick."""

    def __init__(self, deciding, ending):
        sensors = [ObservationSpec("state", (2,), (1,))]
        self.behavior_specs = {"a": BehaviorSpec(sensors, ActionSpec(1, ()))}
        self.lists = deciding, ending
        self.set_actions = self.close = lambda *_: None

    def reset(self):
        self.tick = 0

    def step(self):
        self.tick += 1

    def get_steps(self, _):
        return [
            Steps([np.c_[ids, 0 * ids + self.tick]], np.ones(len(ids)), ids, ids < 0, None)
            for ids in (np.array(each(self.tick), int) for each in self.lists)
        ]


def test_a_bystander_does_not_take_the_slot_in_the_middle_of_its_episode():
    env = UnityBridge(Timetable(lambda tick: [tick % 2], lambda tick: [0] * (tick == 3)))
    env.reset()
    assert [env.step([0])[2] for _ in range(2)] == [False, True]
    assert env.reset()[0].tolist() == [0, 4]


def test_a_new_agent_takes_the_slot_of_one_that_ended():
    env = UnityBridge(Timetable(lambda tick: [tick // 2], lambda tick: [0] * (tick == 2)))
    env.reset()
    assert [env.step([0])[0].tolist() for _ in range(2)] == [[0, 1], [0, 2]]
    assert env.reset()[0].tolist() == [1, 2]


def test_a_slow_agent_is_counted():
    scene = Timetable(lambda tick: [0, 1] if tick % 5 == 3 else [0], lambda tick: [])
    assert UnityVectorBridge(scene).num_envs == 2


def test_an_agent_that_stays_away_holds_up_nobody_and_may_return():
    scene = Timetable(lambda t: [0] if 2 <= t < 50 else [0, 1], lambda t: [1] * (t == 2))
    envs = UnityVectorBridge(scene)
    envs.reset()
    steps = [envs.step(np.zeros((2, 1))) for _ in range(25)]
    assert steps[1][2].tolist() == [False, True]
    assert np.diff([step[0][0, 1] for step in steps[1:10]]).tolist() == [1] * 8
    assert [steps[i][4]["is_away"][1] for i in (5, -1)] == [True, False]
    assert steps[-1][0][1, 1] == steps[-1][0][0, 1]
