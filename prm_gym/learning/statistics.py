"""Counting traces through a hypothesis, and what the counts say about each probability."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.learning.hypothesis import UNKNOWN, Hypothesis
from prm_gym.machine.traces import Traces

CONFIDENCE = 0.95
"""The level of the intervals that a result reports."""

RISK = 0.007
"""The chance that sampling leaves some probability off by more than the tolerance."""

# The shares of the samples needed, below which a run cannot be said to have converged.
ENOUGH_IF_RANDOM = 0.75
ENOUGH_IF_SURE = 0.25


@dataclass(frozen=True, eq=False)
class Counts:
    """How often each state of a hypothesis met each symbol.

    An *edge* here is a pair of state and letter. Its *outcomes* are the symbols of that letter.

    Attributes:
        traces: What was counted.
        successors: The hypothesis, with a column for each of the traces' symbols.
        outcomes: The counts, by state and symbol.
    """

    traces: Traces
    successors: np.ndarray
    outcomes: np.ndarray

    @staticmethod
    def of(hypothesis: Hypothesis, traces: Traces) -> Counts:
        """Run every episode through the hypothesis."""
        successors = hypothesis.table(len(traces.symbols))
        outcomes = np.zeros(successors.shape, dtype=np.int64)
        _run(successors, traces.steps, traces.starts, outcomes, np.zeros(0, dtype=np.int32))
        return Counts(traces, successors, outcomes)

    def states(self) -> np.ndarray:
        """For each step of the traces, the state in which it was taken, or `UNKNOWN`."""
        states = np.full(len(self.traces.steps), UNKNOWN, dtype=np.int32)
        _run(self.successors, self.traces.steps, self.traces.starts, self.outcomes.copy(), states)
        return states

    def by_edge(self, values: np.ndarray, reduce: np.ufunc = np.add) -> np.ndarray:
        """Gather non-negative values by state and symbol into values by state and letter."""
        gathered = np.zeros((len(values), len(self.traces.letters)))
        reduce.at(gathered.T, self.traces.letter_of, values.T.astype(float))
        return gathered

    @cached_property
    def edges(self) -> np.ndarray:
        """The counts by state and letter."""
        return self.by_edge(self.outcomes)

    @cached_property
    def mixed(self) -> np.ndarray:
        """By state and letter, whether more than one outcome was seen."""
        return self.by_edge(self.outcomes > 0) > 1

    @cached_property
    def probabilities(self) -> np.ndarray:
        """By state and symbol, the share that the outcome has of its edge."""
        return self.outcomes / np.maximum(self.edges[:, self.traces.letter_of], 1)

    @cached_property
    def idle(self) -> np.ndarray:
        """By state and letter, whether it has one outcome, and that leaves the state as it is."""
        stays = self.successors == np.arange(len(self.successors))[:, None]
        return self.by_edge((self.probabilities == 1) & stays & ~self.traces.terminates) > 0

    def samples_needed(self, tolerance: float) -> np.ndarray:
        """By state and letter, the count at which probabilities are known within `tolerance`.

        An edge that seems sure needs enough to show an outcome as rare as the tolerance.
        The others share the `RISK`, and each is taken to be a little noisier than it seems.
        """
        sure = math.log(1 - CONFIDENCE) / math.log1p(-tolerance)
        free = np.sum(self.by_edge(self.outcomes > 0)[self.mixed] - 1)
        z = -NormalDist().inv_cdf(RISK / 4 / max(free, 1))
        from_even = np.maximum(np.abs(self.probabilities - 0.5) - tolerance / 2, 0)
        variance = self.by_edge((0.25 - from_even**2) * (self.outcomes > 0), np.maximum)
        return np.ceil(np.maximum(sure, self.mixed * variance * (z / tolerance) ** 2))

    def thin(self, tolerance: float) -> np.ndarray:
        """By state and letter, whether an edge can be taken but has far too few samples."""
        enough = np.where(self.mixed, ENOUGH_IF_RANDOM, ENOUGH_IF_SURE)
        return (self.edges > 0) & (self.edges < enough * self.samples_needed(tolerance))


def latest_before(met: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each of some steps, the latest of the sorted steps `met` that came before it, or -1.

    >>> latest_before(np.array([2, 5]), np.array([1, 5, 6])).tolist()
    [-1, 2, 5]
    """
    return np.append(-1, met)[np.searchsorted(met, steps)]


def interval(count: int, total: int) -> tuple[float, float]:
    """Wilson's interval for a probability, at the level `CONFIDENCE`.

    >>> [round(end, 3) for end in interval(90, 100)]
    [0.826, 0.945]
    """
    # scipy.stats has this too, but importing it takes as long as learning a small machine.
    z = NormalDist().inv_cdf(0.5 + CONFIDENCE / 2)
    centre = (count + z * z / 2) / (total + z * z)
    radius = z * math.sqrt(count * (total - count) / total + z * z / 4) / (total + z * z)
    return (centre - radius if count else 0.0), (centre + radius if count < total else 1.0)


@compiled
def _run(
    successors: np.ndarray,
    steps: np.ndarray,
    starts: np.ndarray,
    outcomes: np.ndarray,
    states: np.ndarray,
) -> None:
    """Add to `outcomes`, and fill `states` unless it is empty."""
    for episode in range(len(starts) - 1):
        state = 0
        for step in range(starts[episode], starts[episode + 1]):
            if len(states):
                states[step] = state
            outcomes[state, steps[step]] += 1
            state = successors[state, steps[step]]
            if state == UNKNOWN:
                break
