"""The base of every env here: a tabular model to move by, and a hidden task that pays."""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.envs.window import Window
from prm_gym.errors import PRMGymError, check_choice
from prm_gym.machine.labels import NO_LABELS, Labels, check_propositions
from prm_gym.machine.prm import PRM
from prm_gym.planning.model import TabularModel

NOT_RESET = -1

Arrivals = tuple[tuple[float, ...], tuple[tuple[int, int], ...]]
"""For one state and action: cumulative probabilities, and each outcome's state and letter."""


class TabularEnv(gym.Env, ABC):
    """A non-Markovian decision process (Velasquez et al., Definition 1).

    A subclass sets the spaces and `model`, and says how the world looks. By default the
    observation is the model's state.

    Attributes:
        propositions: The names that labels can hold.
        task: The hidden machine that pays and ends episodes, or None for the bare world.
        state: The world's state in `model`.
        task_paused: While set, steps move and label, and the task neither pays nor ends.
        on_screen: Whether each step shows itself in `window`.
    """

    metadata = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 6}  # noqa: RUF012

    def __init__(
        self, propositions: Iterable[str], task: PRM | None, render_mode: str | None
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.propositions = tuple(sorted(propositions))
        if task is not None:
            check_propositions(task.propositions, self.propositions)
        self.task = task
        self.task_paused = False
        self.render_mode = render_mode
        self.on_screen = render_mode == "human"
        self.window = Window(self.metadata["render_fps"])
        self.state = NOT_RESET
        self._task_state = 0

    @property
    def model(self) -> TabularModel:
        """The world's dynamics."""
        return self._present_model()

    @model.setter
    def model(self, model: TabularModel) -> None:
        self._model = model
        self._labels: Sequence[Labels] | np.ndarray = model.letters
        # Plain Python copies of the rows that get used: indexing numpy would triple a step's time.
        self._arrivals: dict[int, dict[int, Arrivals]] = {}
        self._starts = np.flatnonzero(model.start).tolist()
        self._start_thresholds = np.cumsum(model.start[self._starts[:-1]]).tolist()

    def _present_model(self) -> TabularModel:
        return self._model

    def observation_at(self, state: int) -> Any:
        """What is observed in a state of the model."""
        return state

    def locate(self, observation: Any) -> tuple[TabularModel, int]:
        """The model that an observation belongs to, and its state in it."""
        return self._model, int(observation)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode. Nothing is labelled until the first step."""
        super().reset(seed=seed)
        self.state = self._draw_start()
        if self.task is not None:
            self._task_state = self.task.tables.initial
        if self.on_screen:
            self.render()
        return self.observation_at(self.state), {"labels": NO_LABELS}

    def _draw_start(self) -> int:
        thresholds = self._start_thresholds
        return self._starts[bisect(thresholds, self.np_random.random()) if thresholds else 0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Move, label the move, and let the task judge it."""
        try:
            thresholds, arrivals = self._arrivals[self.state][action]
        except (KeyError, TypeError):
            thresholds, arrivals = self._look_up(action)
        self.state, letter = arrivals[
            bisect(thresholds, self.np_random.random()) if thresholds else 0
        ]
        labels = self._labels[letter]
        reward, terminated, success = 0.0, False, False
        if not self.task_paused and self.task is not None:
            tables = self.task.tables
            self._task_state, reward, terminated = tables.step(
                self._task_state, labels, self.np_random
            )
            success = tables.accepting[self._task_state]
        if self.on_screen:
            self.render()
        # Every step says whether it is a success, since a time limit outside may make it the last.
        info = {"labels": labels, "is_success": success}
        return self.observation_at(self.state), reward, terminated, False, info

    def _look_up(self, action: Any) -> Arrivals:
        self._check_reset("step")
        model, given = self._model, np.asarray(action)
        actions = model.probability.shape[1]
        if given.ndim or given.dtype.kind not in "iuf" or given.item() not in range(actions):
            raise PRMGymError(
                f"the action {action!r} is out of range: expected an integer, 0 to {actions - 1}"
            )
        known, index = self._arrivals.setdefault(self.state, {}), int(given)
        if index not in known:
            at = self.state, index
            columns = (table[at].tolist() for table in (model.next_state, model.letter))
            rows = zip(model.probability[at].tolist(), *columns, strict=True)
            possible = [row for row in rows if row[0] > 0]
            known[index] = (
                tuple(accumulate(p for p, _, _ in possible[:-1])),
                tuple((state, letter) for _, state, letter in possible),
            )
        return known[index]

    def _check_reset(self, call: str) -> None:
        if self.state == NOT_RESET:
            raise gym.error.ResetNeeded(f"call reset() before {call}()")

    def render(self) -> Any:
        """The world as text or as an image, or shown in a window, by `render_mode`."""
        if self.render_mode is None:
            gym.logger.warn("render() needs a mode, as in gym.make(id, render_mode='rgb_array')")
            return None
        self._check_reset("render")
        if self.render_mode == "human":
            return self.window.show(self.picture())
        return self.text() if self.render_mode == "ansi" else self.picture()

    def close(self) -> None:
        """Close the window, if one is open."""
        self.window.close()

    @abstractmethod
    def picture(self) -> np.ndarray:
        """The world now, as an RGB image."""

    @abstractmethod
    def text(self) -> str:
        """The world now, as text."""
