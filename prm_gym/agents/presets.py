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

    def changed(self, novelty: float, fade: int | None = None, **settings: Any) -> "Preset":
        """The preset with another bonus, and some other settings."""
        return replace(self, settings=self.settings | settings, novelty=novelty, fade=fade)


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
            "policy_kwargs": {"optimizer_kwargs": {"fused": True}},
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
            "policy_kwargs": {"net_arch": [64, 64], "optimizer_kwargs": {"fused": True}},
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

COUNTERFACTUAL_DQN = PRESETS["dqn"]


def preset_for(name: str, product: gym.Env, counterfactual: bool = False) -> Preset:
    """An algorithm's preset, adapted to the product and to counterfactual replay."""
    check_choice("algorithm", name, PRESETS)
    preset = PRESETS[name]
    if name == "dqn" and counterfactual:
        preset = COUNTERFACTUAL_DQN
    machine = product.get_wrapper_attr("machine")
    has_trap = any(edge.reward <= TRAP_REWARD for edge in machine.edges)
    # Beside a trap, normalised advantages blow up the slight risk of any move.
    bold = {"normalize_advantage": False} if name == "ppo" and has_trap else {}
    if not getattr(product.unwrapped, "fixed_layout", True):
        # Nearly every observation is new, so the bonus would never shrink by itself.
        return preset.changed(0.3, fade=150_000, **bold, **({"ent_coef": 0.02} if bold else {}))
    return preset.changed(3.0, **bold, ent_coef=0.05) if bold else preset
