"""One seed's work. Its files go out and come back as bytes, so a worker needs no shared disk."""

import hashlib
import os
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import gymnasium as gym

from prm_gym.errors import PRMGymError

FILE_OPTIONS = "task", "layout"

# SB3 and torch draw from generators that a whole process shares, and a Dask worker has threads.
_ONE_SEED_AT_A_TIME = threading.Lock()


class Score(NamedTuple):
    """What a seed adds to the summary.

    Attributes:
        verdict: A word or two on how the run ended.
        figures: Numbers to average, by name.
        curve: (x, y) points. After the last one, y counts as staying where it is.
        optimum: The best y, if that is known.
    """

    verdict: str
    figures: dict[str, float]
    curve: list[tuple[float, float]]
    optimum: float | None = None


class Finished(NamedTuple):
    """A seed's score, and its files by name."""

    seed: int
    score: Score
    files: dict[str, bytes]


class Failed(NamedTuple):
    """Why a seed gave nothing. It is text, since not every exception can be pickled."""

    seed: int
    cause: str
    traceback: str


@dataclass(frozen=True)
class Parcel:
    """An input file, read once so that all seeds get the same."""

    name: str
    content: bytes


class Job:
    """A command's work, to be called with a seed.

    Args:
        work: A module's function `(seed, folder, **settings)`, which writes into the folder.
        settings: All else that the result depends on. The files that travel with them are each
            `Path`, and a task or map among the env's `arguments`.
    """

    def __init__(self, work: Callable[..., Score], settings: dict[str, Any]) -> None:
        self.work = work
        self.settings = _changed(settings, _packed)

    def described(self) -> dict[str, Any]:
        """The settings for a JSON file, with a digest in place of each file or large value."""
        return _changed(self.settings, _described)

    def __call__(self, seed: int) -> Finished | Failed:
        with _ONE_SEED_AT_A_TIME, TemporaryDirectory() as scratch:
            folder = Path(mkdtemp(dir=scratch))
            try:
                settings = _changed(self.settings, lambda _, value: _unpacked(value, scratch))
                score = self.work(seed, folder, **settings)
            except (PRMGymError, gym.error.Error) as error:
                return Failed(seed, str(error), "")
            except Exception as error:  # A user's env can fail in any way, and on one seed alone.
                return Failed(seed, f"{type(error).__name__}: {error}", traceback.format_exc())
            return Finished(
                seed, score, {path.name: path.read_bytes() for path in folder.iterdir()}
            )


def _changed(settings: dict[str, Any], change: Callable[[str, Any], Any]) -> dict[str, Any]:
    """The settings with each value changed, those among the env's `arguments` too."""
    arguments = {key: change(key, value) for key, value in settings["arguments"].items()}
    return {key: arguments if key == "arguments" else change(key, v) for key, v in settings.items()}


def _names_a_file(value: Any) -> bool:
    return isinstance(value, str) and os.path.isfile(value)


def _packed(key: str, value: Any) -> Any:
    # A task without a suffix is one that ships, whatever files there are.
    ours = key in FILE_OPTIONS and _names_a_file(value) and (key != "task" or Path(value).suffix)
    if ours or isinstance(value, Path):
        return Parcel(Path(value).name, Path(value).read_bytes())
    return value


def _unpacked(value: Any, scratch: str) -> Any:
    if not isinstance(value, Parcel):
        return value
    path = Path(mkdtemp(dir=scratch), value.name)
    path.write_bytes(value.content)
    return str(path)


def _described(key: str, value: Any) -> Any:
    if isinstance(value, Parcel):
        return f"a file with SHA-256 {hashlib.sha256(value.content).hexdigest()}"
    if _names_a_file(value) and Path(value).suffix:  # Of another env, which may read it.
        with open(value, "rb") as file:
            return f"{value}, with SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()}"
    if value is None or type(value) in (bool, int, float, str, list, dict):
        return value
    import joblib

    return f"data with the hash {joblib.hash(value)}"
