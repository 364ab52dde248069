"""The compiled loops over copies. They read the tables that the single envs step by."""

from typing import Any

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.envs.dice import roll


def dice_from(rng: np.random.Generator) -> np.ndarray:
    """Compiled code's random state. Handing it a `Generator` would cost more than a step."""
    return rng.integers(2**64, size=1, dtype=np.uint64)


@compiled
def uniform(dice: np.ndarray) -> float:
    """A number from 0 up to 1."""
    return roll(dice, 2**53) / 2**53


@compiled(inline="always")
def outcome_at(probability: np.ndarray, state: Any, action: Any, left: float) -> int:
    """The outcome of an action in a model that a `uniform` number stands for."""
    outcome = 0
    for option in range(probability.shape[2]):
        if left >= 0.0 and probability[state, action, option] > 0.0:
            outcome = option
            left -= probability[state, action, option]
    return outcome


@compiled(inline="always")
def row_at(probability: np.ndarray, row: Any, last: Any, left: float) -> Any:
    """The same for a machine's moves, which are the rows from `row` to `last` of its tables."""
    left -= probability[row]
    while row < last and left >= 0.0:
        row = np.uint32(row + 1)
        left -= probability[row]
    return row


@compiled
def move(
    actions: np.ndarray,
    resting: np.ndarray,
    states: np.ndarray,
    elapsed: np.ndarray,
    limit: int,
    probability: np.ndarray,
    next_state: np.ndarray,
    letter: np.ndarray,
    markings: np.ndarray,
    dice: np.ndarray,
    letters: np.ndarray,
    truncated: np.ndarray,
) -> bool:
    """Move each copy, and fill `letters` and `truncated`. False, and no move, on a bad action.

    Where each copy has a layout of its own, `letter` is a place in the copy's marking.
    """
    lowest, highest = 0, 0
    for copy in range(len(actions)):
        lowest, highest = min(lowest, actions[copy]), max(highest, actions[copy])
    if lowest < 0 or highest >= probability.shape[1]:
        return False
    outcomes, marked = probability.shape[2], markings.size > 0
    for copy in range(len(states)):
        if resting[copy]:
            continue
        # Unsigned indices spare numba its check for negative ones.
        state, action, outcome = np.uint64(states[copy]), np.uint64(actions[copy]), 0
        if outcomes > 1:
            outcome = outcome_at(probability, state, action, uniform(dice))
        states[copy] = next_state[state, action, outcome]
        number = letter[state, action, outcome]
        letters[copy] = markings[copy, number] if marked else number
        elapsed[copy] += 1
        truncated[copy] = elapsed[copy] >= limit
    return True


@compiled
def judge(
    letters: np.ndarray,
    resting: np.ndarray,
    states: np.ndarray,
    dice: np.ndarray,
    paid: np.ndarray,
    ended: np.ndarray,
    branch: np.ndarray,
    first: np.ndarray,
    probability: np.ndarray,
    target: np.ndarray,
    reward: np.ndarray,
    terminal: np.ndarray,
) -> None:
    """Step each copy's machine by its `DenseTables`, and fill `paid` and `ended`."""
    for copy in range(len(states)):
        if resting[copy]:
            continue
        fired = np.uint32(branch[np.uint32(states[copy]), np.uint32(letters[copy])])
        row, last = np.uint32(first[fired]), np.uint32(first[fired + np.uint32(1)] - 1)
        if row < last:
            row = row_at(probability, row, last, uniform(dice))
        states[copy] = target[row]
        paid[copy] = reward[row]
        ended[copy] = terminal[np.uint32(target[row])]
