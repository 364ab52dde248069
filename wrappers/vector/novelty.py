"""The novelty bonus for a vector env."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import iterate

from prm_gym.envs.vector.info import Info
from prm_gym.envs.vector.phases import Moves, Seed
from prm_gym.wrappers.vector.base import PhasedWrapper
from prm_gym.wrappers.visits import Counts, Novelty


class NoveltyBonus(PhasedWrapper):
    """`prm_gym.NoveltyBonus` for a vector env. Its copies share counts, and steps to fade."""

    def __init__(
        self,
        env: VectorEnv,
        scale: float = 0.1,
        bins: int = 10,
        counts: Counts | None = None,
        fade: int | None = None,
    ) -> None:
        super().__init__(env)
        self.novelty = Novelty(env.single_observation_space, scale, bins, counts, fade)
        self._visited: list[set[bytes]] = [set() for _ in range(self.num_envs)]

    def _each(self) -> list[Any]:
        return list(iterate(self.observation_space, self.observe()))

    def begin(self, which: np.ndarray, seed: Seed, options: Info | None) -> Callable[[], Info]:
        if seed is not None:
            self.novelty.forget_own_counts()
        return super().begin(which, seed, options)

    def started(self, which: np.ndarray) -> None:
        observations = self._each()
        for copy in np.flatnonzero(which).tolist():
            self._visited[copy] = self.novelty.start(observations[copy])

    def advance(self, actions: Any, resting: np.ndarray, task_paused: bool = False) -> Moves:
        moves = self.inner.advance(actions, resting, task_paused)
        unpaid = (moves.terminated | resting).tolist()
        bonus = np.array(list(map(self.novelty.bonus, self._visited, self._each(), unpaid)))

        def info() -> Info:
            return {"unshaped_reward": moves.reward, **moves.info(), "novelty_bonus": bonus}

        return moves._replace(reward=moves.reward + bonus, info=info)
