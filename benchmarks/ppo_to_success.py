"""How many env steps stock PPO needs to succeed in 90% of fresh episodes."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from prm_gym.agents.episodes import play

TARGET = 0.9
RECENT_EPISODES = 50


class Run(NamedTuple):
    """Where a run stopped: at the target, or else at its budget."""

    model: PPO
    steps: int
    reached: bool
    seconds: float


class Sampling:
    """A model that samples its actions, as in training, when asked for greedy ones."""

    def __init__(self, model: PPO) -> None:
        self.model = model

    def predict(self, observation: Any, **_: Any) -> Any:
        return self.model.predict(observation, deterministic=False)


def success_rate(env: gym.Env, policy: Any, episodes: int, seed: int) -> float:
    """The share of fresh episodes that succeed."""
    return float(np.mean([each.succeeded for each in play(env, policy, episodes, seed, 50)]))


class _UntilSuccess(BaseCallback):
    """Tests the policy after each update at which recent training episodes look good enough."""

    def __init__(self, test: Callable[[Any], float], promising: float) -> None:
        super().__init__()
        self.test, self.promising = test, promising
        self.recent = deque([False] * RECENT_EPISODES, maxlen=RECENT_EPISODES)
        self.reached = False

    def _on_rollout_start(self) -> None:
        promising = sum(self.recent) >= self.promising * RECENT_EPISODES
        self.reached = bool(promising and self.test(self.model) >= TARGET)

    def _on_step(self) -> bool:
        ended = np.flatnonzero(self.locals["dones"])
        self.recent.extend(self.locals["infos"][env]["is_success"] for env in ended)
        return not self.reached


def train_until(
    envs: VecEnv,
    test: Callable[[Any], float],
    settings: dict[str, Any],
    budget: int,
    seed: int,
    promising: float = TARGET,
) -> Run:
    """Train until `test(model)` reaches the target. Tests' steps are not counted."""
    torch.set_num_threads(1)
    began = time.process_time()
    model = PPO("MlpPolicy", envs, seed=seed, **settings)
    model.set_logger(Logger(None, []))
    watcher = _UntilSuccess(test, promising)
    model.learn(budget, watcher)
    steps = model.num_timesteps - envs.num_envs * watcher.reached
    return Run(model, steps, watcher.reached, time.process_time() - began)
