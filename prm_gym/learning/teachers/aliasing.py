"""Telling an env that hides part of its state from one that is merely slippery."""

from collections.abc import Hashable, Mapping
from typing import Any

Z_SCORE = 5.0


class Aliasing:
    """Watches the actions that have several outcomes at one observation.

    Chance draws the outcome afresh each time. If instead the observation stands for several
    places, as a partial view does, trying again in the same episode mostly gives the same.

    Attributes:
        found: Whether outcomes have repeated within episodes far too often for chance.
    """

    def __init__(self) -> None:
        self.found = False
        self._latest: dict[Hashable, Hashable] = {}
        self._excess, self._variance = 0.0, 1.0

    def new_episode(self) -> None:
        """Forget the outcomes of the last one."""
        self._latest.clear()

    def note(self, pair: Hashable, outcome: Hashable, counts: Mapping[Any, int]) -> None:
        """Take in a step, with the counts of all outcomes of its place and action."""
        before, self._latest[pair] = self._latest.get(pair), outcome
        if before is not None:
            expected = counts[before] / sum(counts.values())
            self._excess += (outcome == before) - expected
            self._variance += expected * (1 - expected)
            self.found |= self._excess > Z_SCORE * self._variance**0.5
