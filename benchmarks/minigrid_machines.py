"""What a machine does for PPO on MiniGrid."""

from statistics import median

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.ppo_to_success import Run, Sampling, success_rate, train_until
from benchmarks.timing import Ratio, ratio_table, table
from prm_gym import MiniGridLabels, PRMWrapper, minigrid_machine

SEEDS = range(5)
BUDGET = 400_000
COPIES = 16
SETTINGS = {
    "n_steps": 128,
    "batch_size": 256,
    "n_epochs": 4,
    "learning_rate": 1e-3,
    "ent_coef": 0.01,
}


class _OwnVerdict(gym.Wrapper):
    """Success is the env's own reward, whatever the machine says."""

    def step(self, action):
        *step, info = self.env.step(action)
        return *step, {"is_success": info.get("env_reward", step[1]) > 0}


def train(with_machine: bool, seed: int) -> Run:
    def make() -> gym.Env:
        env = MiniGridLabels(gym.make("minigrid:MiniGrid-DoorKey-8x8-v0"))
        return _OwnVerdict(PRMWrapper(env, minigrid_machine("DoorKey")) if with_machine else env)

    def test(model) -> float:
        return success_rate(make(), Sampling(model), 100, seed=1000 + seed)

    return train_until(DummyVecEnv([make] * COPIES), test, SETTINGS, BUDGET, seed)


def door_key() -> str:
    """PPO on MiniGrid-DoorKey-8x8, with the shipped machine and without.

    Env steps until 90% of 100 fresh episodes succeed, by MiniGrid's own verdict; seeds 0-4. Both
    sides get the same view of the env and the same settings. Actions are sampled in the tests
    too, since a greedy agent with a partial view can loop. A run is cut at 400,000 steps.
    """
    runs = {side: [train(side, seed) for seed in SEEDS] for side in (True, False)}
    rows = [
        [name, *(f"{'' if run.reached else 'over '}{run.steps:,}" for run in runs[side])]
        for side, name in ((True, "With the machine"), (False, "Without"))
    ]
    ours, bare = (median(run.steps for run in runs[side]) for side in (True, False))
    ratio = Ratio("Median steps", f"{ours:,}", f"without: {bare:,}", bare / ours, 2)
    return table(["Seed", *map(str, SEEDS)], rows) + "\n\n" + ratio_table([ratio])


SECTIONS = [door_key]
