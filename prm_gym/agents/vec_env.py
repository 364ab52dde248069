"""Gymnasium vector envs as Stable-Baselines3 takes them."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from prm_gym.envs.vector.info import one_by_one
from prm_gym.wrappers.vector.base import copies_of


class SB3VecEnv(VecEnv):
    """An SB3 `VecEnv` over a Gymnasium vector env, whatever its autoreset mode.

    Attributes and methods are those of the vector env as a whole. For episode statistics in
    SB3's logs, put its `VecMonitor` around this.

    Example:
        >>> from stable_baselines3 import PPO
        >>> from prm_gym.wrappers.vector import NoveltyBonus, PRMWrapper
        >>> envs = SB3VecEnv(NoveltyBonus(PRMWrapper(gym.make_vec("ProbOffice-v0", 32))))
        >>> PPO("MlpPolicy", envs, n_steps=8, n_epochs=1, seed=0).learn(256).num_timesteps
        256
    """

    def __init__(self, env: gym.vector.VectorEnv) -> None:
        self.env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._copies = copies_of(env)
        self._none = np.zeros(env.num_envs, bool)
        self._actions: Any = None

    def reset(self) -> Any:
        info = self._copies.begin(~self._none, self._seeds[0], self._options[0] or None)
        self.reset_infos = one_by_one(info(), self.num_envs)
        self._reset_seeds()
        self._reset_options()
        return self._copies.observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        moves = self._copies.advance(self._actions, self._none)
        done = moves.terminated | moves.truncated
        info = moves.info()
        info["TimeLimit.truncated"] = done ^ moves.terminated
        infos = one_by_one(info, self.num_envs)
        observations = self._copies.observe()
        if ended := done.nonzero()[0].tolist():
            for copy in ended:
                infos[copy]["terminal_observation"] = _row(observations, copy)
            self._copies.restart(done)
            observations = self._copies.observe()
        return observations, moves.reward.astype(np.float32), done, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Sequence[Any]:
        return self.env.render() or [None] * self.num_envs

    def _holder(self, name: str) -> Any:
        """The outermost layer of the vector env that has an attribute, or else the innermost."""
        layer = self.env
        while isinstance(layer, gym.vector.VectorWrapper) and not hasattr(layer, name):
            layer = layer.env
        return layer

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._holder(attr_name), attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._check_all(indices)
        setattr(self._holder(attr_name), attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        self._check_all(indices)
        result = getattr(self._holder(method_name), method_name)(*arguments, **keywords)
        return [result] * self.num_envs

    def _check_all(self, indices: VecEnvIndices) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise NotImplementedError("the copies are one vector env, and cannot be changed singly")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _row(batch: Any, copy: int) -> Any:
    if isinstance(batch, dict):
        return {key: column[copy] for key, column in batch.items()}
    return batch[copy]
