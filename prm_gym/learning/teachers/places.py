"""Observations and actions of any space, sorted into a few classes that can be counted."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from prm_gym.learning.observations import features

MAX_ACTION_CLASSES = 16


def grid_key(observations: Sequence[Any], cells: int) -> Callable[[Any], Hashable]:
    """The function that gives an observation's cell, in a grid that puts these in few cells.

    >>> key = grid_key([np.array([x]) for x in np.linspace(0, 1, 100)], cells=5)
    >>> key(np.array([0.01])) == key(np.array([0.02])) != key(np.array([0.9]))
    True
    """
    points = np.array([features(observation) for observation in observations])
    low, spread = points.min(axis=0), np.ptp(points, axis=0)
    width = np.where(spread > 0, spread, 1) / cells
    while len({row.tobytes() for row in (points - low) // width}) > cells:
        width *= 1.3
    return lambda observation: ((features(observation) - low) // width).tobytes()


def action_classes(space: spaces.Space) -> tuple[int, Callable[[Any], int]]:
    """The number of classes of actions, and the function that gives an action's class.

    >>> count, class_of = action_classes(spaces.Box(-1, 1, (2,)))
    >>> count, class_of(np.array([-0.9, -0.8])), class_of(np.array([0.1, 0.0]))
    (9, 0, 4)
    """
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return int(space.n), lambda action: int(action) - first
    low, high = np.zeros(1), np.ones(1)
    if isinstance(space, spaces.Box):
        low, high = features(space.low), features(space.high)
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = features(space.start), features(space.start + space.nvec - 1)
    size = int(np.prod(space.shape or ()))
    levels = 3 if size <= 2 and isinstance(space, spaces.Box | spaces.MultiDiscrete) else 2
    digits = levels ** np.arange(size if levels**size <= MAX_ACTION_CLASSES else 4)
    scale = levels / (1.001 * (high - low) + 1e-9)

    def class_of(action: Any) -> int:
        return int(((features(action) - low) * scale).astype(int)[: len(digits)] @ digits)

    return levels ** len(digits), class_of
