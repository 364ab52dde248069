"""Four places to visit in order."""

from prm_gym.envs.domain_env import DomainEnv
from prm_gym.envs.scatter import ScatteredDomain
from prm_gym.envs.task_files import Task


class SequenceDomain(ScatteredDomain):
    propositions = ("obstacle", "a", "b", "c", "d")
    symbols = "#abcd"
    route = ("a", "b", "c", "d")


class SequenceEnv(DomainEnv):
    """Visit `a`, `b`, `c` and `d` in that order, and touch no `obstacle`.

    Each episode has a new layout, which the observation shows in full (see `WalkingDomain`).
    The actions are up, right, down and left. How far the rule has got is hidden.

    Args:
        task: `in_order`; or a `PRM`, a machine file, or None for the bare world.
        width: Of the map, up to 100.
        height: Likewise.
        obstacles: How many cells hold one.
        slip: The probability of moving sideways instead, half of it to either side.
        layout_seed: Gives every episode the same layout and start.
        render_mode: `ansi`, `rgb_array` or `human`.

    Example:
        >>> import gymnasium as gym
        >>> gym.make("Sequence-v0").unwrapped.task.states
        ('seek_a', 'seek_b', 'seek_c', 'seek_d', 'done', 'trap')
    """

    name = "sequence"

    def __init__(
        self,
        task: Task = "in_order",
        width: int = 8,
        height: int = 8,
        obstacles: int = 10,
        slip: float = 0.0,
        layout_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        domain = SequenceDomain(width, height, slip, obstacles)
        super().__init__(domain, task, layout_seed, render_mode)
