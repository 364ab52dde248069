"""A grid world from a map of your own."""

from pathlib import Path

from prm_gym.envs.grid import GridEnv
from prm_gym.envs.map_file import read_map
from prm_gym.envs.task_files import Task, load_task
from prm_gym.files import PathLike

EXAMPLE_MAP = Path(__file__).with_name("maps") / "two_rooms.txt"


class LabelGridEnv(GridEnv):
    """A map in which `X` or `#` is a wall, `A` the start, and a lower-case letter a proposition.

    The observation is the cell, `y * width + x`, with y = 0 in the map's last row. The actions
    are up, right, down and left.

    Args:
        layout: A map file, or the map's text. By default, a small example.
        task: A `PRM`, a machine file, or None for the bare world. By default the example map
            has the task `fetch`, and a map of your own has none.
        slip: The probability of moving sideways instead, half of it to either side.
        random_start: Start in any empty cell.
        render_mode: `ansi`, `rgb_array` or `human`.

    Example:
        >>> import gymnasium as gym
        >>> env = gym.make("LabelGrid-v0", layout="A.k\\n.#d")
        >>> env.unwrapped.propositions
        ('d', 'k')
    """

    def __init__(
        self,
        layout: PathLike | None = None,
        task: Task = "default",
        slip: float = 0.0,
        random_start: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if task == "default":
            task = "fetch" if layout is None else None
        plan = read_map(EXAMPLE_MAP if layout is None else layout)
        super().__init__(plan, load_task(task, "label_grid"), slip, random_start, render_mode)
