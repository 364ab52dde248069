"""Domains in which the agent walks among obstacles, and each other proposition marks one cell."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import gymnasium as gym
import numpy as np

from prm_gym.compiled import compiled
from prm_gym.envs.domain import OBSTACLE, Domain
from prm_gym.envs.layout import MOVES, Layout, grid_model
from prm_gym.errors import PRMGymError
from prm_gym.planning.model import TabularModel

LONGEST_ROUTE = 200
"""Only layouts that can be solved within the step limit are kept."""

TRIAL_ATTEMPTS = 300
ENOUGH_ATTEMPTS = 2**62


@dataclass(frozen=True)
class WalkingDomain(Domain):
    """The observation is a vector of four parts.

    1. The agent's cell, as a one-hot.
    2. For each cell, whether it is an obstacle.
    3. (x, y) from the agent to the start and then to each object, as shares of the map's size.
    4. For each action, the proposition of the cell that it leads to, as a one-hot.

    The last part says nothing new, but lets a network carry over to other cells and layouts
    what it has learnt about stepping on things.
    """

    slip: float

    @abstractmethod
    def try_drawing(self, seeds: np.ndarray, attempts: int) -> tuple[np.ndarray, np.ndarray]:
        """As `draw`, with a start of -1 where so many attempts found no solvable layout."""

    def check_solvable(self) -> None:
        """Refuse options under which a reset might search for very long."""
        if self.try_drawing(np.arange(3), TRIAL_ATTEMPTS)[1].min() < 0:
            raise PRMGymError(
                f"hardly any layout of this {self.width}x{self.height} map can be solved in "
                f"{LONGEST_ROUTE} steps: use fewer obstacles or another size"
            )

    def draw(self, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.try_drawing(seeds, ENOUGH_ATTEMPTS)

    @cached_property
    def _floor(self) -> Layout:
        return Layout(self.width, self.height, {}, starts=((0, 0),))

    @cached_property
    def neighbours(self) -> np.ndarray:
        """For each cell and action, the cell that it aims at."""
        return self._floor.neighbours()

    def unmarked_model(self) -> TabularModel:
        return grid_model(self._floor, self.slip)

    def observation_space(self) -> gym.spaces.Box:
        kinds = len(self.propositions)
        parts = [2 * self.width * self.height, 2 * kinds, len(MOVES) * kinds]
        return gym.spaces.Box(np.repeat(np.array([0, -1, 0], np.float32), parts), 1.0)

    def observe(self, markings: np.ndarray, starts: np.ndarray, states: np.ndarray) -> np.ndarray:
        kinds = len(self.propositions)
        return _observe(markings, starts, states, self.neighbours, self.width, kinds)

    def decode(self, observation: np.ndarray) -> tuple[np.ndarray, int, int]:
        return _decode(observation, self.width, self.height, len(self.propositions))


@compiled
def _observe(
    markings: np.ndarray,
    starts: np.ndarray,
    states: np.ndarray,
    neighbours: np.ndarray,
    width: int,
    kinds: int,
) -> np.ndarray:
    cells, actions = neighbours.shape
    offsets, beside = 2 * cells, 2 * cells + 2 * kinds
    seen = np.zeros((len(states), beside + actions * kinds), np.float32)
    for row, agent in enumerate(states):
        seen[row, agent] = 1.0
        for cell in range(cells):
            letter = markings[row, cell]
            seen[row, cells + cell] = letter == OBSTACLE
            if letter > OBSTACLE or cell == starts[row]:
                at = offsets + 2 * max(letter - OBSTACLE, 0)  # The start's cell is empty.
                seen[row, at] = (cell % width - agent % width) / width
                seen[row, at + 1] = (cell // width - agent // width) / (cells // width)
        for action in range(actions):
            letter = markings[row, neighbours[agent, action]]
            if letter:
                seen[row, beside + action * kinds + letter - 1] = 1.0
    return seen


@compiled
def _decode(seen: np.ndarray, width: int, height: int, kinds: int) -> tuple[np.ndarray, int, int]:
    cells = width * height
    agent = start = int(seen[:cells].argmax())
    marking = (seen[cells : 2 * cells] > 0.5).astype(np.uint8)
    for place in range(kinds):
        dx, dy = seen[2 * (cells + place)], seen[2 * (cells + place) + 1]
        cell = (agent + round(dx * width) + round(dy * height) * width) % cells
        if place:
            marking[cell] = OBSTACLE + place
        else:
            start = cell
    return marking, start, agent
