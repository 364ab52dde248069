"""Give Pendulum a task in two stages, and train SAC on it with counterfactual replay."""

import gymnasium as gym
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from prm_gym import CounterfactualReplayBuffer, LabelWrapper, PRMWrapper, in_order

# An observation is (cosine, sine, speed), with the cosine 1 at the top.
EVENTS = {
    "top": lambda obs, action, next_obs: next_obs[0] > 0.9,
    "rest": lambda obs, action, next_obs: next_obs[0] < -0.9 and abs(next_obs[2]) < 1,
}
# Swing up, then come to rest. It pays 1 at the end, in place of Pendulum's own reward.
task = in_order("top", "rest")


def product():
    return PRMWrapper(LabelWrapper(gym.make("Pendulum-v1"), EVENTS), task)


torch.set_num_threads(1)  # More only slow so small a network.
model = SAC(
    "MlpPolicy",
    make_vec_env(product, n_envs=8, seed=0),
    # Each step teaches both stages, so the agent learns to rest before it has seen the top.
    replay_buffer_class=CounterfactualReplayBuffer,
    gamma=0.98,
    learning_rate=3e-3,
    tau=0.05,
    ent_coef=0.002,
    policy_kwargs={"net_arch": [64, 64]},
    seed=0,
)


def success_rate():
    return evaluate_policy(model, make_vec_env(product, n_envs=50, seed=100), 50)[0]


before = success_rate()
model.learn(30_000)
after = success_rate()
print(f"Success: {before:.0%} before training, {after:.0%} after")
assert after >= 0.9
