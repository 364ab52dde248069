"""Settings with which stock SB3 algorithms solve sparse products quickly on one core."""

from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym

from prm_gym.errors import check_choice

# A loss of this size is feared more than an episode of standing still.
TRAP_REWARD = -0.5


@dataclass(frozen=True)
class Preset:
    """How to run one algorithm.

    Attributes:
        algorithm: Its name in `stable_baselines3`.
        envs: How many envs step side by side. One prediction for all is what makes it fast.
        settings: Arguments of its constructor.
        novelty: The scale of the `NoveltyBonus`.
        fade: Over how many steps that bonus fades to nothing, if it does.
    """

    algorithm: str
    envs: int
    settings: dict[str, Any]
    novelty: float = 0.1
    fade: int | None = None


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
            "policy_kwargs": {"optimizer_kwargs": {"fused": True, "eps": 1e-5}},
        },
    ),
    "dqn": Preset(
        "DQN",
        envs=8,
        settings={
            "gamma": 0.9,
            "learning_rate": 1e-3,
            "batch_size": 256,
            "buffer_size": 100_000,
            "train_freq": 1,
            "target_update_interval": 24,
            # The bonus only leads a greedy agent, and chance frees it where it is stuck.
            "exploration_fraction": 0.0025,
            "exploration_final_eps": 0.3,
            "policy_kwargs": {"optimizer_kwargs": {"fused": True}},
        },
    ),
    "sac": Preset(
        "SAC",
        envs=8,
        settings={
            "gamma": 0.99,
            "learning_rate": 3e-3,
            "tau": 0.1,
            "buffer_size": 200_000,
            "learning_starts": 4000,
            # Entropy and novelty pay at every step. Any more, and finishing the task is a loss.
            "ent_coef": 0.0005,
            "policy_kwargs": {"net_arch": [64, 64], "optimizer_kwargs": {"fused": True}},
        },
        novelty=0.005,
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


def preset_for(name: str, product: gym.Env) -> Preset:
    """An algorithm's preset, adapted to a product that has traps or changing layouts."""
    check_choice("algorithm", name, PRESETS)
    preset = PRESETS[name]
    machine = product.get_wrapper_attr("machine")
    has_trap = any(edge.reward <= TRAP_REWARD for edge in machine.edges)
    changes = not getattr(product.unwrapped, "fixed_layout", True)
    if has_trap and name == "ppo":
        # Normalised advantages blow up the slight risk of any move, until the agent stands still.
        bolder = {"normalize_advantage": False, "ent_coef": 0.02 if changes else 0.05}
        preset = replace(preset, settings=preset.settings | bolder, novelty=3.0)
    # In new layouts nearly every observation is new, so the bonus would never shrink by itself.
    return replace(preset, novelty=0.3, fade=150_000) if changes else preset
