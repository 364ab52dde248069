"""Queries that look for what the hypothesis has missed: the paper's equivalence query."""

from random import Random

import numpy as np

from prm_gym.learning.merge.replays import Replays
from prm_gym.learning.merge.scripts import (
    Board,
    Inquiry,
    Pursuit,
    Script,
    ScriptedQuery,
    idling,
    pausing,
)
from prm_gym.learning.statistics import Counts
from prm_gym.machine.labels import NO_LABELS, Labels

LENGTHS = (0, 1, 2, 3, 3, 5, 8, 8, 30)
SHORT_LENGTHS = (1, 2, 3, 4, 5)
MEAN_IDLES = (0, 0, 0, 0, 1, 4)
REPLAY_SHARE = 0.4

MOVES_PER_EDGE = 3

# Moves are cheap until, for each move of the least patience, this many steps have been taken
# since the structure last grew, and this many in all.
STEPS_PER_MOVE = 20
STEPS_PER_MOVE_IN_ALL = 40

STRETCH = 5
BARREN_STRETCH = 15

MIN_SUCCESS = 0.25
"""A teacher that meets fewer of its requests than this makes walks too short to show much."""


class Patience:
    """How long walks have failed to add to the structure, and whether that is long enough.

    Args:
        least: The moves to make in any case. A move is a request of a walk that was met.
        since: The number of steps in the traces when the structure last grew.
    """

    def __init__(self, least: int, since: int) -> None:
        self.least, self.since = least, since
        self.moves = self.asked = 0

    def lasts(self, counts: Counts) -> bool:
        """Whether to walk on. It takes longer if moves are cheap, or nothing has been found."""
        until = max(self.since + STEPS_PER_MOVE * self.least, STEPS_PER_MOVE_IN_ALL * self.least)
        cheap = len(counts.traces.steps) < until
        stretch = STRETCH if cheap or len(counts.successors) == 1 else 1
        if len(counts.successors) == 1 and all(s.reward <= 0 for s in counts.traces.symbols):
            stretch = BARREN_STRETCH
        return self.moves < stretch * self.least + MOVES_PER_EDGE * counts.edges.size

    def doubt(self) -> str | None:
        """Why the walks prove little, if they do."""
        if self.moves < MIN_SUCCESS * self.asked:
            return (
                f"the teacher met only {self.moves / self.asked:.0%} of the requests that it tried"
            )
        return None


class Walks(Inquiry):
    """Random words from each part of the hypothesis, mixed with replays of rare episodes.

    Args:
        board: The hypothesis.
        replays: The rare episodes.
        patience: Counts the moves, and says how many are wanted.
        short: Keep episodes short, as suits a structure that is still taking shape: state
            merging needs many episodes more than it needs many steps.
        random: The source of all choices.
    """

    def __init__(
        self, board: Board, replays: Replays, patience: Patience, short: bool, random: Random
    ) -> None:
        self.board, self.replays, self.patience, self.random = board, replays, patience, random
        self._lengths = SHORT_LENGTHS if short else LENGTHS
        counts, traces = board.counts, board.counts.traces
        goes_on = counts.by_edge(counts.outcomes * ~traces.terminates)
        self._starts = np.argwhere(goes_on).tolist()
        self._letters = (np.flatnonzero(counts.edges[:, 1:].any(axis=0)) + 1).tolist() or [0]
        acts = (counts.edges > 0) & ~counts.idle
        self._active = [letter for letter in self._letters if acts[:, letter].any()]
        self._can_idle = bool(counts.edges[:, 0].any())
        # Walks mostly avoid what has always ended the episode, or they would never be long.
        self._fatal = ((goes_on == 0) & ((counts.edges > 0) | ~goes_on.any(axis=0))).tolist()

    def pending(self) -> bool:
        """Whether moves or replays are still wanted."""
        return self.patience.lasts(self.board.counts) or self.replays.pending()

    def script(self, query: ScriptedQuery) -> Script:
        """One walk or one replay."""
        if self.replays.witnesses and self.random.random() < REPLAY_SHARE:
            return self.replays.script(query)
        return self._walk(query)

    def _walk(self, query: ScriptedQuery) -> Script:
        """Take some edge, wander, and then take an edge that would show a wrong state."""
        board, random, letters = self.board, self.random, self._some_letters()
        if self._starts and random.random() < 0.6:
            start = board.edge_aim(*random.choice(self._starts))
            yield from self._move(Pursuit(start, query.at), query)
        mean_idle = random.choice(MEAN_IDLES) * self._can_idle
        for _ in range(random.choice(self._lengths)):
            if mean_idle:
                yield from idling(NO_LABELS, mean_idle, random)
            letter = random.choice(letters)
            while self._fatal[query.at][letter] and random.random() < 0.9:
                letter = random.choice(letters)
            yield from self._move(board.letters[letter], query)
        if not board.probes:
            return
        state, letter = random.choice(board.probes)
        if random.random() < 0.5:  # The words so far may have been another way to the same end.
            yield from self._move(board.letters[letter], query)
        aim = board.edge_aim(state, letter)
        if not (mean_idle and (yield from pausing(aim, query, random))):
            yield from self._move(Pursuit(aim, query.at), query)

    def _some_letters(self) -> list[int]:
        """The letters for one walk. A few alone make repeats and exact orders likely."""
        draw = self.random.random()
        if draw < 0.25:
            return self.random.sample(self._letters, self.random.randint(1, len(self._letters)))
        # Letters that matter in one order often matter in another.
        return self._active if draw < 0.45 and len(self._active) > 1 else self._letters

    def _move(self, request: Labels | Pursuit, query: ScriptedQuery) -> Script:
        """Make a request, and count it unless it is turned down without a step."""
        if query.over:
            return
        before = query.steps
        self.patience.asked += 1
        achieved = yield request
        self.patience.moves += achieved
        self.patience.asked -= query.steps == before
