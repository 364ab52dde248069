"""A bonus for going where the agent has rarely been."""

import math
from typing import Any

import gymnasium as gym

from prm_gym.errors import PRMGymError
from prm_gym.wrappers.visits import Regions, SharedCounts


class NoveltyBonus(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds `scale / sqrt(n)` at an episode's first visit to an observation, unless it terminates.

    `n` counts such visits over all episodes. Around a `PRMWrapper` the observation includes the
    machine's state, so progress in the task makes the whole map new again. `info` has the
    `unshaped_reward` and the `novelty_bonus`.

    Args:
        env: Any env.
        scale: The bonus for the very first visit.
        bins: Into how many parts each continuous dimension is cut.
        counts: One `SharedCounts`, or within a process one dict, for all parallel copies. By
            default the wrapper has its own, which a seeded reset clears so that the seed fixes
            the run.

    Example:
        >>> env = NoveltyBonus(gym.make("ProbOffice-v0"))
        >>> _ = env.reset(seed=0)
        >>> [env.step(action)[1] for action in (0, 2, 0)]
        [0.1, 0.0, 0.0]
    """

    def __init__(
        self,
        env: gym.Env,
        scale: float = 0.1,
        bins: int = 10,
        counts: SharedCounts | dict[bytes, int] | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, scale=scale, bins=bins, counts=counts, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        if not 0 <= scale < math.inf:
            raise PRMGymError(f"scale must be a finite number from 0 up, not {scale!r}")
        if bins < 1:
            raise PRMGymError(f"bins must be at least 1, not {bins!r}")
        self.scale = scale
        self.counts = {} if counts is None else counts
        self._owns_counts = counts is None
        self._regions = Regions(env.observation_space, bins)
        self._visited: set[bytes] = set()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env. The start counts as visited."""
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None and self._owns_counts:
            self.counts = {}
        self._visited = {self._regions.key(observation)}
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Step the env, and add the bonus."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        key, bonus = self._regions.key(observation), 0.0
        if not terminated and key not in self._visited:
            self._visited.add(key)
            self.counts[key] = visits = self.counts.get(key, 0) + 1
            bonus = self.scale / math.sqrt(visits)
        info = {"unshaped_reward": reward, **info, "novelty_bonus": bonus}
        return observation, float(reward) + bonus, terminated, truncated, info
