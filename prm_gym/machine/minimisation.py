"""Minimisation: the quotient of a machine under probabilistic bisimulation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from prm_gym.machine.cases import cases, example, fires
from prm_gym.machine.edges import Edge
from prm_gym.machine.guards import Formula, joined
from prm_gym.machine.tables import Branch, Tables

if TYPE_CHECKING:
    from prm_gym.machine.prm import PRM


def minimise(machine: PRM) -> PRM:
    """Merge states that act alike. Each class keeps the name and guards of its first state."""
    tables = machine.tables
    block = _Partition(tables, reachable(tables)).refined()
    leaders: dict[int, str] = {}
    for state in [tables.initial, *sorted(block)]:
        leaders.setdefault(block[state], machine.states[state])
    name_of = {state: leaders[number] for state, number in block.items()}
    kept = set(leaders.values())
    states = [name for name in machine.states if name in kept]
    return machine.replaced(
        edges=[edge for name in states for edge in _merged_edges(machine, name, name_of)],
        terminal=machine.terminal & kept,
        accepting=machine.accepting & kept,
        states=states,
    )


def reachable(tables: Tables) -> dict[int, set[int]]:
    """The states that can be reached, each with its predecessors."""
    predecessors: dict[int, set[int]] = {tables.initial: set()}
    pending = [tables.initial]
    while pending:
        state = pending.pop()
        for branch in tables.branches[state]:
            for target, _, _ in branch.moves:
                if target not in predecessors:
                    pending.append(target)
                predecessors.setdefault(target, set()).add(state)
    return predecessors


def _lumped(branch: Branch, block: dict[int, int] | dict[int, str]) -> dict[tuple, float]:
    """A branch as a distribution over (class of the target, reward)."""
    chances: dict[tuple, float] = defaultdict(float)
    for p, (target, reward, _) in zip(branch.probabilities, branch.moves, strict=True):
        chances[block[target], reward] += p
    return chances


def _merged_edges(machine: PRM, name: str, name_of: dict[int, str]) -> list[Edge]:
    """A state's edges, without those that only say "stay" where it would stay anyway."""
    state = machine.tables.index[name]
    guards, edges = machine.tables.guards[state], list[Edge]()
    later: list[Formula] = []
    for place, rule in reversed(list(enumerate(machine.rules(name)))):
        chances = _lumped(machine.tables.branches[state][place], name_of)
        if set(chances) == {(name, 0.0)}:
            shields = joined("and", [fires(guards, place), joined("or", later)])
            if example(shields) is None:
                continue
        later.append(rule.guard)
        when = machine.edges[rule.edges[0]].when
        edges[:0] = [Edge(name, when, to, paid, min(p, 1.0)) for (to, paid), p in chances.items()]
    return edges


class _Partition:
    """Splits classes of states until the members of each act alike.

    Only predecessors of states that changed class are looked at again, so a long chain
    takes linear time.
    """

    def __init__(self, tables: Tables, predecessors: dict[int, set[int]]) -> None:
        self.tables = tables
        self.predecessors = predecessors
        self.block = {s: 2 * tables.terminal[s] + tables.accepting[s] for s in predecessors}
        self.members = [{s for s in self.block if self.block[s] == kind} for kind in range(4)]

    def refined(self) -> dict[int, int]:
        doubtful = set(self.block)
        while doubtful:
            by_block = defaultdict(set)
            for state in doubtful:
                by_block[self.block[state]].add(state)
            # Every split is judged against the same classes, and only then applied.
            leaving = [group for item in by_block.items() for group in self._leavers(*item)]
            doubtful = set()
            for group in leaving:
                self.members[self.block[group[0]]].difference_update(group)
                self.block.update(dict.fromkeys(group, len(self.members)))
                self.members.append(set(group))
                doubtful.update(*(self.predecessors[state] for state in group))
        return self.block

    def _leavers(self, number: int, doubtful: set[int]) -> list[list[int]]:
        """The groups that leave a class. Its other members are known to agree."""
        settled = next((state for state in self.members[number] if state not in doubtful), None)
        if settled is None:
            return sorted(self._groups(doubtful), key=len)[:-1]
        return [group for group in self._groups([settled, *doubtful]) if group[0] != settled]

    def _groups(self, states: Iterable[int]) -> list[list[int]]:
        candidates: dict[Hashable, list[tuple[list[Hashable], list[int]]]] = defaultdict(list)
        for state in states:
            effects = [self._effect(branch) for branch in self.tables.branches[state]]
            possible = cases((self.tables.guards[state],))
            rivals = candidates[frozenset(effects[case.fired[0]] for case in possible)]
            for their_effects, group in rivals:
                together = cases((self.tables.guards[state], self.tables.guards[group[0]]))
                if all(effects[c.fired[0]] == their_effects[c.fired[1]] for c in together):
                    group.append(state)
                    break
            else:
                rivals.append((effects, [state]))
        return [group for rivals in candidates.values() for _, group in rivals]

    def _effect(self, branch: Branch) -> Hashable:
        return frozenset((move, f"{p:.10e}") for move, p in _lumped(branch, self.block).items())
