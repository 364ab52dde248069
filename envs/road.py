"""The layouts of `Driving-v0`: a road with work zones and traffic lights."""

from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np

from prm_gym.compiled import compiled
from prm_gym.envs.dice import deal, new_dice, roll
from prm_gym.envs.domain import OBSTACLE, Domain
from prm_gym.envs.layout import Layout, grid_model
from prm_gym.planning.model import TabularModel
from prm_gym.planning.worlds import NoModelError

LEFT_LANE, WORK_ZONE, RED, GREEN, GOAL = range(2, 7)
ROWS, RIGHT_ROW, LEFT_ROW = 4, 1, 2
RED_STEPS, CYCLE = 5, 8
NO_LIGHT = -1

# What is observed of a column: a flag for each letter from WORK_ZONE on, then the countdown.
FLAGS = 4


@dataclass(frozen=True)
class RoadDomain(Domain):
    """A state is the cell and a clock: the steps since the start, modulo the lights' cycle.

    The observation is the car's row as a one-hot, and then columns from the car's own onwards,
    so that what lies just ahead is always in the same place. A column has flags for
    `work_zone`, `red`, `green` and `goal`.

    With `view`, there are that many columns after the car's. Without, there are all, those
    behind the car last, each with the steps until its light changes (over 5); and the vector
    ends with the lane of the start and the clock (over 8).
    """

    propositions = ("obstacle", "left_lane", "work_zone", "red", "green", "goal")
    symbols = "#:wRG$"
    view: int | None

    def draw(self, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _draw(seeds, self.width)

    def unmarked_model(self) -> TabularModel:
        still = Layout(self.width, ROWS, {}, starts=((0, RIGHT_ROW),))
        cells = self.width * ROWS
        moved = np.column_stack([still.neighbours(), np.arange(cells)])  # The last action waits.
        later = (np.arange(CYCLE) + 1) % CYCLE * cells
        next_state = (later[:, None, None] + moved).reshape(CYCLE * cells, -1, 1).astype(np.int32)
        return replace(
            grid_model(still),
            probability=np.ones(next_state.shape),
            next_state=next_state,
            letter=np.zeros_like(next_state),
            reward=np.zeros(next_state.shape),
            ends=np.zeros(next_state.shape, dtype=bool),
            start=np.eye(1, CYCLE * cells, still.index(still.starts[0]))[0],
        )

    def observation_space(self) -> gym.spaces.Box:
        return gym.spaces.Box(0.0, 1.0, (_length(self.width, self.view or 0),), np.float32)

    def observe(self, markings: np.ndarray, starts: np.ndarray, states: np.ndarray) -> np.ndarray:
        return _observe(markings, starts, states, self.width, self.view or 0)

    def decode(self, observation: np.ndarray) -> tuple[np.ndarray, int, int]:
        if self.view is not None:
            raise NoModelError(
                f"with view={self.view} an observation does not show the whole road, so it "
                "cannot be planned from: leave the option out"
            )
        return _decode(observation, self.width)


@compiled
def _draw(seeds: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    markings = np.zeros((len(seeds), CYCLE * ROWS * length), np.uint8)
    starts = np.empty(len(seeds), np.int64)
    for row, seed in enumerate(seeds):
        dice, phases = new_dice(seed), np.full(length, NO_LIGHT)
        zones, lights = 1 + roll(dice, 2), 1 + roll(dice, 2)
        columns = deal(dice, np.arange(2, length - 1, 2), zones + lights)
        for x in columns[zones:]:
            phases[x] = roll(dice, CYCLE)
        _paint(markings[row], columns[:zones], phases)
        starts[row] = (RIGHT_ROW + roll(dice, 2)) * length
    return markings, starts


@compiled
def _paint(marking: np.ndarray, zones: np.ndarray, phases: np.ndarray) -> None:
    """Mark a road. `phases` says how far into its cycle each column's light is at the start."""
    for clock, road in enumerate(marking.reshape(CYCLE, ROWS, len(phases))):
        for x, phase in enumerate(phases):
            road[0, x], road[LEFT_ROW, x], road[-1, x] = OBSTACLE, LEFT_LANE, OBSTACLE
            if phase != NO_LIGHT:
                colour = RED if (phase + clock) % CYCLE < RED_STEPS else GREEN
                road[RIGHT_ROW, x] = road[LEFT_ROW, x] = colour
        for x in zones:
            road[RIGHT_ROW, x] = WORK_ZONE
        road[RIGHT_ROW, -1] = GOAL


@compiled
def _length(length: int, view: int) -> int:
    return ROWS + (FLAGS * (view + 1) if view else (FLAGS + 1) * length + 2)


@compiled
def _observe(
    markings: np.ndarray, starts: np.ndarray, states: np.ndarray, length: int, view: int
) -> np.ndarray:
    """A `view` of 0 stands for the whole road."""
    seen = np.zeros((len(states), _length(length, view)), np.float32)
    for row, state in enumerate(states):
        lane = markings[row].reshape(CYCLE, ROWS, length)[:, RIGHT_ROW]
        clock, x = state // (ROWS * length), state % length
        seen[row, state // length % ROWS] = 1.0
        for ahead in range(min(view + 1, length - x) if view else length):
            column = x + ahead - (length if x + ahead >= length else 0)
            letter, at = np.int64(lane[clock, column]), ROWS + ahead * (FLAGS + (view == 0))
            if letter >= WORK_ZONE:
                seen[row, at + letter - WORK_ZONE] = 1.0
            if view == 0 and RED <= letter <= GREEN:
                countdown = 1
                while lane[(clock + countdown) % CYCLE, column] == letter:
                    countdown += 1
                seen[row, at + FLAGS] = countdown / RED_STEPS
        if view == 0:
            seen[row, -2], seen[row, -1] = starts[row] // length == LEFT_ROW, clock / CYCLE
    return seen


@compiled
def _decode(seen: np.ndarray, length: int) -> tuple[np.ndarray, int, int]:
    columns = seen[ROWS:-2].reshape(length, FLAGS + 1)
    x = length - 1 - columns[:, GOAL - WORK_ZONE].argmax()
    clock, phases = round(seen[-1] * CYCLE) % CYCLE, np.full(length, NO_LIGHT)
    for ahead, (_, red, green, _, countdown) in enumerate(columns):
        if red + green > 0.5:
            change = RED_STEPS if red > green else CYCLE
            phases[(x + ahead) % length] = (change - round(countdown * RED_STEPS) - clock) % CYCLE
    marking = np.zeros(CYCLE * ROWS * length, np.uint8)
    _paint(marking, (x + np.flatnonzero(columns[:, 0] > 0.5)) % length, phases)
    start = (LEFT_ROW if seen[-2] > 0.5 else RIGHT_ROW) * length
    return marking, start, int((clock * ROWS + seen[:ROWS].argmax()) * length + x)
