"""Logical value iteration for a candidate automaton, and its derivative.

A fit solves some 100,000 small products, so unlike the planner this is made for one case: every
step has a cost, and nothing is discounted. `values[f, s]` is the expected cost to the goal from
automaton state `f` and world state `s`. It is at most the trap's penalty, at which the
demonstrator is taken to have given up.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from prm_gym.inference.evidence import Layouts
from prm_gym.inference.structure import Automaton

MAX_SWEEPS = 200
PENDING = -1.0


class Workspace(NamedTuple):
    """Room for solving one automaton on one layout after another.

    Attributes:
        order: The (f, s) that were solved, nearest to the goal first.
        origins: The states whose likeliest target on a letter is `f` are the first
            `origin_count[f, letter]` of `origins[f, letter]`.
    """

    values: np.ndarray
    order: np.ndarray
    queue: np.ndarray
    queued: np.ndarray
    origins: np.ndarray
    origin_count: np.ndarray


@njit(cache=True)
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
        np.empty((nodes, 2), np.uint32),
        np.empty((nodes, 2), np.uint32),
        np.zeros((states + 2, size), np.bool_),
        origins,
        count,
    )


@njit(cache=True)
def solve(
    layouts: Layouts, layout: int, automaton: Automaton, room: Workspace, tolerance: float
) -> int:
    """Put the fixed point in `room.values`; the number of entries of `room.order`."""
    solved = _shortest_paths(layouts, layout, automaton, room)
    if automaton.target.shape[2] > 1:
        # Unlikely edges lead to places that the likeliest ones never do.
        for f in range(len(automaton.costs)):
            for s in range(layouts.first[layout + 1] - layouts.first[layout] - 1):
                if room.values[f, s] == automaton.penalty:
                    room.order[solved, 0], room.order[solved, 1] = f, s
                    solved += 1
    if automaton.target.shape[2] > 1 or layouts.probability.shape[2] > 1:
        _sweep(layouts, layouts.first[layout], automaton, room, solved, tolerance)
    return solved


@njit(cache=True)
def _shortest_paths(layouts: Layouts, layout: int, automaton: Automaton, room: Workspace) -> int:
    """Work back from the goal, which gives the fixed point itself if nothing is left to chance."""
    values, order, queue, queued, origins, origin_count = room
    first_source, sources, arrival = layouts.first_source, layouts.sources, layouts.arrival
    costs, penalty = automaton.costs, automaton.penalty
    base, goal = layouts.first[layout], len(costs)
    values[:] = penalty
    values[goal] = 0.0
    queue[0, 0], queue[0, 1] = goal, layouts.first[layout + 1] - base - 1
    head, tail, solved = 0, 1, 0
    while head != tail:
        to, there = queue[head, 0], queue[head, 1]
        head = head + 1 if head + 1 < len(queue) else 0
        queued[to, there] = False
        ahead = values[to, there]
        for source in range(first_source[base + there], first_source[base + there + 1]):
            s, letter = sources[source, 0], sources[source, 1]
            for origin in range(origin_count[to, letter]):
                f = origins[to, letter, origin]
                if ahead + costs[f] >= values[f, s]:
                    continue
                if arrival[base + s] >= 0 and origin_count[f, arrival[base + s]] == 0:
                    continue  # The automaton is never in f here.
                if values[f, s] == penalty:
                    order[solved, 0], order[solved, 1] = f, s
                    solved += 1
                values[f, s] = ahead + costs[f]
                if not queued[f, s]:
                    queued[f, s] = True
                    queue[tail, 0], queue[tail, 1] = f, s
                    tail = tail + 1 if tail + 1 < len(queue) else 0
    return solved


@njit(cache=True, fastmath=True)
def _sweep(
    layouts: Layouts, base: int, automaton: Automaton, room: Workspace, solved: int, limit: float
) -> None:
    """Gauss-Seidel iteration, outwards from the goal.

    A step to a place that has no value yet counts as staying put, which makes the first sweep
    nearly right.
    """
    probability, next_state, letters = layouts.probability, layouts.next_state, layouts.letter
    target, chance, costs, penalty = automaton
    values, order = room.values, room.order
    for node in range(solved):
        values[order[node, 0], order[node, 1]] = PENDING
    for _ in range(MAX_SWEEPS):
        change = 0.0
        for node in range(solved):
            f, s = order[node, 0], order[node, 1]
            old, best, row = values[f, s], penalty, np.uint64(base + s)
            values[f, s] = PENDING  # So that a self-loop is solved at once.
            for action in range(probability.shape[1]):
                cost, leaves = costs[f], 0.0
                for k in range(probability.shape[2]):
                    letter, there = letters[row, action, k], next_state[row, action, k]
                    for i in range(target.shape[2]):
                        ahead = values[np.uint64(target[f, letter, i]), there]
                        if ahead != PENDING:
                            p = probability[row, action, k] * chance[f, letter, i]
                            cost += p * ahead
                            leaves += p
                if cost < best * leaves:
                    best = cost / leaves
            values[f, s] = best
            change = max(change, abs(best - old))
        if change < limit:
            break


@njit(cache=True, inline="always")
def action_costs(
    layouts: Layouts, row: int, automaton: Automaton, f: int, values: np.ndarray, q: np.ndarray
) -> float:
    """Put minus Q(s, f, a) for every action in `q`, and return the least."""
    least = np.inf
    for action in range(len(q)):
        cost = automaton.costs[f]
        for k in range(layouts.probability.shape[2]):
            letter, there = layouts.letter[row, action, k], layouts.next_state[row, action, k]
            for i in range(automaton.target.shape[2]):
                p = layouts.probability[row, action, k] * automaton.chance[f, letter, i]
                cost += p * values[automaton.target[f, letter, i], there]
        q[action] = cost
        least = min(least, cost)
    return least


class Slopes(NamedTuple):
    """The derivatives of some quantity by an automaton's `chance` and `costs`, and by `values`."""

    chance: np.ndarray
    costs: np.ndarray
    values: np.ndarray


@njit(cache=True)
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
    """Pass the derivative by one entry of `action_costs` on to what that is made of."""
    slopes.costs[f] += slope
    for k in range(layouts.probability.shape[2]):
        letter, there = layouts.letter[row, action, k], layouts.next_state[row, action, k]
        share = slope * layouts.probability[row, action, k]
        for i in range(automaton.target.shape[2]):
            to = automaton.target[f, letter, i]
            slopes.chance[f, letter, i] += share * values[to, there]
            slopes.values[to, there] += share * automaton.chance[f, letter, i]


@njit(cache=True)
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
            f, s = np.int64(room.order[node, 0]), np.int64(room.order[node, 1])
            slope = slopes.values[f, s]
            if abs(slope) > tolerance and room.values[f, s] < automaton.penalty:
                slopes.values[f, s], settled = 0.0, False
                action_costs(layouts, base + s, automaton, f, room.values, q)
                pull_back(layouts, base + s, q.argmin(), automaton, f, room.values, slope, slopes)
        if settled:
            break
    slopes.values[:] = 0.0
