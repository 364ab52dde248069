"""Stock PPO on the rule domains' products: `python -m benchmarks.domains_ppo [ENV ...]`.

Driving is trained on ever new layouts, and the others on the layout of the run's seed. A run
stops once its greedy policy passes a test. The figure reported comes from other episodes.
"""

import sys

import gymnasium as gym

from benchmarks.ppo_to_success import Run, success_rate, train_until
from prm_gym import PRMWrapper, SB3VecEnv
from prm_gym.agents.presets import PRESETS
from prm_gym.wrappers import vector

ENV_IDS = "Driving-v0", "Sequence-v0", "Lunchbox-v0", "Dungeon-v0"
SEEDS = range(5)
BUDGET = 1_500_000

# Normalised advantages blow up the slight risk of moving until the agent only stands still.
SETTINGS = PRESETS["ppo"].settings | {"normalize_advantage": False, "ent_coef": 0.1}
NOVELTY = 1.0


def train(env_id: str, seed: int, budget: int = BUDGET) -> tuple[Run, float]:
    """One run, and its final success rate."""
    fixed = env_id != "Driving-v0"
    options = {"layout_seed": seed} if fixed else {}
    envs = vector.PRMWrapper(gym.make_vec(env_id, PRESETS["ppo"].envs, **options))
    # Where each episode has a new layout every observation is new, and a bonus only misleads.
    envs = vector.NoveltyBonus(envs, NOVELTY) if fixed else envs
    product = PRMWrapper(gym.make(env_id, **options))

    def test(model) -> float:
        # A margin, so that luck in one of many tests does not end the run.
        return success_rate(product, model, 1 if fixed else 300, seed=1000 + seed) - 0.05

    run = train_until(
        SB3VecEnv(envs), test, SETTINGS, budget, seed, promising=0.3 if fixed else 0.8
    )
    return run, success_rate(product, run.model, 1 if fixed else 1000, seed=2000 + seed)


if __name__ == "__main__":
    for env_id in sys.argv[1:] or ENV_IDS:
        for seed in SEEDS:
            run, success = train(env_id, seed)
            print(
                f"{env_id}, seed {seed}: {success:.1%} success after {run.steps:,} steps, "
                f"{run.seconds:.0f} s",
                flush=True,
            )
