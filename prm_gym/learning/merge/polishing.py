"""Local search over structures: redirect a successor, merge two states, or split one.

A change alters the parse only from the nodes where it applies until the two parses meet
again, and most changes contradict the data within a few nodes. So a change costs far less to
weigh than a parse, and only the promising ones are then scored in full.
"""

import math

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.learning.merge.score import Alphabet, Parse, log_prior, parse, state_fit, tidied
from prm_gym.learning.merge.tree import PrefixTree

# A change is a row of (kind, state, symbol, target).
REDIRECT = 0  # After the symbol, the state goes to the target.
MERGE = 1  # The target takes the state's place.
SPLIT = 2  # After the symbol, the state goes to a copy of its successor...
LASTING_SPLIT = 3  # ...which also stays wherever the successor stays.

GIVE_UP = 14.0
"""A change is dropped once it has lost this many nats, plus twice what it has won."""

HOPE = 2.0
"""How many more sweeps like its last a structure is given to catch up with a rival."""

MAX_SWEEPS = 100
EPSILON = 1e-6


def polished(
    start: Parse, tree: PrefixTree, alphabet: Alphabet, max_states: int, rival: float = -math.inf
) -> Parse:
    """Make changes until none improves the score, or the `rival` score is out of reach."""
    best = start
    for _ in range(MAX_SWEEPS):
        better = _improved(best, _simplifications(best, alphabet), tree, alphabet)
        if better is best and len(best.table) < max_states:
            better = _improved(best, splits(best, alphabet), tree, alphabet)
        if better is best:
            break
        gain, best = better.score - best.score, tidied(better, tree, alphabet)
        if best.score + HOPE * (gain + GIVE_UP) < rival:
            break
    return best


def redirections(parsed: Parse, alphabet: Alphabet) -> np.ndarray:
    """Every change of one successor that the data use."""
    others = parsed.table[:, :, None] != np.arange(len(parsed.table))
    used = (parsed.counts > 0) & ~alphabet.terminates
    return _changes(REDIRECT, *np.nonzero(used[:, :, None] & others))


def _simplifications(parsed: Parse, alphabet: Alphabet) -> np.ndarray:
    """Every merge and redirection."""
    pairs = ~np.eye(len(parsed.table), dtype=bool)
    pairs[0] = False
    states, targets = np.nonzero(pairs)
    return np.concatenate([_changes(MERGE, states, 0, targets), redirections(parsed, alphabet)])


def splits(parsed: Parse, alphabet: Alphabet) -> np.ndarray:
    """Every split of a state behind one successor that the data use."""
    states, symbols = np.nonzero((parsed.counts > 0) & ~alphabet.terminates)
    targets = parsed.table[states, symbols]
    return np.concatenate([_changes(k, states, symbols, targets) for k in (SPLIT, LASTING_SPLIT)])


def _changes(
    kind: int, states: np.ndarray, symbols: np.ndarray | int, targets: np.ndarray
) -> np.ndarray:
    changes = np.empty((len(states), 4), dtype=np.int64)
    changes[:, 0], changes[:, 1], changes[:, 2], changes[:, 3] = kind, states, symbols, targets
    return changes


def _improved(parsed: Parse, changes: np.ndarray, tree: PrefixTree, alphabet: Alphabet) -> Parse:
    """Make the promising changes, best first, if each still helps after those before it."""
    gains = weighed(parsed, changes, tree, alphabet).sum(axis=1)
    promising = np.flatnonzero(gains > EPSILON)
    tried = set()
    for change in changes[promising[np.argsort(-gains[promising], kind="stable")]]:
        kind, state, symbol, target = change.tolist()
        # Splits of one state mostly compete to explain the same thing.
        subject = (kind, state, symbol) if kind < SPLIT else target
        if subject in tried:
            continue
        tried.add(subject)
        table = np.concatenate([parsed.table, parsed.table[:1]])
        _apply(table, parsed.counts, change)
        candidate = parse(table if kind >= SPLIT else table[:-1], tree, alphabet)
        if candidate.score > parsed.score + EPSILON:
            parsed = candidate
    return parsed


def weighed(parsed: Parse, changes: np.ndarray, tree: PrefixTree, alphabet: Alphabet) -> np.ndarray:
    """For each change, its gain in fit and its gain in prior; -inf if it is plainly bad."""
    states, symbols = parsed.table.shape
    spare = np.zeros((1, symbols), dtype=np.int64)  # The row of a split's new state.
    table = np.concatenate([parsed.table, spare], dtype=np.int32)
    counts = np.concatenate([parsed.counts, spare])
    # How much rarer an outcome is than its edge's commonest; 0 on an edge never seen.
    commonest = np.zeros((states + 1, len(alphabet.unanimous)), dtype=np.int64)
    np.maximum.at(commonest.T, alphabet.letter_of, counts.T)
    surprise = np.log((commonest[:, alphabet.letter_of] + 0.1) / (counts + 0.1))
    # The nodes where a change applies: those of one successor, or those that reach one state.
    sites = np.zeros(2 * len(tree.parent), dtype=np.int32)
    bounds = np.zeros(states * symbols + states + 2, dtype=np.int64)
    _sort_sites(tree.parent, tree.symbol, parsed.states, table, sites, bounds)
    gains = np.full((len(changes), 2), -math.inf)
    visited, stack = np.full_like(tree.end, -1), np.empty((len(tree.end), 2), dtype=np.int32)
    work = table.copy(), counts.copy(), visited, stack
    before = table, counts, parsed.states, np.append(parsed.fits, 0)
    _weigh(changes, gains, sites, bounds, surprise, *before, *work, *tree, *alphabet[1:])
    return gains


