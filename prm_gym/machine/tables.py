"""The one rule for stepping a machine, compiled to tables as label sets are met."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from prm_gym.machine.cases import Guards, first_that_holds
from prm_gym.machine.guards import names
from prm_gym.machine.labels import NO_LABELS, Labels, as_labels

if TYPE_CHECKING:
    from prm_gym.machine.prm import PRM

# An env with many independent propositions may never repeat a label set.
MAX_REMEMBERED = 200_000
FEW_LABELS, MANY_LABELS = 2, 8

Move = tuple[int, float, bool]
"""The next state's index, the reward, and whether that state is terminal."""


class Branch:
    """The distribution over moves that one guard of one state leads to."""

    __slots__ = ("moves", "probabilities", "sure", "thresholds")

    def __init__(self, chances: dict[Move, float]) -> None:
        total = math.fsum(chances.values())
        self.moves = tuple(chances)
        self.probabilities = tuple(p / total for p in chances.values())
        self.thresholds = tuple(accumulate(self.probabilities[:-1]))
        self.sure = self.moves[0] if len(self.moves) == 1 else None


class DenseTables(NamedTuple):
    """A machine over a fixed list of label sets, as arrays for compiled code.

    With `b = branch[state, letter]`, the outcomes are rows `first[b]:first[b + 1]` of
    `probability`, `target` and `reward`. `terminal` and `accepting` have a flag a state.
    """

    branch: np.ndarray
    first: np.ndarray
    probability: np.ndarray
    target: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    accepting: np.ndarray


class Tables:
    """A machine by state index. Get it as `machine.tables`, which is built once.

    Attributes:
        guards: For each state, its guards in order.
        branches: For each state, a branch for each guard and a last one for "none holds".
        idle: For each state, its move on a step without labels, or None if that is by chance.
            Most steps have none, so hot loops look here before they call `step`.
    """

    def __init__(self, machine: PRM) -> None:
        self.machine = machine
        self.names = machine.states
        self.index = {name: index for index, name in enumerate(machine.states)}
        self.initial = self.index[machine.initial]
        self.terminal = [name in machine.terminal for name in machine.states]
        self.accepting = [name in machine.accepting for name in machine.states]
        self.guards = [tuple(rule.guard for rule in machine.rules(name)) for name in machine.states]
        self.branches = [self._branches_of(name) for name in machine.states]
        # States with the same guards share what is known about them.
        shared: dict[Guards, tuple[dict[Labels, int], Labels]] = {
            guards: ({}, frozenset(names(("or", *guards)))) for guards in set(self.guards)
        }
        self._fired, self._mentioned = zip(*map(shared.get, self.guards), strict=True)
        self._remembered = 0
        self.idle = [self.branch(state, NO_LABELS).sure for state in range(len(self.names))]
        self._dense: tuple[tuple[Labels, ...], DenseTables] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.machine, "tables")

    def _branches_of(self, name: str) -> list[Branch]:
        branches = []
        for rule in self.machine.rules(name):
            chances: dict[Move, float] = {}
            for edge in (self.machine.edges[index] for index in rule.edges):
                if edge.p > 0:
                    target = self.index[edge.target]
                    move = (target, edge.reward, self.terminal[target])
                    chances[move] = chances.get(move, 0.0) + edge.p
            branches.append(Branch(chances))
        state = self.index[name]
        return [*branches, Branch({(state, 0.0, self.terminal[state]): 1.0})]

    def branch(self, state: int, labels: Labels) -> Branch:
        """What `state` does on `labels`: the first guard that holds fires, or else it stays."""
        fired = self._fired[state].get(labels)
        return self.branches[state][self._fire(state, labels) if fired is None else fired]

    def _fire(self, state: int, labels: Labels) -> int:
        """Which guard fires on a label set that has not been met, remembered for next time."""
        known = self._fired[state]
        if len(labels) > FEW_LABELS:
            # Large sets rarely recur, but the part that the guards mention does.
            labels = labels & self._mentioned[state]
            if (fired := known.get(labels)) is not None:
                return fired
        else:
            as_labels(labels)
        fired = first_that_holds(self.guards[state], labels)
        if self._remembered < MAX_REMEMBERED and len(labels) <= MANY_LABELS:
            known[labels], self._remembered = fired, self._remembered + 1
        return fired

    def step(self, state: int, labels: Labels, rng: np.random.Generator) -> Move:
        """Sample one move. A sure move draws nothing from `rng`."""
        fired = self._fired[state].get(labels)
        branch = self.branches[state][self._fire(state, labels) if fired is None else fired]
        return branch.sure or branch.moves[bisect(branch.thresholds, rng.random())]

    def dense(self, letters: Sequence[Labels]) -> DenseTables:
        """The machine over these label sets, numbered by their place in `letters`."""
        letters = tuple(letters)
        if self._dense is None or self._dense[0] != letters:
            self._dense = letters, self._compile(letters)
        return self._dense[1]

    def numbered(self, fired: Mapping[Guards, Sequence[int]]) -> np.ndarray:
        """`DenseTables.branch`, from the guard that fires in each list of guards on each letter."""
        offsets = np.cumsum([0, *map(len, self.branches[:-1])])
        return (offsets[:, None] + [fired[guards] for guards in self.guards]).astype(np.int32)

    def _compile(self, letters: Sequence[Labels]) -> DenseTables:
        fired = {
            guards: [first_that_holds(guards, letter) for letter in letters]
            for guards in set(self.guards)
        }
        flat = [branch for branches in self.branches for branch in branches]
        moves = [move for branch in flat for move in branch.moves]
        return DenseTables(
            branch=self.numbered(fired),
            first=np.cumsum([0, *(len(branch.moves) for branch in flat)], dtype=np.int32),
            probability=np.array([p for branch in flat for p in branch.probabilities]),
            target=np.array([move[0] for move in moves], dtype=np.int32),
            reward=np.array([move[1] for move in moves]),
            terminal=np.array(self.terminal),
            accepting=np.array(self.accepting),
        )
