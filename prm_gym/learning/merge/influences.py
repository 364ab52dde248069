"""Queries that test whether a letter which seems to do nothing shifts the chances of a later edge.

A lucky charm is such a letter. It shows in no single episode, and the shortest way to the edge
never passes it, so only a deliberate comparison of ways with and without it can find it.
"""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from prm_gym.learning.merge.demands import Attempts
from prm_gym.learning.merge.scripts import Board, Inquiry, Pursuit, Script, ScriptedQuery
from prm_gym.learning.statistics import latest_before

EFFECT = 4.0
"""A letter is tested until it is known to shift no chance by this many tolerances."""

Z_SCORE = 2.2
MOST_SAMPLES = 2.0
"""Divided by the tolerance squared: the samples after which any shift must speak for itself."""

MIN_BATCH = 8
MAX_SINGLE_LOOPS = 64

Edge = tuple[int, int]


class _Test(NamedTuple):
    """Take any of some edges that stay where they are, and later a random edge."""

    loops: tuple[Edge, ...]
    edge: Edge


class Influences(Inquiry):
    """Compares each random edge's outcomes with and without each idle letter before it.

    A letter is tested in all states together. In a single state it is only followed up, if the
    data already hint at a shift.
    """

    def __init__(self, board: Board, tolerance: float, attempts: Attempts, random: Random) -> None:
        self.board, self.tolerance, self.attempts, self.random = board, tolerance, attempts, random
        self._wanted = dict(self._open_tests()) if board.counts.mixed.any() else {}

    def _open_tests(self) -> Iterator[tuple[_Test, int]]:
        """Each test that is not yet decided, with the samples that it should get this round."""
        counts, traces = self.board.counts, self.board.counts.traces
        loops = [(state, x) for state, x in np.argwhere(counts.idle).tolist() if x]
        if not loops:
            return
        states, letters = counts.states(), traces.letter_of[traces.steps]
        random = np.flatnonzero(counts.mixed[states, letters])
        starts = traces.starts[np.searchsorted(traces.starts, random, side="right") - 1]
        outcomes = states[random] * len(traces.symbols) + traces.steps[random]
        idle = np.flatnonzero(counts.idle[states, letters] & (letters > 0))
        groups: dict[tuple[Edge, ...], bool] = {(loop,): False for loop in loops[:MAX_SINGLE_LOOPS]}
        for letter in sorted({letter for _, letter in loops}):
            groups[tuple(loop for loop in loops if loop[1] == letter)] = True
        for group, is_whole_letter in groups.items():
            met = idle[letters[idle] == group[0][1]]
            met = met if is_whole_letter else met[states[met] == group[0][0]]
            after = outcomes[latest_before(met, random) >= starts]
            tally = np.bincount(after, minlength=counts.outcomes.size)
            samples = self._samples_wanted(tally.reshape(counts.outcomes.shape), is_whole_letter)
            for state, letter in np.argwhere(samples).tolist():
                advice = self.board.edge_aim(state, letter).advice
                if ways := tuple((q, x) for q, x in group if advice[q][x] >= 0):
                    yield _Test(ways, (state, letter)), int(samples[state, letter])

    def _samples_wanted(self, tally: np.ndarray, rule_out: bool) -> np.ndarray:
        """By state and letter, given the counts by state and symbol that came after some loops."""
        counts, letter_of = self.board.counts, self.board.counts.traces.letter_of
        after = counts.by_edge(tally)
        without = counts.edges - after
        one, other = (np.maximum(n, 1)[:, letter_of] for n in (after, without))
        shift = np.abs(tally / one - (counts.outcomes - tally) / other)
        chances = counts.probabilities
        margin = Z_SCORE * np.sqrt(chances * (1 - chances) * (1 / one + 1 / other))
        undecided = (shift > margin) & (after > 0)[:, letter_of]
        if rule_out:
            undecided |= shift + margin > EFFECT * self.tolerance
        worth_it = counts.mixed & (after < np.minimum(MOST_SAMPLES / self.tolerance**2, without))
        return (counts.by_edge(undecided) > 0) * worth_it * np.maximum(MIN_BATCH, after // 2)

    def pending(self) -> bool:
        """Whether a test lacks samples, and may yet get them."""
        while self._wanted:
            test = next(iter(self._wanted))
            reach = min(self.board.reach[state] for state, _ in (test.edge, *test.loops))
            if self._wanted[test] > 0 and self.attempts.hopeful(test, reach):
                return True
            del self._wanted[test]
        return False

    def script(self, query: ScriptedQuery) -> Script:
        """Take one of a test's loops, and then its edge. The tests take turns."""
        test = next(iter(self._wanted))
        self._wanted[test] = self._wanted.pop(test) - 1
        self.attempts.begin(test)
        for edge in self.random.choice(test.loops), test.edge:
            if not (yield Pursuit(self.board.edge_aim(*edge), query.at)):
                return
        self.attempts.hit(test)
