"""A hall, four locked rooms, and their keys."""

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.envs.dice import deal, new_dice, roll
from prm_gym.envs.domain import EMPTY, MAX_SIDE, OBSTACLE, check_integer
from prm_gym.envs.domain_env import DomainEnv
from prm_gym.envs.task_files import Task
from prm_gym.envs.walking import LONGEST_ROUTE, WalkingDomain

ROOMS, ROOM_HEIGHT = 4, 2
KEY, DOOR, GOAL = 2, 2 + ROOMS, 2 + 2 * ROOMS

Area = tuple[int, int, int, int]
"""Left, bottom, width and height."""


class DungeonDomain(WalkingDomain):
    propositions = (
        "obstacle",
        *(f"{kind}_{x}" for kind in ("key", "door") for x in "abcd"),
        "goal",
    )
    symbols = "#abcdABCD$"

    def try_drawing(self, seeds: np.ndarray, attempts: int) -> tuple[np.ndarray, np.ndarray]:
        return _draw(seeds, attempts, self.width, self.height)


class DungeonEnv(DomainEnv):
    """Reach the `goal`. A wall (`obstacle`) is fatal, and so is a door without its key.

    The first key lies in the hall, each next one in the room that the last key opens, and the
    goal in the last of 1 to 4 rooms. Spare keys lie anywhere. The observation shows the whole
    layout (see `WalkingDomain`), but not which keys are held. The actions are up, right, down
    and left.

    Args:
        task: `keys`; or a `PRM`, a machine file, or None for the bare world.
        width: Of the map, from 5 to 100.
        height: From 7 to 100. The rooms and their walls take six rows, and the hall the rest.
        slip: The probability of moving sideways instead, half of it to either side.
        layout_seed: Gives every episode the same layout and start.
        render_mode: `ansi`, `rgb_array` or `human`.

    Example:
        >>> import gymnasium as gym
        >>> gym.make("Dungeon-v0").unwrapped.task.outcomes("keys_a", {"door_b"})
        (Outcome(p=1.0, target='trap', reward=-1.01),)
    """

    name = "dungeon"

    def __init__(
        self,
        task: Task = "keys",
        width: int = 12,
        height: int = 9,
        slip: float = 0.0,
        layout_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        check_integer("width", width, 5, MAX_SIDE, "too small for two rooms and a wall")
        check_integer("height", height, 7, MAX_SIDE, "too small for rooms, walls and a hall")
        super().__init__(DungeonDomain(width, height, slip), task, layout_seed, render_mode)


@compiled
def _draw(
    seeds: np.ndarray, attempts: int, width: int, height: int
) -> tuple[np.ndarray, np.ndarray]:
    markings, starts = np.zeros((len(seeds), width * height), np.uint8), np.full(len(seeds), -1)
    for row, seed in enumerate(seeds):
        dice, grid = new_dice(seed), markings[row].reshape(height, width)
        for _ in range(attempts):
            start, length = _furnish(dice, grid)
            if length <= LONGEST_ROUTE:
                starts[row] = start
                break
    return markings, starts


@compiled
def _furnish(dice: np.ndarray, grid: np.ndarray) -> tuple[int, int]:
    """Draw one layout; its start, and a bound on the steps that it takes."""
    height, width = grid.shape
    middle, hall = width // 2, (0, ROOM_HEIGHT + 1, width, height - 2 * ROOM_HEIGHT - 2)
    grid[:] = EMPTY
    grid[:, middle] = grid[ROOM_HEIGHT] = grid[-ROOM_HEIGHT - 1] = OBSTACLE
    grid[ROOM_HEIGHT + 1 : -ROOM_HEIGHT - 1, middle] = EMPTY
    rooms, locks = deal(dice, np.arange(ROOMS), ROOMS), deal(dice, np.arange(ROOMS), ROOMS)
    chain = 1 + roll(dice, ROOMS)
    start = _put(dice, grid, hall, OBSTACLE)  # Holds the cell while the keys are laid.
    here = _put(dice, grid, hall, KEY + locks[0])
    length, way_out = _apart(start, here), here
    for link, room in enumerate(rooms):
        left, span = (middle + 1, width - middle - 1) if room % 2 else (0, middle)
        bottom, wall = (height - ROOM_HEIGHT, hall[1] + hall[3]) if room > 1 else (0, ROOM_HEIGHT)
        door = left + roll(dice, span), wall
        grid[wall, door[0]] = DOOR + locks[link]
        if link < chain:
            prize = GOAL if link == chain - 1 else KEY + locks[link + 1]
            there = _put(dice, grid, (left, bottom, span, ROOM_HEIGHT), prize)
            # Two doors in one wall are two steps further apart than they look.
            length += _apart(here, way_out) + _apart(way_out, door) + 2 + _apart(door, there)
            here, way_out = there, door
    for spare in locks[chain:]:
        _put(dice, grid, (0, 0, width, height), KEY + spare)
    grid[start[1], start[0]] = EMPTY
    return start[1] * width + start[0], length


@compiled
def _put(dice: np.ndarray, grid: np.ndarray, area: Area, letter: int) -> tuple[int, int]:
    """Mark an empty cell of the area."""
    while True:
        x, y = area[0] + roll(dice, area[2]), area[1] + roll(dice, area[3])
        if grid[y, x] == EMPTY:
            grid[y, x] = letter
            return x, y


@compiled
def _apart(one: tuple[int, int], other: tuple[int, int]) -> int:
    return abs(one[0] - other[0]) + abs(one[1] - other[1])
