"""Plain, slow implementations and random inputs, to check the library against."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from prm_gym import PRM, Edge

COFFEE = PRM(
    [
        Edge("start", "coffee", "good", p=0.9),
        Edge("start", "coffee", "weak", p=0.1),
        Edge("good", "office", "delivered", reward=1),
        Edge("weak", "office", "failed"),
    ],
    initial="start",
    terminal=["delivered", "failed"],
    accepting=["delivered"],
)

GUARD_LISTS = [
    [],
    ["a"],
    ["a", "b"],
    ["b", "a"],
    ["a and b", "a or b"],
    ["not a", "b", "true"],
    ["a and not b", "b"],
]
SPLITS = [[1.0], [1.0], [0.5, 0.5], [0.25, 0.75]]


def subsets(names):
    return [frozenset(c) for size in range(len(names) + 1) for c in combinations(names, size)]


def random_machine(rng, states=3, rewards=(0, 0, 1)):
    """A machine over `a` and `b`, with hidden states, overlapping guards and two endings."""
    working = [f"s{number}" for number in range(states)]
    names = [*working, "won", "lost"]
    edges = [
        Edge(state, guard, str(rng.choice(names)), float(rng.choice(rewards)), p)
        for state in working
        for guard in GUARD_LISTS[rng.integers(len(GUARD_LISTS))]
        for p in SPLITS[rng.integers(len(SPLITS))]
    ]
    return PRM(edges, "s0", terminal=["won", "lost"], states=names)


def machines(**options):
    return st.integers(0, 10**6).map(lambda s: random_machine(np.random.default_rng(s), **options))


def random_map(rng, width=4, height=3):
    cells = ["A", "a", "b", *rng.choice(list("....X"), width * height - 3)]
    return "\n".join(map("".join, rng.permutation(cells).reshape(height, width)))


def outcomes(machine, state, labels):
    """(p, target, reward) by reading the edges, with Python evaluating the guards."""
    truth = {name: name in labels for name in machine.propositions} | {"true": True}
    edges = [edge for edge in machine.edges if edge.source == state]
    fired = next((edge.when for edge in edges if eval(edge.when, {}, truth)), None)
    return [(e.p, e.target, e.reward) for e in edges if e.when == fired] or [(1.0, state, 0.0)]


def behaviour(machine, word):
    """The probability of each sequence of (reward, ended) on a word, by listing all runs."""
    runs = [(1.0, machine.initial, ())]
    for labels in word:
        longer = []
        for weight, state, seen in runs:
            if state in machine.terminal:
                longer.append((weight, state, seen))
                continue
            for p, target, reward in outcomes(machine, state, labels):
                longer.append((weight * p, target, (*seen, (reward, target in machine.terminal))))
        runs = longer
    total = defaultdict(float)
    for weight, _, seen in runs:
        total[seen] += weight
    return {seen: round(weight, 9) for seen, weight in total.items()}


def product_matrices(model, machine):
    """Dense transitions [action, from, to] and rewards [action, from]; machine-state major."""
    cells, actions, _ = model.probability.shape
    size = cells * len(machine.states)
    moves, rewards = np.zeros((actions, size, size)), np.zeros((actions, size))
    for f, state in enumerate(machine.states):
        if state in machine.terminal:
            continue
        fired = [outcomes(machine, state, letter) for letter in model.letters]
        for s, a, k in np.argwhere(model.probability > 0):
            for p, target, reward in fired[model.letter[s, a, k]]:
                chance = p * model.probability[s, a, k]
                rewards[a, f * cells + s] += chance * reward
                if target not in machine.terminal and not model.ends[s, a, k]:
                    there = machine.states.index(target) * cells + model.next_state[s, a, k]
                    moves[a, f * cells + s, there] += chance
    return moves, rewards


def optimal_values(moves, rewards, gamma):
    """Policy iteration with exact solves."""
    rows = np.arange(rewards.shape[1])
    policy = np.zeros(len(rows), dtype=int)
    while True:
        values = np.linalg.solve(
            np.eye(len(rows)) - gamma * moves[policy, rows], rewards[policy, rows]
        )
        q = rewards + gamma * moves @ values
        better = q.max(axis=0) > q[policy, rows] + 1e-12 * (1 + np.abs(values))
        if not better.any():
            return values
        policy = np.where(better, q.argmax(axis=0), policy)
