"""The arguments and options that subcommands share, and the env that they describe."""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import typer

from prm_gym.errors import MachineError, PRMGymError

EnvId = Annotated[
    str,
    typer.Argument(
        metavar="ENV", help="A Gymnasium id, such as ProbOffice-v0 or my_module:MyEnv-v0."
    ),
]
Task = Annotated[
    str | None, typer.Option(help="The env's hidden task: a name, a machine file, or 'none'.")
]
EnvOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--option", metavar="KEY=VALUE", help="An option of the env, such as slip=0.1. Repeatable."
    ),
]
MachineFile = Annotated[
    Path | None,
    typer.Option("--machine", metavar="FILE", help="A machine to use in place of the env's task."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes all randomness.")]
OutFolder = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="FOLDER", help="Where to save. By default, a new one in runs/."
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]


def env_arguments(task: str | None, options: list[str] | None) -> dict[str, Any]:
    """The keyword arguments of `gym.make` that `--task` and `--option` stand for.

    >>> env_arguments("patrol", ["slip=0.1", "random_start=True", "layout=maze.txt"])
    {'slip': 0.1, 'random_start': True, 'layout': 'maze.txt', 'task': 'patrol'}
    """
    arguments = {}
    for option in options or []:
        key, equals, text = option.partition("=")
        if not equals:
            raise PRMGymError(f"--option takes KEY=VALUE, not {option!r}")
        arguments[key.strip().replace("-", "_")] = _value(text)
    if task is not None:
        arguments["task"] = None if task.lower() == "none" else task
    return arguments


def _value(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    for convert in (lambda word: words[word.lower()], json.loads, float):
        try:
            return convert(text)
        except (KeyError, ValueError):
            continue
    return text


def make_env(env_id: str, arguments: dict[str, Any], render_mode: str | None = None) -> gym.Env:
    """`gym.make`, for which a wrong option or module is a fault of the input.

    A MiniGrid env comes with `MiniGridLabels`, and as its task any machine that ships for it.
    """
    if render_mode is not None:
        arguments = arguments | {"render_mode": render_mode}
    try:
        if env_id.removeprefix("minigrid:").startswith(("MiniGrid-", "BabyAI-")):
            return _make_minigrid(env_id.removeprefix("minigrid:"), **arguments)
        return gym.make(env_id, **arguments)
    except PRMGymError:
        raise
    except (TypeError, ValueError, KeyError, AssertionError, ModuleNotFoundError) as error:
        raise PRMGymError(f"cannot make {env_id}: {type(error).__name__}: {error}") from None


def _make_minigrid(env_id: str, **arguments: Any) -> gym.Env:
    from prm_gym.wrappers import MiniGridLabels, minigrid_machine

    if "task" in arguments:
        raise PRMGymError("a MiniGrid env has no --task: give a machine with --machine")
    env = MiniGridLabels(gym.make(f"minigrid:{env_id}", **arguments))
    with suppress(MachineError):
        env.unwrapped.task = minigrid_machine(env_id)  # type: ignore[attr-defined]
    return env


def check_free(paths: Iterable[Path], force: bool) -> None:
    """Refuse to replace a file unasked. Call it before the work, not after."""
    for path in paths:
        if path.exists() and not force:
            raise PRMGymError(f"{path} exists: choose another --out, or pass --force to replace it")


def first_free(path: Path) -> Path:
    """The path itself if nothing is there, else the first free one of NAME-2, NAME-3, ..."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(each for each in chain([path], numbered) if not each.exists())


def output_file(out: Path | None, name: str, force: bool) -> Path:
    """The path of a command's one file: `--out`, or a new one here."""
    if out is None:
        out = Path(name) if force else first_free(Path(name))
    if out.is_dir():
        raise PRMGymError(f"{out} is a folder: give --out a file, such as {out / name}")
    check_free([out], force)
    return out


def in_runs(name: str) -> Path:
    """The folder in `runs/` for a name that may hold any characters."""
    return Path("runs", "".join(c if c.isalnum() else "-" for c in name))


def output_folder(out: Path | None, name: str, files: Iterable[str], force: bool) -> Path:
    """The folder for a run's files, made now: `--out`, or a new one in `runs/`."""
    if out is None:
        out = first_free(in_runs(name))
    check_free((out / file for file in files), force)
    out.mkdir(parents=True, exist_ok=True)
    return out
