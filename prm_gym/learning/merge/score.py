"""The score of a structure: the log of its prior times the traces' marginal likelihood.

An edge has one sure outcome with probability `SURE`, and else a Dirichlet(1/2) distribution
over the outcomes that its letter has anywhere. Each symbol has a habit, which is either to leave
the state as it is or to lead to one state. It follows that in half of the states, and in the
others may lead anywhere.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.learning.merge.tree import PrefixTree
from prm_gym.machine.traces import Traces

SURE = 0.7
STATE_COST = 1.0
TABULATED = 256


class Alphabet(NamedTuple):
    """The symbols, grouped by letter for compiled code.

    Attributes:
        letter_of: Each symbol's letter.
        terminates: Whether each symbol ends the episode.
        outcomes: The symbols of letter `x` are `outcomes[first[x]:first[x + 1]]`.
        first: See `outcomes`.
        unanimous: By letter and count, the fit of that many samples that all agree.
    """

    letter_of: np.ndarray
    terminates: np.ndarray
    outcomes: np.ndarray
    first: np.ndarray
    unanimous: np.ndarray

    @staticmethod
    def of(traces: Traces) -> "Alphabet":
        """The alphabet of the symbols that occur in some traces."""
        occurring = np.flatnonzero(np.bincount(traces.steps))
        outcomes = occurring[np.argsort(traces.letter_of[occurring], kind="stable")]
        first = np.searchsorted(traces.letter_of[outcomes], np.arange(len(traces.letters) + 1))
        unanimous = np.array([_unanimous(max(kinds, 1)) for kinds in np.diff(first).tolist()])
        return Alphabet(traces.letter_of, traces.terminates, outcomes, first, unanimous)


@cache
def _unanimous(kinds: int) -> np.ndarray:
    before = np.arange(TABULATED - 1)
    by_chance = np.cumprod((before + 0.5) / (before + kinds / 2))
    return np.log([1, *(SURE / kinds + (1 - SURE) * by_chance)])


@compiled
def edge_fit(
    counts: np.ndarray, letter: int, outcomes: np.ndarray, first: np.ndarray, unanimous: np.ndarray
) -> float:
    """The log marginal likelihood of one letter's share of `counts`, which is by symbol."""
    total = largest = 0
    for index in range(first[letter], first[letter + 1]):
        count = counts[outcomes[index]]
        total += count
        if count > largest:
            largest = count
    if total == largest:
        return unanimous[letter, total if total < TABULATED else TABULATED - 1]
    half = (first[letter + 1] - first[letter]) / 2
    fit = math.log(1 - SURE) + math.lgamma(half) - math.lgamma(total + half)
    for index in range(first[letter], first[letter + 1]):
        if counts[outcomes[index]]:
            fit += math.lgamma(counts[outcomes[index]] + 0.5) - math.log(math.pi) / 2
    return fit


@compiled
def state_fit(
    counts: np.ndarray, outcomes: np.ndarray, first: np.ndarray, unanimous: np.ndarray
) -> float:
    """The log marginal likelihood of one state's counts."""
    fit = 0.0
    for letter in range(len(first) - 1):
        if first[letter + 1] - first[letter] > 1:
            fit += edge_fit(counts, letter, outcomes, first, unanimous)
    return fit


@compiled
def log_prior(table: np.ndarray, counts: np.ndarray, terminates: np.ndarray) -> float:
    """The log prior of the states and successors that the counts make use of."""
    states = 1
    for state in range(1, len(table)):
        for symbol in range(len(terminates)):
            if counts[state, symbol]:
                states += 1
                break
    usual, unusual = math.log(0.5 + 0.5 / states), math.log(0.5 / states)
    prior = -STATE_COST * states
    for symbol in range(len(terminates)):
        if terminates[symbol]:
            continue
        favourite = lead = used = staying = following = 0
        for state in range(len(table)):  # Boyer and Moore's majority vote.
            if counts[state, symbol]:
                favourite = favourite if lead else table[state, symbol]
                lead += 1 if table[state, symbol] == favourite else -1
        for state in range(len(table)):
            if counts[state, symbol]:
                used += 1
                staying += table[state, symbol] == state
                following += table[state, symbol] == favourite
        prior += used * unusual
        prior += max(staying * (usual - unusual), following * (usual - unusual) + unusual)
    return prior


class Parse(NamedTuple):
    """A prefix tree run through a structure.

    Attributes:
        table: The successors, by state and symbol.
        states: For each node, the state after it.
        counts: By state and symbol.
        fits: Each state's log marginal likelihood.
        score: The fits and the log prior together.
    """

    table: np.ndarray
    states: np.ndarray
    counts: np.ndarray
    fits: np.ndarray
    score: float


def parse(table: np.ndarray, tree: PrefixTree, alphabet: Alphabet) -> Parse:
    """Run the tree through a structure, and score it."""
    states = np.zeros(len(tree.parent), dtype=np.int32)
    counts, fits = np.zeros(table.shape, dtype=np.int64), np.zeros(len(table))
    score = _parse(table, *tree[:3], *alphabet[1:], states, counts, fits)
    return Parse(table, states, counts, fits, score)


@compiled
def _parse(
    table: np.ndarray,
    parent: np.ndarray,
    symbol: np.ndarray,
    weight: np.ndarray,
    terminates: np.ndarray,
    outcomes: np.ndarray,
    first: np.ndarray,
    unanimous: np.ndarray,
    states: np.ndarray,
    counts: np.ndarray,
    fits: np.ndarray,
) -> float:
    for node in range(1, len(parent)):
        before = states[parent[node]]
        counts[before, symbol[node]] += weight[node]
        states[node] = table[before, symbol[node]]
    score = log_prior(table, counts, terminates)
    for state in range(len(table)):
        fits[state] = state_fit(counts[state], outcomes, first, unanimous)
        score += fits[state]
    return score


def tidied(parsed: Parse, tree: PrefixTree, alphabet: Alphabet) -> Parse:
    """The same structure without unused states, and with unused and final symbols staying."""
    used = parsed.counts.sum(axis=1) > 0
    used[0] = True
    leads_on = (parsed.counts > 0) & ~alphabet.terminates & used[parsed.table]
    table = np.where(leads_on, parsed.table, np.arange(len(used))[:, None])
    table = (np.cumsum(used) - 1)[table[used]].astype(np.int32)
    return parsed if np.array_equal(table, parsed.table) else parse(table, tree, alphabet)
