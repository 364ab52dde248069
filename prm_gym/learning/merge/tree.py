"""The prefix tree of some traces, in which episodes that begin alike share their nodes."""

from typing import NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.machine.traces import Traces

MAX_NODES = 1_000_000


class PrefixTree(NamedTuple):
    """Nodes in depth-first order. Node 0 is the root; each other is one step of some episodes.

    Attributes:
        parent: The node before.
        symbol: The step that leads from the parent to the node.
        weight: How many episodes pass through the node.
        end: The node's subtree is `node:end[node]`.
    """

    parent: np.ndarray
    symbol: np.ndarray
    weight: np.ndarray
    end: np.ndarray


def prefix_tree(traces: Traces, max_nodes: int = MAX_NODES) -> PrefixTree:
    """The tree of all episodes, or of as many, spread evenly, as fit in `max_nodes`.

    >>> a, b = ({"a"}, 0, False), ({"b"}, 0, False)
    >>> prefix_tree(Traces.from_episodes([[a, a], [b], [a, b]])).weight.tolist()
    [3, 2, 1, 1, 1]
    """
    order = np.arange(len(traces))
    if len(traces.steps) >= max_nodes:
        order = np.argsort(order * (5**0.5 - 1) / 2 % 1)
    grown = np.zeros((5, min(len(traces.steps) + 1, max_nodes)), dtype=np.int32)
    size = _grow(traces.steps, traces.starts, order, *grown)
    tree = np.zeros((4, size), dtype=np.int32)
    _renumber(*grown, *tree)
    return PrefixTree(*tree)


@compiled
def _grow(
    steps: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    parent: np.ndarray,
    symbol: np.ndarray,
    weight: np.ndarray,
    child: np.ndarray,
    sibling: np.ndarray,
) -> int:
    """Insert episodes, numbering nodes as they are made; return how many there are."""
    size = 1
    for episode in order:
        node = 0
        weight[0] += 1
        for step in range(starts[episode], starts[episode + 1]):
            found = child[node]
            while found and symbol[found] != steps[step]:
                found = sibling[found]
            if not found:
                if size == len(parent):
                    return size
                found, size = size, size + 1
                parent[found], symbol[found] = node, steps[step]
                sibling[found], child[node] = child[node], found
            node = found
            weight[node] += 1
    return size


@compiled
def _renumber(
    old_parent: np.ndarray,
    old_symbol: np.ndarray,
    old_weight: np.ndarray,
    below: np.ndarray,
    new: np.ndarray,
    parent: np.ndarray,
    symbol: np.ndarray,
    weight: np.ndarray,
    end: np.ndarray,
) -> None:
    """Copy the nodes into depth-first order. `below` and `new` are scratch space."""
    for node in range(len(parent)):
        below[node] = 1
    for node in range(len(parent) - 1, 0, -1):
        below[old_parent[node]] += below[node]
    new[0], end[0], weight[0] = 0, 1, old_weight[0]
    for node in range(1, len(parent)):
        # Until all its children are placed, a node's `end` is where the next one goes.
        above = new[old_parent[node]]
        new[node] = place = end[above]
        end[above] += below[node]
        parent[place], symbol[place], weight[place] = above, old_symbol[node], old_weight[node]
        end[place] = place + 1
