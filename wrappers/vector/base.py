"""The base of the vector wrappers, which work between a step and the resets that follow it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from prm_gym.envs.vector.info import Info
from prm_gym.envs.vector.phases import Copies, PhasedEnv, Seed
from prm_gym.wrappers.vector.foreign import ForeignCopies


def copies_of(env: VectorEnv) -> Copies:
    """Any vector env, in two phases."""
    # A subclass with a `step` of its own must have it called.
    ours = isinstance(env, PhasedEnv) and type(env).step is PhasedEnv.step
    return env if ours and isinstance(env, Copies) else ForeignCopies(env)


class PhasedWrapper(PhasedEnv, VectorWrapper):
    """A subclass overrides `advance`, and `started` if it keeps something for each episode."""

    def __init__(self, env: VectorEnv) -> None:
        VectorWrapper.__init__(self, env)
        self.inner = copies_of(env)
        self.letters = self.inner.letters

    def started(self, which: np.ndarray) -> None:
        """Called when these copies have begun an episode."""

    def begin(self, which: np.ndarray, seed: Seed, options: Info | None) -> Callable[[], Info]:
        info = self.inner.begin(which, seed, options)
        self.started(which)
        return info

    def restart(self, which: np.ndarray) -> Callable[[], Info]:
        info = self.inner.restart(which)
        self.started(which)
        return info

    def observe(self) -> Any:
        return self.inner.observe()
