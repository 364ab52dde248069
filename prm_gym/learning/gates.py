"""Gates: letters that seem to do nothing, but without which some goal was never reached."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

CHANCE = 1e-4
"""Something never seen is put down to chance if chance would hide it more often than this."""

MAIN_SHARE = 0.2
"""A goal that ends this share of a state's legs keeps its gates however few the legs are."""

MAX_REPEATS = 8
"""A letter that always comes more often than this has shown that repeating it does nothing."""

MAX_GATES = 16
MAX_PROGRESS = 64
"""The most states into which gates split one."""


class Legs(NamedTuple):
    """The stretches that episodes spent in one state, each up to its next event.

    Attributes:
        goal: By leg, the goal that it reached, or a negative number.
        ended: By leg, whether an event ended it, and not a time limit.
        letters: The labelled steps before those events, in order.
        leg_of: The leg of each of those steps.
    """

    goal: np.ndarray
    ended: np.ndarray
    letters: np.ndarray
    leg_of: np.ndarray

    def only(self, chosen: np.ndarray) -> Legs:
        """The legs that a mask marks."""
        within = chosen[self.leg_of]
        leg_of = (np.cumsum(chosen, dtype=np.int32) - 1)[self.leg_of[within]]
        return Legs(self.goal[chosen], self.ended[chosen], self.letters[within], leg_of)

    def only_once(self, letters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct pairs of a leg and a letter in it that the mask marks, as two arrays."""
        marked = letters[self.letters]
        pairs = self.leg_of[marked].astype(np.int64) * len(letters) + self.letters[marked]
        return np.divmod(np.unique(pairs), len(letters))

    def passes(self, letters: np.ndarray) -> np.ndarray:
        """By leg, how many of its steps have a letter that the mask marks."""
        return np.bincount(self.leg_of[letters[self.letters]], minlength=len(self.goal))

    def so_far(self, letters: np.ndarray) -> np.ndarray:
        """By step, how many steps of its leg up to and including it have such a letter."""
        passes = self.passes(letters)
        return np.cumsum(letters[self.letters]) - (np.cumsum(passes) - passes)[self.leg_of]


class Gate(NamedTuple):
    """Before `goal`, the letters that a mask marks always came at least `times` in all."""

    goal: int
    letters: np.ndarray
    times: int


def gates_of(legs: Legs, alphabet: int) -> list[Gate]:
    """The gates of each goal, the commonest goal's first. `alphabet` is the number of letters."""
    reached = np.bincount(legs.goal[legs.goal >= 0])
    direct = np.unique(legs.goal[np.bincount(legs.leg_of, minlength=len(legs.goal)) == 0])
    gates: list[Gate] = []
    for goal in np.argsort(-reached, kind="stable")[: np.count_nonzero(reached)].tolist():
        if goal in direct:
            continue
        arriving = legs.only(legs.goal == goal)
        is_main = reached[goal] >= MAIN_SHARE * np.count_nonzero(legs.ended)
        free = np.ones(alphabet, dtype=bool)
        while len(gates) < MAX_GATES and (letters := _unavoidable(arriving, free)) is not None:
            free &= ~letters
            by_chance = _share_after(legs, letters) ** reached[goal]
            if by_chance < CHANCE or (is_main and letters.sum() == 1):
                gates.append(Gate(goal, letters, _times(arriving.passes(letters))))
    return gates


def _unavoidable(legs: Legs, free: np.ndarray) -> np.ndarray | None:
    """A mask of few letters, all `free`, of which each leg has one; None if there are none."""
    if not legs.passes(free).all():
        return None
    leg_of, letter = legs.only_once(free)
    chosen, order = np.zeros_like(free), []
    while (left := legs.passes(chosen) == 0).any():
        order.append(np.argmax(np.bincount(letter[left[leg_of]], minlength=len(free))))
        chosen[order[-1]] = True
    for early in order:  # Later choices may have made an early one needless.
        chosen[early] = False
        chosen[early] = not legs.passes(chosen).all()
    return chosen


def _share_after(legs: Legs, letters: np.ndarray) -> float:
    """Of the labelled steps and events in all legs, the share that came after such a letter."""
    steps = np.count_nonzero(legs.so_far(letters) > letters[legs.letters])
    events = np.count_nonzero(legs.ended & (legs.passes(letters) > 0))
    return float((steps + events) / (len(legs.letters) + np.count_nonzero(legs.ended)))


def _times(passes: np.ndarray) -> int:
    """How often a gate must be passed. A count that mostly varies has been seen not to matter."""
    least = int(passes.min())
    return least if least <= MAX_REPEATS and np.bincount(passes).argmax() == least else 1


def progress_table(legs: Legs, alphabet: int) -> np.ndarray:
    """Successors by state and letter, for states that say how far each gate has been passed.

    State 0 has passed none. Only the moves of legs that reached a gated goal leave a state,
    and dead ends, which lead to one more state.
    """
    gates = gates_of(legs, alphabet)
    while len(table := _progress(legs, gates, alphabet)) > MAX_PROGRESS:
        gates.pop()
    if not (dead := _dead_ends(legs, alphabet)).any():
        return table
    return np.vstack([np.where(dead, len(table), table), np.full(alphabet, len(table))])


def _dead_ends(legs: Legs, alphabet: int) -> np.ndarray:
    """A mask of the letters after which no goal was reached, too often for chance."""
    reached = legs.goal >= 0
    dead = np.bincount(legs.letters[reached[legs.leg_of]], minlength=alphabet) == 0
    failures = np.bincount(legs.only_once(dead)[1], minlength=alphabet)
    return dead & ((1 - reached.mean()) ** failures < CHANCE)


def _progress(legs: Legs, gates: list[Gate], alphabet: int) -> np.ndarray:
    legs = legs.only(np.isin(legs.goal, [gate.goal for gate in gates]))
    # Progress is one number, with a digit for each gate.
    before, after = np.zeros((2, len(legs.letters)), dtype=np.int64)
    for gate in gates:
        passed = legs.so_far(gate.letters)
        earlier = passed - gate.letters[legs.letters]
        before = before * (gate.times + 1) + np.minimum(earlier, gate.times)
        after = after * (gate.times + 1) + np.minimum(passed, gate.times)
    values = np.unique(np.append(after, 0))
    table = np.repeat(np.arange(len(values), dtype=np.int32)[:, None], alphabet, axis=1)
    table[np.searchsorted(values, before), legs.letters] = np.searchsorted(values, after)
    return table
