"""The table of `QLearning`, and where each observation lies in it."""

from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.envs.tabular import TabularEnv
from prm_gym.errors import PRMGymError
from prm_gym.wrappers.flat_spaces import parts_of
from prm_gym.wrappers.product_spec import ProductSpec
from prm_gym.wrappers.visits import Regions

MAX_VALUES = 2**28
MAX_REMEMBERED = 1_000_000
# So many that no two of a tabular env's observations share one.
FINE_BINS = 2**20
UNSEEN = -1


class QTable:
    """Action values by [place, machine state, action], with a row for each place met so far.

    Args:
        env: The env, with all its wrappers.
        product: The product whose machine state the observations show. Without one, a place is
            the whole observation and there is one machine state.
        initial_value: What is assumed of an action before it is tried.
        bins: Into how many parts each continuous dimension is cut, if any may be.
    """

    def __init__(
        self, env: gym.Env, product: ProductSpec | None, initial_value: float, bins: int | None
    ) -> None:
        space = env.observation_space if product is None else product.env_space
        if bins is None and _has_reals(space) and not _shows_a_model(env, space):
            raise PRMGymError(
                f"QLearning needs discrete observations, not {space}: pass bins= to cut each "
                "dimension into parts, or use an SB3 algorithm"
            )
        self.initial_value = initial_value
        self._product = product
        self._regions = Regions(space, bins or FINE_BINS)
        self._places: dict[bytes, int] = {}
        self._located: dict[bytes, tuple[int, int]] = {}
        shape = 0, len(product.machine.states) if product else 1, int(env.action_space.n)  # type: ignore[attr-defined]
        self.values, self.tries = np.zeros(shape), np.zeros(shape, np.int64)

    def place_of(self, own: Any, add: bool = True) -> int:
        """The row of the env's own observation. A new one gets a row, or else is `UNSEEN`."""
        key = self._regions.key(own)
        if add and key not in self._places:
            if len(self._places) == len(self.values):
                self.reserve(max(2 * len(self.values), 16))
            self._places[key] = len(self._places)
        return self._places.get(key, UNSEEN)

    def locate(self, observation: Any, add: bool = True) -> tuple[int, int]:
        """The place and the machine state of an observation as the agent gets it."""
        if self._product is None:
            return self.place_of(observation, add), 0
        # Splitting an observation takes longer than a step, so discrete ones are split once.
        plain = type(observation) is np.ndarray and observation.dtype == np.int64
        if plain and (known := self._located.get(observation.tobytes())):
            return known
        own, state = self._product.encoding.split(observation)
        place = self.place_of(own, add)
        if plain and place != UNSEEN and len(self._located) < MAX_REMEMBERED:
            self._located[observation.tobytes()] = place, state
        return place, state

    def reserve(self, places: int) -> None:
        """Make room for this many places in all."""
        had, states, actions = self.values.shape
        if places * states * actions > MAX_VALUES:
            raise PRMGymError(
                f"a table for {places:,} observations, {states:,} machine states and {actions:,} "
                f"actions is over the limit of {MAX_VALUES:,} values: use an SB3 algorithm"
            )
        more = [(0, places - had), (0, 0), (0, 0)]
        self.values = np.pad(self.values, more, constant_values=self.initial_value)
        self.tries = np.pad(self.tries, more)


def _has_reals(space: gym.Space) -> bool:
    boxes = (part.original for part in parts_of(space) if isinstance(part.original, gym.spaces.Box))
    return any(np.issubdtype(box.dtype, np.floating) for box in boxes)


def _shows_a_model(env: gym.Env, space: gym.Space) -> bool:
    """Whether the observations are those of one of our envs, which are few whatever their type."""
    return isinstance(env.unwrapped, TabularEnv) and space == env.unwrapped.observation_space
