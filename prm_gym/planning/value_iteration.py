"""Logical value iteration (Araki et al.), compiled.

With `s` a world state and `f` a machine state, the paper's three equations are

    Q(s, f, a) = R(s, f, a) + gamma * sum over s' of T(s' | s, a) * V(s', f)
    V_hat(s, f) = max over a of Q(s, f, a)
    V(s', f) = sum over f' of TM(f' | f, labels) * V_hat(s', f')

Here `values[f, s]` is V_hat. Labels belong to transitions, so `_backup` works out the third
equation inside the first, and `_sweep` does the second.

`weights[f, s, a]` limits the maximum to the actions of positive weight; with `mixed`, it is a
policy to average over instead. An empty array allows every action.
"""

import numpy as np
from numba import njit

from prm_gym.planning.product import ProductTables

SWEEPS_AT_A_TIME = 16
PASSES_BETWEEN_CHECKS = 100


@njit(cache=True, inline="always")
def _backup(
    product: ProductTables, values: np.ndarray, f: int, s: int, a: int, gamma: float
) -> tuple[float, float]:
    """Q(s, f, a) as `rest + stay * values[f, s]`, so that a self-loop can be solved at once."""
    rest, stay = 0.0, 0.0
    for k in range(product.probability.shape[2]):
        p = product.probability[s, a, k]
        if p == 0.0:
            continue
        there = product.next_state[s, a, k]
        branch = product.branch[f, product.letter[s, a, k]]
        rest += p * product.world_reward[s, a, k]
        for move in range(product.first[branch], product.first[branch + 1]):
            joint, target = p * product.chance[move], product.target[move]
            rest += joint * product.reward[move]
            if product.world_ends[s, a, k] or gamma == 0.0:
                continue
            if target == f and there == s:
                stay += joint * gamma
            else:
                rest += joint * gamma * values[target, there]
    return rest, stay


@njit(cache=True, inline="always")
def _solved(rest: float, stay: float, old: float) -> float:
    return rest / (1.0 - stay) if stay < 1.0 - 1e-14 else rest + old


@njit(cache=True)
def _sweep(
    product: ProductTables,
    values: np.ndarray,
    f: int,
    backwards: bool,
    gamma: float,
    weights: np.ndarray,
    mixed: bool,
    tolerance: float,
) -> float:
    """Raise one machine state's values in place; the largest rise beyond the tolerance."""
    states, actions, _ = product.probability.shape
    largest = 0.0
    for place in range(states):
        s = states - 1 - place if backwards else place
        old = values[f, s]
        if old == -np.inf:
            continue
        best, mean_rest, mean_stay = old, 0.0, 0.0
        for a in range(actions):
            weight = weights[f, s, a] if weights.size else 1.0
            if weight > 0.0:
                rest, stay = _backup(product, values, f, s, a, gamma)
                if mixed:
                    mean_rest += weight * rest
                    mean_stay += weight * stay
                else:
                    best = max(best, _solved(rest, stay, old))
        if mixed:
            best = max(best, _solved(mean_rest, mean_stay, old))
        values[f, s] = best
        if best - old > tolerance * abs(best):
            largest = max(largest, best - old)
    return largest


@njit(cache=True)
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
    for group in range(len(cuts) - 1):
        members = order[cuts[group] : cuts[group + 1]]
        passes, last_rise, last_peak = 0, np.inf, np.inf
        while True:
            rise, settled = 0.0, True
            for f in members:
                for sweep in range(SWEEPS_AT_A_TIME):
                    change = _sweep(
                        product, values, f, sweep % 2 == 1, gamma, weights, mixed, tolerance
                    )
                    rise = max(rise, change)
                    if change == 0.0:
                        break
                settled = settled and change == 0.0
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


@njit(cache=True)
def action_values(product: ProductTables, values: np.ndarray, gamma: float) -> np.ndarray:
    """Q for every machine state, world state and action; 0 where the machine has ended."""
    states, actions, _ = product.probability.shape
    q = np.zeros((len(values), states, actions))
    for f in range(len(values)):
        if not product.terminal[f]:
            for s in range(states):
                for a in range(actions):
                    rest, stay = _backup(product, values, f, s, a, gamma)
                    q[f, s, a] = rest + stay * values[f, s] if stay else rest
    return q
