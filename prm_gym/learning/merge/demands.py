"""Queries that firm up the hypothesis: samples of each edge, and tests of each successor."""

from collections import Counter
from collections.abc import Generator, Hashable
from random import Random
from typing import Any

import numpy as np

from prm_gym.learning.merge.scripts import (
    Aim,
    Board,
    Inquiry,
    Pursuit,
    Script,
    ScriptedQuery,
    pausing,
)

MISSES = 12
MAX_MISSES = 100

MIN_CHANCE = 0.01
"""A state that chance leads to less often than this is not worth waiting for."""

CHAIN = 12
"""For each step spent on the way to an edge, an episode may go on to this many more edges."""

DEAR = 6
"""A random edge that took more steps than this ends its query, so that its way can be varied."""

DETOUR_SHARE = 0.5
PAUSE_SHARE = 0.15
RETRIES = 5
MAX_TESTS = 300


class Attempts:
    """How each demand has fared, so that those which the teacher cannot meet are given up."""

    def __init__(self) -> None:
        self.hits: Counter[Hashable] = Counter()
        self.replays: Counter[tuple[int, int]] = Counter()
        self._misses: Counter[Hashable] = Counter()

    def begin(self, demand: Hashable) -> None:
        """Count an attempt as a miss until it hits: a teacher may drop a query without a word."""
        self._misses[demand] += 1

    def hit(self, demand: Hashable) -> None:
        """Note that an attempt succeeded."""
        self.hits[demand] += 1
        self._misses[demand] = 0

    def hopeful(self, demand: Hashable, chance: float = 1.0, proofs: float = 0) -> bool:
        """Whether to try again. What has worked before gets more tries.

        Args:
            demand: What is tried.
            chance: How often even a perfect teacher would get to the state that it concerns.
            proofs: How often it has been done, other than on demand.
        """
        tries = min(MISSES + 3 * (self.hits[demand] + proofs), MAX_MISSES)
        return self._misses[demand] < (tries / chance if chance >= MIN_CHANCE else MISSES)

    def forgive(self) -> None:
        """Allow each demand one more try, since teachers get better."""
        self._misses -= Counter(self._misses.keys())


class Sampling(Inquiry):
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
        self._ways: dict[tuple[int, int], list[list[int]]] = {}
        self._targets: list[list[float]] = []
        self._behind: dict[tuple[int, int], None] = {}
        self._aim: Aim | None = None

    def pending(self) -> bool:
        """Whether some edge still lacks samples, and may yet get them."""
        while not self._behind and self._level < 1:
            self._level = min(self._level * 1.3, 1)
            targets = np.ceil(self._needed * self._level)
            edges = np.argwhere(np.array(self.board.seen) < targets).tolist()
            self._behind = {(q, x): None for q, x in edges if self._hopeful((q, x))}
            self._targets, self._aim = targets.tolist(), None
        return bool(self._behind)

    def script(self, query: ScriptedQuery) -> Script:
        """Take one edge that is behind, and then the nearest such, again and again."""
        edge = self.random.choice(list(self._behind))
        self.attempts.begin(edge)
        if not self._hopeful(edge):
            self._drop(edge)
        board, before = self.board, self.steps
        achieved = board.counts.mixed[edge] and (yield from self._detour(edge, query))
        if not (achieved or (yield Pursuit(board.edge_aim(*edge), query.at))):
            return
        self.attempts.hit(edge)
        # Short episodes show the structure best, but a long way here should pay off.
        for _ in range(CHAIN * (self.steps - before)):
            state, letter = edge = query.edge
            dear = board.counts.mixed[edge] and self.steps - before > DEAR
            before = self.steps
            if board.seen[state][letter] >= self._targets[state][letter]:
                self._drop(edge)
            if query.over or dear:
                return
            if not (self._behind and (yield Pursuit(self._any(), query.at))):
                break
        if board.probes:  # This tests the successors of all the edges just taken.
            yield Pursuit(board.edge_aim(*self.random.choice(board.probes)), query.at)

    def _hopeful(self, edge: tuple[int, int]) -> bool:
        state, letter = edge
        return self.attempts.hopeful(edge, self.board.reach[state], self.board.seen[state][letter])

    def _detour(self, edge: tuple[int, int], query: ScriptedQuery) -> Generator[Any, bool, bool]:
        """Vary the way to a random edge, to see if its chances are the same after each."""
        board, draw = self.board, self.random.random()
        if draw < DETOUR_SHARE and (ways := self._ways_to(edge)):
            yield Pursuit(board.edge_aim(*self.random.choice(ways)), query.at)
        if draw < PAUSE_SHARE and board.counts.edges[:, 0].any():
            return (yield from pausing(board.edge_aim(*edge), query, self.random))
        return False

    def _ways_to(self, edge: tuple[int, int]) -> list[list[int]]:
        """The edges into an edge's state, and the idle ones from which it can still be reached."""
        if edge not in self._ways:
            counts = self.board.counts
            enters = (counts.successors == edge[0]) & ~counts.traces.terminates
            upstream = counts.idle & (np.array(self.board.edge_aim(*edge).advice) >= 0)
            upstream[:, 0] = False
            ways = upstream | (counts.by_edge(counts.outcomes * enters) > 0)
            self._ways[edge] = np.argwhere(ways).tolist()
        return self._ways[edge]

    def _drop(self, edge: tuple[int, int]) -> None:
        self._behind.pop(edge, None)
        self._aim = None

    def _any(self) -> Aim:
        if self._aim is None:
            prizes = np.zeros(self._needed.shape)
            prizes[tuple(zip(*self._behind, strict=True))] = 1
            self._aim = self.board.aim(prizes)
        return self._aim


