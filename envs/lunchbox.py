"""A lunchbox to pack."""

from prm_gym.envs.domain_env import DomainEnv
from prm_gym.envs.scatter import ScatteredDomain
from prm_gym.envs.task_files import Task


class LunchboxDomain(ScatteredDomain):
    propositions = ("obstacle", "sandwich", "burger", "banana", "lunchbox")
    symbols = "#sbnL"
    route = ("sandwich", "lunchbox", "banana", "lunchbox")


class LunchboxEnv(DomainEnv):
    """Pack `sandwich` or `burger` in the `lunchbox`, then `banana`, and touch no `obstacle`.

    Each episode has a new layout, which the observation shows in full (see `WalkingDomain`).
    The actions are up, right, down and left. How far the rule has got is hidden.

    Args:
        task: `pack`; or a `PRM`, a machine file, or None for the bare world.
        width: Of the map, up to 100.
        height: Likewise.
        obstacles: How many cells hold one.
        slip: The probability of moving sideways instead, half of it to either side.
        layout_seed: Gives every episode the same layout and start.
        render_mode: `ansi`, `rgb_array` or `human`.

    Example:
        >>> import gymnasium as gym
        >>> gym.make("Lunchbox-v0").unwrapped.task.states
        ('get_main', 'pack_main', 'get_banana', 'pack_banana', 'done', 'trap')
    """

    name = "lunchbox"

    def __init__(
        self,
        task: Task = "pack",
        width: int = 18,
        height: int = 7,
        obstacles: int = 15,
        slip: float = 0.0,
        layout_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        domain = LunchboxDomain(width, height, slip, obstacles)
        super().__init__(domain, task, layout_seed, render_mode)
