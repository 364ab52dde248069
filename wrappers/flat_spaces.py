"""Observation spaces in the forms that stock Stable-Baselines3 takes."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from prm_gym.errors import PRMGymError

# SB3 takes any 3-D uint8 box for a picture, and its CNN crashes on a smaller one.
SMALLEST_PICTURE = 36


def parts_of(space: spaces.Space, path: tuple[Any, ...] = ()) -> Iterator["Part"]:
    """The parts of a space, however deep in `Dict`s and `Tuple`s they lie."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, child in children:
            yield from parts_of(child, (*path, key))
    else:
        yield Part(space, path)


class Part:
    """One space that is not made of others, and its place in the whole observation.

    Attributes:
        original: The space as the env has it.
        space: Its form for SB3: choices counted from 0 in one dimension, a vector of floats,
            or a picture.
    """

    def __init__(self, original: spaces.Space, path: tuple[Any, ...]) -> None:
        self.original = original
        self.path = path
        # SB3 names a torch module after each key, and those may not hold a dot.
        self.name = "_".join(map(str, path)).replace(".", "_") or "observation"
        self.space = self._plain_space()

    def _plain_space(self) -> Any:
        space = self.original
        if isinstance(space, spaces.Discrete):
            return spaces.Discrete(int(space.n))
        if isinstance(space, spaces.MultiDiscrete):
            return spaces.MultiDiscrete(space.nvec.ravel())
        if isinstance(space, spaces.Box) and len(space.shape) == 3:
            too_small = space.dtype == np.uint8 and sorted(space.shape)[1] < SMALLEST_PICTURE
            if not too_small:
                return space
        if not isinstance(space, spaces.Box | spaces.MultiBinary | spaces.Text | spaces.OneOf):
            raise PRMGymError(
                f"{self.name!r} is a {type(space).__name__}, which has no fixed size that an agent "
                'could take. Make arrays of it first (MiniGridLabels does), or pass observe="none"'
            )
        flat: Any = spaces.flatten_space(space)
        dtype: Any = np.float64 if flat.dtype == np.float64 else np.float32
        return spaces.Box(flat.low.astype(dtype), flat.high.astype(dtype), dtype=dtype)

    def read(self, observation: Any) -> Any:
        """This part of a whole observation, as a member of `space`."""
        value, space = reduce(getitem, self.path, observation), self.original
        if self.space is space:
            return value
        if isinstance(space, spaces.Discrete):
            return np.int64(value - space.start)
        if isinstance(space, spaces.MultiDiscrete):
            return (value - space.start).astype(np.int64).ravel()
        return np.asarray(spaces.flatten(space, value), dtype=self.space.dtype)

    def read_batch(self, observations: Any) -> np.ndarray:
        """`read` for a vector env's batch."""
        batch, space = reduce(getitem, self.path, observations), self.original
        if self.space is space:
            return batch
        if isinstance(space, spaces.Discrete):
            return batch - space.start if space.start else batch
        if isinstance(space, spaces.MultiDiscrete):
            return (batch - space.start).reshape(len(batch), -1)
        if isinstance(space, spaces.Text | spaces.OneOf):
            batch = [spaces.flatten(space, value) for value in batch]
        return np.asarray(batch, dtype=self.space.dtype).reshape(len(batch), -1)

    def restore(self, value: Any) -> Any:
        """The inverse of `read`, for this part alone."""
        space = self.original
        if self.space is space:
            return value
        if isinstance(space, spaces.Discrete):
            return int(np.asarray(value).item() + space.start)
        if isinstance(space, spaces.MultiDiscrete):
            return np.reshape(value, space.nvec.shape) + space.start
        return spaces.unflatten(space, value)


def assembled(space: spaces.Space, values: Iterator[Any]) -> Any:
    """An observation from the values of its parts, in the order of `parts_of`."""
    if isinstance(space, spaces.Dict):
        return {key: assembled(child, values) for key, child in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assembled(child, values) for child in space)
    return next(values)
