"""PPO in one file, in CleanRL's style, on the batched env. It ends with a bundle."""

import gymnasium as gym
import torch
from torch import nn

import sim2real_envs  # noqa: F401
from sim2real_agents import evaluate, to_bundle
from sim2real_wrappers import vector

WORLDS, ROLLOUT, ITERATIONS, EPOCHS, BATCH = 128, 32, 50, 3, 512
GAMMA, LAMBDA, CLIP, LEARNING_RATE = 0.97, 0.95, 0.2, 1e-3

torch.manual_seed(0)
envs = gym.make_vec("Sim2Real/LineFollowing-v0", num_envs=WORLDS)
envs = vector.FrameStack(vector.WaypointObservation(envs), frames=4)
(inputs,), (outputs,) = envs.single_observation_space.shape, envs.single_action_space.shape


def network(outputs):
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    )


actor, critic, log_std = network(outputs), network(1), nn.Parameter(torch.full((outputs,), -1.0))
parameters = [*actor.parameters(), *critic.parameters(), log_std]
optimiser = torch.optim.Adam(parameters, LEARNING_RATE)


def choices(observations):
    normal = torch.distributions.Normal(actor(observations), log_std.exp())
    return torch.distributions.Independent(normal, 1)


observation = torch.from_numpy(envs.reset(seed=0)[0])
ended = torch.zeros(WORLDS, dtype=torch.bool)
for iteration in range(ITERATIONS):
    rows = []
    with torch.no_grad():
        for _ in range(ROLLOUT):
            # The step after an ending only resets that world, and is not learnt from.
            is_real, before, action = ~ended, observation, choices(observation).sample()
            observation, reward, terminated, truncated = map(
                torch.from_numpy, envs.step(action.numpy())[:4]
            )
            ended = terminated | truncated
            # An ending shows its last observation, so a time limit can still be bootstrapped.
            target = reward.float() + GAMMA * critic(observation)[:, 0] * ~terminated
            rows.append((before, action, target, ended, is_real))
        observations, actions, targets, endings, are_real = map(
            torch.stack, zip(*rows, strict=True)
        )
        values = critic(observations)[..., 0]
        advantages = targets - values
        for step in reversed(range(ROLLOUT - 1)):
            advantages[step] += GAMMA * LAMBDA * ~endings[step] * advantages[step + 1]
        observations, actions, advantages, returns = (
            each[are_real] for each in (observations, actions, advantages, advantages + values)
        )
        old_log_chances = choices(observations).log_prob(actions)
        advantages = (advantages - advantages.mean()) / advantages.std()

    for _ in range(EPOCHS):
        for batch in torch.randperm(len(actions)).split(BATCH):
            log_chances = choices(observations[batch]).log_prob(actions[batch])
            ratio, advantage = (log_chances - old_log_chances[batch]).exp(), advantages[batch]
            gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            error = critic(observations[batch])[:, 0] - returns[batch]
            optimiser.zero_grad()
            (0.5 * error.square() - gain).mean().backward()
            nn.utils.clip_grad_norm_(parameters, 0.5)
            optimiser.step()
    if iteration % 10 == 0:
        print(f"iteration {iteration}: mean value {returns.mean():.2f}")

print(evaluate(to_bundle(actor, envs, out="runs/cleanrl-ppo")))
