"""A bonus for going where the agent has rarely been."""

from typing import Any

import gymnasium as gym

from prm_gym.wrappers.visits import Counts, Novelty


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
        fade: Shrink the bonus linearly to 0 over so many steps. Where each episode has a new
            layout, counts stay low and the bonus would never shrink by itself.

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
        counts: Counts | None = None,
        fade: int | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, scale=scale, bins=bins, counts=counts, fade=fade, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        self.novelty = Novelty(env.observation_space, scale, bins, counts, fade)
        self._visited: set[bytes] = set()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env. The start counts as visited."""
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self.novelty.forget_own_counts()
        self._visited = self.novelty.start(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Step the env, and add the bonus."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        bonus = self.novelty.bonus(self._visited, observation, terminated)
        info = {"unshaped_reward": reward, **info, "novelty_bonus": bonus}
        return observation, float(reward) + bonus, terminated, truncated, info
