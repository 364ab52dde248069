"""Rules from demonstrations: how well plans for an inferred machine obey the true rule."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from benchmarks.inference_judge import (
    EDITED_LUNCHBOX,
    LAYOUTS,
    demonstrate,
    edited_lunchbox,
    judged,
    random_rule,
    red_light_runner,
    same_language,
    with_random_walks,
)
from benchmarks.timing import table
from prm_gym import PRM, infer_rules, save_demos

SEQUENCE, LUNCHBOX, DUNGEON, DRIVING = "Sequence-v0", "Lunchbox-v0", "Dungeon-v0", "Driving-v0"
TRUE_SIZES = {SEQUENCE: 4, LUNCHBOX: 4, DUNGEON: 16, DRIVING: 3}
SECONDS_ALLOWED = {SEQUENCE: 30, LUNCHBOX: 30, DUNGEON: 60, DRIVING: 60}
EXPERTS = "optimal", "noisy"
SEEDS, RULES = range(5), range(20)
RAN_A_RED_LIGHT = "trapped in waiting"


class Trial(NamedTuple):
    """One fit. The demonstrator follows `task`, by default the env's own."""

    env_id: str
    expert: str
    demos: int
    seed: int
    task: PRM | None = None
    walks: bool = False
    slip: float = 0.0

    def env(self, **options: Any) -> gym.Env:
        return gym.make(self.env_id, **options, **({"slip": self.slip} if self.slip else {}))

    @property
    def truth(self) -> PRM:
        return self.task or self.env().unwrapped.task


class Fit(NamedTuple):
    trial: Trial
    result: Any
    seconds: float

    @property
    def success(self) -> float:
        return self.judged(self.result.machine)

    @property
    def size(self) -> int:
        return len(self.result.posterior.mean)

    def judged(self, machine: PRM, rule: PRM | None = None, verdict: str = "success") -> float:
        """The percentage of unseen layouts on which plans for a machine get a rule's verdict."""
        trial = self.trial
        verdicts = judged(trial.env_id, trial.slip, machine, rule or trial.truth)
        return 100 * verdicts[verdict] / LAYOUTS


@cache
def fit(trial: Trial) -> Fit:
    """Demonstrate, and infer in an env that has no task."""
    env, bare = trial.env(task=trial.truth), trial.env(task=None)
    demos = demonstrate(env, trial.expert, trial.demos, trial.seed)
    if trial.walks:
        demos = with_random_walks(demos, env, bare, trial.seed)
    _warm_up()
    began = time.process_time()
    result = infer_rules(bare, demos, seed=trial.seed, jobs=1)
    return Fit(trial, result, time.process_time() - began)


@cache
def _warm_up() -> None:
    """Loading and compiling are measured by `first_use`, and not with whichever fit is first."""
    env = gym.make(SEQUENCE)
    infer_rules(env, demonstrate(env, "optimal", 2, 0), jobs=1)


def _seeds(env_id: str, expert: str, demos: int, **more: Any) -> list[Fit]:
    return [fit(Trial(env_id, expert, demos, seed, **more)) for seed in SEEDS]


def _beside(figure: str, target: object, met: bool) -> str:
    return f"{figure} ({target}{'' if met else ', **missed**'})"


def _at_least(percent: float, target: float | None) -> str:
    figure = f"{percent:.1f}%"
    return figure if target is None else _beside(figure, f"{target:g}%", percent >= target)


def _successes(scores: Sequence[float], middle: float | None, worst: float | None) -> list[str]:
    return [_at_least(median(scores), middle), _at_least(min(scores), worst)]


def _slowest(fits: Iterable[Fit]) -> float:
    return max(each.seconds for each in fits)


def from_10() -> str:
    """Rules from 10 demonstrations.

    Here and below, `Planner` follows the inferred machine on 1,000 unseen layouts, and the true
    rule judges its steps. Inference has one configuration, and is given the env with
    `task=None`. The optimal expert is `Planner`, and the noisy one `BoltzmannExpert`. A row has
    seeds 0 to 4. Times are CPU seconds on one core (`jobs=1`), with the code already loaded.
    Targets are in brackets.
    """
    rows = []
    for env_id, expert in product(TRUE_SIZES, EXPERTS):
        fits = _seeds(env_id, expert, 10)
        scores = _successes([each.success for each in fits], 97, None)
        rows.append([env_id, expert, *scores, f"{_slowest(fits):.1f} s"])
    return table(["Env", "Expert", "Median success", "Worst", "Slowest fit"], rows)


