"""What a teacher has found out about the moves of an env with discrete observations."""

import heapq
from collections.abc import Hashable
from itertools import accumulate

import numpy as np

from prm_gym.learning.goals import MoveModel

TRIES_UNDER_CHANCE = 3
COST_OF_AN_ENDING = 10

Outcomes = dict[tuple[int, int], int]
"""Counts by destination and letter."""


class Atlas:
    """Counts of where each action led, and with which letter. A place is an observation.

    Attributes:
        frontier: The places where an episode has gone on, and that have actions left to try.
        version: Grows whenever a move is seen for the first time.
    """

    def __init__(self, actions: int) -> None:
        self.actions = actions
        self.frontier: set[int] = set()
        self.version = 0
        self._tries = 1
        self._places: dict[Hashable, int] = {}
        self._alive: set[int] = set()
        self._endings: list[int] = []
        self._moves: list[Outcomes] = []

    def __len__(self) -> int:
        return len(self._places)

    def place(self, key: Hashable, ended: bool = False) -> int:
        """The number of the place with this observation, at which an episode has arrived."""
        place = self._places.get(key)
        if place is None:
            place = self._places[key] = len(self._places)
            self._endings.append(0)
            self._moves.extend({} for _ in range(self.actions))
        if ended:
            self._endings[place] += 1
        elif place not in self._alive:
            self._alive.add(place)
            self.frontier.add(place)
        return place

    def record(self, place: int, action: int, destination: int, letter: int) -> Outcomes:
        """Count one move, and return the counts of all outcomes of its place and action."""
        moves = self._moves[place * self.actions + action]
        try:
            moves[destination, letter] += 1
        except KeyError:
            moves[destination, letter] = 1
            self.version += 1
            if len(moves) > 1 and self._tries == 1:
                self._tries = TRIES_UNDER_CHANCE
                self.frontier |= self._alive
        return moves

    def unmapped(self) -> set[int]:
        """The frontier, and the places from which no episode has gone on."""
        return self.frontier | (set(range(len(self))) - self._alive)

    def untried(self, place: int) -> list[int]:
        """The actions that have been tried too seldom at a place of the frontier."""
        pairs = self._moves[place * self.actions : (place + 1) * self.actions]
        actions = [a for a, moves in enumerate(pairs) if sum(moves.values()) < self._tries]
        if not actions:
            self.frontier.discard(place)
        return actions

    def route_to_frontier(self, start: int) -> dict[int, int]:
        """The action at each place of a short, safe way to the frontier; empty if there is none."""
        queue = [(0.0, start, start, 0)]
        came_by: dict[int, tuple[int, int]] = {}
        while queue and self.frontier:
            cost, place, origin, action = heapq.heappop(queue)
            if place in came_by:
                continue
            came_by[place] = origin, action
            if place in self.frontier:
                route = {}
                while place != start:
                    place, action = came_by[place]
                    route[place] = action
                return route
            for action in range(self.actions):
                moves = self._moves[place * self.actions + action]
                total = sum(moves.values())
                for (destination, _), count in moves.items():
                    if destination not in came_by:
                        danger = COST_OF_AN_ENDING * self._endings[destination]
                        price = (total / count) ** 2 + danger
                        heapq.heappush(queue, (cost + price, destination, place, action))
        return {}

    def model(self) -> MoveModel:
        """The moves so far. Unlabelled moves into a pit are left out: they never help."""
        rows, sizes = [], [0]
        for moves in self._moves:
            total = sum(moves.values())
            useful = [
                (destination, letter, count / total)
                for (destination, letter), count in moves.items()
                if letter or destination in self._alive
            ]
            rows += useful
            sizes.append(len(useful))
        destinations, letters, chances = np.array(rows).reshape(-1, 3).T
        return MoveModel(
            self.actions,
            np.array(list(accumulate(sizes))),
            destinations.astype(np.int64),
            letters.astype(np.int64),
            chances.copy(),
        )
