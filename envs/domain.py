"""A family of layouts, described once for the single env, the vector env and the planner.

Nothing in a rule domain blocks the way, so all its layouts share one table of moves. A layout
is only a start, and a *marking*: for each state, the letter of a step that ends in it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import gymnasium as gym
import numpy as np

from prm_gym.envs.layout import Layout
from prm_gym.errors import PRMGymError
from prm_gym.machine.labels import NO_LABELS, Labels
from prm_gym.planning.model import TabularModel

EMPTY, OBSTACLE = 0, 1
MAX_SIDE = 100
MAX_LAYOUT_SEED = 2**53 - 1

_MODELS_IN_USE: WeakValueDictionary[tuple["Domain", bytes, int], TabularModel]
_MODELS_IN_USE = WeakValueDictionary()


def check_integer(name: str, value: Any, low: int, high: int, why: str = "") -> None:
    """Refuse an option unless it is a whole number in a range; `why` explains the lower end."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        reason = f": {why}" if why and isinstance(value, Integral) and int(value) < low else ""
        raise PRMGymError(f"{name} is an integer from {low} to {high:,}, not {value!r}{reason}")


@dataclass(frozen=True)
class Domain(ABC):
    """How layouts are drawn, moved through and observed. Domains with equal options are equal.

    A state is `y * width + x`, plus a multiple of the number of cells where there is a clock.

    Attributes:
        propositions: In the order of their letters, which start at 1 with `obstacle`.
        symbols: A character for each, to draw it in text.
    """

    propositions: ClassVar[tuple[str, ...]]
    symbols: ClassVar[str]
    width: int
    height: int

    @abstractmethod
    def draw(self, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A solvable layout for each int64 seed: markings (uint8, a row each) and starts."""

    @abstractmethod
    def observe(self, markings: np.ndarray, starts: np.ndarray, states: np.ndarray) -> np.ndarray:
        """The observation in each layout and state, as the rows of a new float32 array."""

    @abstractmethod
    def decode(self, observation: np.ndarray) -> tuple[np.ndarray, int, int]:
        """The marking, start and state that `observe` turns into this. Junk may give any."""

    @abstractmethod
    def unmarked_model(self) -> TabularModel:
        """The moves, in a layout with nothing in it."""

    @abstractmethod
    def observation_space(self) -> gym.spaces.Box:
        """A new space for the observations of one env."""

    @cached_property
    def letters(self) -> tuple[Labels, ...]:
        """The label set of each letter."""
        return NO_LABELS, *(frozenset([name]) for name in self.propositions)

    @cached_property
    def moves(self) -> TabularModel:
        """What all layouts share. An outcome's `letter` is its place in a marking."""
        model = self.unmarked_model()
        return replace(model, letter=model.next_state, letters=(NO_LABELS,) * len(model.start))

    def model(self, marking: np.ndarray, start: int) -> TabularModel:
        """A layout's model: the same object for as long as anything holds it."""
        key = self, marking.tobytes(), start
        model = _MODELS_IN_USE.get(key)
        if model is None:
            begins = np.zeros(len(marking))
            begins[start] = 1.0
            letter = marking.astype(np.int32)[self.moves.next_state]
            model = replace(self.moves, letter=letter, letters=self.letters, start=begins)
            _MODELS_IN_USE[key] = model
        return model

    def locate(self, observation: Any) -> tuple[TabularModel, int]:
        """The model and the state that an observation shows."""
        seen = np.ascontiguousarray(observation, dtype=np.float32)
        if seen.shape != self._shape:
            raise PRMGymError(f"this env's observations have shape {self._shape}, not {seen.shape}")
        if np.abs(seen).max() <= 1:  # False for NaN too.
            marking, start, state = self.decode(seen)
            again = self.observe(marking[None], np.array([start]), np.array([state]))[0]
            if np.abs(again - seen).max() < 1e-3:
                return self.model(marking, start), state
        raise PRMGymError("the observation shows no layout of this env")

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return self.observation_space().shape

    def layout(self, marking: np.ndarray, start: int, state: int) -> Layout:
        """A layout as it looks at the time of `state`."""
        cells = self.width * self.height
        now = marking.reshape(-1, self.height, self.width)[state // cells]
        labels = {(x, y): self.propositions[now[y, x] - 1] for y, x in np.argwhere(now).tolist()}
        return Layout(self.width, self.height, labels, (divmod(start, self.width)[::-1],))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Domain":
        return self
