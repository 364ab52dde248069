"""DQN with counterfactual replay, beside plain DQN and PyCRM's."""

import time
from dataclasses import replace
from functools import partial
from statistics import median

import gymnasium as gym
import torch
from pycrm.agents.sb3.dqn import CounterfactualDQN
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger

from benchmarks.pycrm_office import PyCRMOffice
from benchmarks.timing import Ratio, duration, fastest, rate, ratio_table, table
from prm_gym import CounterfactualReplayBuffer, Planner, PRMWrapper, in_order, train
from prm_gym.agents.presets import PRESETS
from prm_gym.agents.training import training_envs

TASKS = "patrol", "coffee_and_mail"
SEEDS, PEER_SEEDS = range(10), range(3)
SIDES = "counterfactual", "plain", "usual"
PRESET = PRESETS["dqn"]
USUAL_SETTINGS = {
    "batch_size": 128,
    "learning_rate": 2e-3,
    "target_update_interval": 800,
    "exploration_fraction": 0.1,
    "exploration_final_eps": 0.1,
}
USUAL = replace(PRESET, envs=16, settings=PRESET.settings | USUAL_SETTINGS)


def product(task) -> gym.Env:
    return PRMWrapper(gym.make("ProbOffice-v0", task=task))


def rates(steps: int = 1600) -> str:
    """Counterfactual DQN: env steps a second.

    The settings of `prm-gym train --algo dqn`, on a patrol with 4 or 100 working states; the
    best of 25 turns. The only difference between the sides is `replay_buffer_class`.
    """
    torch.set_num_threads(1)
    runs = {}
    for states in 4, 100:
        make = partial(product, in_order(*"abcd" * (states // 4)))
        for buffer in None, CounterfactualReplayBuffer:
            envs = training_envs(make, PRESET)
            model = DQN("MlpPolicy", envs, replay_buffer_class=buffer, seed=0, **PRESET.settings)
            model.set_logger(Logger(None, []))
            runs[states, buffer] = partial(model.learn, steps, reset_num_timesteps=False)
    speed = {key: steps / seconds for key, seconds in fastest(runs, 25).items()}
    pairs = {n: (speed[n, CounterfactualReplayBuffer], speed[n, None]) for n in (4, 100)}
    return ratio_table(
        Ratio(f"{states} states", rate(ours), f"plain DQN {rate(plain)}", ours / plain, 0.9)
        for states, (ours, plain) in pairs.items()
    )


def ours(task: str, side: str, seed: int) -> tuple[int, float, bool]:
    """The steps and seconds until the policy is good or the run is cut, and whether it is good."""
    preset, budget = (USUAL, 60_000) if side == "usual" else (PRESET, 100_000)

    def good(run) -> bool:
        return run.best >= 0.95 * run.optimum

    def stop(run) -> None:
        if good(run) or run.model.num_timesteps >= budget:
            raise KeyboardInterrupt

    began, replay = time.process_time(), side == "counterfactual"
    run = train(partial(product, task), preset, seed=seed, watch=stop, counterfactual=replay)
    return run.model.num_timesteps, time.process_time() - began, good(run)


def pycrm(task: str, seed: int, allowed: float) -> float:
    """The seconds until PyCRM's policy is good, or those allowed. Scoring is not counted."""
    env, planner = PyCRMOffice(task, one_hot=True, seed=seed), Planner(product(task))
    settings = PRESET.settings | {"train_freq": PRESET.envs}
    model = CounterfactualDQN("MlpPolicy", env, seed=seed, **settings)
    model.set_logger(Logger(None, []))

    def greedy(observation):
        return model.predict(env.from_ours(observation), deterministic=True)[0]

    spent = 0.0
    while spent < allowed:
        began = time.process_time()
        model.learn(2048, reset_num_timesteps=False, log_interval=None)
        spent += time.process_time() - began
        if planner.evaluate(greedy) >= 0.95 * planner.optimum():
            break
    return min(spent, allowed)


def to_optimum() -> str:
    """Counterfactual DQN: to 95% of the optimum.

    Seeds 0-9, all with the novelty bonus; the greedy policy is scored exactly every 2,048 steps.
    *Plain* has the same settings, those of `prm-gym train`. *Usual* is plain DQN set more
    conventionally: 16 envs, batches of 128, a rate of 2e-3, a new target every 800 steps, and
    epsilon falling to 0.1 over 40,000 steps. A `+` marks a run that was cut there.

    PyCRM's `CounterfactualDQN` has our settings and as many updates a step, on one env; seeds
    0-2. It has no novelty bonus, since it stores only the machine's rewards. Its runs are cut at
    2.5 times our median time. A ratio beside cut runs is a lower bound.
    """
    torch.set_num_threads(1)
    rows, ratios = [], []
    for task in TASKS:
        runs = {side: [ours(task, side, seed) for seed in SEEDS] for side in SIDES}
        for side in SIDES:
            by_seed = (f"{n / 1000:.0f}{'' if good else '+'}" for n, _, good in runs[side])
            rows.append([f"`{task}`, {side}", ", ".join(by_seed)])
        steps, seconds, _ = map(median, zip(*runs["counterfactual"], strict=True))
        for side in SIDES[1:]:
            other = median(run[0] for run in runs[side])
            beside = f"{side} {other:,.0f}"
            ratios.append(Ratio(f"`{task}`, steps", f"{steps:,.0f}", beside, other / steps, 2))
        peer = median(pycrm(task, seed, 2.5 * seconds) for seed in PEER_SEEDS)
        beside = f"PyCRM {duration(peer)}{'+' * (peer == 2.5 * seconds)}"
        ratios.append(Ratio(f"`{task}`, time", duration(seconds), beside, peer / seconds, 2))
    return table(["DQN", "Thousands of steps, by seed"], rows) + "\n\n" + ratio_table(ratios)


SECTIONS = [rates, to_optimum]
