"""Settings with which stock SB3 algorithms solve sparse products quickly on one core."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Preset:
    """How to run one algorithm.

    Attributes:
        algorithm: Its name in `stable_baselines3`.
        envs: How many envs step side by side. One prediction for all is what makes it fast.
        settings: Arguments of its constructor.
    """

    algorithm: str
    envs: int
    settings: dict[str, Any]


PRESETS = {
    "ppo": Preset(
        "PPO",
        envs=32,
        settings={
            "gamma": 0.95,
            "n_steps": 64,
            "batch_size": 512,
            "n_epochs": 4,
            "learning_rate": 2e-3,
            "ent_coef": 0.01,
        },
    ),
    "dqn": Preset(
        "DQN",
        envs=16,
        settings={
            "gamma": 0.9,
            "learning_rate": 2e-3,
            "batch_size": 128,
            "buffer_size": 100_000,
            "train_freq": 1,
            "target_update_interval": 800,
            "exploration_fraction": 0.1,
            "exploration_final_eps": 0.1,
        },
    ),
    "sac": Preset(
        "SAC",
        envs=8,
        settings={
            "gamma": 0.98,
            "learning_rate": 1e-3,
            "buffer_size": 200_000,
            "learning_starts": 1000,
            "ent_coef": "auto_0.1",
            "policy_kwargs": {"net_arch": [64, 64]},
        },
    ),
    "a2c": Preset(
        "A2C",
        envs=32,
        settings={
            "gamma": 0.95,
            "n_steps": 8,
            "gae_lambda": 0.9,
            "learning_rate": 2e-3,
            "ent_coef": 0.01,
            "normalize_advantage": False,
        },
    ),
}
