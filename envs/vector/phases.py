"""Stepping copies in two phases, so that a wrapper can end episodes before any are reset."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from prm_gym.envs.vector.info import Info, LazyInfo, combined, objects
from prm_gym.errors import PRMGymError
from prm_gym.machine.labels import Labels

Seed = int | list[int] | None


class Moves(NamedTuple):
    """One step of every copy, before any reset. A resting copy pays 0 and does not end.

    Attributes:
        info: Builds the step's info. It can still be called after later steps.
        letter: Each copy's labels as an index into `Copies.letters`, or None if the env does
            not number them.
    """

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: Callable[[], Info]
    letter: np.ndarray | None


class Copies(ABC):
    """Copies of an env that are reset only when told. Masks have a flag for each copy."""

    letters: Sequence[Labels] = ()

    @abstractmethod
    def begin(self, which: np.ndarray, seed: Seed, options: Info | None) -> Callable[[], Info]:
        """The user's reset of some copies. Gives what builds their info."""

    @abstractmethod
    def restart(self, which: np.ndarray) -> Callable[[], Info]:
        """The automatic reset of some copies. Gives what builds their info."""

    @abstractmethod
    def advance(self, actions: Any, resting: np.ndarray, task_paused: bool = False) -> Moves:
        """Step all copies but the resting ones, without the env's own task if it is paused."""

    @abstractmethod
    def observe(self) -> Any:
        """The present observations, as a batch that later steps leave alone."""


class PhasedEnv(Copies, VectorEnv):
    """Gymnasium's `reset` and `step`, in each of its autoreset modes, from the two phases."""

    _ended: np.ndarray | None = None

    def reset(self, *, seed: Seed = None, options: Info | None = None) -> tuple[Any, Info]:
        """Reset all copies, or those in `options["reset_mask"]`."""
        options = dict(options or {})
        which = np.array(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if which.shape != (self.num_envs,) or which.dtype != bool:
            raise PRMGymError(f"reset_mask must be {self.num_envs} Booleans, not {which!r}")
        if self._ended is None and not which.all():
            raise gym.error.ResetNeeded("the first reset() must reset all copies")
        info = self.begin(which, seed, options or None)
        self._mode = self.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._ended = ~which if self._ended is None else self._ended & ~which
        return self.observe(), combined((which, info()))

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Step every copy, and reset those that are due."""
        resting = self._ended
        if resting is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        if self._mode is AutoresetMode.DISABLED and resting.any():
            raise gym.error.ResetNeeded(f"copy {resting.argmax()} has ended: reset it first")
        moves = self.advance(actions, resting)
        done = moves.terminated | moves.truncated
        same_step = self._mode is AutoresetMode.SAME_STEP
        due, self._ended = (done, resting) if same_step else (resting, done)
        restarting = due.any()
        last = self.observe() if same_step and restarting else None
        fresh = self.restart(due) if restarting else dict

        def info() -> Info:
            step = moves.info()
            if last is None:
                return combined((~due, step), (due, fresh()))
            each = objects(gym.vector.utils.iterate(self.observation_space, last))
            return combined((~due, step), (due, fresh() | {"final_obs": each, "final_info": step}))

        return self.observe(), moves.reward, moves.terminated, moves.truncated, LazyInfo(info)
