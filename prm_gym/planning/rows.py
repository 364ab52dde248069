"""The Bellman equations of one machine state, as sparse rows, and the sweeps that solve them.

While the other machine states' values are held fixed, each action's value is

    constant[s, a] + sum over k of weight[s, a, k] * values[column[s, a, k]]

in this machine state's own `values`. The rows are the size of the world, and are used again for
each machine state. Indices are unsigned, which spares numba a test for negative ones.
"""

from typing import NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.planning.product import ProductTables

UNKNOWN, ON_PATH = -1, -2
# Lets the compiler fuse a product and a sum. Infinities keep their meaning.
FUSED = {"contract"}


class Rows(NamedTuple):
    """Equations by [state, choice] and [state, choice, entry]."""

    constant: np.ndarray
    weight: np.ndarray
    column: np.ndarray


@compiled
def empty_rows(states: int, choices: int, entries: int) -> Rows:
    """Room for equations."""
    shape = states, choices, entries
    return Rows(np.empty((states, choices)), np.empty(shape), np.empty(shape, np.uint32))


@compiled
def _by_letter(product: ProductTables, f: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each letter: the mean reward, the chance to stay in `f`, and whether `f` can be left."""
    letters = product.branch.shape[1]
    pays, stays, leaves = np.zeros(letters), np.zeros(letters), np.zeros(letters, np.bool_)
    for letter in range(letters):
        branch = product.branch[f, letter]
        for move in range(product.first[branch], product.first[branch + 1]):
            pays[letter] += product.chance[move] * product.reward[move]
            if product.target[move] == f:
                stays[letter] += product.chance[move]
            else:
                leaves[letter] = True
    return pays, stays, leaves


@compiled(fastmath=FUSED)
def write_rows(
    product: ProductTables, values: np.ndarray, f: int, gamma: float, rows: Rows
) -> None:
    """Write each action's equation. An entry of weight 0 points to its own state."""
    probability, next_state, letters, world_reward, world_ends = product[:5]
    branches, first, chance, target = product[5:9]
    constant, weight, column = rows
    pays, stays, leaves = _by_letter(product, f)
    for s in range(probability.shape[0]):
        for a in range(probability.shape[1]):
            total = 0.0
            for k in range(probability.shape[2]):
                p, letter = probability[s, a, k], np.uint32(letters[s, a, k])
                there = np.uint32(next_state[s, a, k])
                onward = 0.0 if world_ends[s, a, k] else p * gamma
                total += p * (pays[letter] + world_reward[s, a, k])
                weight[s, a, k] = kept = onward * stays[letter]
                column[s, a, k] = there if kept > 0.0 else np.uint32(s)
                if leaves[letter] and onward > 0.0:
                    branch = branches[f, letter]
                    for move in range(first[branch], first[branch + 1]):
                        if target[move] != f:
                            total += onward * chance[move] * values[target[move], there]
            constant[s, a] = total


@compiled
def limit_choices(rows: Rows, weights: np.ndarray, mixed: bool) -> Rows:
    """Rule out the actions of weight 0; with `mixed`, make one choice of their weighted mean."""
    constant, weight, column = rows
    states, actions, entries = weight.shape
    means = np.zeros((states, 1))
    for s in range(states):
        for a in range(actions):
            share = weights[s, a]
            if share == 0.0:
                constant[s, a] = -np.inf
            if mixed:
                means[s, 0] += share * constant[s, a] if share else 0.0
                for k in range(entries):
                    weight[s, a, k] *= share
                    column[s, a, k] = column[s, a, k] if weight[s, a, k] else np.uint32(s)
    shape = states, 1, actions * entries
    return Rows(means, weight.reshape(shape), column.reshape(shape)) if mixed else rows


@compiled(error_model="numpy")
def solve_loops(rows: Rows) -> None:
    """Solve each equation for its own state, so that bumping into a wall costs no sweeps."""
    constant, weight, column = rows
    for s in range(weight.shape[0]):
        for a in range(weight.shape[1]):
            loop = 0.0
            for k in range(weight.shape[2]):
                loop += weight[s, a, k] if column[s, a, k] == s else 0.0
            if 0.0 < loop < 1.0 - 1e-14:
                constant[s, a] /= 1.0 - loop
                for k in range(weight.shape[2]):
                    weight[s, a, k] = (
                        0.0 if column[s, a, k] == s else weight[s, a, k] / (1.0 - loop)
                    )


@compiled(fastmath=FUSED)
def improve(
    rows: Rows, values: np.ndarray, backwards: bool, tolerance: float, chosen: np.ndarray
) -> float:
    """Raise each value to its best choice's, in place; the largest rise beyond the tolerance.

    `chosen` gets that choice, or -1 where the value is minus infinity.
    """
    constant, weight, column = rows
    states, largest = len(values), 0.0
    for place in range(states):
        s = np.uint32(states - 1 - place if backwards else place)
        old, choice = values[s], -1
        if old > -np.inf:
            best = -np.inf
            for a in range(weight.shape[1]):
                q = constant[s, a]
                for k in range(weight.shape[2]):
                    q += weight[s, a, k] * values[column[s, a, k]]
                choice = a if q > best else choice
                best = max(best, q)
            values[s] = max(best, old)
            if best - old > tolerance * abs(best):
                largest = max(largest, best - old)
        chosen[s] = choice
    return largest


@compiled
def _depths(rows: Rows, chosen: np.ndarray) -> np.ndarray:
    """The length of each state's likeliest path, until it leaves or meets itself."""
    _, weight, column = rows
    depth, path = np.full(len(chosen), UNKNOWN), np.empty(len(chosen), np.uint32)
    for start in range(len(chosen)):
        s, length = np.uint32(start), 0
        while chosen[s] >= 0 and depth[s] == UNKNOWN:
            depth[s], path[length] = ON_PATH, s
            a, length = np.uint32(chosen[s]), length + 1
            likeliest, most, leaving = s, 0.0, 1.0
            for k in range(weight.shape[2]):
                leaving -= weight[s, a, k]
                if weight[s, a, k] > most:
                    likeliest, most = column[s, a, k], weight[s, a, k]
            s = likeliest if most > leaving else s
        below = max(depth[s], -1)
        for step in range(length):
            depth[path[step]] = below + length - step
    return depth


@compiled
def downstream_first(rows: Rows, chosen: np.ndarray) -> np.ndarray:
    """The states with a choice, each after the one that it most likely leads to."""
    depth, places = _depths(rows, chosen), np.zeros(len(chosen) + 1, np.uint32)
    for level in depth:  # A counting sort.
        if level >= 0:
            places[level + 1] += 1
    for level in range(len(chosen)):
        places[level + 1] += places[level]
    order = np.empty(places[-1], np.uint32)
    for s, level in enumerate(depth):
        if level >= 0:
            order[places[level]] = s
            places[level] += 1
    return order


@compiled(fastmath=FUSED)
def follow(
    rows: Rows,
    values: np.ndarray,
    chosen: np.ndarray,
    order: np.ndarray,
    sweeps: int,
    enough: float,
) -> None:
    """Raise the values under the chosen actions alone, until no rise is above `enough`.

    In the order of `downstream_first`, one sweep carries a value along a whole path, and later
    ones are needed only for the slips.
    """
    entries = rows.weight.shape[2]
    constant, weight, column = empty_rows(len(order), 1, entries)
    for place, s in enumerate(order):
        a = np.uint32(max(chosen[s], 0))
        constant[place, 0] = rows.constant[s, a]
        for k in range(entries):
            weight[place, 0, k], column[place, 0, k] = rows.weight[s, a, k], rows.column[s, a, k]
    for _ in range(sweeps):
        rising = False
        for place in range(len(order)):
            q, old = constant[place, 0], values[order[place]]
            for k in range(entries):
                q += weight[place, 0, k] * values[column[place, 0, k]]
            values[order[place]] = max(q, old)
            rising |= q - old > enough
        if not rising:
            break
