"""Queries that firm up the hypothesis: samples of each edge, and tests of each successor."""

from collections import Counter
from collections.abc import Hashable
from random import Random

import numpy as np

from prm_gym.learning.merge.scripts import Aim, Board, Pursuit, Script, ScriptedQuery

MISSES = 12
MAX_MISSES = 100
CHAIN = 100
MAX_TESTS = 300


class Attempts:
    """How each demand has fared, so that those which the teacher cannot meet are given up."""

    def __init__(self) -> None:
        self.hits: Counter[Hashable] = Counter()
        self._misses: Counter[Hashable] = Counter()

    def begin(self, demand: Hashable) -> None:
        """Count an attempt as a miss until it hits: a teacher may drop a query without a word."""
        self._misses[demand] += 1

    def hit(self, demand: Hashable) -> None:
        """Note that an attempt succeeded."""
        self.hits[demand] += 1
        self._misses[demand] = 0

    def hopeful(self, demand: Hashable) -> bool:
        """Whether to try again. What has worked before gets more tries."""
        return self._misses[demand] < min(MISSES + 3 * self.hits[demand], MAX_MISSES)

    def forgive(self) -> None:
        """Allow each demand one more try, since teachers get better."""
        self._misses -= Counter(self._misses.keys())


class Sampling:
    """Takes each edge until its probabilities are known, keeping all edges level as they fill.

    Args:
        board: The hypothesis.
        needed: The counts to reach, by state and letter.
    """

    def __init__(
        self, board: Board, needed: np.ndarray, attempts: Attempts, random: Random
    ) -> None:
        self.board, self.attempts, self.random = board, attempts, random
        self._needed = needed * board.counts.edges.any(axis=0)
        self._level = 0.02
        self._targets: list[list[float]] = []
        self._behind: dict[tuple[int, int], None] = {}
        self._aim: Aim | None = None

    def pending(self) -> bool:
        """Whether some edge still lacks samples, and may yet get them."""
        while not self._behind and self._level < 1:
            self._level = min(self._level * 1.3, 1)
            targets = np.ceil(self._needed * self._level)
            edges = map(tuple, np.argwhere(np.array(self.board.seen) < targets).tolist())
            self._behind = dict.fromkeys(filter(self.attempts.hopeful, edges))
            self._targets, self._aim = targets.tolist(), None
        return bool(self._behind)

    def script(self, query: ScriptedQuery) -> Script:
        """Take one edge that is behind, and then the nearest such, again and again."""
        edge = self.random.choice(list(self._behind))
        self.attempts.begin(edge)
        if not self.attempts.hopeful(edge):
            self._drop(edge)
        if not (yield Pursuit(self.board.edge_aim(*edge), query.at)):
            return
        self.attempts.hit(edge)
        for _ in range(CHAIN):
            state, letter = edge = query.edge
            if self.board.seen[state][letter] >= self._targets[state][letter]:
                self._drop(edge)
            if query.over or not self._behind or not (yield Pursuit(self._any(), query.at)):
                return

    def _drop(self, edge: tuple[int, int]) -> None:
        self._behind.pop(edge, None)
        self._aim = None

    def _any(self) -> Aim:
        if self._aim is None:
            prizes = np.zeros(self._needed.shape)
            prizes[tuple(zip(*self._behind, strict=True))] = 1
            self._aim = self.board.aim(prizes)
        return self._aim


class Separation:
    """Tests a successor against a rival state that the data do not rule out.

    Args:
        board: The hypothesis.
        rivals: Rows of (state, symbol, rival).
    """

    def __init__(
        self, board: Board, rivals: np.ndarray, attempts: Attempts, random: Random
    ) -> None:
        self.board, self.attempts = board, attempts
        doubts = [doubt for doubt in map(tuple, rivals.tolist()) if self._open(doubt)]
        # A round's tests cannot see each other's results, so each doubt gets only a few.
        self._queue = [doubt for doubt in doubts for _ in range(2 + attempts.hits[doubt] // 2)]
        random.shuffle(self._queue)

    def _open(self, doubt: tuple[int, ...]) -> bool:
        return self.attempts.hopeful(doubt) and self.attempts.hits[doubt] < MAX_TESTS

    def pending(self) -> bool:
        """Whether a test is left for this round."""
        while self._queue and not self._open(self._queue[-1]):
            self._queue.pop()
        return bool(self._queue)

    def script(self, query: ScriptedQuery) -> Script:
        """Take the edge until it has the outcome, then go where the two states differ."""
        board = self.board
        state, symbol, rival = doubt = self._queue.pop()
        self.attempts.begin(doubt)
        for _ in range(CHAIN):
            if not (yield Pursuit(board.edge_aim(state, board.letter_of[symbol]), query.at)):
                break
            if query.symbol == symbol:
                if (yield Pursuit(board.contrast_aim, query.at * len(board.successors) + rival)):
                    self.attempts.hit(doubt)
                    return
                break
        self._queue.append(doubt)
