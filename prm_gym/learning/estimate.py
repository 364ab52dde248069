"""From counts to a `PRM` with readable guards, and the evidence for each of its edges."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from prm_gym.learning.hypothesis import UNKNOWN
from prm_gym.learning.statistics import Counts, interval
from prm_gym.machine.edges import Edge
from prm_gym.machine.guards import written
from prm_gym.machine.labels import Labels
from prm_gym.machine.prm import PRM
from prm_gym.machine.short_guards import short_guard

END = "end"
FAILURE = "unknown"


class Evidence(NamedTuple):
    """How often an edge was taken, out of the times that its guard fired in its source."""

    edge: Edge
    taken: int
    total: int

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the edge's probability."""
        return interval(self.taken, self.total)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.taken:,} of {self.total:,}, p in {low:.3f}..{high:.3f}"


class Estimate(NamedTuple):
    """A machine made of counts.

    Attributes:
        machine: Its states are q0, q1, ... in breadth-first order, and `end`.
        evidence: One entry for each of `machine.edges`.
        visits: How often each (state, labels) pair was seen, also those that stay and pay 0.
    """

    machine: PRM
    evidence: tuple[Evidence, ...]
    visits: dict[tuple[str, Labels], int]


def estimate(counts: Counts) -> Estimate:
    """The machine whose probabilities are the shares counted. What was never seen stays."""
    names = _state_names(counts)
    letters = np.flatnonzero(counts.edges.any(axis=0)).tolist()
    letters.sort(key=lambda letter: sorted(counts.traces.letters[letter]))
    working = [state for state in names if state != UNKNOWN]
    evidence = tuple(e for state in working for e in _evidence_in(state, letters, counts, names))
    edges = [entry.edge for entry in evidence]
    terminal = [END] * any(edge.target == END for edge in edges)
    machine = PRM(edges, names[0], terminal, states=[*names.values(), *terminal])
    visits = {
        (names[state], counts.traces.letters[letter]): int(counts.edges[state, letter])
        for state in working
        for letter in letters
    }
    return Estimate(machine, evidence, visits)


def _state_names(counts: Counts) -> dict[int, str]:
    symbols = counts.traces.symbols
    by_name = sorted(range(len(symbols)), key=lambda s: (sorted(symbols[s].labels), symbols[s][1]))
    order, lost = [0], False
    for state in order:
        for symbol in by_name:
            if counts.outcomes[state, symbol] and not symbols[symbol].terminated:
                target = int(counts.successors[state, symbol])
                lost |= target == UNKNOWN
                if target != UNKNOWN and target not in order:
                    order.append(target)
    names = {state: f"q{place}" for place, state in enumerate(order)}
    return names | {UNKNOWN: FAILURE} if lost else names


def _evidence_in(
    state: int, letters: list[int], counts: Counts, names: dict[int, str]
) -> list[Evidence]:
    """One state's edges. Letters that surely do the same share a guard."""
    traces, source = counts.traces, names[state]
    moves: dict[Labels, dict[tuple[str, float], int]] = {traces.letters[x]: {} for x in letters}
    for symbol in np.flatnonzero(counts.outcomes[state]).tolist():
        labels, reward, terminated = traces.symbols[symbol]
        target = END if terminated else names[counts.successors[state, symbol]]
        moves[labels][target, reward] = int(counts.outcomes[state, symbol])
    groups: dict[object, list[Labels]] = {}
    for labels, taken in moves.items():
        if taken and list(taken) != [(source, 0)]:
            groups.setdefault(labels if len(taken) > 1 else next(iter(taken)), []).append(labels)
    evidence, left = [], list(moves)
    # A guard need not rule out what an earlier one has taken, so narrow ones go first.
    for group in sorted(groups.values(), key=lambda g: (not all(g), -max(map(len, g)))):
        left = [labels for labels in left if labels not in group]
        guard = written(short_guard(group, left))
        pooled = {move: sum(moves[labels][move] for labels in group) for move in moves[group[0]]}
        total = sum(pooled.values())
        for (target, reward), count in sorted(pooled.items(), key=lambda item: -item[1]):
            edge = Edge(source, guard, target, reward, count / total)
            evidence.append(Evidence(edge, count, total))
    return evidence
