"""Training SB3 agents on the office."""

import re
import tempfile
from statistics import median

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from benchmarks.timing import count, duration, run_command, table
from prm_gym import NoveltyBonus, Planner, PRMWrapper

SEEDS = range(10)


def number(pattern: str, text: str) -> float:
    return float(re.search(pattern, text)[1].replace(",", ""))


def command() -> str:
    """`prm-gym train ProbOffice-v0`.

    The whole command, with imports, the plot and the GIF; seeds 0-9. A run counts if the exact
    discounted return of the saved policy is at least 95% of the optimum.
    """
    rows = []
    for algorithm in "ppo", "dqn", "a2c":
        with tempfile.TemporaryDirectory() as folder:
            words = "train", "ProbOffice-v0", "--algo", algorithm, "--seed"
            runs = [run_command([*words, seed], folder) for seed in SEEDS]
        solved = sum(number(r"\(([\d.]+)%\)", run.output) >= 95 for run in runs)
        steps = median(number(r"for ([\d,]+) steps", run.output) for run in runs)
        times = [run.seconds for run in runs]
        rows.append(
            [algorithm.upper(), count(solved, len(runs), 9), f"{steps:,.0f}"]
            + [duration(summary(times)) for summary in (median, max)]
        )
    return table(["Agent", "Solved", "Median steps", "Median time", "Longest (target 60 s)"], rows)


def stock_ppo() -> str:
    """Stock PPO with `NoveltyBonus`.

    `PPO("MlpPolicy", NoveltyBonus(PRMWrapper(env))).learn(60_000)` on `coffee`, with no other
    setting; seeds 0-9. The figure is the greedy policy's exact mean reward an episode, without
    the bonus. The best possible is 0.9.
    """
    torch.set_num_threads(1)
    planner, scores = Planner(PRMWrapper(gym.make("ProbOffice-v0")), gamma=1), []
    for seed in SEEDS:
        model = PPO("MlpPolicy", NoveltyBonus(PRMWrapper(gym.make("ProbOffice-v0"))), seed=seed)
        model.set_logger(Logger(None, []))
        scores.append(planner.evaluate(model.learn(60_000)))
    over = count(np.sum(np.array(scores) > 0.8), len(scores), 9)
    return table(["Over 0.8", "By seed"], [[over, ", ".join(f"{s:.2f}" for s in scores)]])


def learnt_product() -> str:
    """The demo: learn the machine, then train PPO on the learnt product.

    The two commands of `make demo`, seeds 0-4. The agent is scored where the env's own task
    pays and the learnt machine only follows, over 2,000 episodes. Sampling moves that score by
    about 0.8 points, so it can pass 100%.
    """
    rows = []
    for seed in range(5):
        with tempfile.TemporaryDirectory() as folder:
            common = "ProbOffice-v0", "--seed", seed, "--out", "."
            learnt = run_command(["learn", *common], folder)
            trained = run_command(["train", *common, "--machine", "machine.yaml"], folder)
        share = number(r"own task.*\(([\d.]+)%\)", trained.output)
        rows.append([seed, f"{share}%", duration(learnt.seconds + trained.seconds)])
    return table(["Seed", "Of the true optimum (target 95%)", "Time (target 120 s)"], rows)


SECTIONS = [command, stock_ppo, learnt_product]
