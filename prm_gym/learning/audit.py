"""The audit: does anything in the past predict outcomes that the machine calls chance?

If the machine is right, an outcome's departure from its edge's mean is uncorrelated with
all that came before, however the queries were chosen. Each clue from the past gets a score
test. With one degree of freedom, such a test notices a hidden state long before there is
enough data to learn one, and also where no finite machine would do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import erfc, exp, sqrt

import numpy as np

from prm_gym.learning.hidden_coin import evidence_for_coin
from prm_gym.learning.hypothesis import UNKNOWN
from prm_gym.learning.statistics import Counts, latest_before
from prm_gym.machine.guards import joined, written
from prm_gym.machine.labels import Labels

LEVEL = 0.002
"""The most often that a right machine fails."""

MAX_SAMPLES = 300_000
MAX_LETTERS = 32
MEMORY = 16
FADING = {
    "the last few random outcomes": 0.45,
    "the last several random outcomes": 0.65,
    "the last dozen random outcomes": 0.85,
}
HIDDEN_COIN = "a hidden state that the rewards never pin down"


@dataclass(frozen=True)
class Audit:
    """The verdict on a machine's random edges.

    Attributes:
        p_value: The smallest of all tests, with Bonferroni's correction.
        clue: What in the past predicted the outcomes best, or None if nothing was random.
        samples: The steps on random edges that were tested.
    """

    p_value: float = 1.0
    clue: str | None = None
    samples: int = 0

    @property
    def passed(self) -> bool:
        """Whether the outcomes look like chance."""
        return self.p_value >= LEVEL

    def __str__(self) -> str:
        if not self.samples:
            return "passed: no edge is random"
        if self.passed:
            return f"passed: {self.samples:,} random outcomes look like chance"
        return (
            f"failed: outcomes that the machine calls chance depend on {self.clue} "
            f"(p = {self.p_value:.1g})"
        )


def audit(counts: Counts) -> Audit:
    """Test the steps on each edge with several outcomes, one edge at a time and all together."""
    traces, states = counts.traces, counts.states()
    random = counts.mixed[:, traces.letter_of][states, traces.steps] & (states != UNKNOWN)
    steps = np.flatnonzero(random)[-MAX_SAMPLES:]
    if not len(steps):
        return Audit()
    symbols = traces.steps[steps]
    pairs = states[steps].astype(np.int64) * len(traces.letters) + traces.letter_of[symbols]
    edges = np.unique(pairs, return_inverse=True)[1]
    rewards = np.array([symbol.reward for symbol in traces.symbols])
    rank = np.argsort(np.lexsort((traces.terminates, rewards)))[symbols]
    residuals = _standardised(rank, edges)
    outcomes = _standardised(rank, np.unique(traces.letter_of[symbols], return_inverse=True)[1])
    clues = {
        clue: _scores(residuals, _centred(values, edges), edges)
        for clue, values in _clues(counts, steps, outcomes)
    }
    p_values = {}
    for clue, scores in clues.items():
        p_values[clue] = erfc(scores.max() / sqrt(2)) * len(scores) * len(clues)
        if clue in FADING:  # The likeliest suspects get half of the level to themselves.
            p_values[clue] = min(p_values[clue], erfc(scores[-1] / sqrt(2)) * len(FADING))
    # A Bayes factor passes 1/p no more often than p.
    p_values[HIDDEN_COIN] = exp(min(-evidence_for_coin(counts, steps), 0)) / 2
    clue = min(p_values, key=p_values.__getitem__)
    return Audit(min(1.0, 2 * p_values[clue]), clue, len(steps))


def _standardised(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each value's rank among the distinct ones of its group, scaled to mean 0 and variance 1."""
    ranks = np.unique(groups * (values.max() + 1) + values, return_inverse=True)[1]
    centred = _centred(ranks.astype(float), groups)
    spread = np.sqrt(np.bincount(groups, centred**2) / np.bincount(groups))
    return centred / np.maximum(spread, 1e-9)[groups]


def _centred(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return values - (np.bincount(edges, values) / np.bincount(edges))[edges]


def _scores(residuals: np.ndarray, clue: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The size of the covariance's z-score on each edge, and last on all together."""
    products = residuals * clue
    sums = [np.bincount(edges, terms) for terms in (products, products**2, clue**2)]
    total, seen, expected = (np.append(by_edge, by_edge.sum()) for by_edge in sums)
    # With rare outcomes either estimate of the variance can be far too small, but not both.
    return np.abs(total) / np.sqrt(np.maximum(seen, expected) + 1e-9)


def _clues(
    counts: Counts, steps: np.ndarray, outcomes: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Numbers that were known before each of the steps."""
    traces = counts.traces
    episodes = np.searchsorted(traces.starts, steps, side="right") - 1
    starts = traces.starts[episodes]
    earlier = np.zeros((MEMORY, len(steps)))
    for lag in range(1, MEMORY + 1):
        earlier[lag - 1, lag:] = outcomes[:-lag] * (episodes[lag:] == episodes[:-lag])
    for lag, name in enumerate(["last", "last but one", "last but two"]):
        yield f"the {name} random outcome", earlier[lag]
    # The belief about a hidden state is close to a fading sum of what it has paid.
    for name, fading in FADING.items():
        yield name, fading ** np.arange(MEMORY) @ earlier
    yield "the time since the episode began", np.log1p(steps - starts)
    yield "the time since the run began", episodes.astype(float)
    letters = traces.letter_of[traces.steps[: steps[-1]]]
    for letter, labels in enumerate(traces.letters[:MAX_LETTERS]):
        latest = latest_before(np.flatnonzero(letters == letter), steps)
        yield f"whether {named(labels)} came before", (latest >= starts) * 1.0
        yield f"the time since {named(labels)}", (latest >= starts) * 0.85 ** (steps - latest)


def named(labels: Labels) -> str:
    """A letter in words, for a sentence."""
    return written(joined("and", sorted(labels))) if labels else "an unlabelled step"
