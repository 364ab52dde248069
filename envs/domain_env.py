"""The env of a rule domain (Araki et al.): a new layout each episode, and a hidden rule."""

from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.envs.domain import MAX_LAYOUT_SEED, Domain, check_integer
from prm_gym.envs.grid_text import grid_text
from prm_gym.envs.layout import Cell, Layout
from prm_gym.envs.tabular import TabularEnv
from prm_gym.envs.task_files import Task, load_task
from prm_gym.planning.model import TabularModel


class DomainEnv(TabularEnv):
    """An agent in the layouts of a `Domain`.

    Attributes:
        name: The folder of the env's tasks, and of its own icons.
        domain: How layouts are drawn, moved through and observed.
        fixed_layout: Whether every episode has the same layout.
        layout_seed: The present layout's seed. As the option of that name, it brings it back.
    """

    name: str

    def __init__(
        self, domain: Domain, task: Task, layout_seed: int | None, render_mode: str | None
    ) -> None:
        super().__init__(domain.propositions, load_task(task, self.name), render_mode)
        if layout_seed is not None:
            check_integer("layout_seed", layout_seed, 0, MAX_LAYOUT_SEED)
        self.domain = domain
        self.fixed_layout = layout_seed is not None
        self.observation_space = domain.observation_space()
        self.action_space = gym.spaces.Discrete(domain.moves.probability.shape[1])
        self.model = domain.moves
        self._letters = np.array(domain.letters, dtype=object)
        self.lay_out(layout_seed or 0)

    def lay_out(self, seed: int) -> None:
        """Change to the layout of a seed, leaving the agent where it is."""
        self.layout_seed = int(seed)
        self._markings, self._start = self.domain.draw(np.array([seed], dtype=np.int64))
        self._labels = self._letters.take(self._markings[0])

    def _draw_start(self) -> int:
        if not self.fixed_layout:
            self.lay_out(int(self.np_random.random() * (MAX_LAYOUT_SEED + 1)))
        return self._start.item()

    def _present_model(self) -> TabularModel:
        # Built only when asked for: a random policy is done with a layout in a few steps.
        return self.domain.model(self._markings[0], self._start.item())

    def observation_at(self, state: int) -> np.ndarray:
        """What is observed in a state of the present layout."""
        return self.domain.observe(self._markings, self._start, np.array([state]))[0]

    def locate(self, observation: Any) -> tuple[TabularModel, int]:
        """The model and state of any observation from an env with these options."""
        return self.domain.locate(observation)

    @property
    def layout(self) -> Layout:
        """The present layout, with any lights as they are now."""
        return self.domain.layout(self._markings[0], self._start.item(), max(self.state, 0))

    @property
    def cell(self) -> Cell:
        """The agent's (x, y)."""
        return self.state % self.domain.width, self.state // self.domain.width % self.domain.height

    def picture(self) -> np.ndarray:
        """The layout with its icons and the agent."""
        from prm_gym.envs.grid_picture import grid_picture

        return grid_picture(self.layout, self.cell, self.name)

    def text(self) -> str:
        """The layout in characters."""
        symbols = dict(zip(self.domain.propositions, self.domain.symbols, strict=True))
        return grid_text(self.layout, self.cell, symbols)
