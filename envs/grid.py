"""A grid world with a fixed layout."""

import gymnasium as gym
import numpy as np

from prm_gym.envs.grid_text import grid_text
from prm_gym.envs.layout import MOVES, Layout, grid_model
from prm_gym.envs.tabular import TabularEnv
from prm_gym.errors import PRMGymError
from prm_gym.machine.prm import PRM


class GridEnv(TabularEnv):
    """An agent that walks a layout, and observes the number of its cell."""

    def __init__(
        self,
        layout: Layout,
        task: PRM | None,
        slip: float,
        random_start: bool,
        render_mode: str | None,
    ) -> None:
        super().__init__(set(layout.labels.values()), task, render_mode)
        if random_start not in (True, False):
            raise PRMGymError(f"random_start is True or False, not {random_start!r}")
        self.layout = layout.starting_anywhere() if random_start else layout
        self.model = grid_model(self.layout, slip)
        self.observation_space = gym.spaces.Discrete(layout.width * layout.height)
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def picture(self) -> np.ndarray:
        """The map with its walls, icons and agent."""
        from prm_gym.envs.grid_picture import grid_picture

        return grid_picture(self.layout, self.layout.cell(self.state))

    def text(self) -> str:
        """The map in characters."""
        return grid_text(self.layout, self.layout.cell(self.state))
