"""What can happen in a product, whatever the probabilities.

`weights` and `mixed` are as in `value_iteration`.
"""

import numpy as np
from numba import njit

from prm_gym.planning.product import ProductTables


@njit(cache=True)
def reachable(
    product: ProductTables, f: int, starts: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Which (machine state, world state) can be reached: 1 as an episode's end only, else 2."""
    states, actions, outcomes = product.probability.shape
    found = np.zeros((len(product.terminal), states), np.uint8)
    pending = [(f, s) for s in starts]
    for s in starts:
        found[f, s] = 2
    while pending:
        f, s = pending.pop()
        for a in range(actions):
            for k in range(outcomes):
                if product.probability[s, a, k] == 0.0 or (weights.size and not weights[f, s, a]):
                    continue
                there = int(product.next_state[s, a, k])
                branch = product.branch[f, product.letter[s, a, k]]
                for move in range(product.first[branch], product.first[branch + 1]):
                    target = int(product.target[move])
                    if product.world_ends[s, a, k] or product.terminal[target]:
                        found[target, there] = max(found[target, there], 1)
                    elif found[target, there] < 2:
                        found[target, there] = 2
                        pending.append((target + 0, there + 0))  # Widens both to 64 bits.
    return found


@njit(cache=True, inline="always")
def _look(
    product: ProductTables, f: int, s: int, a: int, inside: np.ndarray, goal: np.ndarray
) -> tuple[bool, bool, bool]:
    """Whether an action surely stays `inside`, may reach `goal`, and costs nothing on average.

    An episode's end counts as both inside and a goal.
    """
    stays, arrives, reward = True, False, 0.0
    for k in range(product.probability.shape[2]):
        p = product.probability[s, a, k]
        if p > 0.0:
            there = product.next_state[s, a, k]
            branch = product.branch[f, product.letter[s, a, k]]
            for move in range(product.first[branch], product.first[branch + 1]):
                target = product.target[move]
                ends = product.world_ends[s, a, k] or product.terminal[target]
                stays = stays and (ends or inside[target, there])
                arrives = arrives or ends or goal[target, there]
                reward += (
                    p
                    * product.chance[move]
                    * (product.reward[move] + product.world_reward[s, a, k])
                )
    return stays, arrives, reward >= 0.0


@njit(cache=True)
def close(
    product: ProductTables,
    order: np.ndarray,
    weights: np.ndarray,
    mixed: bool,
    inside: np.ndarray,
    goal: np.ndarray,
    grow: bool,
) -> None:
    """Take one of two sets to its fixed point, in place.

    With `grow`, add to `goal` each state inside that can make for it without leaving. Otherwise
    keep `inside` only those states that can stay inside at no cost.
    """
    states, actions, _ = product.probability.shape
    changed = True
    while changed:
        changed = False
        for f in order:
            sweeps, moving = 0, True
            while moving:
                sweeps, moving = sweeps + 1, False
                for place in range(states):
                    s = place if sweeps % 2 else states - 1 - place
                    if not inside[f, s] or (grow and goal[f, s]):
                        continue
                    some, every = False, True
                    for a in range(actions):
                        if weights.size == 0 or weights[f, s, a] > 0.0:
                            stays, arrives, free = _look(product, f, s, a, inside, goal)
                            safe = stays and (grow or free)
                            some = some or (safe and (arrives or not grow))
                            every = every and safe
                    if (some and (every or not mixed)) == grow:
                        (goal if grow else inside)[f, s] = grow
                        changed = moving = True
