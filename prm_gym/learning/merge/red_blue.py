"""Red-blue state merging: a structure from nothing but the prefix tree.

Red nodes are the states so far. The most visited child of a red node, which is blue, is
folded into the red node whose future agrees best with its own, or turns red if none agrees.
"""

import math

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.merge.score import Alphabet, edge_fit
from prm_gym.learning.merge.tree import PrefixTree

CONFLICT = -4.0
"""The log Bayes factor at which one edge alone refuses a merge."""

HOPELESS = -12.0
"""The running evidence at which a comparison is given up."""

# Rows of the graph. Edge i starts as the edge into node i, and 0 stands for no edge.
FIRST, NEXT, TARGET, SYMBOL, WEIGHT = range(5)


def merged(
    tree: PrefixTree, alphabet: Alphabet, max_states: int, min_evidence: float = -2.0
) -> np.ndarray:
    """The table of successors that merging arrives at.

    Args:
        tree: The data.
        alphabet: Its symbols.
        max_states: With this many states, every blue node is merged somewhere.
        min_evidence: The log Bayes factor that a merge needs. Above 0, nodes are merged
            only on evidence that they agree.
    """
    size = len(tree.parent)
    nodes = np.arange(size, dtype=np.int32)
    first = np.where(tree.end > nodes + 1, nodes + 1, 0)
    following = np.where(tree.end < tree.end[tree.parent], tree.end, 0)
    graph = np.stack([first, following, nodes, tree.symbol, tree.weight], axis=1).astype(np.int32)
    table = Hypothesis(np.zeros((max_states, 0), np.int32)).table(len(alphabet.letter_of))
    states = _merge(
        graph,
        table,
        min_evidence,
        np.zeros(max_states, dtype=np.int64),
        np.full(size, -1, dtype=np.int32),
        np.zeros((size, 2), dtype=np.int32),
        np.zeros((3, len(alphabet.letter_of)), dtype=np.int64),
        alphabet.letter_of,
        *alphabet[1:],
    )
    return table[:states].copy()


@compiled
def _merge(
    graph: np.ndarray,
    table: np.ndarray,
    min_evidence: float,
    reds: np.ndarray,
    state_of: np.ndarray,
    stack: np.ndarray,
    scratch: np.ndarray,
    letter_of: np.ndarray,
    terminates: np.ndarray,
    outcomes: np.ndarray,
    first: np.ndarray,
    unanimous: np.ndarray,
) -> int:
    """Fill `table`, and return the number of states."""
    states, state_of[0] = 1, 0
    while True:
        edge = source = 0
        for state in range(states):
            other = graph[reds[state], FIRST]
            while other:
                blue = state_of[graph[other, TARGET]] < 0 and not terminates[graph[other, SYMBOL]]
                if blue and (not edge or graph[other, WEIGHT] > graph[edge, WEIGHT]):
                    edge, source = other, state
                other = graph[other, NEXT]
        if not edge:
            return states
        node = graph[edge, TARGET]
        best, most = (states, min_evidence) if states < len(reds) else (source, -math.inf)
        for state in range(states):
            graph[edge, TARGET] = reds[state]
            stack[0, 0], stack[0, 1] = reds[state], node
            evidence = _evidence(graph, stack, scratch, letter_of, outcomes, first, unanimous)
            if state == source and evidence > min_evidence:
                evidence += math.log(states + 1)  # The prior's liking for staying.
            if evidence > most:
                best, most = state, evidence
        table[source, graph[edge, SYMBOL]] = best
        if best == states:
            reds[states], state_of[node] = node, states
            states += 1
        graph[edge, TARGET] = reds[best]
        if reds[best] != node:
            stack[0, 0], stack[0, 1] = reds[best], node
            _fold(graph, stack)


@compiled
def _evidence(
    graph: np.ndarray,
    stack: np.ndarray,
    scratch: np.ndarray,
    letter_of: np.ndarray,
    outcomes: np.ndarray,
    first: np.ndarray,
    unanimous: np.ndarray,
) -> float:
    """The log Bayes factor for the pair of nodes on the stack having one future."""
    ours, theirs, both = scratch[0], scratch[1], scratch[2]
    depth, total = 1, 0.0
    while depth:
        depth -= 1
        kept, folded = stack[depth, 0], stack[depth, 1]
        edge = graph[folded, FIRST]
        while edge:
            letter = letter_of[graph[edge, SYMBOL]]
            leads = _gather(graph, folded, letter, theirs, letter_of, outcomes, first) == edge
            if leads and first[letter + 1] - first[letter] > 1:
                _gather(graph, kept, letter, ours, letter_of, outcomes, first)
                for index in range(first[letter], first[letter + 1]):
                    both[outcomes[index]] = ours[outcomes[index]] + theirs[outcomes[index]]
                factor = edge_fit(both, letter, outcomes, first, unanimous)
                factor -= edge_fit(ours, letter, outcomes, first, unanimous)
                factor -= edge_fit(theirs, letter, outcomes, first, unanimous)
                total += factor
                if factor < CONFLICT or total < HOPELESS:
                    return -math.inf
            twin = _find(graph, kept, graph[edge, SYMBOL])
            if twin:
                stack[depth, 0], stack[depth, 1] = graph[twin, TARGET], graph[edge, TARGET]
                depth += 1
            edge = graph[edge, NEXT]
    return total


@compiled
def _gather(
    graph: np.ndarray,
    node: int,
    letter: int,
    counts: np.ndarray,
    letter_of: np.ndarray,
    outcomes: np.ndarray,
    first: np.ndarray,
) -> int:
    """Put a node's counts for one letter in `counts`; return the last edge with that letter."""
    for index in range(first[letter], first[letter + 1]):
        counts[outcomes[index]] = 0
    edge, last = graph[node, FIRST], 0
    while edge:
        if letter_of[graph[edge, SYMBOL]] == letter:
            counts[graph[edge, SYMBOL]], last = graph[edge, WEIGHT], edge
        edge = graph[edge, NEXT]
    return last


@compiled
def _find(graph: np.ndarray, node: int, symbol: int) -> int:
    edge = graph[node, FIRST]
    while edge and graph[edge, SYMBOL] != symbol:
        edge = graph[edge, NEXT]
    return edge


@compiled
def _fold(graph: np.ndarray, stack: np.ndarray) -> None:
    """Add the subtree of the second node on the stack to the graph at the first."""
    depth = 1
    while depth:
        depth -= 1
        kept, edge = stack[depth, 0], graph[stack[depth, 1], FIRST]
        while edge:
            following = graph[edge, NEXT]
            twin = _find(graph, kept, graph[edge, SYMBOL])
            if twin:
                graph[twin, WEIGHT] += graph[edge, WEIGHT]
                stack[depth, 0], stack[depth, 1] = graph[twin, TARGET], graph[edge, TARGET]
                depth += 1
            else:
                graph[edge, NEXT], graph[kept, FIRST] = graph[kept, FIRST], edge
            edge = following
