"""Passive learning: the paper's Figure 2, beside AALpy's Alergia, and on large files.

    python -m benchmarks.explaining [figure] [ppo] [episodes] [speed] [file]

Times are CPU seconds after imports, with numba's cache warm; `file` times a whole new process.
"""

import argparse
import gc
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

import gymnasium as gym
import numpy as np

from benchmarks.learning_judge import fault_on_letters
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


def _figure_from(env: gym.Env, policy, seeds) -> dict:
    explain_policy(env, policy, 10, WATCHED)
    runs = [timed(explain_policy, env, policy, 10_000, WATCHED, seed) for seed in seeds]
    chances = [figure_two(explanation.machine) for explanation, _ in runs]
    return {"paid": chances, "seconds": round(median(seconds for _, seconds in runs), 2)}


def figure() -> dict:
    """Figure 2 from the optimal policy, as a `Planner` and as a function."""
    env = blind_office()
    planner, actions = Planner(env), {}

    def look_up(observation):
        if (key := observation.tobytes()) not in actions:
            actions[key] = int(planner.predict(observation)[0])
        return actions[key]

    policies = {"Planner": planner, "function": look_up}
    return {name: _figure_from(env, policy, range(5)) for name, policy in policies.items()}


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


def ppo() -> dict:
    """Figure 2 from PPO, trained on the belief for 150,000 steps."""
    return {
        f"seed {seed}": _figure_from(_believing_office(), _trained_on_belief(seed), [seed])
        for seed in range(3)
    }


def _first_correct(task: PRM, letters: list, learners: dict, most: int) -> dict:
    """For each learner, the fewest episodes on the ladder at which `ENOUGH` seeds are correct."""
    found: dict = {}
    for size in (size for size in LADDER if size <= most):
        misses = {name: 0 for name in learners if name not in found}
        for seed in SEEDS:
            if not (hopeful := [n for n in misses if misses[n] <= len(SEEDS) - ENOUGH]):
                break
            walks = label_walks(task, letters, size, seed)
            for name in hopeful:
                misses[name] += fault_on_letters(task, learners[name](walks), letters) is not None
        found |= {name: size for name in misses if misses[name] <= len(SEEDS) - ENOUGH}
    return {name: found.get(name, f"over {most}") for name in learners}


def episodes() -> dict:
    """Episodes of random letters until 9 of 10 seeds give a correct machine."""
    learners = {"ours": lambda walks: learn_from_traces(walks).machine} | {
        f"Alergia {level}": lambda walks, level=level: as_machine(
            alergia(for_alergia(walks), level)
        )
        for level in ALERGIA_LEVELS
    }
    cases = [
        ("coffee", False, 64_000),
        ("coffee_and_mail", False, 64_000),
        ("retry", False, 16_000),
        ("coffee", True, 8_000),
        ("step_cost", True, 8_000),
    ]
    return {
        name + " with idle steps" * idle: _first_correct(
            office_task(name), letters_of(idle), learners, most
        )
        for name, idle, most in cases
    }


def speed() -> dict:
    """Seconds on 10^5 episodes, each learner from its own form of Python lists."""
    figures = {}
    for name in "coffee", "coffee_and_mail":
        task, letters = office_task(name), letters_of(idle=False)
        walks = label_walks(task, letters, 100_000, seed=0)
        data = for_alergia(walks)
        learn_from_traces(walks[:1000])
        runs = [timed(learn_from_traces, walks) for _ in range(3)]
        figures[name] = {
            "ours": round(median(seconds for _, seconds in runs), 3),
            "Alergia": round(min(timed(alergia, data, level)[1] for level in ALERGIA_LEVELS), 3),
            "fault": fault_on_letters(task, runs[0][0].machine, letters),
        }
    return figures


READER = """
import json, re, sys, time, prm_gym
machine = prm_gym.learn_from_traces(sys.argv[1]).machine
machine.save(sys.argv[2])
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([time.process_time(), int(peak) // 1024]))
"""


def file() -> dict:
    """Time and peak memory (Linux) of a new process that explains a file of `retry`."""
    task, letters = office_task("retry"), letters_of(idle=True)
    traces = Traces.from_episodes(label_walks(task, letters, 820_000, seed=0))
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "traces.csv"), Path(folder, "machine.yaml")
        for steps in 1_250_000, 2_500_000, 5_000_000, 10_000_000:
            starts = traces.starts[: np.searchsorted(traces.starts, steps) + 1]
            Traces(traces.symbols, traces.letters, traces.steps, starts).save(source)
            output = subprocess.check_output([sys.executable, "-c", READER, source, result])
            seconds, megabytes = json.loads(output)
            fault = fault_on_letters(task, PRM.load(result), letters)
            figures[steps] = {"seconds": round(seconds, 1), "MB": megabytes, "fault": fault}
    return figures


PARTS = {part.__name__: part for part in (figure, ppo, episodes, speed, file)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(PARTS)}; by default all.")
    for chosen in parser.parse_args().parts or PARTS:
        print(f"# {chosen}: {PARTS[chosen].__doc__}", flush=True)
        for case, measured in PARTS[chosen]().items():
            print(f"{case}: {measured}", flush=True)
