"""How far each letter is from each place, by the moves seen so far, and the rewards from that.

Sparse rewards teach an agent next to nothing about a letter thirty steps away. Paying for each
step of progress turns the task into one that every algorithm learns from its first episodes.
"""

import math
from collections.abc import Callable, Hashable
from random import Random
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from prm_gym.learning.goals import DETOUR, DISCOUNT, Goal, MoveModel, plan
from prm_gym.learning.observations import is_discrete, key_function
from prm_gym.learning.teachers.atlas import Atlas
from prm_gym.learning.teachers.places import action_classes, grid_key
from prm_gym.machine.labels import Labels

EXPLORE = 0
"""The goal of trying something new. The goal of producing letter `n` is `n + 1`."""

FAR = 20_000.0
"""The distance of what cannot be reached."""

MAX_CELLS = 400
MAX_EXACT_PLACES = 5_000
KEPT = 16
TRIES = 3
MIN_QUIET_MOVES = 5_000
BEST, WORST, STEP_COST = 2.0, -3.0, 0.25
DETOUR_STEPS = math.log(DETOUR, DISCOUNT)


class Move(NamedTuple):
    """One step of the env. `letter` is numbered as in the traces."""

    observation: Any
    action: Any
    next_observation: Any
    letter: int
    terminated: bool


