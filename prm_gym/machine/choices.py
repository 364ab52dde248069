"""A state's rules in the form that edits and builders work on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from prm_gym.errors import MachineError
from prm_gym.machine.cases import dead_guards, example
from prm_gym.machine.edges import Edge, Outcome
from prm_gym.machine.guards import Formula, parse, written

if TYPE_CHECKING:
    from prm_gym.machine.prm import PRM


class Choice(NamedTuple):
    """A guard, and what can happen when it fires."""

    guard: Formula
    outcomes: Sequence[Outcome]


def surely(guard: Formula, target: str, reward: float) -> Choice:
    """A guard with one outcome."""
    return Choice(guard, [Outcome(1.0, target, reward)])


def checked_guard(when: str) -> Formula:
    """A guard that a user gave, which must be able to hold."""
    if not isinstance(when, str):
        raise MachineError(f"a guard is a string, such as 'a and not b', not {when!r}")
    if example(guard := parse(when)) is None:
        raise MachineError(f"the guard {when!r} can never fire: it is always false")
    return guard


def choices_of(machine: PRM, state: str) -> list[Choice]:
    """A state's rules in order."""
    return [
        Choice(guard, [_outcome(machine.edges[index]) for index in indices])
        for guard, indices in machine.rules(state)
    ]


def _outcome(edge: Edge) -> Outcome:
    return Outcome(edge.p, edge.target, edge.reward)


def edges_of(state: str, choices: Iterable[Choice]) -> list[Edge]:
    """The edges of a state's rules, without those that earlier ones keep from ever firing."""
    choices = list(choices)
    dead = dead_guards(tuple(choice.guard for choice in choices))
    return [
        Edge(state, written(guard), target, reward, p)
        for place, (guard, outcomes) in enumerate(choices)
        if place not in dead
        for p, target, reward in outcomes
    ]
