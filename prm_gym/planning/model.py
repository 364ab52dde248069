"""A world's dynamics as tables, which envs step by and the planner solves."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prm_gym.machine.labels import Labels


@dataclass(frozen=True, eq=False)
class TabularModel:
    """A finite labelled MDP.

    The first five arrays are indexed by (state, action, outcome). An action with fewer
    outcomes than the widest is padded with outcomes of probability 0.

    Attributes:
        probability: Of each outcome (float64).
        next_state: Where it leads (int32).
        letter: Its label set, as an index into `letters` (int32).
        reward: What the world itself pays for it (float64).
        ends: Whether the world itself ends the episode on it (bool).
        letters: The label sets that occur.
        start: The probability of starting in each state.
    """

    probability: np.ndarray
    next_state: np.ndarray
    letter: np.ndarray
    reward: np.ndarray
    ends: np.ndarray
    letters: tuple[Labels, ...]
    start: np.ndarray

    def relabelled(self, labels_of: Callable[[int, int, int], Labels]) -> "TabularModel":
        """The model with `labels_of(state, action, next_state)` added to each outcome's labels."""
        numbers: dict[Labels, int] = {}
        letter = np.zeros_like(self.letter)
        for state, action, outcome in np.argwhere(self.probability > 0).tolist():
            at = state, action, outcome
            added = labels_of(state, action, int(self.next_state[at]))
            letter[at] = numbers.setdefault(self.letters[self.letter[at]] | added, len(numbers))
        return replace(self, letter=letter, letters=tuple(numbers))