class Chart:
    """Counts moves between places: observations, or cells of a grid where those do not repeat.

    A *pair* is a place and a class of actions, numbered `place * actions + class`.

    Attributes:
        exact: Whether each place is one observation.
        kept: For each pair that was tried, a fair sample of its moves with their destinations.
        moves: How many moves were recorded.
        news_at: The value of `moves` when a letter, or a good many places, were last found.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        letters: dict[Labels, int],
        random: Random,
    ) -> None:
        self._letters, self._random = letters, random
        self.actions, self._class_of = action_classes(action_space)
        self.exact_spaces = is_discrete(observation_space)
        self.exact = True
        self.moves = self.news_at = 0
        self._begin(key_function(observation_space))
        self.refresh()

    def _begin(self, key: Callable[[Any], Hashable]) -> None:
        self._key, self._atlas = key, Atlas(self.actions)
        self.kept: dict[int, list[tuple[Move, int]]] = {}
        self._tries: list[int] = []
        self._alive: set[int] = set()
        self._known = 0, 0

    def place(self, observation: Any, ended: bool = False) -> int:
        """The number of an observation's place. `refresh` may number places anew."""
        place = self._atlas.place(self._key(observation), ended)
        if place * self.actions == len(self._tries):
            self._tries += [0] * self.actions
        if not ended:
            self._alive.add(place)
        return place

    def record(self, place: int, move: Move) -> tuple[int, int]:
        """Count a move from a place, and return its pair and its destination."""
        action = self._class_of(move.action)
        pair = place * self.actions + action
        destination = self.place(move.next_observation, move.terminated)
        self._atlas.record(place, action, destination, move.letter)
        self._tries[pair] = tries = self._tries[pair] + 1
        self.moves += 1
        if tries <= KEPT:
            self.kept.setdefault(pair, []).append((move, destination))
        elif (index := int(self._random.random() * tries)) < KEPT:
            self.kept[pair][index] = move, destination
        return pair, destination

    def refresh(self) -> None:
        """Work out the distances again, on a coarser grid if there are too many places."""
        if self._too_fine():
            self._coarsen()
        places, letters = len(self._tries) // self.actions, len(self._letters)
        if places > 1.02 * self._known[0] or letters > self._known[1]:
            self._known, self.news_at = (places, letters), self.moves
        self._new = self._little_tried()
        # The last column stands for all places that are found later.
        values = np.zeros((letters + 1, places + 1))
        values[EXPLORE, -1] = 1
        if self.moves:
            model = self._atlas.model()
            values[EXPLORE, :-1] = self._values_of_exploring(model)
            for letter in range(letters):
                values[letter + 1, :-1] = plan(Goal.of_letter(letter, letters), model)[1]
        with np.errstate(divide="ignore"):
            self._distances = np.minimum(1 + np.log(values) / math.log(DISCOUNT), FAR)
        self._by_place: list[list[float]] = self._distances.T.tolist()

    def _too_fine(self) -> bool:
        places = len(self._tries) // self.actions
        if self.exact_spaces or places <= MAX_CELLS:
            return False
        return not self.exact or places > min(self.moves / 3, MAX_EXACT_PLACES)

    def _coarsen(self) -> None:
        moves, total = [move for kept in self.kept.values() for move, _ in kept], self.moves
        self.exact = False
        self._begin(grid_key([move.next_observation for move in moves], MAX_CELLS // 2))
        for move in moves:
            self.record(self.place(move.observation), move)
        self.moves = total

    def _little_tried(self) -> np.ndarray:
        """By pair, whether it is worth exploring. What many visits never tried may be masked."""
        tries = np.array(self._tries).reshape(-1, self.actions)
        fresh = tries.sum(axis=1) < 20 * self.actions
        fresh &= np.isin(np.arange(len(tries)), list(self._alive))
        return np.append((tries < (TRIES if self.exact else 1)) & fresh[:, None], True)

    def _values_of_exploring(self, model: MoveModel) -> np.ndarray:
        """Plan for a letter 1 that each little tried pair produces, and no other move."""
        new = self._new[:-1]
        sizes = np.diff(model.first)
        old = np.repeat(~new, sizes)
        first = np.append(0, np.cumsum(np.where(new, 1, sizes)))
        letter = np.repeat(new, np.diff(first)).astype(np.int64)
        destination, chance = np.zeros(len(letter), np.int64), np.ones(len(letter))
        destination[letter == 0], chance[letter == 0] = model.destination[old], model.chance[old]
        marked = MoveModel(self.actions, first, destination, letter, chance)
        return plan(Goal.of_letter(1, 2), marked)[1][0]

    @property
    def goals(self) -> int:
        """How many goals have distances."""
        return len(self._distances)

    @property
    def settled(self) -> bool:
        """Whether every action has been tried everywhere, or nothing new has turned up for long."""
        quiet = self.moves > 1.5 * self.news_at + MIN_QUIET_MOVES
        return quiet or (self.moves > 0 and not self._new[:-1].any())

    def distances(self, place: int) -> list[float]:
        """By goal, about how many steps it takes from a place. Other letters count as many."""
        return self._by_place[min(place, len(self._by_place) - 1)]

    def hopeless(self, goal: int, place: int) -> bool:
        """Whether a goal is known to be out of reach from a place."""
        distances = self.distances(place)
        # Exploring is one step away where some action is still to be tried.
        mapped = self.exact and goal < self.goals and distances[EXPLORE] > 1
        return mapped and distances[goal] == FAR

    def judge(
        self, goals: np.ndarray, pairs: np.ndarray, destinations: np.ndarray, letters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For some moves: the reward, whether each met its goal, and whether it was a blunder.

        A blunder touches another letter where the shortest way does not.
        """
        rows, last = np.minimum(goals, self.goals - 1), len(self._by_place) - 1
        before = self._distances[rows, np.minimum(pairs // self.actions, last)]
        after = self._distances[rows, np.minimum(destinations, last)]
        explores = goals == EXPLORE
        met = np.where(
            explores, self._new[np.minimum(pairs, len(self._new) - 1)], letters + 1 == goals
        )
        stray = (letters > 0) & ~met & ~explores
        # Leaving the chart, or coming back to it, says nothing about the way.
        unknown = ((destinations >= last) | (before == FAR)) & ~explores
        progress = np.where(unknown, 0, before - after) - DETOUR_STEPS * stray
        rewards = np.where(met, BEST, np.clip(progress - STEP_COST, WORST, BEST - STEP_COST))
        return rewards.astype(np.float32), met, stray & (progress < -DETOUR_STEPS / 2)
