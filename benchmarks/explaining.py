"""Passive learning: the paper's Figure 2, beside AALpy's Alergia, and on large files."""

import gc
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

import gymnasium as gym
import numpy as np

from benchmarks.learning_judge import fault_on_letters
from benchmarks.timing import duration, in_new_process, missed, peak_megabytes, table
from prm_gym import (
    PRM,
    Edge,
    NoveltyBonus,
    Planner,
    PRMWrapper,
    Traces,
    explain_policy,
    learn_from_traces,
)
from prm_gym.agents.presets import PRESETS

WATCHED = ["coffee", "office", "decoration"]
NAMES = ["a", "b", "c", "d", "mail", *WATCHED]
SEEDS = range(10)
ENOUGH = 9
LADDER = [round(125 * 2 ** (rung / 2)) for rung in range(21)]
ALERGIA_LEVELS = 0.05, 0.005, "auto"


def office_task(name: str) -> PRM:
    return gym.make("ProbOffice-v0", task=name).unwrapped.task


def blind_office() -> gym.Env:
    """The coffee task, with an observation that does not show whether the coffee is weak."""
    fair = office_task("coffee").reward_deterministic()
    return PRMWrapper(gym.make("ProbOffice-v0"), fair, reward="env")


def figure_two(machine: PRM) -> float | None:
    """The chance of being paid, if a machine is coffee, then office, and nothing else."""
    edges = {(edge.source, edge.when, edge.target, edge.reward) for edge in machine.edges}
    wanted = {("q0", "coffee", "q1", 0), ("q1", "office", "end", 1), ("q1", "office", "end", 0)}
    return machine.probability([{"coffee"}, {"office"}], [0, 1]) if edges == wanted else None


def letters_of(idle: bool) -> list[frozenset]:
    """The office's letters. With `idle`, half of the steps have no label."""
    return [frozenset([name]) for name in NAMES] + [frozenset()] * (len(NAMES) * idle)


def label_walks(task: PRM, letters: list, episodes: int, seed: int, limit: int = 200) -> list:
    """Episodes in which each step's letter is drawn at random."""
    choose, rng, tables = Random(seed).choice, np.random.default_rng(seed), task.tables
    walks, shared = [], {}
    for _ in range(episodes):
        walk, state, ended = [], tables.initial, False
        while not ended and len(walk) < limit:
            labels = choose(letters)
            state, reward, ended = tables.step(state, labels, rng)
            walk.append(shared.setdefault((labels, reward, ended), (labels, reward, ended)))
        walks.append(walk)
    return walks


def for_alergia(walks: list) -> list:
    """The same episodes as (input, output) pairs."""
    pairs = {step: ("".join(step[0]), step[1:]) for walk in walks for step in walk}
    return [[pairs[step] for step in walk] for walk in walks]


def alergia(data: list, level: float | str):
    from aalpy import run_Alergia

    return run_Alergia(data, "smm", eps=level)


def as_machine(automaton) -> PRM:
    """The part of Alergia's stochastic Mealy machine that comes before an episode's end."""
    edges, states = [], [automaton.initial_state]
    for state in states:
        for name, moves in state.transitions.items():
            guard = name or f"not ({' or '.join(NAMES)})"
            for target, (reward, ended), p in moves:
                edges.append(
                    Edge(state.state_id, guard, "end" if ended else target.state_id, reward, p)
                )
                if not ended and target not in states:
                    states.append(target)
    return PRM(edges, states[0].state_id, terminal=["end"], states=[states[0].state_id, "end"])


def timed(work, *arguments, **options):
    gc.collect()
    began = time.process_time()
    return work(*arguments, **options), time.process_time() - began


def _figure_row(name: str, runs: list, limit: float) -> list[str]:
    chances = [figure_two(explanation.machine) for explanation, _ in runs]
    right = [chance for chance in chances if chance is not None]
    taken = median(seconds for _, seconds in runs)
    near = all(abs(chance - 0.9) <= 0.01 for chance in right)
    return [
        name,
        f"{len(right)} of {len(runs)}{missed(len(right) == len(runs))}",
        f"{min(right):.3f} to {max(right):.3f}{missed(near)}" if right else "",
        duration(taken) + missed(taken < limit),
    ]


def _believing_office() -> gym.Env:
    return PRMWrapper(gym.make("ProbOffice-v0"), observe="belief")


def _trained_on_belief(seed: int):
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    torch.set_num_threads(1)
    preset, counts = PRESETS["ppo"], {}
    envs = DummyVecEnv([lambda: NoveltyBonus(_believing_office(), counts=counts)] * preset.envs)
    return PPO("MlpPolicy", envs, seed=seed, **preset.settings).learn(150_000)


def figure() -> str:
    """Explaining a policy: the paper's Figure 2.

    10,000 episodes of the optimal office policy that cannot see whether its coffee is weak,
    looking at coffee, office and decoration. *Figure 2* is two working states and the end: coffee,
    then office, and no other edge. Seeds 0 to 4; the median time, with compiled code cached.
    """
    planner = Planner(env := blind_office())
    explain_policy(env, planner, 10, WATCHED)
    runs = [timed(explain_policy, env, planner, 10_000, WATCHED, seed) for seed in range(5)]
    header = "Policy", "Figure 2", "Pays (target 0.9 ± 0.01)", "Time (target 2 s)"
    return table(header, [_figure_row("`Planner`", runs, 2)])


