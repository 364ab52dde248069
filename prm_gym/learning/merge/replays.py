"""Queries that repeat the episodes behind rare outcomes, exactly and with changes.

An outcome that is rare on its edge is either chance or the first sign of a missed state.
If it is a sign, an exact replay makes it common, and changed ones show what it depends on.
"""

from collections import Counter
from random import Random

import numpy as np

from prm_gym.learning.merge.scripts import (
    Aim,
    Board,
    Inquiry,
    Pursuit,
    Script,
    ScriptedQuery,
    idling,
)
from prm_gym.machine.labels import NO_LABELS

RARE_COUNT = 20
RARE_SHARE = 0.3
WITNESSES = 4
REPLAYS = 20
EXACT_SHARE = 0.25
MAX_EXACT_LENGTH = 300
DELETIONS = (0.0, 0.1, 0.25, 0.5)


class Replays(Inquiry):
    """Replays a few witnesses. A witness is the shortest word that led to a rare outcome.

    Args:
        board: The hypothesis.
        done: How often each (state, symbol) has been replayed, in this and earlier rounds.
        random: The source of all choices.
    """

    def __init__(self, board: Board, done: Counter[tuple[int, int]], random: Random) -> None:
        self.board, self.done, self.random = board, done, random
        counts = board.counts
        rare = (counts.outcomes < RARE_COUNT) & (counts.probabilities < RARE_SHARE)
        outcomes = [(q, symbol) for q, symbol in np.argwhere(rare & (counts.outcomes > 0)).tolist()]
        random.shuffle(outcomes)
        outcomes.sort(key=done.__getitem__)
        self.witnesses = self._shortest_words(outcomes[:WITNESSES]) if outcomes else {}
        self._exact: dict[tuple[int, int], Aim] = {}

    def _shortest_words(self, outcomes: list[tuple[int, int]]) -> dict[tuple[int, int], np.ndarray]:
        traces, states = self.board.counts.traces, self.board.counts.states()
        letters = traces.letter_of[traces.steps]
        labelled_before = np.cumsum(letters > 0, dtype=np.int32) - (letters > 0)
        words = {}
        for state, symbol in outcomes:
            ends = np.flatnonzero((traces.steps == symbol) & (states == state))
            starts = traces.starts[np.searchsorted(traces.starts, ends, side="right") - 1]
            best = np.argmin(labelled_before[ends] - labelled_before[starts])
            words[state, symbol] = letters[starts[best] : ends[best] + 1].copy()
        return words

    def pending(self) -> bool:
        """Whether some rare outcome has been replayed too seldom."""
        return any(self.done[outcome] < REPLAYS for outcome in self.witnesses)

    def script(self, query: ScriptedQuery) -> Script:
        """Replay a witness exactly, or else leave letters out and perhaps dawdle."""
        random, outcome = self.random, self.random.choice(list(self.witnesses))
        word = self.witnesses[outcome]
        self.done[outcome] += 1
        # Where every step has labels, leaving none out is already exact.
        if not word.all() and len(word) <= MAX_EXACT_LENGTH and random.random() < EXACT_SHARE:
            if outcome not in self._exact:
                self._exact[outcome] = self.board.word_aim(word)
            yield Pursuit(self._exact[outcome], 0)
            return
        deletion, dawdling, gap = random.choice(DELETIONS), random.random() < 0.3, 0
        for place, letter in enumerate(word.tolist(), start=1):
            gap += not letter
            if place == len(word) or (letter and random.random() >= deletion):
                if dawdling:
                    yield from idling(NO_LABELS, gap, random)
                yield self.board.letters[letter]
                gap = 0
