"""The office of Toro Icarte et al., with tasks that depend on chance."""

from prm_gym.envs.grid import GridEnv
from prm_gym.envs.layout import Cell, Layout
from prm_gym.envs.task_files import Task, load_task

WIDTH, HEIGHT, ROOM = 12, 9, 3

PLACES: dict[str, list[Cell]] = {
    "a": [(1, 1)],
    "b": [(1, 7)],
    "c": [(10, 7)],
    "d": [(10, 1)],
    "mail": [(7, 4)],
    "coffee": [(8, 2), (3, 6)],
    "office": [(4, 4)],
    "decoration": [(4, 1), (7, 1), (4, 7), (7, 7), (1, 4), (10, 4)],
}
PARTITIONS = {
    *(((x - 1, y), (x, y)) for x in range(ROOM, WIDTH, ROOM) for y in range(HEIGHT)),
    *(((x, y - 1), (x, y)) for y in range(ROOM, HEIGHT, ROOM) for x in range(WIDTH)),
}
DOORS = {
    *(((x, y), (x + 1, y)) for x in (2, 5, 8) for y in (1, 7)),
    *(((x, 5), (x, 6)) for x in (1, 4, 7, 10)),
    *(((x, 2), (x, 3)) for x in (1, 10)),
}
OFFICE = Layout(
    WIDTH,
    HEIGHT,
    labels={cell: name for name, cells in PLACES.items() for cell in cells},
    starts=((2, 1),),
    walls=frozenset(PARTITIONS - DOORS),
)


class ProbOfficeEnv(GridEnv):
    """Twelve rooms with coffee, mail, an office, and decorations that must not be touched.

    The observation is the cell, `y * 12 + x` with y upwards. The actions are up, right, down
    and left. A step has the label of the cell that it ends in. The task is hidden.

    Args:
        task: `coffee`, `coffee_and_mail`, `patrol`, `retry`, `step_cost` or `hot_coffee`; or a
            `PRM`, a machine file, or None for the bare world.
        slip: The probability of moving sideways instead, half of it to either side.
        random_start: Start in any unlabelled cell, not in (2, 1).
        render_mode: `ansi`, `rgb_array` or `human`.

    Example:
        >>> import gymnasium as gym
        >>> env = gym.make("ProbOffice-v0")
        >>> env.reset(seed=0)[0]
        14
        >>> env.step(3)
        (13, 0.0, False, False, {'labels': frozenset({'a'}), 'is_success': False})
    """

    def __init__(
        self,
        task: Task = "coffee",
        slip: float = 0.0,
        random_start: bool = False,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(OFFICE, load_task(task, "office"), slip, random_start, render_mode)
