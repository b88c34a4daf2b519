"""Train a stock Stable-Baselines3 model on the batched env, and turn it into a bundle."""

import gymnasium as gym
from stable_baselines3 import PPO

import sim2real_envs  # noqa: F401
from sim2real_agents import evaluate, to_bundle
from sim2real_wrappers import SB3VecEnv, vector

envs = vector.WaypointObservation(gym.make_vec("Sim2Real/LineFollowing-v0", num_envs=64))
model = PPO(
    "MlpPolicy",
    SB3VecEnv(envs),
    n_steps=32,
    batch_size=256,
    gamma=0.95,
    policy_kwargs={"log_std_init": -1},
    seed=0,
).learn(100_000)

print(evaluate(to_bundle(model, out="runs/my-ppo")))
