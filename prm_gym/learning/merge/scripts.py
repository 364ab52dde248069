"""Queries written as generators, and the goals on a hypothesis that they ask for."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

import numpy as np

from prm_gym.learning.goals import Goal, MoveModel, plan, trusted_chances
from prm_gym.learning.queries import PATIENCE, Query
from prm_gym.learning.statistics import Counts
from prm_gym.machine.labels import NO_LABELS, Labels
from prm_gym.machine.traces import TraceLog

MIN_CONTRAST = 0.01
MEAN_PAUSE = 8


class Aim:
    """A goal, with its tables as lists for stepping, and advice for teachers that cannot plan."""

    def __init__(self, goal: Goal, letters: MoveModel) -> None:
        self.goal = goal
        self.successors: list[list[int]] = goal.successors.tolist()
        self.prizes: list[list[float]] = goal.prizes.tolist()
        self.advice: list[list[int]] = plan(goal, letters)[0].tolist()

    def before(self, sequel: Pursuit) -> Aim:
        """This aim, to be met in a way that leaves another pursuit open."""
        aim = copy.copy(self)
        aim.goal = replace(self.goal, sequel=(sequel.aim.goal, sequel.state))
        return aim


class Pursuit(NamedTuple):
    """A request to win one of an aim's prizes, from one of its states, within some steps."""

    aim: Aim
    state: int
    steps: int = PATIENCE


Script = Generator[Labels | Pursuit, bool, None]
"""Yields letters and pursuits, and is told of each whether it was achieved."""


def idling(labels: Labels, mean: float, random: Random) -> Script:
    """Ask for one letter again and again, on average `mean` times."""
    for _ in range(round(mean * random.expovariate(1))):
        yield labels


def pausing(aim: Aim, query: ScriptedQuery, random: Random) -> Generator[Any, bool, bool]:
    """Set out for an aim and stand still on the way, in case the rule has a clock.

    Returns:
        Whether the aim was met before the pause.
    """
    if (yield Pursuit(aim, query.at, steps=1 + int(MEAN_PAUSE * random.expovariate(1)))):
        return True
    yield from idling(query.board.letters[query.edge[1]], MEAN_PAUSE, random)
    return False


class Board:
    """A hypothesis as one round of queries sees it.

    Attributes:
        counts: The counts at the round's start.
        seen: The counts by state and letter, which scripted queries keep up to date.
    """

    def __init__(self, counts: Counts, log: TraceLog) -> None:
        self.counts, self.log = counts, log
        self.letters = counts.traces.letters
        self.letter_of: list[int] = counts.traces.letter_of.tolist()
        self.successors: list[list[int]] = counts.successors.tolist()
        self.seen: list[list[float]] = counts.edges.tolist()
        self._edge_aims: dict[tuple[int, tuple[int, ...]], Aim] = {}

    def inherit(self, earlier: Board) -> None:
        """Keep an earlier board's aims, and so the plans for them, if only counts have grown."""
        ours, theirs = self.counts, earlier.counts
        if np.array_equal(ours.successors, theirs.successors) and np.array_equal(
            ours.outcomes > 0, theirs.outcomes > 0
        ):
            self._edge_aims = earlier._edge_aims

    @cached_property
    def probes(self) -> list[list[int]]:
        """The edges on which a wrong state would show: they pay, or do what few states do."""
        counts, shares = self.counts, self.counts.probabilities
        usual = 2 * np.count_nonzero(shares == 1, axis=0) > len(shares)
        pays = np.array([s.reward != 0 and bool(s.labels) for s in counts.traces.symbols], bool)
        return np.argwhere(counts.by_edge(shares * (~usual | pays))).tolist()

    @cached_property
    def reach(self) -> list[float]:
        """By state, the chance that the likeliest word to it has the outcomes that lead there."""
        counts = self.counts
        chances = counts.probabilities * ~counts.traces.terminates
        reach = np.eye(len(chances))[0]
        for _ in range(len(reach)):
            np.maximum.at(reach, counts.successors, reach[:, None] * chances)
        return reach.tolist()

    @cached_property
    def _chances(self) -> np.ndarray:
        return trusted_chances(self.counts)

    @cached_property
    def _letter_model(self) -> MoveModel:
        """A model whose places are the last letter, and whose actions are the next."""
        traces, size = self.counts.traces, len(self.letters)
        labelled = traces.filtered(traces.letter_of[traces.steps] > 0)
        after = labelled.letter_of[labelled.steps]
        before = np.append(0, after)
        before[labelled.starts] = 0
        pairs = np.bincount(before[:-1] * size + after, minlength=size * size).reshape(size, size)
        # Hope fades that a letter can follow another, as that one is left in other ways.
        chance = np.where(pairs > 0, 1, 5 / (10 + pairs.sum(axis=1, keepdims=True)))
        chance[:, 0] = len(after) < len(traces.steps)
        place, letter = np.divmod(np.arange(size * size), size)
        destination = np.where(letter > 0, letter, place)
        return MoveModel(size, np.arange(size * size + 1), destination, letter, chance.ravel())

    def aim(self, prizes: np.ndarray) -> Aim:
        """The aim of taking any of the edges marked by state and letter."""
        goal = Goal(self.counts.successors, self._chances, self.counts.traces.letter_of, prizes)
        return Aim(goal, self._letter_model)

    def edge_aim(self, state: int, *letters: int) -> Aim:
        """The aim of taking any of some letters in one state."""
        if (state, letters) not in self._edge_aims:
            prizes = np.zeros(self.counts.edges.shape)
            prizes[state, letters] = 1
            self._edge_aims[state, letters] = self.aim(prizes)
        return self._edge_aims[state, letters]

    def word_aim(self, word: np.ndarray) -> Aim:
        """The aim of producing exactly these letters, unlabelled steps and all."""
        traces, places = self.counts.traces, np.arange(len(word), dtype=np.int32)[:, None]
        fits = (traces.letter_of == word[:, None]) & ~traces.terminates
        # The last state is a dead end, for a step that breaks the word.
        successors = np.vstack([np.where(fits, places + 1, len(word)), [len(word)] * fits.shape[1]])
        chances = np.vstack([fits / np.maximum(fits.sum(axis=1, keepdims=True), 1), 0 * fits[0]])
        prizes = np.zeros((len(word) + 1, len(self.letters)))
        prizes[-2, word[-1]] = 1
        goal = Goal(successors.astype(np.int32), chances, traces.letter_of, prizes)
        return Aim(goal, self._letter_model)

    @cached_property
    def contrast_aim(self) -> Aim:
        """The aim of telling two states apart. Its state is `one * states + other`."""
        counts, size = self.counts, len(self.successors)
        table, roots = counts.successors, np.sqrt(counts.probabilities)
        overlap = counts.by_edge((roots[:, None] * roots).reshape(size * size, -1))
        noise = 0.25 / np.maximum(counts.edges, 0.1)
        # The squared Hellinger distance, less what sampling alone would give.
        contrast = 1 - overlap - (noise[:, None] + noise).reshape(size * size, -1)
        successors = (table[:, None] * size + table).reshape(size * size, -1)
        chances = np.repeat(self._chances, size, axis=0)
        prizes = np.where(contrast > MIN_CONTRAST, contrast, 0)
        return Aim(Goal(successors, chances, counts.traces.letter_of, prizes), self._letter_model)


