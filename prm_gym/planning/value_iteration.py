"""Logical value iteration (Araki et al.), compiled.

With `s` a world state and `f` a machine state, the paper's three equations are

    Q(s, f, a) = R(s, f, a) + gamma * sum over s' of T(s' | s, a) * V(s', f)
    V_hat(s, f) = max over a of Q(s, f, a)
    V(s', f) = sum over f' of TM(f' | f, labels) * V_hat(s', f')

Here `values[f, s]` is V_hat. Labels belong to transitions, so `write_rows` works out the third
equation inside the first, and `improve` does the second. Between improvements, `follow` sweeps
under the best actions alone, at a fifth of the cost (modified policy iteration).

`weights[f, s, a]` limits the maximum to the actions of positive weight; with `mixed`, it is a
policy to average over instead. An empty array allows every action.
"""

from typing import Any

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.planning.product import ProductTables
from prm_gym.planning.rows import (
    Rows,
    downstream_first,
    empty_rows,
    follow,
    improve,
    limit_choices,
    solve_loops,
    write_rows,
)

IMPROVEMENTS_AT_A_TIME = 24
# Following starts after this many sweeps; later in a world without chance, where few are needed.
PLAIN_SWEEPS, PLAIN_SWEEPS_WITHOUT_CHANCE = 2, 12
FOLLOWING_SWEEPS = 16
PASSES_BETWEEN_CHECKS = 100
# Shares of a rise: where following stops, where paths are taken to have stopped changing, and
# where work on one of several machine states stops, since the others will move its values again.
FOLLOWED, PATHS_KEPT, MOVE_ON = 0.005, 0.01, 0.1


@compiled
def _settle(rows: Rows, values: np.ndarray, tolerance: float, alone: bool) -> tuple[float, bool]:
    """Raise one machine state's values; the largest rise, and whether they have settled."""
    chosen, order, largest = np.empty(len(values), np.int32), np.empty(0, np.uint32), 0.0
    plain = PLAIN_SWEEPS if rows.weight.shape[2] > 1 else PLAIN_SWEEPS_WITHOUT_CHANCE
    if not rows.weight.any():  # Every step leaves this machine state, as in a clock.
        no: Any = np.bool_(False)  # For a literal, numba would compile `improve` again.
        return improve(rows, values, no, tolerance, chosen), True
    for sweep in range(IMPROVEMENTS_AT_A_TIME):
        rise = improve(rows, values, sweep % 2 == 1, tolerance, chosen)
        largest = max(largest, rise)
        if rise <= (0.0 if alone else MOVE_ON * largest):
            break
        if sweep >= plain or not alone:
            if rise > PATHS_KEPT * largest or not len(order):
                order = downstream_first(rows, chosen)
            follow(rows, values, chosen, order, FOLLOWING_SWEEPS, FOLLOWED * rise)
    return largest, rise == 0.0


@compiled
def iterate(
    product: ProductTables,
    values: np.ndarray,
    order: np.ndarray,
    cuts: np.ndarray,
    gamma: float,
    weights: np.ndarray,
    mixed: bool,
    tolerance: float,
) -> bool:
    """Raise `values` from a lower bound to the fixed point; False if they rise without end.

    Entries of minus infinity are left alone. `order` and `cuts` come from `solving_order`.
    """
    room = empty_rows(*product.probability.shape)
    for group in range(len(cuts) - 1):
        members = order[cuts[group] : cuts[group + 1]]
        passes, last_rise, last_peak = 0, np.inf, np.inf
        while True:
            rise = 0.0
            for f in members:
                write_rows(product, values, f, gamma, room)
                rows = limit_choices(room, weights[f], mixed) if weights.size else room
                solve_loops(rows)
                change, settled = _settle(rows, values[f], tolerance, len(members) == 1)
                rise = max(rise, change)
            if rise == 0.0 or (settled and len(members) == 1):
                break
            passes += 1
            if gamma == 1.0 and passes % PASSES_BETWEEN_CHECKS == 0:
                peak = -np.inf
                for f in members:
                    for value in values[f]:
                        peak = max(peak, value)
                if peak > last_peak and rise > last_rise * (1.0 - 1e-6):
                    return False
                last_rise, last_peak = rise, peak
    return True


@compiled
def action_values(product: ProductTables, values: np.ndarray, gamma: float) -> np.ndarray:
    """Q for every machine state, world state and action; 0 where the machine has ended."""
    states, actions, outcomes = product.probability.shape
    q, rows = np.zeros((len(values), states, actions)), empty_rows(states, actions, outcomes)
    constant, weight, column = rows
    for f in range(len(values)):
        if not product.terminal[f]:
            write_rows(product, values, f, gamma, rows)
            for s in range(states):
                for a in range(actions):
                    total = constant[s, a]
                    for k in range(outcomes):
                        if weight[s, a, k] > 0.0:
                            total += weight[s, a, k] * values[f, column[s, a, k]]
                    q[f, s, a] = total
    return q
