"""Copies of the env that step side by side, each towards its own goal."""

from collections.abc import Sequence
from copy import deepcopy
from random import Random
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from prm_gym.learning.recorder import RecordedEnv, Recorder
from prm_gym.learning.teachers.chart import EXPLORE, Chart, Move
from prm_gym.machine.labels import Labels
from prm_gym.planning.policies import stacked
from prm_gym.wrappers.membership_query import SLOTS
from prm_gym.wrappers.observations import encoding_for

MIN_PATIENCE, MAX_PATIENCE = 8, 60
MOVES_BETWEEN_REFRESHES = 256


class Lane:
    """One env, and how its pursuit of a goal is going.

    Attributes:
        number: Its place among the lanes.
        letter: The latest step's letter.
        running: Whether an episode is under way.
        spent: The steps taken for the present goal.
        stalled: The steps since that goal last came nearer.
        blundered: Whether another letter was touched needlessly on the way.
    """

    def __init__(self, env: RecordedEnv, number: int) -> None:
        self.env, self.number = env, number
        self.running = False
        self.observation: Any = None
        self.place = self.letter = 0
        self.aim(EXPLORE)

    def aim(self, goal: int) -> None:
        """Begin the pursuit of a goal."""
        self.goal, self.spent, self.stalled, self.nearest = goal, 0, 0, np.inf
        self.blundered = False

    @property
    def stuck(self) -> bool:
        """Whether the goal has come no nearer for long. One that is far off is given longer."""
        return self.stalled > min(MIN_PATIENCE + self.nearest, MAX_PATIENCE)


class Step(NamedTuple):
    """What one lane's step brought. `pay` is the agent's reward, and `reward` the env's."""

    labels: Labels
    reward: float
    terminated: bool
    truncated: bool
    pay: float
    met: bool
    blunder: bool


class Lanes:
    """Steps lanes, charts their moves, and shows them to an agent.

    The agent sees what `MembershipQueryWrapper` would show, with a lane's goal as the slot.
    """

    def __init__(self, recorder: Recorder, count: int, random: Random) -> None:
        self.recorder, env = recorder, recorder.env
        self.all = [Lane(recorder.copy() if number else env, number) for number in range(count)]
        self.chart = Chart(env.observation_space, env.action_space, recorder.log.letters, random)
        self.encoding = encoding_for(env.observation_space, SLOTS, "state")
        self.action_space = actions = env.action_space
        self.first_action = 0
        if isinstance(actions, spaces.Discrete):
            self.action_space, self.first_action = spaces.Discrete(actions.n), int(actions.start)
        self._refresh_at = 0

    @property
    def outgrown(self) -> bool:
        """Whether some letter has no slot."""
        return len(self.recorder.log.letters) >= self.encoding.states

    def widen(self) -> None:
        """Make room for all letters. The agent's observations change with it."""
        slots = 2 * len(self.recorder.log.letters)
        self.encoding = encoding_for(self.encoding.original, slots, "state")

    def reset(self, lane: Lane) -> None:
        """Start an episode."""
        lane.observation = _own(lane.env.reset()[0])
        lane.place, lane.letter, lane.running = self.chart.place(lane.observation), 0, True

    def shown(self, observations: Sequence[Any], goals: Sequence[int]) -> Any:
        """A batch of the agent's observations."""
        encoding = self.encoding
        if encoding.original.shape is None:  # Made of parts, so the observations do not stack.
            return stacked(encoding.space, list(map(encoding.join, observations, goals)))
        return encoding.join_states(np.array(observations), np.array(goals))

    def seen_in(self, lanes: Sequence[Lane]) -> Any:
        """What the agent sees in these lanes, as a batch."""
        return self.shown([lane.observation for lane in lanes], [lane.goal for lane in lanes])

    def masks(self, lanes: Sequence[Lane]) -> list[np.ndarray]:
        """The valid actions in each lane: all, unless the env has `action_masks`."""
        if self.recorder.env.has_wrapper_attr("action_masks"):
            return [lane.env.get_wrapper_attr("action_masks")() for lane in lanes]
        space = self.action_space
        size = spaces.flatdim(space) * (2 if isinstance(space, spaces.MultiBinary) else 1)
        return [np.ones(size, dtype=bool)] * len(lanes)

    def step(self, lanes: Sequence[Lane], actions: np.ndarray) -> list[Step]:
        """Take the agent's action in each of these lanes."""
        chart, numbers = self.chart, self.recorder.log.letters
        signals, moves, lingers = [], [], []
        chosen = (actions + self.first_action).tolist() if actions.ndim == 1 else actions.copy()
        for lane, action in zip(lanes, chosen, strict=True):
            observation, reward, terminated, truncated, info = lane.env.step(action)
            labels = info["labels"]
            move = Move(lane.observation, action, _own(observation), numbers[labels], terminated)
            pair, lane.place = chart.record(lane.place, move)
            lane.observation, lane.running = move.next_observation, not (terminated or truncated)
            self._note_progress(lane)
            signals.append((labels, reward, terminated, truncated))
            moves.append((lane.goal, pair, lane.place, move.letter))
            lingers.append(move.letter == lane.letter)
            lane.letter = move.letter
        pay, met, blunders = chart.judge(*np.array(moves).T)
        if not chart.exact:  # Cells are too coarse to say how soon a labelled region can be left.
            blunders &= ~np.array(lingers)
        verdicts = zip(pay.tolist(), met.tolist(), blunders.tolist(), strict=True)
        if chart.moves >= self._refresh_at:
            self.refresh()
        return [Step(*signal, *verdict) for signal, verdict in zip(signals, verdicts, strict=True)]

    def _note_progress(self, lane: Lane) -> None:
        distances = self.chart.distances(lane.place)
        lane.spent += 1
        lane.stalled += 1
        if lane.goal < len(distances) and distances[lane.goal] < lane.nearest:
            lane.nearest, lane.stalled = distances[lane.goal], 0

    def refresh(self) -> None:
        """Bring the chart up to date. That is done less often as news grows rare."""
        chart = self.chart
        chart.refresh()
        interval = max(MOVES_BETWEEN_REFRESHES, (chart.moves - chart.news_at) // 20)
        self._refresh_at = chart.moves + max(interval, len(chart.kept) // 4)
        for lane in self.all:
            if lane.running:
                lane.place = chart.place(lane.observation)


def _own(observation: Any) -> Any:
    """A copy, since some envs write each observation over the last."""
    if isinstance(observation, np.ndarray):
        return observation.copy()
    return deepcopy(observation) if isinstance(observation, dict | list | tuple) else observation