class Inquiry(ABC):
    """One kind of query, for one round.

    Attributes:
        steps: The steps that its queries have taken.
    """

    board: Board
    steps = 0

    @abstractmethod
    def pending(self) -> bool:
        """Whether it has more to ask."""

    @abstractmethod
    def script(self, query: ScriptedQuery) -> Script:
        """The requests of its next query."""


class ScriptedQuery(Query):
    """Runs a script, and follows the episode through the hypothesis for it.

    Attributes:
        at: The hypothesis's state.
        edge: The state and letter of the latest step.
        symbol: The latest step's symbol.
        steps: The steps taken.
    """

    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry, self.board = inquiry, inquiry.board
        self.at = self.symbol = self.steps = 0
        self.edge = 0, 0
        self._last_letter = 0
        self._wanted = NO_LABELS
        self._aim: Aim | None = None
        self._script = inquiry.script(self)
        self._advance(None)

    @property
    def wanted(self) -> Labels:
        """The letter asked for, or the next on the way to the goal."""
        if self._aim is None:
            return self._wanted
        return self.board.letters[self._aim.advice[self.state][self._last_letter]]

    def observe(self, labels: Labels, reward: float, terminated: bool, truncated: bool) -> None:
        """Follow one step, and run the script on if its request is met or hopeless."""
        board, aim = self.board, self._aim
        self.over = terminated or truncated
        self.steps += 1
        self.inquiry.steps += 1
        self.symbol = symbol = board.log.number(labels, reward, terminated)
        if symbol >= len(board.letter_of):
            # The symbol is newer than the hypothesis, and so far it changes nothing.
            self._advance(aim is None and labels == self._wanted)
            return
        letter = board.letter_of[symbol]
        self.edge = self.at, letter
        board.seen[self.at][letter] += 1
        self.at = board.successors[self.at][symbol]
        self._last_letter = letter or self._last_letter
        self.waited += 1
        if aim is None:
            achieved, hopeless = labels == self._wanted, False
        else:
            achieved = aim.prizes[self.state][letter] > 0
            self.state = aim.successors[self.state][symbol]
            hopeless = aim.advice[self.state][self._last_letter] < 0
        if achieved or hopeless or self.waited >= self._limit:
            self._advance(achieved)

    def skip(self) -> None:
        """Go on with the script."""
        self._advance(False)

    def _advance(self, achieved: bool | None) -> None:
        """Tell the script how its request went, and take up the next that has any hope."""
        self.waited, self._limit = 0, PATIENCE
        try:
            request = self._script.send(achieved)  # type: ignore[arg-type]
            while type(request) is Pursuit:
                self._aim, self.state, self._limit = request
                if self._aim.advice[self.state][self._last_letter] >= 0:
                    self.goal = self._aim.goal
                    return
                request = self._script.send(False)
            self._aim, self.goal, self._wanted = None, None, request  # type: ignore[assignment]
        except StopIteration:
            self.over = True
