"""Potential-based shaping for a vector env."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from prm_gym.envs.vector.info import Info, repeated
from prm_gym.envs.vector.phases import Moves
from prm_gym.errors import PRMGymError
from prm_gym.wrappers.shaping import shaped_product, shaping
from prm_gym.wrappers.vector.base import PhasedWrapper


class PotentialShaping(PhasedWrapper):
    """`prm_gym.PotentialShaping` around a vector `PRMWrapper`."""

    def __init__(
        self, env: VectorEnv, gamma: float, potentials: Mapping[str, float] | None = None
    ) -> None:
        super().__init__(env)
        self._wrapper, self._spec = shaped_product(env, gamma, potentials)
        inner: Any = self.inner
        while inner is not self._wrapper:
            if not isinstance(inner, PhasedWrapper):
                raise PRMGymError(
                    f"put {type(inner.env).__name__} outside PotentialShaping, which must see the "
                    "machines before any are reset"
                )
            inner = inner.inner
        self.gamma = gamma
        self.potentials = np.array(self._spec.potentials)

    def advance(self, actions: Any, resting: np.ndarray, task_paused: bool = False) -> Moves:
        now = self._wrapper.expected(self.potentials)
        moves = self.inner.advance(actions, resting, task_paused)
        following = self._wrapper.expected(self.potentials)
        added = np.where(resting, 0.0, shaping(self.gamma, now, following, moves.terminated))

        def info() -> Info:
            whole = {"unshaped_reward": moves.reward, **moves.info(), "shaping": added}
            if "product" in whole:
                whole["product"] = repeated(self._spec, self.num_envs)
            return whole

        return moves._replace(reward=moves.reward + added, info=info)
