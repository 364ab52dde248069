"""Which cases a list of guards can tell apart, found without enumerating label sets."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from prm_gym.errors import MachineError
from prm_gym.machine.guards import Formula, holds, joined, names, negated, substituted
from prm_gym.machine.labels import NO_LABELS, Labels

Guards = tuple[Formula, ...]

# Satisfiability is NP-hard. This many visits to propositions take about half a second.
MAX_SEARCH_WORK = 200_000


class Case(NamedTuple):
    """Label sets on which each of several guard lists fires the same guard.

    Attributes:
        fired: For each list, the guard's index; the list's length where none holds.
        example: A small label set of the case.
    """

    fired: tuple[int, ...]
    example: Labels


def first_that_holds(guards: Guards, labels: Labels) -> int:
    """The index of the guard that fires, or `len(guards)` if none holds."""
    for index, guard in enumerate(guards):
        if holds(guard, labels):
            return index
    return len(guards)


def example(formula: Formula) -> Labels | None:
    """A label set that satisfies a formula, or None (DPLL, trying false first).

    >>> example(("and", ("or", "a", "b"), ("not", "b")))
    frozenset({'a'})
    """
    work = 0
    pending = [(formula, NO_LABELS)]
    while pending:
        rest, chosen = pending.pop()
        if holds(rest, NO_LABELS):
            return chosen
        if rest is False:
            continue
        mentioned = names(rest)
        work += len(mentioned)
        if work > MAX_SEARCH_WORK:
            raise MachineError("the guards are too intricate to check; split them over more edges")
        forced = _forced(rest)
        for values in [forced] if forced else [{mentioned[0]: True}, {mentioned[0]: False}]:
            true = {name for name, value in values.items() if value}
            pending.append((substituted(rest, values), chosen | true))
    return None


def _forced(formula: Formula, value: bool = True) -> dict[str, bool]:
    """The propositions whose truth follows at once from the formula having this value."""
    if not isinstance(formula, tuple):
        return {formula: value} if isinstance(formula, str) else {}
    if formula[0] == "not":
        return _forced(formula[1], not value)
    forced = {}
    if (formula[0] == "and") == value:
        for operand in formula[1:]:
            forced.update(_forced(operand, value))
    return forced


def fires(guards: Guards, index: int) -> Formula:
    """The condition under which guard `index` is the first that holds."""
    return joined("and", [*guards[index : index + 1], *map(negated, guards[:index])])


@lru_cache(maxsize=4096)
def dead_guards(guards: Guards) -> tuple[int, ...]:
    """The indices of guards that can never fire, being false or covered by earlier ones.

    >>> dead_guards(("a", ("and", "a", "b"), "b"))
    (1,)
    """
    dead = []
    for index, guard in enumerate(guards):
        # The guard's own example nearly always settles it, and spares the joint search.
        own = example(guard)
        if own is None or (
            first_that_holds(guards, own) < index and example(fires(guards, index)) is None
        ):
            dead.append(index)
    return tuple(dead)


@lru_cache(maxsize=4096)
def cases(guard_lists: Sequence[Guards]) -> tuple[Case, ...]:
    """Every combination of guards that can fire together, in lexicographic order.

    >>> [(case.fired, sorted(case.example)) for case in cases((("a",), ("a", "b")))]
    [((0, 0), ['a']), ((1, 1), ['b']), ((1, 2), [])]
    """
    found: list[tuple[Formula, Case]] = [(True, Case((), NO_LABELS))]
    for guards in guard_lists:
        conditions = [fires(guards, index) for index in range(len(guards) + 1)]
        refined = []
        for so_far, case in found:
            for index, condition in enumerate(conditions):
                both = joined("and", [so_far, condition])
                if (labels := example(both)) is not None:
                    refined.append((both, Case((*case.fired, index), labels)))
        found = refined
    return tuple(case for _, case in found)
