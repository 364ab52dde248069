"""Rules from demonstrations: success on 1,000 unseen layouts, judged by the true rule.

    python -m benchmarks.inference [PART ...] [--jobs N] [--log FILE]

With `--log`, each finished fit is added to the file, and a later run takes it from there.
"""

import argparse
import json
import statistics
import time
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from benchmarks.inference_judge import (
    LAYOUTS,
    demonstrate,
    judged,
    random_rule,
    same_language,
    with_random_walks,
)
from prm_gym import infer_rules

DOMAINS = ("Sequence-v0", "Lunchbox-v0", "Dungeon-v0", "Driving-v0")
EXPERTS = ("optimal", "noisy")
SEEDS, RULES = 5, 20


class Trial(NamedTuple):
    """One fit. With `random_task`, the task is `random_rule(seed)`."""

    env_id: str
    expert: str
    demos: int
    seed: int
    random_task: bool = False
    walks: bool = False
    slip: float = 0.0


def measure(trial: Trial, jobs: int) -> dict[str, Any]:
    """Demonstrate, infer and judge."""
    options = {"slip": trial.slip} if trial.slip else {}
    task = {"task": random_rule(trial.seed)} if trial.random_task else {}
    env = gym.make(trial.env_id, **options, **task)
    bare, truth = gym.make(trial.env_id, **options, task=None), env.unwrapped.task
    demos = demonstrate(env, trial.expert, trial.demos, trial.seed)
    if trial.walks:
        demos = with_random_walks(demos, env, bare, trial.seed)
    started = time.process_time()
    machine = infer_rules(bare, demos, seed=trial.seed, jobs=jobs).machine
    seconds = time.process_time() - started
    verdicts = judged(trial.env_id, trial.slip, machine, truth)
    best = judged(trial.env_id, trial.slip, truth, truth) if trial.slip else {"success": LAYOUTS}
    return {
        "success": 100 * verdicts["success"] / LAYOUTS,
        "behind": 100 * (best["success"] - verdicts["success"]) / LAYOUTS,
        "red_lights": verdicts["trapped in waiting"],
        "states": len(machine.states) - len(machine.terminal),
        "exact": same_language(machine, truth, bare.unwrapped.propositions),
        "seconds": seconds,
    }


class Bench:
    """Runs trials, or recalls them from its log, and prints a line for each group."""

    def __init__(self, log: Path | None, jobs: int, first_seed: int) -> None:
        self.log, self.jobs, self.first_seed = log, jobs, first_seed
        lines = log.read_text().splitlines() if log and log.exists() else []
        self.done = {Trial(*trial): result for trial, result in map(json.loads, lines)}

    def seeds(self, count: int) -> range:
        return range(self.first_seed, self.first_seed + count)

    def result(self, trial: Trial) -> dict[str, Any]:
        if trial not in self.done:
            self.done[trial] = measure(trial, self.jobs)
            if self.log:
                with self.log.open("a") as file:
                    print(json.dumps([trial, self.done[trial]]), file=file)
        return self.done[trial]

    def report(self, title: str, trials: Iterable[Trial]) -> None:
        results = [self.result(trial) for trial in trials]
        got = {key: [result[key] for result in results] for key in results[0]}
        print(
            f"{title:42} success median {statistics.median(got['success']):5.1f}%"
            f" worst {min(got['success']):5.1f}%"
            f" | behind the true rule: median {statistics.median(got['behind']):.1f}"
            f" worst {max(got['behind']):.1f}"
            f" | states {min(got['states'])}-{max(got['states'])}"
            f" | exact {sum(got['exact'])}/{len(results)} | red lights {sum(got['red_lights'])}"
            f" | slowest {max(got['seconds']):.1f} s of this process's CPU",
            flush=True,
        )


def domains(bench: Bench) -> None:
    """The four domains, from 10, 30 and 100 demonstrations."""
    for demos, env_id, expert in product((10, 30, 100), DOMAINS, EXPERTS):
        trials = (Trial(env_id, expert, demos, seed) for seed in bench.seeds(SEEDS))
        bench.report(f"{env_id}, {demos} {expert}", trials)


def _on_random_rules(bench: Bench, title: str, **trouble: Any) -> None:
    for expert in EXPERTS:
        trials = (Trial(DOMAINS[0], expert, 50, s, True, **trouble) for s in bench.seeds(RULES))
        bench.report(f"{RULES} random rules, 50 {expert}{title}", trials)


def _on_domains(bench: Bench, env_ids: Iterable[str], title: str, **trouble: Any) -> None:
    for env_id, expert in product(env_ids, EXPERTS):
        trials = (Trial(env_id, expert, 50, seed, **trouble) for seed in bench.seeds(SEEDS))
        bench.report(f"{env_id}, 50 {expert}{title}", trials)


def rules(bench: Bench) -> None:
    """Random rules."""
    _on_random_rules(bench, "")


def walks(bench: Bench) -> None:
    """One demonstration in ten replaced by a random walk."""
    _on_random_rules(bench, ", walks", walks=True)
    _on_domains(bench, DOMAINS, ", walks", walks=True)


def slip(bench: Bench) -> None:
    """Slippery moves. Driving has none."""
    _on_random_rules(bench, ", slip 0.1", slip=0.1)
    _on_domains(bench, DOMAINS[:3], ", slip 0.1", slip=0.1)


PARTS = {part.__name__: part for part in (domains, rules, walks, slip)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--jobs", type=int, default=1, help="processes for each fit")
    parser.add_argument("--log", type=Path)
    parser.add_argument("--first-seed", type=int, default=0, help="tune on 100 and up")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    bench = Bench(arguments.log, arguments.jobs, arguments.first_seed)
    for name in arguments.parts or PARTS:
        PARTS[name](bench)


if __name__ == "__main__":
    main()
