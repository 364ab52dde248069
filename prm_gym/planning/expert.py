"""A noisy expert, for demonstrations."""

import math
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.planning.planner import Planner
from prm_gym.planning.policies import unstacked


class BoltzmannExpert:
    """Takes each action with probability proportional to `exp(Q / temperature)`.

    Q is the planner's exact action value, so the expert makes small detours often and costly
    mistakes next to never.

    Args:
        env: A `PRMWrapper`, as for `Planner`.
        temperature: In units of reward. A step costs 0.01 in the rule domains, and about as
            much by discounting wherever success pays 1.
        gamma: The planner's discount.
        seed: Fixes the choices.

    Example:
        >>> from prm_gym import PRMWrapper
        >>> env = PRMWrapper(gym.make("ProbOffice-v0"))
        >>> observation, _ = env.reset(seed=0)
        >>> BoltzmannExpert(env).probabilities(observation).round(2).tolist()
        [0.41, 0.09, 0.09, 0.41]
    """

    def __init__(
        self, env: gym.Env, temperature: float = 0.01, gamma: float = 0.99, seed: int = 0
    ) -> None:
        if not isinstance(temperature, float | Real) or not 0 < temperature < math.inf:
            raise PRMGymError(
                f"temperature is a positive number, not {temperature!r}; Planner has no noise"
            )
        self.planner = Planner(env, gamma)
        self.temperature = temperature
        self._rng = np.random.default_rng(seed)

    def probabilities(self, observation: Any) -> np.ndarray:
        """The probability of each action."""
        values = self.planner.action_values(observation)
        if values.max() == -np.inf:  # At gamma 1, where costs never stop whatever is done.
            values = np.zeros_like(values)
        weights = np.exp((values - values.max()) / self.temperature)
        return weights / weights.sum()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, None]:
        """A sampled action for an observation, or one for each of a batch, as in SB3.

        The noise is the expert's own, so `deterministic` does not turn it off.

        Raises:
            UnsolvableError: As `Planner.predict` does.
        """
        self.planner.predict(observation, state, episode_start)
        batch = unstacked(self.planner.observation_space, observation)
        if batch is None:
            return self._sample(observation), None
        return np.array([self._sample(each) for each in batch]), None

    def _sample(self, observation: Any) -> np.int64:
        return self._rng.multinomial(1, self.probabilities(observation)).argmax()
