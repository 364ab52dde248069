"""Logical value iteration for a candidate automaton, and its derivative.

A fit solves some 100,000 small products, so unlike the planner this is made for one case. The goal
is worth 1 and the trap 0, and a step from automaton state `f` is discounted by
exp(-cost[f] / penalty). So where nothing is left to chance, -penalty * log(`values[f, s]`) is the
least total cost from `f` and world state `s`; and a small risk p of the trap weighs as much as a
cost of p * penalty.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.inference.evidence import Layouts
from prm_gym.inference.structure import Automaton

MAX_SWEEPS = 200
FINE, ROUGH = 0.05, inf
"""Tolerances. At `ROUGH` there are no sweeps: a slip that is not fatal counts as staying put."""
# The same discounts in another order differ by rounding, which is no better path.
NO_BETTER = 1 + 1e-12


class Workspace(NamedTuple):
    """Room for solving one automaton on one layout after another.

    Attributes:
        order: The (f, s) that were solved, nearest to the goal first.
        origins: The states whose likeliest target on a letter is `f` are the first
            `origin_count[f, letter]` of `origins[f, letter]`.
    """

    values: np.ndarray
    discounts: np.ndarray
    order: np.ndarray
    queue: np.ndarray
    queued: np.ndarray
    origins: np.ndarray
    origin_count: np.ndarray


@compiled
def workspace(layouts: Layouts, automaton: Automaton) -> Workspace:
    """Room for `solve`, with the automaton's edges reversed."""
    states, letters, _ = automaton.target.shape
    size = 0
    for layout in range(len(layouts.first) - 1):
        size = max(size, layouts.first[layout + 1] - layouts.first[layout])
    origins = np.empty((states + 2, letters, states), np.uint32)
    count = np.zeros((states + 2, letters), np.uint32)
    for f in range(states):
        for letter in range(letters):
            to = automaton.target[f, letter, 0]
            origins[to, letter, count[to, letter]] = f
            count[to, letter] += 1
    nodes = (states + 2) * size
    return Workspace(
        np.empty((states + 2, size)),
        np.exp(-automaton.costs / automaton.penalty),
        np.empty((nodes, 2), np.uint32),
        np.empty((nodes, 2), np.uint32),
        np.zeros((states + 2, size), np.bool_),
        origins,
        count,
    )


@compiled
def solve(
    layouts: Layouts, layout: int, automaton: Automaton, room: Workspace, tolerance: float
) -> int:
    """Put the fixed point in `room.values`; the number of entries of `room.order`.

    Sweeps stop when no value changes by more than `tolerance`, in units of cost.
    """
    solved = likely = _best_paths(layouts, layout, automaton, room)
    soft, slippery = automaton.target.shape[2] > 1, layouts.probability.shape[2] > 1
    if soft:  # Unlikely edges lead to places that the likeliest ones never do.
        for f in range(len(automaton.costs)):
            for s in range(layouts.first[layout + 1] - layouts.first[layout] - 1):
                if room.values[f, s] == 0:
                    room.order[solved, 0], room.order[solved, 1] = f, s
                    solved += 1
    if (soft or slippery) and tolerance != ROUGH:
        _sweep(layouts, layouts.first[layout], automaton, room, solved, likely, tolerance)
    return solved


@compiled
def _best_paths(layouts: Layouts, layout: int, automaton: Automaton, room: Workspace) -> int:
    """Work back from the goal, which gives the fixed point itself if nothing is left to chance."""
    values, discounts, order, queue, queued, origins, origin_count = room
    first_source, sources, arrival = layouts.first_source, layouts.sources, layouts.arrival
    probability, letters, next_state = layouts.probability, layouts.letter, layouts.next_state
    base, goal, target = layouts.first[layout], len(discounts), automaton.target
    sink, outcomes = layouts.first[layout + 1] - base - 1, probability.shape[2]
    values[:] = 0.0
    values[goal] = 1.0
    queue[0, 0], queue[0, 1] = goal, sink
    head, tail, solved = 0, 1, 0
    while head != tail:
        to, there = queue[head, 0], queue[head, 1]
        head = head + 1 if head + 1 < len(queue) else 0
        queued[to, there] = False
        for source in range(first_source[base + there], first_source[base + there + 1]):
            s, letter = sources[source, 0], sources[source, 1]
            row = np.uint64(base + s)
            for origin in range(origin_count[to, letter]):
                f = origins[to, letter, origin]
                value, known = discounts[f] * values[to, there], NO_BETTER * values[f, s]
                if value <= known or (arrival[row] >= 0 and origin_count[f, arrival[row]] == 0):
                    continue  # No gain, or the automaton is never in f here.
                if outcomes > 1:
                    action, meant, again = sources[source, 2], sources[source, 3], 0.0
                    for k in range(outcomes):
                        fatal = target[f, letters[row, action, k], 0] > goal
                        if k != meant and not fatal and next_state[row, action, k] != sink:
                            again += probability[row, action, k]
                    value *= probability[row, action, meant] / (1 - discounts[f] * again)
                    if value <= known:
                        continue
                if known == 0:
                    order[solved, 0], order[solved, 1] = f, s
                    solved += 1
                values[f, s] = value
                if not queued[f, s]:
                    queued[f, s] = True
                    queue[tail, 0], queue[tail, 1] = f, s
                    tail = tail + 1 if tail + 1 < len(queue) else 0
    return solved