@compiled
def _apply(table: np.ndarray, counts: np.ndarray, change: np.ndarray) -> None:
    """Make a change in a table whose last row is spare."""
    kind, state, symbol, target = change[0], change[1], change[2], change[3]
    spare = len(table) - 1
    if kind == REDIRECT:
        table[state, symbol] = target
    elif kind == MERGE:
        for other in range(table.shape[1]):
            if counts[state, other] and not counts[target, other]:
                table[target, other] = table[state, other]
            for source in range(spare):
                if table[source, other] == state:
                    table[source, other] = target
    else:
        for other in range(table.shape[1]):
            stays = kind == LASTING_SPLIT and table[target, other] == target
            table[spare, other] = spare if stays else table[target, other]
        table[state, symbol] = spare
        if state == target:
            table[spare, symbol] = spare


@compiled
def _sort_sites(
    parent: np.ndarray,
    symbol: np.ndarray,
    states: np.ndarray,
    table: np.ndarray,
    sites: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """A counting sort of the nodes by (state before, symbol), and then by state after."""
    symbols = table.shape[1]
    offset = (len(table) - 1) * symbols
    for node in range(1, len(parent)):
        bounds[states[parent[node]] * symbols + symbol[node] + 2] += 1
        bounds[offset + states[node] + 2] += 1
    for group in range(1, len(bounds)):
        bounds[group] += bounds[group - 1]
    for node in range(1, len(parent)):
        for group in (states[parent[node]] * symbols + symbol[node], offset + states[node]):
            sites[bounds[group + 1]] = node
            bounds[group + 1] += 1


@compiled
def _weigh(
    changes: np.ndarray,
    gains: np.ndarray,
    sites: np.ndarray,
    bounds: np.ndarray,
    surprise: np.ndarray,
    table: np.ndarray,
    counts: np.ndarray,
    states: np.ndarray,
    fits: np.ndarray,
    new_table: np.ndarray,
    new_counts: np.ndarray,
    visited: np.ndarray,
    stack: np.ndarray,
    parent: np.ndarray,
    symbol: np.ndarray,
    weight: np.ndarray,
    end: np.ndarray,
    terminates: np.ndarray,
    outcomes: np.ndarray,
    first: np.ndarray,
    unanimous: np.ndarray,
) -> None:
    spare, symbols = len(table) - 1, table.shape[1]
    prior = log_prior(table, counts, terminates)
    for index in range(len(changes)):
        kind, state = changes[index, 0], changes[index, 1]
        _apply(new_table, counts, changes[index])
        group = spare * symbols + state if kind == MERGE else state * symbols + changes[index, 2]
        lost = won = 0.0
        for site in sites[bounds[group] : bounds[group + 1]]:
            if lost > GIVE_UP + 2 * won:
                break
            stack[0, 0], stack[0, 1] = site, states[parent[site]]
            depth = int(visited[site] != index)
            while depth and lost <= GIVE_UP + 2 * won:
                depth -= 1
                node, new = stack[depth, 0], stack[depth, 1]
                old, step, visited[node] = states[parent[node]], symbol[node], index
                new_counts[old, step] -= weight[node]
                new_counts[new, step] += weight[node]
                if kind < SPLIT:
                    loss = surprise[new, step] - surprise[old, step]
                    lost, won = lost + max(loss, 0.0), won + max(-loss, 0.0)
                child = node + 1 if new_table[new, step] != states[node] else end[node]
                while child < end[node]:
                    stack[depth, 0], stack[depth, 1] = child, new_table[new, step]
                    depth, child = depth + 1, end[child]
        if lost <= GIVE_UP + 2 * won:
            gains[index, 0] = 0.0
            gains[index, 1] = log_prior(new_table, new_counts, terminates) - prior
            for row in range(spare + 1):
                for step in range(symbols):
                    if new_counts[row, step] != counts[row, step]:
                        fit = state_fit(new_counts[row], outcomes, first, unanimous)
                        gains[index, 0] += fit - fits[row]
                        break
        for row in range(spare + 1):
            for step in range(symbols):
                new_table[row, step], new_counts[row, step] = table[row, step], counts[row, step]
