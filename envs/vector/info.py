"""The `info` of a vector env: an array for each key, and under `_key` the copies that have it."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

import numpy as np

Info = dict[str, Any]

_PLAIN = {bool, int, float, str}


def objects(values: Any) -> np.ndarray:
    """An object array with one entry for each value, whatever the values are."""
    return np.fromiter(values, dtype=object)


def repeated(value: Any, copies: int) -> np.ndarray:
    """A read-only object array with the same value for every copy."""
    return np.broadcast_to(objects([value]), copies)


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
                if key in whole:
                    whole[key] = whole[key].astype(np.result_type(whole[key], column), copy=False)
                    whole[key][has] = column[has]
                else:
                    whole[key] = column.copy()
                    whole[key][~has] = None if column.dtype == object else column.dtype.type()
            else:
                whole[key] = column
            whole[f"_{key}"] = has | whole.get(f"_{key}", False)
    return whole


def one_by_one(info: Info, copies: int) -> list[Info]:
    """An info for each copy, as Stable-Baselines3 wants them."""
    common: Info = {}
    varying = []
    for key, column in info.items():
        if key.startswith("_") and key[1:] in info:
            continue
        if isinstance(column, dict):
            values = one_by_one(column, copies)
        else:
            values = column.tolist() if column.ndim == 1 else list(column)
        has = info.get(f"_{key}")
        # Most columns hold one value throughout, and copying a dict is quicker than filling it.
        if has is None and type(values[0]) in _PLAIN and values.count(values[0]) == copies:
            common[key] = values[0]
        else:
            varying.append((key, values, range(copies) if has is None else has.nonzero()[0]))
    rows = list(map(dict.copy, repeat(common, copies)))
    for key, values, places in varying:
        for copy in places:
            rows[copy][key] = values[copy]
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
