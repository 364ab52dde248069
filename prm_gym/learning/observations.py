"""Observations as dictionary keys, and as vectors."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

MAX_INTEGER_ENTRIES = 8
MAX_FEATURES = 256
MAX_SPELT_OUT = 16

MAX_REPEATING = 10_000
"""An env whose space is not discrete, such as a grid in floats, counts as such up to this many
different observations."""


def is_discrete(space: spaces.Space) -> bool:
    """Whether observations of this space repeat, so that a table can be kept of them.

    >>> is_discrete(spaces.MultiDiscrete([12, 9])), is_discrete(spaces.Box(0, 1, (2,)))
    (True, False)
    """
    if isinstance(space, spaces.Dict):
        return all(map(is_discrete, space.values()))
    if isinstance(space, spaces.Tuple):
        return all(map(is_discrete, space))
    if isinstance(space, spaces.Box):
        return space.low.dtype.kind in "iub" and space.low.size <= MAX_INTEGER_ENTRIES
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def key_function(space: spaces.Space) -> Callable[[Any], Hashable]:
    """The function that turns this space's observations into dictionary keys."""
    return int if isinstance(space, spaces.Discrete) else _key


def _key(observation: Any) -> Hashable:
    if isinstance(observation, np.ndarray):
        if observation.dtype.kind == "f":  # 0.1 + 0.2 is the same place as 0.3.
            observation = observation.round(5) + 0.0
        if observation.size > MAX_SPELT_OUT:
            return hash(observation.tobytes())
        return tuple(observation.ravel().tolist())
    if isinstance(observation, Mapping):
        return tuple(_key(observation[name]) for name in sorted(observation))
    if isinstance(observation, tuple | list):
        return tuple(map(_key, observation))
    return observation


def features(observation: Any) -> np.ndarray:
    """The numbers in any observation, as a new vector. A picture is thinned out."""
    if isinstance(observation, Mapping):
        observation = tuple(observation[name] for name in sorted(observation))
    if isinstance(observation, tuple):
        return np.concatenate([features(part) for part in observation])
    if isinstance(observation, str):
        return np.zeros(0)
    flat = np.ravel(observation)
    return flat[:: 1 + flat.size // MAX_FEATURES].astype(float)
