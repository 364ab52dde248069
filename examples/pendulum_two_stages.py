"""Give Pendulum a task in two stages, and train SAC on it with counterfactual replay."""

import gymnasium as gym
import torch

from prm_gym import LabelWrapper, PRMWrapper, in_order, train

# An observation is (cosine, sine, speed), with the cosine 1 at the top.
EVENTS = {
    "high": lambda obs, action, next_obs: next_obs[0] > 0.3,
    "rest": lambda obs, action, next_obs: next_obs[0] < -0.9 and abs(next_obs[2]) < 1.5,
}
# Swing high, then come to rest. It pays 1 at the end, in place of Pendulum's own reward.
task = in_order("high", "rest")


def product():
    return PRMWrapper(LabelWrapper(gym.make("Pendulum-v1"), EVENTS), task)


torch.set_num_threads(1)  # More only slow so small a network.

# This is stock SAC with replay_buffer_class=CounterfactualReplayBuffer. Each step teaches both
# stages, so the agent learns to rest before it can swing high. At gamma 1 a score is a rate.
run = train(product, "sac", steps=16_384, gamma=1, counterfactual=True, seed=0)
for steps, success in run.curve.items():
    print(f"{steps:6,} steps: {success:.0%} of 50 episodes succeed")
assert run.best >= 0.9
