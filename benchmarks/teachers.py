"""L*, and the teachers that learn by reinforcement."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

import gymnasium as gym
from sb3_contrib import QRDQN, TQC, TRPO, RecurrentPPO
from stable_baselines3 import PPO, TD3

from benchmarks import learning_point_world as point
from benchmarks.learning_judge import fault, fault_on_letters
from benchmarks.timing import duration, seconds, table
from prm_gym import PRM, SB3Teacher, Teacher, learn_machine

TASKS = ("coffee", "retry", "coffee_and_mail", "patrol", "step_cost", "hot_coffee")
HEADER = ["Correct", "Wrong, yet converged", "Median steps", "Most steps", "Median time"]
HEADER += ["Time in the env", "Target"]
TIMED_STEPS = 10_000


class World(NamedTuple):
    make: Callable[[], gym.Env]
    fault: Callable[[PRM], str | None]


class Run(NamedTuple):
    """`correct` needs the right machine at the learner's own stop, and not at the budget's."""

    correct: bool
    misleading: bool
    steps: int
    time: float


def office(task: str) -> World:
    make = partial(gym.make, "prm_gym:ProbOffice-v0", task=task)
    return World(make, partial(fault, make()))


POINT = World(point.point_world, partial(fault_on_letters, point.TASK, letters=point.LETTERS))


def run(world: World, method: str, teacher: str | Teacher, seed: int, max_steps: int) -> Run:
    began = time.process_time()
    result = learn_machine(world.make(), method, teacher, seed=seed, max_steps=max_steps)
    taken = time.process_time() - began
    right = world.fault(result.machine) is None
    return Run(right and result.converged, result.converged and not right, result.steps, taken)


def step_time(env: gym.Env) -> float:
    """The time of one random step of the env alone, resets included."""
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(TIMED_STEPS)]
    env.reset(seed=0)

    def play() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return seconds(play) / TIMED_STEPS


def cells(
    world: World, runs: list[Run], least_correct: int = 0, most_steps: int = 0, honest: bool = False
) -> list[str]:
    """The figures under `HEADER`."""
    correct, misleading, steps, times = zip(*runs, strict=True)
    wanted = [f"{least_correct} correct"] if least_correct else []
    met = sum(correct) >= least_correct
    if most_steps:
        wanted.append(f"median {most_steps:,} steps")
        met &= median(steps) <= most_steps
    if honest:
        wanted.append("none wrong yet converged")
        met &= not any(misleading)
    return [
        f"{sum(correct)} of {len(runs)}",
        str(sum(misleading)),
        f"{median(steps):,.0f}",
        f"{max(steps):,}",
        duration(median(times)),
        f"{step_time(world.make()) * sum(steps) / sum(times):.0%}",
        ", ".join(wanted) + ("" if met else " (missed)"),
    ]


def lstar() -> str:
    """L* with the Q-learning teacher.

    `learn_machine(env, "lstar", "q-learning")` on each office task, with seeds 0 to 19. A run is
    correct if it converges, and its machine has the fewest states and the true outcomes, with
    probabilities within 0.05, on every history that the env can produce. Times are processor time.
    The env's share is the steps of the runs times the cost of a random step alone.
    """
    targets = {"coffee": (18, 400_000), "retry": (18,)}
    rows = []
    for task in TASKS:
        world = office(task)
        runs = [run(world, "lstar", "q-learning", seed, 2_000_000) for seed in range(20)]
        rows.append([f"`{task}`", *cells(world, runs, *targets.get(task, ()), honest=True)])
    return table(["Task", *HEADER], rows)


def sb3_table(world: World, algorithm: str, methods: tuple[str, ...], max_steps: int) -> str:
    # Loading torch and the compiled code is no part of a run's time.
    learn_machine(world.make(), teacher=algorithm, seed=0, max_steps=2_500)
    rows = []
    for method in methods:
        runs = [run(world, method, algorithm, seed, max_steps) for seed in range(5)]
        *figures, target = cells(world, runs, least_correct=4)
        rows.append([f"`{method}`", *figures, f"within {max_steps:,} steps, {target}"])
    return table(["Method", *HEADER], rows)


def dqn() -> str:
    """DQN as the teacher.

    `SB3Teacher(DQN)` on the office's `coffee`, with seeds 0 to 4, judged as above. The steps
    include the agent's training.
    """
    return sb3_table(office("coffee"), "dqn", ("merge", "lstar"), 500_000)


def ppo() -> str:
    """PPO as the teacher.

    The same with `SB3Teacher(PPO)`.
    """
    return sb3_table(office("coffee"), "ppo", ("merge", "lstar"), 1_500_000)


def a2c() -> str:
    """A2C as the teacher.

    The same with `SB3Teacher(A2C)`.
    """
    return sb3_table(office("coffee"), "a2c", ("merge", "lstar"), 1_500_000)


def sac() -> str:
    """SAC as the teacher, in a continuous env.

    `SB3Teacher(SAC)`, with seeds 0 to 4. A point, whose action is its velocity, must bring coffee
    to the office, which pays 9 times in 10, round a pond that ends the episode. The machine is
    judged on all words.
    """
    return sb3_table(POINT, "sac", ("merge", "lstar"), 500_000)


def other_algorithms() -> str:
    """Other algorithms as the teacher.

    One run each, with the default method, seed 0 and a budget of 500,000 steps.
    """
    rows = []
    for name, world, algorithms in (
        ("office, `coffee`", office("coffee"), (QRDQN, RecurrentPPO, TRPO)),
        ("point", POINT, (PPO, TD3, TQC)),
    ):
        for algorithm in algorithms:
            correct, _, steps, taken = run(world, "merge", SB3Teacher(algorithm), 0, 500_000)
            verdict = "yes" if correct else "no"
            rows.append([algorithm.__name__, name, verdict, f"{steps:,}", duration(taken)])
    return table(["Algorithm", "Env", "Correct", "Steps", "Time"], rows)


SECTIONS = [lstar, dqn, ppo, a2c, sac, other_algorithms]
