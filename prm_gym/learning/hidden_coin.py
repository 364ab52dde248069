"""Whether a hidden coin explains random outcomes better than a machine's states do.

Faced with a state that rewards never pin down, a learner adds states that differ only in their
chances, one for each rough degree of belief. Those soak up most of what the audit's other tests
look for. So here they are weighed against what they imitate: the machine without them, and a
hidden Markov chain of two states.
"""

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.learning.hypothesis import UNKNOWN, Hypothesis
from prm_gym.learning.merge.score import log_prior
from prm_gym.learning.statistics import Counts

COST_OF_A_COIN = 7.5
"""The nats paid for its chances of starting on either side, and of turning each way."""

ITERATIONS = 200
SETTLED = 0.01


def evidence_for_coin(counts: Counts, steps: np.ndarray) -> float:
    """About the log Bayes factor of a hidden coin over the machine, on these random steps."""
    if (counts.successors[counts.outcomes > 0] == UNKNOWN).any():
        return -np.inf
    traces, blind = counts.traces, _blind_to_chances(counts)
    if len(blind.successors) == len(counts.successors):
        return -np.inf
    symbols = traces.steps[steps]
    first = np.diff(np.searchsorted(traces.starts, steps, side="right"), prepend=-1) > 0
    edge_of, outcomes = _numbered(blind, steps)
    higher = np.array([symbol.reward for symbol in traces.symbols])[symbols]
    totals = np.bincount(edge_of[outcomes])
    coin = _coin_fit(edge_of, outcomes, first, higher > higher.mean())
    coin -= COST_OF_A_COIN + 2 * _cost_of_chances(edge_of, totals / 2)
    return coin + _prior(blind) - max(_score(counts, steps), _score(blind, steps))


def _blind_to_chances(counts: Counts) -> Counts:
    """Merge the states that allow the same outcomes, now and later: Moore's refinement."""
    seen = counts.outcomes > 0
    goes_on, block = seen & ~counts.traces.terminates, np.zeros(len(seen), dtype=np.int32)
    while True:
        rows = np.where(goes_on, block[counts.successors], -1 - seen)
        numbers: dict[bytes, int] = {}
        finer = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])
        if np.array_equal(finer, block):
            members = np.unique(block, return_index=True)[1]
            return Counts.of(Hypothesis(block[counts.successors[members]]), counts.traces)
        block = finer.astype(np.int32)


def _numbered(counts: Counts, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the (state, symbol) pairs of some steps. Gives each pair's edge, and each step's."""
    traces, width = counts.traces, len(counts.traces.symbols)
    pairs = counts.states()[steps].astype(np.int64) * width + traces.steps[steps]
    pairs, outcomes = np.unique(pairs, return_inverse=True)
    edges = pairs // width * width + traces.letter_of[pairs % width]
    return np.unique(edges, return_inverse=True)[1], outcomes


def _prior(counts: Counts) -> float:
    return log_prior(counts.successors, counts.outcomes, counts.traces.terminates)


def _cost_of_chances(edge_of: np.ndarray, totals: np.ndarray) -> float:
    """Schwarz's price for each edge's free probabilities."""
    return float((np.bincount(edge_of) - 1) @ np.log1p(totals) / 2)


def _score(counts: Counts, steps: np.ndarray) -> float:
    edge_of, outcomes = _numbered(counts, steps)
    taken, totals = np.bincount(outcomes), np.bincount(edge_of[outcomes])
    fit = taken @ np.log(taken / totals[edge_of])
    return float(fit) - _cost_of_chances(edge_of, totals) + _prior(counts)


def _coin_fit(
    edge_of: np.ndarray, outcomes: np.ndarray, first: np.ndarray, lucky: np.ndarray
) -> float:
    """The log likelihood that Baum-Welch reaches, from the guess that `lucky` marks one side."""
    shows = np.array([np.bincount(outcomes, 1.0 + 2 * (lucky == side)) for side in (0, 1)])
    moves = np.array([[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]])  # From either side, and from the start.
    beliefs, fit = np.zeros((len(outcomes), 2)), -np.inf
    for _ in range(ITERATIONS):
        shown = shows / np.array([np.bincount(edge_of, row)[edge_of] for row in shows])
        moved = moves / moves.sum(axis=1, keepdims=True)
        shows, moves, before = np.full_like(shows, 1e-6), np.full_like(moves, 1e-6), fit
        fit = _expect(outcomes, first, shown, moved, beliefs, shows, moves)
        if fit < before + SETTLED:
            break
    return fit


@compiled
def _expect(
    outcomes: np.ndarray,
    first: np.ndarray,
    shown: np.ndarray,
    moved: np.ndarray,
    beliefs: np.ndarray,
    shows: np.ndarray,
    moves: np.ndarray,
) -> float:
    """Filter forwards and smooth backwards; add the expected counts to `shows` and `moves`."""
    fit = heads = 0.0
    for step in range(len(outcomes)):
        # Column 0 is the chance of side 1 before the step's outcome, and column 1 after it.
        prior = moved[2, 1] if first[step] else (1 - heads) * moved[0, 1] + heads * moved[1, 1]
        chance = (1 - prior) * shown[0, outcomes[step]] + prior * shown[1, outcomes[step]]
        heads = prior * shown[1, outcomes[step]] / chance
        beliefs[step, 0], beliefs[step, 1] = prior, heads
        fit += np.log(chance)
    for step in range(len(outcomes) - 1, -1, -1):
        shows[0, outcomes[step]] += 1 - heads
        shows[1, outcomes[step]] += heads
        prior, earlier = beliefs[step, 0], beliefs[step - 1, 1]
        if first[step]:
            moves[2, 0] += 1 - heads
            moves[2, 1] += heads
            heads = earlier
            continue
        ratios, heads = ((1 - heads) / (1 - prior), heads / prior), 0.0
        for side in range(2):
            moves[0, side] += (1 - earlier) * moved[0, side] * ratios[side]
            moves[1, side] += earlier * moved[1, side] * ratios[side]
            heads += earlier * moved[1, side] * ratios[side]
    return fit
