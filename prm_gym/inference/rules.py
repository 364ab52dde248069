"""An inferred structure as an ordinary machine, with names and guards that read well."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from prm_gym.inference.evidence import BLANK
from prm_gym.inference.structure import GOAL, TRAP, Structure
from prm_gym.machine.edges import Edge
from prm_gym.machine.guards import written
from prm_gym.machine.labels import Labels
from prm_gym.machine.prm import PRM
from prm_gym.machine.short_guards import short_guard

TERMINAL = ("done", "trap")
"""The names of `GOAL` and `TRAP`."""
STEP = 0.01
"""The reward that a cost of 1 takes away. Success pays 1."""


def as_machine(
    structure: Structure, letters: Sequence[Labels], names: Sequence[str], horizon: int
) -> PRM:
    """The machine of a structure, in which any success within `horizon` steps beats the trap.

    Args:
        structure: What to write out.
        letters: The label set of each of its letters.
        names: The name of each state of its automaton, as `state_names` gives them.
        horizon: A number of steps.
    """
    states, table = structure.flat_table()
    costs = STEP * structure.automaton().costs[states]
    bonus = {GOAL: 1.0, TRAP: -max(1.0, horizon * float(costs.max()) - 1)}
    named = [*(names[state] for state in states), *TERMINAL]
    edges = [
        Edge(source, when, named[to], round(bonus.get(to, 0.0) - cost, 6))
        for source, row, cost in zip(named, table, costs.tolist(), strict=False)
        for when, to in _guards(row, letters)
    ]
    return PRM(edges, named[0], TERMINAL, TERMINAL[:1], named)


def _guards(row: np.ndarray, letters: Sequence[Labels]) -> list[tuple[str, int]]:
    """A guard for each target, the trap first. What a blank step does is the last resort."""
    guards = []
    for to in sorted(set(row.tolist()) - {row[BLANK]}, key=lambda to: (to != TRAP, to)):
        wanted = [letters[letter] for letter in np.flatnonzero(row == to).tolist()]
        others = [labels for labels in letters if labels not in wanted]
        guards.append((written(short_guard(wanted, others)), to))
    return [*guards, ("true", int(row[BLANK]))]


def state_names(structure: Structure, letters: Sequence[Labels]) -> list[str]:
    """A name for every state of the automaton, after the letters that lead to it."""
    words = ["_".join(sorted(labels)) or "blank" for labels in letters]
    table, stages = structure.table, ["start"]
    for stage in range(1, len(table)):
        source = np.flatnonzero((table == stage).any(axis=1))[0]
        way = "_or_".join(words[letter] for letter in np.flatnonzero(table[source] == stage)[:3])
        stages.append(f"{'after' if table[stage, BLANK] == stage else 'on'}_{way}")
    names: list[str] = []
    for opened in range(2 ** len(structure.locks)):
        keys = {words[key] for lock, (_, key) in enumerate(structure.locks) if opened >> lock & 1}
        for stem in stages:
            parts = [stem] if len(stages) > 1 or not keys else []
            name = "_".join([*parts, *(["with", *sorted(keys)] if keys else [])])
            spellings = (name if number == 1 else f"{name}_{number}" for number in count(1))
            names.append(next(each for each in spellings if each not in names))
    return names
