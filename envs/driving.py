"""A two-lane road with work zones and traffic lights."""

from prm_gym.envs.domain import MAX_SIDE, check_integer
from prm_gym.envs.domain_env import DomainEnv
from prm_gym.envs.road import ROWS, RoadDomain
from prm_gym.envs.task_files import Task


class DrivingEnv(DomainEnv):
    """Drive to the `goal`: keep right, pass each `work_zone`, and wait at `red` until `green`.

    Each episode has one or two work zones, and one or two lights that are red for 5 steps and
    green for 3. The observation is the road as seen from the car (see `RoadDomain`). The
    actions are up, right, down, left and wait. Whether the car is bound to wait is hidden.

    Args:
        task: `traffic_rules`; or a `PRM`, a machine file, or None for the bare world.
        length: Of the road, from 10 to 100.
        view: Show only this many cells ahead, and no countdown. `Planner` then cannot be used.
        layout_seed: Gives every episode the same road, start and timing of the lights.
        render_mode: `ansi`, `rgb_array` or `human`.

    Example:
        >>> import gymnasium as gym
        >>> gym.make("Driving-v0", view=3).observation_space
        Box(0.0, 1.0, (20,), float32)
    """

    name = "driving"

    def __init__(
        self,
        task: Task = "traffic_rules",
        length: int = 14,
        view: int | None = None,
        layout_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        check_integer("length", length, 10, MAX_SIDE, "too small for two work zones and two lights")
        if view is not None:
            check_integer("view", view, 1, MAX_SIDE)
        super().__init__(RoadDomain(length, ROWS, view), task, layout_seed, render_mode)
