"""Queries that look for what the hypothesis has missed: the paper's equivalence query."""

from random import Random

import numpy as np

from prm_gym.learning.merge.scripts import Board, Inquiry, Pursuit, Script, ScriptedQuery
from prm_gym.machine.labels import NO_LABELS, Labels

LENGTHS = (0, 1, 2, 3, 3, 5, 8, 8, 30)
SHORT_LENGTHS = (1, 2, 3, 4, 5)
MEAN_IDLES = (0, 0, 0, 0, 1, 4)
DELETIONS = (0.0, 0.1, 0.25, 0.5)
DAWDLING = (0.0, 0.0, 1.0)
RARE = 30
WITNESSES = 4


class Walks(Inquiry):
    """Random words from each part of the hypothesis, and variations on rare episodes.

    Args:
        board: The hypothesis.
        wanted: How many moves to make.
        short: Keep episodes short, as suits a structure that is still taking shape: state
            merging needs many episodes more than it needs many steps.

    Attributes:
        moves: How many requests of walks have been met.
    """

    def __init__(self, board: Board, wanted: int, short: bool, random: Random) -> None:
        self.board, self.wanted, self.random = board, wanted, random
        self._lengths = SHORT_LENGTHS if short else LENGTHS
        self.moves = 0
        counts, traces = board.counts, board.counts.traces
        goes_on = counts.by_edge(counts.outcomes * ~traces.terminates)
        self._starts = np.argwhere(goes_on).tolist()
        self._letters = np.flatnonzero(counts.edges[:, 1:].any(axis=0)) + 1
        self._idles = bool(counts.edges[:, 0].any())
        # Walks mostly avoid what has always ended the episode, or they would never be long.
        self._fatal = ((goes_on == 0) & ((counts.edges > 0) | ~goes_on.any(axis=0))).tolist()
        # Edges on which states differ are where a wrong state would show.
        shares = counts.probabilities
        usual = np.median(shares, axis=0) == 1 if len(shares) > 2 else shares.min(axis=0) == 1
        pays = np.array([s.reward != 0 and bool(s.labels) for s in traces.symbols], dtype=bool)
        self._probes = np.argwhere(counts.by_edge(shares * (~usual | pays))).tolist()
        self._witnesses = self._find_witnesses()

    def _find_witnesses(self) -> list[list[tuple[int, Labels]]]:
        """For a few outcomes that are rare on their edge, the shortest word that led to each.

        Each letter comes with the number of unlabelled steps before it.
        """
        counts, traces = self.board.counts, self.board.counts.traces
        rare = (counts.outcomes > 0) & (counts.outcomes < RARE) & (counts.probabilities < 0.3)
        chosen = np.argwhere(rare).tolist()
        if not chosen:
            return []
        states, letters = counts.states(), traces.letter_of[traces.steps]
        labelled_before = np.append(0, np.cumsum(letters > 0, dtype=np.int32))
        words = []
        for state, symbol in self.random.sample(chosen, min(WITNESSES, len(chosen))):
            ends = np.flatnonzero((traces.steps == symbol) & (states == state))
            starts = traces.starts[np.searchsorted(traces.starts, ends, side="right") - 1]
            best = np.argmin(labelled_before[ends] - labelled_before[starts])
            word = letters[starts[best] : ends[best] + 1]
            kept = np.append(np.flatnonzero(word[:-1]), len(word) - 1)
            gaps = (np.diff(kept, prepend=-1) - 1).tolist()
            words.append(list(zip(gaps, (traces.letters[x] for x in word[kept]), strict=True)))
        return words

    def pending(self) -> bool:
        """Whether moves are still wanted."""
        return self.moves < self.wanted

    def script(self, query: ScriptedQuery) -> Script:
        """One walk or one replay."""
        if self._witnesses and self.random.random() < 0.5:
            return self._replay(self.random.choice(self._witnesses))
        return self._walk(query)

    def _replay(self, word: list[tuple[int, Labels]]) -> Script:
        """Leave letters out of a witness, and dawdle, to find what in it matters."""
        deletion, dawdling = self.random.choice(DELETIONS), self.random.choice(DAWDLING)
        for place, (gap, labels) in enumerate(word, start=1):
            yield from self._idle(dawdling * gap)
            if place == len(word) or self.random.random() >= deletion:
                yield labels

    def _walk(self, query: ScriptedQuery) -> Script:
        """Take some edge, wander, and then take an edge that would show a wrong state."""
        board, random = self.board, self.random
        if self._starts and random.random() < 0.7:
            yield Pursuit(board.edge_aim(*random.choice(self._starts)), query.at)
        letters = self._letters.tolist() or [0]
        if random.random() < 0.3:  # A few letters alone make repeats and exact orders likely.
            letters = random.sample(letters, random.randint(1, len(letters)))
        mean_idle = random.choice(MEAN_IDLES) * self._idles
        for _ in range(random.choice(self._lengths)):
            yield from self._idle(mean_idle)
            letter = random.choice(letters)
            while self._fatal[query.at][letter] and random.random() < 0.9:
                letter = random.choice(letters)
            achieved = yield board.letters[letter]
            self.moves += achieved
        yield from self._idle(3 * mean_idle)
        if self._probes:
            achieved = yield Pursuit(board.edge_aim(*random.choice(self._probes)), query.at)
            self.moves += achieved

    def _idle(self, mean: float) -> Script:
        for _ in range(int(self.random.expovariate(1 / mean) + 0.5) if mean else 0):
            yield NO_LABELS
