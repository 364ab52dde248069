"""What can happen in a product, whatever the probabilities.

`weights` and `mixed` are as in `value_iteration`.
"""

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.planning.product import ProductTables


@compiled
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


@compiled
def _close_one(
    product: ProductTables,
    f: int,
    backwards: bool,
    weights: np.ndarray,
    mixed: bool,
    inside: np.ndarray,
    goal: np.ndarray,
    grow: bool,
) -> bool:
    """One sweep of `close` over one machine state; whether it changed anything."""
    probability, next_state, letter, world_reward, world_ends = product[:5]
    branches, first, chance, targets, rewards, terminal = product[5:11]
    states, actions, outcomes = probability.shape

    def look(s: int, a: int) -> tuple[bool, bool]:
        """Whether an action is safe, and whether it may reach `goal`. An end counts as both."""
        stays, arrives, reward = True, False, 0.0
        for k in range(outcomes):
            p, there = probability[s, a, k], np.uint32(next_state[s, a, k])
            branch = np.uint32(branches[f, np.uint32(letter[s, a, k])])
            for move in range(first[branch], first[branch + 1] if p > 0.0 else 0):
                target = np.uint32(targets[move])
                ends = world_ends[s, a, k] | terminal[target]
                stays &= ends | inside[target, there]
                arrives |= ends | goal[target, there]
                reward += p * chance[move] * (rewards[move] + world_reward[s, a, k])
        return stays and (grow or reward >= 0.0), arrives

    changed = False
    for place in range(states):
        s = states - 1 - place if backwards else place
        if not inside[f, s] or (grow and goal[f, s]):
            continue
        some, every = False, True
        for a in range(actions):
            if weights.size == 0 or weights[f, s, a] > 0.0:
                safe, arrives = look(s, a)
                some, every = some or (safe and (arrives or not grow)), every and safe
                if some and not mixed:
                    break
        if (some and (every or not mixed)) == grow:
            (goal if grow else inside)[f, s] = grow
            changed = True
    return changed


@compiled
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
    changed = True
    while changed:
        changed = False
        for f in order:
            backwards = False
            while _close_one(product, f, backwards, weights, mixed, inside, goal, grow):
                changed, backwards = True, not backwards
