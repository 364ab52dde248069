"""Refining a structure with a counter, for rules that no single split comes near.

A counter counts one kind of step since the last of another kind: steps since the coffee,
keys since the start, `b`s since the last `a`. If some count predicts the outcomes of edges
that look random, the structure is multiplied by the counter, and polishing trims the product.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.learning.merge.score import Alphabet, Parse, edge_fit
from prm_gym.learning.merge.tree import PrefixTree
from prm_gym.machine.traces import Traces

MAX_COUNT = 64
MAX_KINDS = 24
COST_PER_COUNT = 2.5
COST_PER_EDGE = 1.5
MIN_GAIN = 3.0


class Counters(NamedTuple):
    """Some counters with one reset.

    Attributes:
        reset: By state and symbol, whether the step sets the count to 0.
        start: The count at an episode's start.
        ticks: For each counter, the symbols that it counts.
    """

    reset: np.ndarray
    start: int
    ticks: np.ndarray


def _counters(table: np.ndarray, traces: Traces) -> list[Counters]:
    """The counters to weigh. A kind of step is a proposition, a letter or one of its outcomes."""
    symbols = traces.symbols
    names = sorted({name for letter in traces.letters for name in letter})
    masks = [[name in symbol.labels for symbol in symbols] for name in names]
    masks += [[symbol.labels == letter for symbol in symbols] for letter in traces.letters]
    masks += np.eye(len(symbols), dtype=bool).tolist()
    going_on = (np.array(masks, dtype=bool) & ~traces.terminates).tolist()
    kinds = dict.fromkeys(tuple(mask) for mask in going_on if any(mask))
    by_label = sum(list(kind) in going_on[: -len(symbols)] for kind in kinds)
    ticks = np.array([[True] * len(symbols), *kinds][: 1 + MAX_KINDS])
    changes_state = table != np.arange(len(table))[:, None]
    counters = [Counters(np.zeros_like(changes_state), 0, ticks), Counters(changes_state, 0, ticks)]
    for place, kind in enumerate(ticks[1:]):
        # Until its first reset, such a counter stands at "long ago".
        counted = ticks[: 1 + by_label * (place < by_label)]
        counters.append(Counters(np.tile(kind, (len(table), 1)), MAX_COUNT, counted))
    return counters


def refinements(
    parsed: Parse, traces: Traces, tree: PrefixTree, alphabet: Alphabet
) -> Iterator[np.ndarray]:
    """The products of a structure with the counters that promise most, best first."""
    in_letter = alphabet.letter_of[:, None] == np.arange(len(alphabet.unanimous))
    mixed = np.argwhere(np.sign(parsed.counts) @ in_letter > 1).copy()
    if not len(mixed):
        return
    values = np.zeros_like(parsed.states)
    tallies = np.zeros((MAX_COUNT + 3, *parsed.table.shape), dtype=np.int64)
    promising = []
    for reset, start, ticks in _counters(parsed.table, traces):
        values[0], gains = start, np.zeros((len(ticks), MAX_COUNT + 1))
        _weigh(reset, ticks, gains, mixed, values, tallies, parsed.states, *tree[:3], *alphabet[2:])
        gains -= COST_PER_COUNT * np.arange(MAX_COUNT + 1)
        for tick, gain, limit in zip(ticks, gains.max(axis=1), gains.argmax(axis=1), strict=True):
            if gain > MIN_GAIN:
                promising.append((gain, reset, start, tick, limit))
    for _, reset, start, tick, limit in sorted(promising, key=lambda entry: -entry[0]):
        yield _product(parsed.table, reset, start, tick, limit)


def _product(
    table: np.ndarray, reset: np.ndarray, start: int, tick: np.ndarray, limit: int
) -> np.ndarray:
    """The structure times a counter that stops at `limit`."""
    start = min(start, limit)
    value = ((np.arange(limit + 1) + start) % (limit + 1))[:, None, None]
    after = np.where(reset, 0, np.minimum(value + tick, limit))
    product = (after - start) % (limit + 1) * len(table) + table
    return product.reshape(-1, table.shape[1]).astype(np.int32)


@compiled
def _weigh(
    reset: np.ndarray,
    ticks: np.ndarray,
    gains: np.ndarray,
    mixed: np.ndarray,
    values: np.ndarray,
    tallies: np.ndarray,
    states: np.ndarray,
    parent: np.ndarray,
    symbol: np.ndarray,
    weight: np.ndarray,
    outcomes: np.ndarray,
    first: np.ndarray,
    unanimous: np.ndarray,
) -> None:
    """By tick and limit: the fit that the mixed edges gain if cut where the count reaches it."""
    for tick in range(len(ticks)):
        for node in range(1, len(parent)):
            state, value, step = states[parent[node]], values[parent[node]], symbol[node]
            tallies[value, state, step] += weight[node]
            value += value < MAX_COUNT and ticks[tick, step]
            values[node] = 0 if reset[state, step] else value
        for edge in range(len(mixed)):
            state, letter = mixed[edge, 0], mixed[edge, 1]
            below, above = tallies[MAX_COUNT + 1, state], tallies[MAX_COUNT + 2, state]
            for step in outcomes[first[letter] : first[letter + 1]]:
                below[step] = above[step] = 0
                for value in range(MAX_COUNT + 1):
                    above[step] += tallies[value, state, step]
            whole, gain = edge_fit(above, letter, outcomes, first, unanimous), 0.0
            for value in range(MAX_COUNT + 1):
                gains[tick, value] += gain
                moved = 0
                for index in range(first[letter], first[letter + 1]):
                    step = outcomes[index]
                    count, tallies[value, state, step] = tallies[value, state, step], 0
                    below[step], above[step] = below[step] + count, above[step] - count
                    moved += count
                if moved:
                    gain = edge_fit(below, letter, outcomes, first, unanimous) - whole
                    gain += edge_fit(above, letter, outcomes, first, unanimous)
                    gain = max(gain - COST_PER_EDGE, 0.0)
