"""Any Gymnasium vector env in two phases, though it resets its copies by itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from prm_gym.envs.vector.info import Info, combined
from prm_gym.envs.vector.phases import Copies, Moves, Seed
from prm_gym.errors import PRMGymError


class ForeignCopies(Copies):
    """Holds back the env's own resets until they are asked for, and makes up the missing ones.

    The missing ones need `reset(options={"reset_mask": ...})`. A vector env cannot skip a copy,
    so a resting copy that the env takes to be running makes one step that is thrown away.
    """

    def __init__(self, env: VectorEnv) -> None:
        self.env = env
        self._mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._base: Any = env.unwrapped
        self._holds_ours = isinstance(self._base, SyncVectorEnv | AsyncVectorEnv) and all(
            self._base.call("has_wrapper_attr", "task_paused")
        )
        self._ended = np.zeros(env.num_envs, bool)  # As far as the env knows.
        self._fresh = np.zeros(env.num_envs, bool)  # Reset by the env during its last step.
        self._shown: Any = None
        self._latest: tuple[Any, Info] = None, {}

    def begin(self, which: np.ndarray, seed: Seed, options: Info | None) -> Callable[[], Info]:
        if not which.all():
            options = (options or {}) | {"reset_mask": which.copy()}
        before = self._latest[0]
        observations, info = self.env.reset(seed=seed, options=options)  # type: ignore[arg-type]
        self._shown = deepcopy(observations)
        self._latest = self._shown, self._latest[1]
        if not which.all() and not _same_where(~which, before, self._shown):
            raise PRMGymError(
                f"{self._base} cannot reset only some copies, as it must when a machine ends an "
                'episode: make it with vectorization_mode="sync" or "async"'
            )
        self._ended, self._fresh = self._ended & ~which, self._fresh & ~which
        return lambda: info

    def restart(self, which: np.ndarray) -> Callable[[], Info]:
        self._shown, step_info = self._latest
        missing = which & ~self._fresh
        info = self.begin(missing, None, None)() if missing.any() else {}
        return lambda: combined((which & ~missing, step_info), (missing, info))

    def advance(self, actions: Any, resting: np.ndarray, task_paused: bool = False) -> Moves:
        with self._task_paused(task_paused):
            observations, reward, terminated, truncated, info = self.env.step(actions)
        done = np.logical_or(terminated, truncated)
        self._shown = deepcopy(observations)  # Some envs write each batch over the last.
        info = dict(info)
        last, last_info = info.pop("final_obs", None), info.pop("final_info", {})
        info = {key: value for key, value in info.items() if key not in _FINAL_MASKS}
        self._latest = self._shown, info
        if self._mode is AutoresetMode.SAME_STEP:
            self._fresh = done
            if done.any():
                self._shown = self._with_last(last, done)
                info = combined((~done, info), (done, last_info))
        else:
            self._fresh, self._ended = self._ended, done
        moved = ~resting
        return Moves(
            np.where(moved, reward, 0.0),
            np.logical_and(terminated, moved),
            np.logical_and(truncated, moved),
            info.copy,
            letter=None,
        )

    def _with_last(self, last: Any, done: np.ndarray) -> Any:
        space = self.env.single_observation_space
        each = list(iterate(self.env.observation_space, self._shown))
        for copy in np.flatnonzero(done):
            each[copy] = last[copy]
        batch: Any = create_empty_array(space, len(each))
        return concatenate(space, each, batch)

    @contextmanager
    def _task_paused(self, paused: bool) -> Iterator[None]:
        self._pause(paused, True)
        try:
            yield
        finally:
            self._pause(paused, False)

    def _pause(self, wanted: bool, value: bool) -> None:
        if wanted and self._holds_ours:
            self._base.set_attr("task_paused", value)
        elif wanted and hasattr(self._base, "task_paused"):
            self._base.task_paused = value

    def observe(self) -> Any:
        return deepcopy(self._shown)


_FINAL_MASKS = "_final_obs", "_final_info"


def _same_where(which: np.ndarray, one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return all(_same_where(which, one[key], other[key]) for key in one)
    if isinstance(one, tuple):
        return all(_same_where(which, *pair) for pair in zip(one, other, strict=True))
    if not isinstance(one, np.ndarray):
        return True
    return np.array_equal(one[which], other[which], equal_nan=one.dtype.kind == "f")


def described_by(env: VectorEnv) -> tuple[Any, Any]:
    """Two envs that tell of a vector env: one has its task, the other its propositions."""
    base: Any = env.unwrapped
    if isinstance(base, SyncVectorEnv):
        single = base.envs[0]
    elif isinstance(base, AsyncVectorEnv):
        single = base.env_fns[0]()
        single.close()
    else:
        single = base
    layer = env
    while isinstance(layer, gym.vector.VectorWrapper):
        if not type(layer).step.__module__.startswith(("gymnasium.", "prm_gym.")):
            return single, layer  # It may add labels, so only its own list counts.
        layer = layer.env
    return single, single
