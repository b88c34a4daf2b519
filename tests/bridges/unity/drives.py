"""What the tests do through either connection."""

import numpy as np

from sim2real_agents.evaluation.episodes import run_episodes
from sim2real_agents.policies.policy import Controller

SEED = 5


def actions_at(step, count):
    """Forwards with a weave, so that episodes end soon."""
    return np.c_[np.ones(count), np.random.default_rng(step).uniform(-0.3, 0.7, count)].astype("f4")


def crashes(scene):
    """The returns of a policy that soon leaves the road."""
    policy = Controller("campus", lambda picture: [1, 0.25])
    episodes = run_episodes(policy, 5, SEED, backend="unity", file_name=scene, rate_hz=1)
    return [episode.total_reward for episode in episodes]


def transcript(envs, steps):
    """All that a batch gives for seeded actions, by name."""
    envs.action_space.seed(0)
    outcomes = [envs.reset()[:1]] + [envs.step(envs.action_space.sample()) for _ in range(steps)]
    envs.close()
    return {
        f"{step} {index} {name}": array
        for step, outcome in enumerate(outcomes)
        for index, part in enumerate(outcome)
        for name, array in (part.items() if isinstance(part, dict) else [("", part)])
    }
