"""Rewards that follow from the observation and the action, and that no label speaks of.

Taxi's fine for a wrong pick-up is one, unless it is labelled. A learner would add state after
state to guess at it, slowly and in vain, so the run stops and names the cause.
"""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from prm_gym.learning.statistics import Counts
from prm_gym.machine.labels import Labels
from prm_gym.machine.traces import Symbol

MAX_MOVES = 200_000
MIN_ERRORS = 200
ADVANTAGE = 3
ROUNDS = 3


class Omissions:
    """Compares two guesses at each step's reward, letter by letter.

    One is the likeliest reward under the hypothesis. The other is what the same action first
    paid at the same observation. A right hypothesis is never the worse one.
    """

    def __init__(self) -> None:
        self._paid: dict[Hashable, float] = {}
        self._guesses: Counter[Labels] = Counter()
        self._errors: Counter[Labels] = Counter()
        self._rounds: Counter[Labels] = Counter()

    def note(self, place: Hashable, action: Hashable, symbol: Symbol) -> None:
        """Take in a step from the observation whose key is `place`."""
        labels, reward, _ = symbol
        move = place, action, labels
        if (before := self._paid.get(move)) is not None:
            self._guesses[labels] += 1
            self._errors[labels] += before != reward
        elif len(self._paid) < MAX_MOVES:
            self._paid[move] = reward

    def review(self, counts: Counts) -> Labels | None:
        """A letter on which the hypothesis has been far the worse guess for some rounds now."""
        traces = counts.traces
        pays = [(symbol.labels, symbol.reward) for symbol in traces.symbols]
        alike = np.array([[one == other for other in pays] for one in pays]).reshape(
            2 * [len(pays)]
        )
        right = counts.by_edge(counts.outcomes @ alike, np.maximum).sum(axis=0)
        for labels, hits, total in zip(
            traces.letters, right, counts.edges.sum(axis=0), strict=True
        ):
            errors = (total - hits) * self._guesses[labels] / max(total, 1)
            worse = errors >= max(MIN_ERRORS, ADVANTAGE * self._errors[labels])
            self._rounds[labels] = self._rounds[labels] + 1 if worse else 0
        return next((labels for labels, rounds in self._rounds.items() if rounds >= ROUNDS), None)
