"""Conversion to a reward-deterministic machine, whose states are the original's beliefs."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

from prm_gym.errors import MachineError
from prm_gym.machine.belief import Belief, fingerprint, forecast_on, normalised
from prm_gym.machine.cases import cases
from prm_gym.machine.edges import Edge
from prm_gym.machine.guards import joined, written
from prm_gym.machine.labels import Labels
from prm_gym.machine.tables import Tables

if TYPE_CHECKING:
    from prm_gym.machine.prm import PRM

# A weight this small is on its way to underflow, which would fake a finite machine.
VANISHING = 1e-200


def determinise(machine: PRM, max_states: int) -> PRM:
    """Explore the beliefs that labels, rewards and endings can lead to, and minimise."""
    machine = machine.minimised()
    tables = machine.tables
    beliefs: dict[str, Belief] = {}
    names: dict[Hashable, str] = {}
    pending: list[str] = []

    def name_of(belief: Belief) -> str:
        key = fingerprint(belief)
        if key not in names:
            if len(names) == max_states or min(belief.values()) < VANISHING:
                raise MachineError(
                    f"no reward-deterministic machine was found within the limit of {max_states:,} "
                    "states: rewards may never pin down the hidden state. If they do, raise "
                    "max_states"
                )
            name = stem = "|".join(machine.states[state] for state in sorted(belief))
            while name in beliefs:
                name = f"{stem} #{len(names)}" if name == stem else name + "'"
            names[key], beliefs[name] = name, belief
            pending.append(name)
        return names[key]

    initial, edges = name_of({tables.initial: 1.0}), []
    for source in pending:
        if tables.terminal[next(iter(beliefs[source]))]:
            continue
        for when, labels in _joint_guards(tables, beliefs[source]):
            for (reward, _), weights in forecast_on(tables, beliefs[source], labels).items():
                p, belief = normalised(weights)
                edges.append(Edge(source, when, name_of(belief), reward, p))

    def wholly(flags: list[bool]) -> list[str]:
        return [name for name, belief in beliefs.items() if all(flags[state] for state in belief)]

    return machine.replaced(
        edges=edges,
        initial=initial,
        terminal=wholly(tables.terminal),
        accepting=wholly(tables.accepting),
        states=pending,
    ).minimised()


def _joint_guards(tables: Tables, belief: Belief) -> Iterator[tuple[str, Labels]]:
    """Guards that tell apart all that the belief's states do, each with a label set.

    In lexicographic order the first conjunction that holds is that of each state's first
    guard that holds, so no negations are needed.
    """
    lists = tuple(dict.fromkeys(tables.guards[state] for state in sorted(belief)))
    for case in cases(lists):
        fired = (guards[i] for guards, i in zip(lists, case.fired, strict=True) if i < len(guards))
        yield written(joined("and", fired)), case.example