@compiled(fastmath=True)
def _sweep(
    layouts: Layouts,
    base: int,
    automaton: Automaton,
    room: Workspace,
    solved: int,
    likely: int,
    limit: float,
) -> None:
    """Gauss-Seidel iteration, outwards from the goal.

    Values after the first `likely` come only from unlikely edges. They creep up for hundreds of
    sweeps and hardly matter, so they need not settle to a share of their own size.
    """
    probability, next_state, letters = layouts.probability, layouts.next_state, layouts.letter
    target, chance, _, penalty = automaton
    values, discounts, order = room.values, room.discounts, room.order
    for _ in range(MAX_SWEEPS):
        settled = True
        for node in range(solved):
            f, s = order[node, 0], order[node, 1]
            best, row = 0.0, np.uint64(base + s)
            for action in range(probability.shape[1]):
                ahead = 0.0
                for k in range(probability.shape[2]):
                    letter, there = letters[row, action, k], next_state[row, action, k]
                    for i in range(target.shape[2]):
                        p = probability[row, action, k] * chance[f, letter, i]
                        ahead += p * values[np.uint64(target[f, letter, i]), there]
                best = max(best, discounts[f] * ahead)
            scale = best / penalty if node < likely else 1.0
            settled &= abs(best - values[f, s]) <= limit * scale
            values[f, s] = best
        if settled:
            break


@compiled(inline="always")
def action_values(
    layouts: Layouts, row: int, automaton: Automaton, f: int, values: np.ndarray, q: np.ndarray
) -> float:
    """Put Q(s, f, a), before this step's discount, for every action in `q`; the greatest."""
    best = 0.0
    for action in range(len(q)):
        ahead = 0.0
        for k in range(layouts.probability.shape[2]):
            letter, there = layouts.letter[row, action, k], layouts.next_state[row, action, k]
            for i in range(automaton.target.shape[2]):
                p = layouts.probability[row, action, k] * automaton.chance[f, letter, i]
                ahead += p * values[automaton.target[f, letter, i], there]
        q[action] = ahead
        best = max(best, ahead)
    return best


class Slopes(NamedTuple):
    """The derivatives of some quantity by an automaton's `chance` and `costs`, and by `values`."""

    chance: np.ndarray
    costs: np.ndarray
    values: np.ndarray


@compiled
def pull_back(
    layouts: Layouts,
    row: int,
    action: int,
    automaton: Automaton,
    f: int,
    values: np.ndarray,
    slope: float,
    slopes: Slopes,
) -> None:
    """Pass the derivative by one entry of `action_values` on to what that is made of."""
    for k in range(layouts.probability.shape[2]):
        letter, there = layouts.letter[row, action, k], layouts.next_state[row, action, k]
        share = slope * layouts.probability[row, action, k]
        for i in range(automaton.target.shape[2]):
            to = automaton.target[f, letter, i]
            slopes.chance[f, letter, i] += share * values[to, there]
            slopes.values[to, there] += share * automaton.chance[f, letter, i]


@compiled
def through_fixed_point(
    layouts: Layouts,
    layout: int,
    automaton: Automaton,
    room: Workspace,
    solved: int,
    slopes: Slopes,
    tolerance: float,
) -> None:
    """Pass the derivatives by `values` on to the automaton, along the greedy policy.

    This is the implicit derivative of the fixed point: what backpropagation through every sweep
    of value iteration converges to, without keeping the sweeps.
    """
    base, q = layouts.first[layout], np.empty(layouts.probability.shape[1])
    for _ in range(MAX_SWEEPS):
        settled = True
        for node in range(solved - 1, -1, -1):
            f, s = int(room.order[node, 0]), int(room.order[node, 1])
            slope = slopes.values[f, s]
            by_cost = -slope * room.values[f, s] / automaton.penalty
            if abs(by_cost) > tolerance:
                slopes.values[f, s], settled = 0.0, False
                slopes.costs[f] += by_cost
                slope *= room.discounts[f]
                action_values(layouts, base + s, automaton, f, room.values, q)
                best = int(q.argmax())
                pull_back(layouts, base + s, best, automaton, f, room.values, slope, slopes)
        if settled:
            break
    slopes.values[:] = 0.0
