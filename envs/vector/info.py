"""The `info` of a vector env: an array for each key, and under `_key` the copies that have it."""

from collections.abc import Callable
from typing import Any

import numpy as np

Info = dict[str, Any]


def objects(values: Any) -> np.ndarray:
    """An object array with one entry for each value, whatever the values are."""
    return np.fromiter(values, dtype=object)


def combined(*parts: tuple[np.ndarray, Info]) -> Info:
    """One info from several, each of which speaks for the copies in its mask.

    >>> first = np.array([True, False])
    >>> combined((first, {"n": np.array([1, 2])}), (~first, {}))
    {'n': array([1, 0]), '_n': array([ True, False])}
    """
    whole: Info = {}
    for which, info in parts:
        for key, column in info.items():
            if key.startswith("_") and key[1:] in info:
                continue
            has = which & info.get(f"_{key}", True)
            if not has.any():
                continue
            if isinstance(column, dict):
                whole[key] = combined((~has, whole.get(key, {})), (has, column))
            elif isinstance(column, np.ndarray) and column.shape[:1] == has.shape:
                blank: Any = None if column.dtype == object else np.zeros((), column.dtype)
                chosen = has.reshape(-1, *[1] * (column.ndim - 1))
                whole[key] = np.where(chosen, column, whole.get(key, blank))
            else:
                whole[key] = column
            whole[f"_{key}"] = has | whole.get(f"_{key}", False)
    return whole


def one_by_one(info: Info, copies: int) -> list[Info]:
    """An info for each copy, as Stable-Baselines3 wants them."""
    rows: list[Info] = [{} for _ in range(copies)]
    for key, column in info.items():
        if key.startswith("_") and key[1:] in info:
            continue
        if isinstance(column, dict):
            values = one_by_one(column, copies)
        else:
            values = column.tolist() if column.ndim == 1 else list(column)
        if f"_{key}" in info:
            for copy in np.flatnonzero(info[f"_{key}"]).tolist():
                rows[copy][key] = values[copy]
        else:
            for row, value in zip(rows, values, strict=True):
                row[key] = value
    return rows


class LazyInfo(dict):
    """A dict that is filled when it is first used.

    Arrays of label sets and state names take longer to build than the step that they describe,
    and most loops never look at them.
    """

    __slots__ = ("_build",)

    def __init__(self, build: Callable[[], Info]) -> None:
        self._build: Callable[[], Info] | None = build

    def _fill(self) -> None:
        if self._build is not None:
            build, self._build = self._build, None
            dict.update(self, build())

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return dict, (self.copy(),)


def _filling(name: str) -> Callable[..., Any]:
    method = getattr(dict, name)

    def filled(*arguments: Any, **keywords: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, LazyInfo):
                argument._fill()
        return method(*arguments, **keywords)

    return filled


_NOT_ABOUT_CONTENT = {
    *("__class_getitem__", "__doc__", "__getattribute__", "__hash__", "__init__", "__new__"),
    "fromkeys",
}
for _name in vars(dict).keys() - _NOT_ABOUT_CONTENT:
    setattr(LazyInfo, _name, _filling(_name))
