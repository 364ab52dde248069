"""A grid world's plan, and the model of moving about in it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.machine.labels import NO_LABELS
from prm_gym.planning.model import TabularModel

Cell = tuple[int, int]

MOVES = ((0, 1), (1, 0), (0, -1), (-1, 0))
"""The change in (x, y) under each action: up, right, down, left."""


@dataclass(frozen=True)
class Layout:
    """Cells are (x, y) with y upwards, and are numbered `y * width + x`.

    Attributes:
        labels: The proposition of each cell that has one.
        starts: The cells in which an episode may start, all equally likely.
        blocked: Cells that cannot be entered.
        walls: Pairs of neighbouring cells with a wall between them, the lower or left one first.
    """

    width: int
    height: int
    labels: Mapping[Cell, str]
    starts: tuple[Cell, ...]
    blocked: frozenset[Cell] = frozenset()
    walls: frozenset[tuple[Cell, Cell]] = frozenset()

    def index(self, cell: Cell) -> int:
        """A cell's number."""
        return cell[1] * self.width + cell[0]

    def cell(self, index: int) -> Cell:
        """The cell with a number."""
        return index % self.width, index // self.width

    def starting_anywhere(self) -> "Layout":
        """The layout with every free, unlabelled cell as a start."""
        cells = map(self.cell, range(self.width * self.height))
        taken = self.blocked | set(self.labels)
        return replace(self, starts=tuple(cell for cell in cells if cell not in taken))

    def neighbours(self) -> np.ndarray:
        """For each cell and action, the cell that it leads to; a barred move stays put."""
        here = np.arange(self.width * self.height, dtype=np.int32)[:, None]
        dx, dy = np.array(MOVES, dtype=np.int32).T
        x, y = here % self.width + dx, here // self.width + dy
        inside = (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        there = np.where(inside, y * self.width + x, here)
        solid = np.zeros(len(here), dtype=bool)
        solid[[self.index(cell) for cell in self.blocked]] = True
        there = np.where(solid[there] | solid[:, None], here, there)
        for wall in self.walls:
            for one, other in (wall, wall[::-1]):
                moves = there[self.index(one)]
                moves[moves == self.index(other)] = self.index(one)
        return there


def grid_model(layout: Layout, slip: float = 0.0) -> TabularModel:
    """The model in which a step has the label of the cell that it ends in.

    Args:
        layout: The plan.
        slip: The probability of moving sideways instead, half of it to either side.

    >>> model = grid_model(Layout(2, 1, {(1, 0): "goal"}, starts=((0, 0),)))
    >>> model.next_state[0, :, 0].tolist()
    [0, 1, 0, 0]
    """
    if not isinstance(slip, Real) or not 0 <= slip <= 1:
        raise PRMGymError(f"slip is a probability between 0 and 1, not {slip!r}")
    turns, chances = ([0, 1, 3], [1 - slip, slip / 2, slip / 2]) if slip else ([0], [1.0])
    taken = (np.arange(len(MOVES))[:, None] + turns) % len(MOVES)
    next_state = np.ascontiguousarray(layout.neighbours()[:, taken])
    names = sorted(set(layout.labels.values()))
    letter = np.zeros(len(next_state), dtype=np.int32)
    for cell, name in layout.labels.items():
        letter[layout.index(cell)] = 1 + names.index(name)
    start = np.zeros(len(next_state))
    start[[layout.index(cell) for cell in layout.starts]] = 1 / len(layout.starts)
    return TabularModel(
        probability=np.full(next_state.shape, chances, dtype=np.float64),
        next_state=next_state,
        letter=letter[next_state],
        reward=np.zeros(next_state.shape),
        ends=np.zeros(next_state.shape, dtype=bool),
        letters=(NO_LABELS, *(frozenset([name]) for name in names)),
        start=start,
    )
