"""Machines on MiniGrid: `python -m benchmarks.minigrid_machines [ppo] [learn]`.

ppo: steps to 90% success on DoorKey-8x8, with the shipped machine and without. Both get the same
observation of the env and the same settings, and MiniGrid's own verdict is what counts.
learn: `learn_machine` on DoorKey-5x5, with a hidden machine laid over it.
"""

import sys
import time
from statistics import median

import gymnasium as gym
import numpy as np

from prm_gym import PRM, Edge, MiniGridLabels, PRMWrapper, learn_machine, minigrid_machine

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

# Each stage pays the first time only. A reward at the goal alone could not show the order,
# since no path reaches the goal without the key and the door.
HIDDEN = PRM(
    [
        Edge("start", "picked_up_key", "key", reward=0.25),
        Edge("key", "opened_door", "door", reward=0.25),
        Edge("door", "goal", "done", reward=0.5),
    ],
    initial="start",
    terminal=["done"],
)


class _OwnVerdict(gym.Wrapper):
    """Success is the env's own reward, whatever the machine says."""

    def step(self, action):
        *step, info = self.env.step(action)
        return *step, {"is_success": info.get("env_reward", step[1]) > 0}


def door_key(size: int) -> gym.Env:
    return MiniGridLabels(gym.make(f"minigrid:MiniGrid-DoorKey-{size}x{size}-v0"))


def train(with_machine: bool, seed: int, budget: int = BUDGET):
    """One run. Actions are sampled in tests too: a greedy agent with a partial view can loop."""
    from stable_baselines3.common.vec_env import DummyVecEnv

    from benchmarks.ppo_to_success import Sampling, success_rate, train_until

    def make() -> gym.Env:
        env = door_key(8)
        return _OwnVerdict(PRMWrapper(env, minigrid_machine("DoorKey")) if with_machine else env)

    def test(model) -> float:
        return success_rate(make(), Sampling(model), 100, seed=1000 + seed)

    return train_until(DummyVecEnv([make] * COPIES), test, SETTINGS, budget, seed)


def ppo() -> None:
    for name, with_machine in {"with the machine": True, "without": False}.items():
        runs = []
        for seed in SEEDS:
            runs.append(run := train(with_machine, seed))
            outcome = "reached 90% at" if run.reached else "below 90% after"
            print(
                f"{name}, seed {seed}: {outcome} {run.steps:,} steps, {run.seconds:.0f} s",
                flush=True,
            )
        missed = sum(not run.reached for run in runs)
        print(f"{name}: median {median(run.steps for run in runs):,} ({missed} cut at the budget)")


def agrees(learnt: PRM, episodes: int, seed: int) -> bool:
    """Whether it pays and ends as the hidden machine does, in fresh episodes of random actions."""
    env, rng = door_key(5), np.random.default_rng(seed)
    env.reset(seed=seed)
    for _ in range(episodes):
        word, over = [], False
        while not over:
            *_, terminated, truncated, info = env.step(rng.integers(6))
            word.append(info["labels"])
            over = terminated or truncated
        env.reset()
        runs = [[(s in m.terminal, r) for s, r in m.sample(word, 0)] for m in (learnt, HIDDEN)]
        if runs[0] != runs[1]:
            return False
    return True


def learn() -> None:
    for seed in SEEDS:
        began = time.process_time()
        result = learn_machine(PRMWrapper(door_key(5), HIDDEN, observe="none"), seed=seed)
        print(
            f"seed {seed}: {len(result.machine.states)} states, converged {result.converged}, "
            f"{result.steps:,} steps, {time.process_time() - began:.0f} s, "
            f"agrees on 200 fresh episodes: {agrees(result.machine, 200, 1000 + seed)}",
            flush=True,
        )
    print(result.machine)


if __name__ == "__main__":
    parts = {"ppo": ppo, "learn": learn}
    for part in sys.argv[1:] or parts:
        parts[part]()
