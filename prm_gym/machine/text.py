"""A machine as rules that a person can read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from prm_gym.errors import printable
from prm_gym.machine.edges import Edge
from prm_gym.machine.guards import written

if TYPE_CHECKING:
    from prm_gym.machine.prm import PRM


def as_rules(machine: PRM, notes: Mapping[int, str] | None = None) -> str:
    """One block a state, one line an edge; `notes` adds remarks to edges, by index.

    >>> from prm_gym import PRM
    >>> edges = [Edge("out", "door", "in", 1, p=0.8), Edge("out", "door", "out", p=0.2)]
    >>> print(as_rules(PRM(edges, "out", terminal=["in"], accepting=["in"])))
    In out (the start):
      if door: with probability 0.8, pay 1 and succeed (in)
               with probability 0.2, stay
    """
    lines = []
    for state in (state for state in machine.states if state not in machine.terminal):
        marks = [
            *(["the start"] if state == machine.initial else []),
            *(["a success"] if state in machine.accepting else []),
        ]
        lines.append(f"In {state} ({', '.join(marks)}):" if marks else f"In {state}:")
        for place, rule in enumerate(machine.rules(state)):
            if rule.guard is True:
                condition = "  otherwise:" if place else "  always:"
            else:
                condition = f"  {'else if' if place else 'if'} {written(rule.guard)}:"
            for index in rule.edges:
                note = f"  [{notes[index]}]" if notes and index in notes else ""
                lines.append(f"{condition} {_effect(machine, machine.edges[index])}{note}")
                condition = " " * len(condition)
        if not machine.rules(state):
            lines.append("  always: stay")
    return "\n".join(map(printable, lines))


def _effect(machine: PRM, edge: Edge) -> str:
    if edge.target in machine.terminal:
        move = f"{'succeed' if edge.target in machine.accepting else 'end'} ({edge.target})"
    else:
        move = "stay" if edge.target == edge.source else f"go to {edge.target}"
    chance = f"with probability {edge.p:.4g}, " if edge.p != 1 else ""
    return f"{chance}pay {edge.reward:g} and {move}" if edge.reward else chance + move
