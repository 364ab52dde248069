"""The machines that ship with the envs, and what the `task=` option accepts."""

import os
from functools import cache
from pathlib import Path

from prm_gym.errors import MachineError, suggestion
from prm_gym.files import PathLike
from prm_gym.machine.prm import PRM

Task = PRM | PathLike | None

_TASKS = Path(__file__).with_name("tasks")
_load_once = cache(PRM.load)


def shipped_tasks(folder: str) -> dict[str, Path]:
    """The files of one env's tasks, by name.

    >>> sorted(shipped_tasks("office"))[:2]
    ['coffee', 'coffee_and_mail']
    """
    return {path.stem: path for path in sorted((_TASKS / folder).glob("*.yaml"))}


def load_task(task: Task, folder: str) -> PRM | None:
    """The machine that a shipped task's name, a path or a `PRM` stands for."""
    if task is None or isinstance(task, PRM):
        return task
    if not isinstance(task, str | os.PathLike):
        raise MachineError(f"a task is a name, a path, a PRM or None, not {task!r}")
    shipped = shipped_tasks(folder)
    if task in shipped:
        return _load_once(shipped[str(task)])
    if not Path(task).suffix:
        raise MachineError(f"unknown task {str(task)!r}: {suggestion(task, shipped)}")
    return PRM.load(task)