def from_30() -> str:
    """Rules from 30 demonstrations."""
    rows = []
    for env_id, expert in product(TRUE_SIZES, EXPERTS):
        fits, allowed = _seeds(env_id, expert, 30), SECONDS_ALLOWED[env_id]
        scores = _successes([each.success for each in fits], 99.5, 98)
        slowest = _beside(f"{_slowest(fits):.1f} s", f"{allowed} s", _slowest(fits) <= allowed)
        rows.append([env_id, expert, *scores, slowest])
    return table(["Env", "Expert", "Median success", "Worst", "Slowest fit"], rows)


def from_100() -> str:
    """Rules from 100 demonstrations.

    A machine is exact if it accepts, traps and goes on as the true rule does after every
    sequence of steps with one label or none, which includes all that the domain can produce.
    """
    rows = []
    for env_id, expert in product(TRUE_SIZES, EXPERTS):
        fits, true_size = _seeds(env_id, expert, 100), TRUE_SIZES[env_id]
        scores = [each.success for each in fits]
        sizes = sorted({each.size for each in fits})
        names = gym.make(env_id).unwrapped.propositions
        exact = sum(same_language(each.result.machine, each.trial.truth, names) for each in fits)
        red = max(each.judged(each.result.machine, verdict=RAN_A_RED_LIGHT) for each in fits)
        driving = env_id == DRIVING
        rows.append(
            [
                env_id,
                expert,
                *_successes(scores, 99.94 if env_id == LUNCHBOX else None, 99.5),
                _beside(", ".join(map(str, sizes)), true_size, sizes == [true_size]),
                f"{exact} of 5" if driving else _beside(f"{exact} of 5", 4, exact >= 4),
                _beside(f"{red:.1f}%", "none", not red) if driving else "",
                f"{_slowest(fits):.1f} s",
            ]
        )
    header = ["Env", "Expert", "Median success", "Worst", "States", "Exact", "Red lights run"]
    return table([*header, "Slowest fit"], rows)


def uncertainty() -> str:
    """How sure the posterior is.

    The standard deviation of the least certain entry in each row of the transition matrix, as a
    mean over the rows; and the width of the 95% interval of the first state's step reward. The
    noisy expert, and medians over the seeds.
    """
    rows = []
    for env_id, demos in product((SEQUENCE, LUNCHBOX), (10, 30, 100)):
        known = [each.result.posterior for each in _seeds(env_id, "noisy", demos)]
        spread = median(each.std.max(axis=2).mean() for each in known)
        width = median(np.ptp(each.step_rewards["start"]) for each in known)
        questions = median(len(each.open_questions()) for each in known)
        rows.append([env_id, demos, f"{spread:.3f}", questions, f"{width:.4f}"])
    return table(["Env", "Demonstrations", "Deviation", "Open questions", "Reward interval"], rows)


def edits() -> str:
    """Edits of inferred rules.

    The machines are inferred from 30 noisy demonstrations. Each lunchbox edit is judged by a rule
    built apart from it. The drivers who run red lights follow the traffic rules without the edges
    on `red`; their one edit is `forbidding("red")`, and the full traffic rules judge.
    """
    rows, fits = [], _seeds(LUNCHBOX, "noisy", 30)
    for name, rule in EDITED_LUNCHBOX.items():
        scores = [each.judged(edited_lunchbox(each.result.machine)[name], rule) for each in fits]
        rows.append([f"Lunchbox, {name}", *_successes(scores, None, 99.5), ""])
    law = gym.make(DRIVING).unwrapped.task
    fits = _seeds(DRIVING, "noisy", 30, task=red_light_runner(law))
    for edited in (False, True):
        machines = [each.result.machine for each in fits]
        machines = [machine.forbidding("red") if edited else machine for machine in machines]
        scores = _successes([fits[0].judged(machine, law) for machine in machines], None, None)
        red = max(fits[0].judged(machine, law, RAN_A_RED_LIGHT) for machine in machines)
        shown = _beside(f"{red:.1f}%", "none", not red) if edited else f"{red:.1f}%"
        rows.append([f"Red-light runners, {'edited' if edited else 'as inferred'}", *scores, shown])
    return table(["Machine", "Median success", "Worst", "Red lights run, at most"], rows)