def ppo() -> str:
    """Explaining a PPO model.

    The same from PPO, trained for 150,000 steps with `observe="belief"` and a novelty bonus.
    Seeds 0 to 2; the time is that of explaining.
    """
    runs = [
        timed(explain_policy, _believing_office(), _trained_on_belief(seed), 10_000, WATCHED, seed)
        for seed in range(3)
    ]
    header = "Policy", "Figure 2", "Pays (target 0.9 ± 0.01)", "Time"
    return table(header, [_figure_row("PPO", runs, np.inf)])


def _first_correct(task: PRM, letters: list, learners: dict, most: int) -> int | None:
    """The fewest episodes on the ladder at which some learner is correct on `ENOUGH` seeds."""
    for size in (size for size in LADDER if size <= most):
        misses = dict.fromkeys(learners, 0)
        for seed in SEEDS:
            walks = label_walks(task, letters, size, seed)
            for name in misses:
                misses[name] += fault_on_letters(task, learners[name](walks), letters) is not None
            misses = {name: count for name, count in misses.items() if count <= len(SEEDS) - ENOUGH}
            if not misses:
                break
        else:
            return size
    return None


def episodes() -> str:
    """Episodes until the machine is correct, beside AALpy's Alergia.

    Both read the same episodes, in which each step's label is drawn at random; with *idle steps*,
    half have none. Correct means the true machine's outcomes on every history, probabilities
    within 0.05, and no state too many. Shown is the first size, on a ladder with steps of 41%, at
    which 9 of seeds 0 to 9 are correct. Alergia has the best of its levels 0.05, 0.005 and `auto`.
    """
    ours = {"ours": lambda walks: learn_from_traces(walks).machine}
    theirs = {
        level: lambda walks, level=level: as_machine(alergia(for_alergia(walks), level))
        for level in ALERGIA_LEVELS
    }
    rows = []
    for name, idle, most, target in [
        ("coffee", False, 32_000, 4),
        ("coffee_and_mail", False, 32_000, 4),
        ("retry", False, 16_000, None),
        ("coffee", True, 8_000, None),
        ("step_cost", True, 8_000, None),
    ]:
        task, letters = office_task(name), letters_of(idle)
        we, they = (_first_correct(task, letters, side, most) for side in (ours, theirs))
        ratio = (they or most) / we if we else 0
        rows.append(
            [
                f"`{name}`" + " with idle steps" * idle,
                *(f"{size:,}" if size else f"over {most:,}" for size in (we, they)),
                f"{'' if they else 'over '}{ratio:.1f}x" if we else "",
                f"{target}x{missed(ratio >= target)}" if target else f"correct{missed(bool(we))}",
            ]
        )
    return table(["Task", "prm_gym", "Alergia", "Ratio", "Target"], rows)


def speed() -> str:
    """Time on 100,000 episodes, beside Alergia.

    Each learner starts from its own form of Python lists. Ours is the median of three runs, and
    Alergia's is the quickest of its three levels.
    """
    rows = []
    for name in "coffee", "coffee_and_mail":
        task, letters = office_task(name), letters_of(idle=False)
        walks = label_walks(task, letters, 100_000, seed=0)
        data = for_alergia(walks)
        learn_from_traces(walks[:1000])
        runs = [timed(learn_from_traces, walks) for _ in range(3)]
        ours = median(seconds for _, seconds in runs)
        theirs = min(timed(alergia, data, level)[1] for level in ALERGIA_LEVELS)
        ratio = f"{theirs / ours:.1f}x{missed(theirs / ours >= 5)}"
        fault = fault_on_letters(task, runs[0][0].machine, letters)
        rows.append(
            [f"`{name}`", duration(ours), duration(theirs), ratio, "no" if fault else "yes"]
        )
    return table(["Task", "prm_gym", "Alergia", "Ratio (target 5x)", "Correct"], rows)


def _explain_file(path: Path) -> tuple[PRM, float, float]:
    return learn_from_traces(path).machine, time.process_time(), peak_megabytes()


def large_files() -> str:
    """Explaining large trace files.

    Random labels on `retry`. Time and peak memory are those of a whole new process, imports too.
    """
    task, letters = office_task("retry"), letters_of(idle=True)
    traces = Traces.from_episodes(label_walks(task, letters, 820_000, seed=0))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "traces.csv")
        for steps in 1_250_000, 2_500_000, 5_000_000, 10_000_000:
            starts = traces.starts[: np.searchsorted(traces.starts, steps) + 1]
            Traces(traces.symbols, traces.letters, traces.steps, starts).save(path)
            machine, seconds, megabytes = in_new_process(_explain_file, path)
            rows.append(
                [
                    f"{starts[-1]:,}",
                    duration(seconds) + missed(seconds < 60),
                    f"{megabytes:.0f} MB{missed(megabytes < 1000)}",
                    "no" if fault_on_letters(task, machine, letters) else "yes",
                ]
            )
    return table(["Steps", "Time (target 60 s)", "Memory (target 1 GB)", "Correct"], rows)


SECTIONS = [figure, ppo, episodes, speed, large_files]
