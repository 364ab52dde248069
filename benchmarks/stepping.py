"""Steps a second through every kind of env and wrapper, beside the peers."""

from itertools import cycle

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.pycrm_office import PyCRMOffice
from benchmarks.timing import Ratio, batch_stepper, fastest, rate, ratio_table, stepper, table
from prm_gym import PRM, Edge, PRMWrapper, SB3VecEnv
from prm_gym.wrappers import vector

DOMAINS = "Sequence-v0", "Lunchbox-v0", "Dungeon-v0", "Driving-v0"
LAKE, PYCRM, MINIGRID, DUMMY = "FrozenLake-v1", "PyCRM", "MiniGrid-DoorKey-8x8-v0", "DummyVecEnv"


def office():
    return PRMWrapper(gym.make("ProbOffice-v0"))


def copies(env_id, count, **options):
    return vector.PRMWrapper(gym.make_vec(env_id, count, **options))


def rates() -> str:
    """Env steps a second.

    Random actions, resets included; the best of seven turns. `DummyVecEnv` holds 64 of our own
    single products. A vector env builds the arrays of `info` only when it is read.
    """
    runs = {}

    def single(name, env, steps):
        runs[name] = stepper(env, steps), steps

    def batch(name, envs, calls, read=None):
        runs[name] = batch_stepper(envs, calls, read), calls * envs.num_envs

    single(LAKE, gym.make(LAKE), 20_000)
    single(PYCRM, PyCRMOffice(), 10_000)
    single(MINIGRID, gym.make(f"minigrid:{MINIGRID}"), 3_000)
    batch(DUMMY, DummyVecEnv([office] * 64), 200)
    single("Office product", office(), 100_000)
    big = "Vector office product, 4,096 envs"
    batch(big, copies("ProbOffice-v0", 4096), 1000)
    batch("The same with slip 0.1", copies("ProbOffice-v0", 4096, slip=0.1), 1000)
    batch(
        "The same without slip, reading every `info`", copies("ProbOffice-v0", 4096), 200, "labels"
    )
    batch("`SB3VecEnv`, 64 envs", SB3VecEnv(copies("ProbOffice-v0", 64)), 2000)
    for domain in DOMAINS:
        single(domain, gym.make(domain), 20_000)
        batch(f"{domain} product, 256 envs", copies(domain, 256), 300)
    times = fastest({name: run for name, (run, _) in runs.items()})
    speed = {name: steps / times[name] for name, (_, steps) in runs.items()}

    pairs = [
        ("Office product", LAKE, 4),
        ("Office product", PYCRM, 12),
        (big, LAKE, 400),
        ("The same with slip 0.1", LAKE, None),
        ("The same without slip, reading every `info`", LAKE, None),
        ("`SB3VecEnv`, 64 envs", DUMMY, 10),
        *((domain, MINIGRID, 2) for domain in DOMAINS),
        *((f"{domain} product, 256 envs", MINIGRID, 20) for domain in DOMAINS),
    ]
    return ratio_table(
        Ratio(
            ours, rate(speed[ours]), f"{peer} {rate(speed[peer])}", speed[ours] / speed[peer], goal
        )
        for ours, peer, goal in pairs
    )


class ReadyLabels(gym.Wrapper):
    """Label sets made beforehand, in which each proposition holds half the time."""

    def __init__(self, env, propositions, count):
        super().__init__(env)
        holds = np.random.default_rng(0).random((count, propositions)) < 0.5
        self.labels = cycle([frozenset(f"p{n}" for n in np.flatnonzero(row)) for row in holds])

    def step(self, action):
        step = self.env.step(action)
        step[4]["labels"] = next(self.labels)
        return step


def ring(states: int, propositions: int) -> PRM:
    edges = []
    for state in range(states):
        one, other, third = (f"p{(state * 3 + n) % propositions}" for n in range(3))
        edges.append(Edge(str(state), f"{one} and not {other}", str((state + 1) % states), 1))
        edges.append(Edge(str(state), third, str((state + 7) % states)))
    return PRM(edges, "0")


def overhead(steps: int = 20_000) -> str:
    """What `PRMWrapper` adds to a step.

    As a share of a bare `CartPole-v1` step, with the labels made beforehand. Each proposition
    holds half the time, so with 64 of them no label set is met twice.
    """
    sizes = [(states, propositions) for states in (4, 10_000) for propositions in (4, 64)]
    runs = {"bare": stepper(gym.make("CartPole-v1"), steps)}
    for states, propositions in sizes:
        machine = ring(states, propositions)
        for observe in ("labels only", "none", "state"):
            env = ReadyLabels(gym.make("CartPole-v1"), propositions, steps)
            env = env if observe == "labels only" else PRMWrapper(env, machine, observe=observe)
            runs[states, propositions, observe] = stepper(env, steps)
    times = fastest(runs)
    rows = [
        [f"{size[0]:,}", size[1]]
        + [
            f"{(times[*size, observe] - times[*size, 'labels only']) / times['bare']:.0%}"
            for observe in ("none", "state")
        ]
        for size in sizes
    ]
    return table(["States", "Propositions", "Added (target 30%)", "With the one-hot"], rows)


SECTIONS = [rates, overhead]