def _with_trouble(env_ids: Iterable[str], **trouble: Any) -> dict[str, list[Fit]]:
    """The random rules and some domains, with the two experts taking turns."""

    def one(env_id: str, demos: int, seed: int, task: PRM | None = None) -> Fit:
        return fit(Trial(env_id, EXPERTS[seed % 2], demos, seed, task, **trouble))

    groups = {"20 random rules": [one(SEQUENCE, 50, seed, random_rule(seed)) for seed in RULES]}
    return groups | {env_id: [one(env_id, 30, seed) for seed in (0, 1)] for env_id in env_ids}


def random_rules() -> str:
    """Rules that inference was not tuned to.

    20 random rules for `Sequence-v0` with 2 to 6 working states: sequences, choices, short cuts
    and letters to avoid. 50 demonstrations of each.
    """
    rows = []
    for expert in EXPERTS:
        fits = [fit(Trial(SEQUENCE, expert, 50, seed, random_rule(seed))) for seed in RULES]
        scores = _successes([each.success for each in fits], 98, None)
        rows.append([expert, *scores, f"{_slowest(fits):.1f} s"])
    return table(["Expert", "Median success", "Worst", "Slowest fit"], rows)


def random_walks() -> str:
    """Rules from demonstrations of which one in ten is a random walk.

    50 demonstrations of a random rule and 30 of a domain, by the optimal expert for even seeds
    and the noisy one for odd. A domain has seeds 0 and 1 only. The walks are in turn ended by the
    rule, and 200 steps long. A demonstration is flagged if it is in `result.odd`.
    """
    rows = []
    for name, fits in _with_trouble(TRUE_SIZES, walks=True).items():
        walks = [number % 10 == 0 for each in fits for number in each.result.odd]
        tenth = sum(each.trial.demos for each in fits) // 10
        flagged = f"{sum(walks)} of {tenth}", f"{walks.count(False)} of {9 * tenth}"
        rows.append([name, *_successes([each.success for each in fits], 97, None), *flagged])
    return table(["Rules", "Median success", "Worst", "Walks flagged", "Others flagged"], rows)


def slip() -> str:
    """Rules from demonstrations with slip 0.1.

    The same seeds, experts and numbers of demonstrations. The gap is in points of success behind
    the true rule's own planner. Driving has no slip.
    """
    rows = []
    for name, fits in _with_trouble([SEQUENCE, LUNCHBOX, DUNGEON], slip=0.1).items():
        best = [each.judged(each.trial.truth) for each in fits]
        gaps = [ideal - each.success for ideal, each in zip(best, fits, strict=True)]
        gap = _beside(f"{median(gaps):.1f}", 3, median(gaps) <= 3)
        rows.append(
            [name, f"{median(best):.1f}%", gap, f"{max(gaps):.1f}", f"{_slowest(fits):.0f} s"]
        )
    return table(["Rules", "True rule's median", "Median gap", "Worst gap", "Slowest fit"], rows)


def first_use() -> str:
    """Time and memory of `prm-gym infer`.

    A new process on one core, from 30 noisy demonstrations, with loading and plots included.
    The first run has an empty numba cache, as after installing, and the others use what it left.
    """
    rows = []
    with TemporaryDirectory() as scratch:
        settings = os.environ | {"NUMBA_CACHE_DIR": scratch, "OMP_NUM_THREADS": "1"}
        for number, env_id in enumerate([SEQUENCE, *TRUE_SIZES]):
            env, folder = gym.make(env_id), Path(scratch, str(number))
            save_demos(demonstrate(env, "noisy", 30, 0), folder, env)
            command = "infer", env_id, folder, "--cores", "1", "--out", folder
            used = _usage([sys.executable, "-m", "prm_gym.cli", *command], settings)
            took, allowed = used.ru_utime + used.ru_stime, SECONDS_ALLOWED[env_id]
            gigabytes = used.ru_maxrss / 1e6
            rows.append(
                [
                    env_id + ", compiling" * (number == 0),
                    _beside(f"{took:.1f} s", f"{allowed} s", took <= allowed),
                    _beside(f"{gigabytes:.2f} GB", "2 GB", gigabytes < 2),
                ]
            )
    return table(["Env", "CPU time", "Peak memory"], rows)


def _usage(command: list[Any], settings: dict[str, str]) -> Any:
    child = subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL)
    _, child.returncode, used = os.wait4(child.pid, 0)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return used


SECTIONS = [
    *(from_10, from_30, from_100, uncertainty, edits),
    *(random_rules, random_walks, slip, first_use),
]
