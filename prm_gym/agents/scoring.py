"""How good a policy is, beside the best there is."""

from contextlib import suppress

import gymnasium as gym
import numpy as np

from prm_gym.agents.episodes import play
from prm_gym.planning.planner import Planner
from prm_gym.planning.protocols import Policy
from prm_gym.planning.worlds import NoModelError

SAMPLED_EPISODES = 50


class Scorer:
    """The expected discounted return of greedy policies on a product.

    Where the env has one model for all episodes, scores are exact. Elsewhere they are means
    over a fixed set of episodes.

    Attributes:
        exact: Which of the two holds.
        optimum: The optimal policy's score, or None if the env has no model.

    Example:
        >>> from prm_gym import PRMWrapper
        >>> scorer = Scorer(PRMWrapper(gym.make("ProbOffice-v0")), gamma=1, seed=0)
        >>> scorer.exact, scorer.optimum, scorer.score(lambda observation: 0)
        (True, 0.9, 0.0)
    """

    def __init__(self, product: gym.Env, gamma: float, seed: int) -> None:
        self.product = product
        self.gamma = gamma
        self.seed = seed
        self.exact = False
        self.optimum: float | None = None
        with suppress(NoModelError):
            self._planner = Planner(product, gamma)
            product.reset(seed=seed)
            first = self._planner.world.model
            product.reset()
            exact = self._planner.world.model is first
            self.optimum = self._planner.optimum() if exact else self.score(self._planner)
            if exact:  # Or doing nothing would count as optimal.
                self._planner.solution().check_solvable(np.flatnonzero(first.start).tolist())
            self.exact = exact

    def score(self, policy: Policy) -> float:
        """A policy's expected discounted return."""
        if self.exact:
            return self._planner.evaluate(policy)
        return sampled_return(self.product, policy, self.gamma, SAMPLED_EPISODES, self.seed)


def sampled_return(env: gym.Env, policy: Policy, gamma: float, episodes: int, seed: int) -> float:
    """The mean discounted return of greedy episodes."""
    played = play(env, policy, episodes, seed, copies=SAMPLED_EPISODES)
    return float(np.mean([episode.discounted_return(gamma) for episode in played]))
