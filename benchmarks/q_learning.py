"""`QLearning` beside PyCRM's counterfactual Q-learning, and beside itself without the updates."""

import contextlib
import io
import time
from functools import partial
from statistics import median

import gymnasium as gym
import numpy as np

from benchmarks.pycrm_office import TASKS, PyCRMOffice, our_task
from benchmarks.timing import Ratio, duration, fastest, rate, ratio_table, seconds, table
from prm_gym import Planner, PRMWrapper, QLearning

PYCRM_STEPS, COMPILED_STEPS, STEPPED_STEPS = 4000, 2_000_000, 20_000
SEEDS = range(10)
LADDER = [round(2000 * 2 ** (rung / 4)) for rung in range(45)]


def office(task, slip=0.0):
    return PRMWrapper(gym.make("ProbOffice-v0", task=task, slip=slip))


class CountedOffice(PyCRMOffice):
    """PyCRM learns by the episode, so its steps are counted here, once an episode."""

    finished_steps = 0

    def reset(self, **options):
        self.finished_steps += getattr(self, "steps", 0)
        return super().reset(**options)


def pycrm_rate(task: str) -> float:
    from pycrm.agents.tabular.cql import CounterfactualQLearningAgent

    np.random.seed(0)
    env = CountedOffice(task)
    agent = CounterfactualQLearningAgent(env, epsilon=0.1, learning_rate=0.5)
    began = time.process_time()
    with contextlib.redirect_stderr(io.StringIO()):
        while env.finished_steps < PYCRM_STEPS:
            agent.learn(50)
    env.reset()
    return env.finished_steps / (time.process_time() - began)


def rates() -> str:
    """Counterfactual Q-learning: env steps a second.

    The office without slip, with the same machines on both sides and epsilon 0.1. Each step
    updates every working machine state. *Stepped* is `compiled=False`, the way taken for an env
    without tables. The best of five runs, with compiled code cached.
    """
    ratios = []
    for task in TASKS:
        theirs = max(pycrm_rate(task) for _ in range(5))
        for way, steps, target in (
            ("compiled", COMPILED_STEPS, 500),
            ("stepped", STEPPED_STEPS, None),
        ):
            agent = QLearning(office(our_task(task)), compiled=way == "compiled", seed=0)
            ours = steps / fastest({way: partial(agent.learn, steps)}, rounds=5)[way]
            beside = f"PyCRM {rate(theirs)}"
            ratios.append(Ratio(f"`{task}`, {way}", rate(ours), beside, ours / theirs, target))
    return ratio_table(ratios)


def _to_target(env, planner: Planner, counterfactual: bool, seed: int) -> tuple[float, float]:
    agent, spent = QLearning(env, counterfactual=counterfactual, seed=seed), 0.0
    for steps in LADDER:
        spent += seconds(
            partial(agent.learn, steps - agent.num_timesteps, reset_num_timesteps=False)
        )
        if planner.evaluate(agent) >= 0.95 * planner.optimum():
            return steps, spent
    return np.inf, np.inf


def steps_to_optimum() -> str:
    """Q-learning: steps to 95% of the optimum.

    Default settings, gamma 0.99. The greedy policy is evaluated exactly at step counts 19% apart,
    up to 4 million. Medians over seeds 0 to 9, with the number of seeds that got there.
    """
    rows = []
    for task, slip in [*((task, 0.0) for task in TASKS), ("coffee", 0.1), ("patrol", 0.1)]:
        planner = Planner(env := office(task, slip))
        rows.append([f"`{task}`", slip])
        for counterfactual in True, False:
            steps, spent = zip(
                *(_to_target(env, planner, counterfactual, s) for s in SEEDS), strict=True
            )
            reached = f"({np.isfinite(steps).sum()} of {len(SEEDS)})"
            middle = f"{median(steps):,.0f} in {duration(median(spent))}"
            rows[-1].append(f"{middle if np.isfinite(median(steps)) else 'not reached'} {reached}")
    return table(["Task", "Slip", "Counterfactual", "Plain"], rows)


SECTIONS = [rates, steps_to_optimum]