class Separation(Inquiry):
    """Tests a successor against a rival state that the data do not rule out.

    Args:
        board: The hypothesis.
        rivals: Rows of (state, symbol, rival). A rival that is the successor itself stands for
            a state like it, but with other chances, that has not been found yet.
    """

    def __init__(
        self, board: Board, rivals: list[list[int]], attempts: Attempts, random: Random
    ) -> None:
        self.board, self.attempts = board, attempts
        self._doubts = [tuple(doubt) for doubt in rivals if self._can_test(*doubt)]
        random.shuffle(self._doubts)
        self._tests: Counter[tuple[int, ...]] = Counter()
        self._aims: dict[tuple[int, ...], tuple[Aim, Pursuit]] = {}

    def _can_test(self, state: int, symbol: int, rival: int) -> bool:
        return rival != self.board.successors[state][symbol] or self.board.counts.mixed[rival].any()

    def _test(self, successor: int, rival: int) -> Pursuit:
        board = self.board
        if rival != successor:
            return Pursuit(board.contrast_aim, successor * len(board.successors) + rival)
        return Pursuit(board.edge_aim(rival, *np.flatnonzero(board.counts.mixed[rival])), rival)

    def _open(self, doubt: tuple[int, ...]) -> bool:
        hits = self.attempts.hits[doubt]
        # One test often rules out several rivals, which only the next round will see.
        enough = hits >= MAX_TESTS or 2 * self._tests[doubt[:2]] >= 4 + hits
        return not enough and self.attempts.hopeful(doubt, self.board.reach[doubt[0]])

    def pending(self) -> bool:
        """Whether a test is left for this round."""
        while self._doubts and not self._open(self._doubts[-1]):
            self._doubts.pop()
        return bool(self._doubts)

    def script(self, query: ScriptedQuery) -> Script:
        """Take the edge until it has the outcome, then go where the two states differ."""
        board = self.board
        state, symbol, rival = doubt = self._doubts[-1]
        self.attempts.begin(doubt)
        if doubt not in self._aims:
            test = self._test(board.successors[state][symbol], rival)
            self._aims[doubt] = board.edge_aim(state, board.letter_of[symbol]).before(test), test
        aim, test = self._aims[doubt]
        for _ in range(RETRIES):
            if not (yield Pursuit(aim, query.at)):
                return
            if query.symbol == symbol:
                if (yield test):
                    self.attempts.hit(doubt)
                    self._tests[state, symbol] += 1
                return
