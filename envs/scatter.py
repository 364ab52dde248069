"""Domains whose start, objects and obstacles are placed uniformly."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.envs.dice import deal, new_dice
from prm_gym.envs.domain import EMPTY, MAX_SIDE, OBSTACLE, check_integer
from prm_gym.envs.walking import LONGEST_ROUTE, WalkingDomain
from prm_gym.errors import PRMGymError

UNREACHED = 1_000_000


@dataclass(frozen=True)
class ScatteredDomain(WalkingDomain):
    """Keeps the layouts in which empty cells lead from the start to every object.

    So a rule can still be met after its steps are reordered, or an object is forbidden.

    Attributes:
        route: Objects in an order that satisfies the domain's rule.
    """

    route: ClassVar[tuple[str, ...]]
    obstacles: int

    def __post_init__(self) -> None:
        for side in ("width", "height"):
            check_integer(side, getattr(self, side), 2, MAX_SIDE, "the map is too small")
        check_integer("obstacles", self.obstacles, 0, MAX_SIDE**2)
        if self.width * self.height < len(self.propositions) + self.obstacles:
            raise PRMGymError(
                f"a {self.width}x{self.height} map is too small for the start, "
                f"{len(self.propositions) - 1} objects and {self.obstacles} obstacles"
            )
        self.check_solvable()

    @cached_property
    def _stops(self) -> np.ndarray:
        return np.array([self.propositions.index(name) for name in self.route])

    def try_drawing(self, seeds: np.ndarray, attempts: int) -> tuple[np.ndarray, np.ndarray]:
        places = len(self.propositions)
        return _scatter(seeds, attempts, self.neighbours, places, self.obstacles, self._stops)


@compiled
def _scatter(
    seeds: np.ndarray,
    attempts: int,
    neighbours: np.ndarray,
    places: int,
    obstacles: int,
    stops: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Deal cells to the start and the objects (`places` in all), and then to the obstacles."""
    markings = np.zeros((len(seeds), len(neighbours)), np.uint8)
    starts = np.full(len(seeds), -1)
    for row, seed in enumerate(seeds):
        dice, deck, marking = new_dice(seed), np.arange(len(neighbours)), markings[row]
        for _ in range(attempts):
            cells = deal(dice, deck, places + obstacles)
            marking[:] = EMPTY
            for place in range(1, len(cells)):
                marking[cells[place]] = OBSTACLE + place if place < places else OBSTACLE
            if _solvable(marking, neighbours, cells[:places], stops):
                starts[row] = cells[0]
                break
    return markings, starts


@compiled
def _solvable(
    marking: np.ndarray, neighbours: np.ndarray, places: np.ndarray, stops: np.ndarray
) -> bool:
    away = _distances(marking, neighbours, places[0])[places]
    if away.max() == UNREACHED:
        return False
    # Going back to the start between stops is short enough on all but large maps.
    if 2 * away[stops].sum() <= LONGEST_ROUTE:
        return True
    length, here = 0, places[0]
    for there in places[stops]:
        length, here = length + _distances(marking, neighbours, here)[there], there
    return length <= LONGEST_ROUTE


@compiled
def _distances(marking: np.ndarray, neighbours: np.ndarray, origin: int) -> np.ndarray:
    """The steps to each cell, by paths that pass only through empty ones."""
    away, queue = np.full(len(marking), UNREACHED), np.empty(len(marking), np.int64)
    away[origin], queue[0], done, queued = 0, origin, 0, 1
    while done < queued:
        here, done = queue[done], done + 1
        for action in range(neighbours.shape[1]):
            there = neighbours[here, action]
            if away[there] == UNREACHED:
                away[there] = away[here] + 1
                if marking[there] == EMPTY:
                    queue[queued], queued = there, queued + 1
    return away
