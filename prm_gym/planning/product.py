"""Model x machine, kept as its two factors: the product's matrix is never built."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from prm_gym.machine.prm import PRM
from prm_gym.machine.tables import Tables
from prm_gym.planning.model import TabularModel


class ProductTables(NamedTuple):
    """The arrays of a `TabularModel`, then those of a machine's `DenseTables`."""

    probability: np.ndarray
    next_state: np.ndarray
    letter: np.ndarray
    world_reward: np.ndarray
    world_ends: np.ndarray
    branch: np.ndarray
    first: np.ndarray
    chance: np.ndarray
    target: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    accepting: np.ndarray


def product_tables(model: TabularModel, machine: PRM, world_pays: bool = False) -> ProductTables:
    """The tables, in fixed types so that the kernels are compiled once."""
    return ProductTables(
        np.ascontiguousarray(model.probability, np.float64),
        np.ascontiguousarray(model.next_state, np.int32),
        np.ascontiguousarray(model.letter, np.int32),
        np.array(model.reward, np.float64) if world_pays else np.zeros(model.reward.shape),
        np.ascontiguousarray(model.ends, np.bool_),
        *machine.tables.dense(model.letters),
    )


@lru_cache(maxsize=16)
def solving_order(tables: Tables) -> tuple[np.ndarray, np.ndarray]:
    """The working states, each after those that it leads to, and where each group starts.

    A group is a set of states that lead to each other, and must be solved together.
    """
    successors = [
        sorted({move[0] for branch in branches for move in branch.moves})
        for branches in tables.branches
    ]
    groups = [group for group in _components(successors) if not tables.terminal[group[0]]]
    return np.concatenate(groups, dtype=np.int64), np.cumsum([0, *map(len, groups)])


def _components(successors: list[list[int]]) -> Iterator[list[int]]:
    """Kosaraju's strongly connected components: sinks first, each in finishing order."""
    predecessors: list[list[int]] = [[] for _ in successors]
    for state, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(state)
    seen: set[int] = set()
    finished = [s for root in range(len(successors)) for s in _finishing(root, successors, seen)]
    rank = {state: place for place, state in enumerate(finished)}
    seen = set()
    found = [list(_finishing(root, predecessors, seen)) for root in reversed(finished)]
    return (sorted(group, key=rank.__getitem__) for group in reversed(found) if group)


def _finishing(root: int, neighbours: list[list[int]], seen: set[int]) -> Iterator[int]:
    stack = [] if root in seen else [(root, iter(neighbours[root]))]
    seen.add(root)
    while stack:
        unseen = next((state for state in stack[-1][1] if state not in seen), None)
        if unseen is None:
            yield stack.pop()[0]
        else:
            seen.add(unseen)
            stack.append((unseen, iter(neighbours[unseen])))
