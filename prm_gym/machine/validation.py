"""What makes a list of edges a machine. Each error says which part is at fault."""

import difflib
import math
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from numbers import Real
from typing import TYPE_CHECKING, Any

from prm_gym.errors import MachineError, suggestion
from prm_gym.machine.cases import dead_guards, example
from prm_gym.machine.edges import Edge, Rule
from prm_gym.machine.guards import parse, unordered

if TYPE_CHECKING:
    from prm_gym.machine.prm import PRM

MAX_STATES = 100_000
MAX_EDGES = 250_000
MAX_GUARDS_PER_STATE = 1_000
PROBABILITY_TOLERANCE = 1e-6
MAX_SLIPS_SOUGHT = 10


def checked_edges(edges: Iterable[Any]) -> tuple[Edge, ...]:
    """The edges, each sound by itself, with plain floats and strings."""
    checked, edges = [], list(islice(edges, MAX_EDGES + 1))
    if len(edges) > MAX_EDGES:
        raise MachineError(f"a machine has at most {MAX_EDGES:,} edges", MAX_EDGES)
    for index, edge in enumerate(edges):
        if not isinstance(edge, tuple | list) or not 3 <= len(edge) <= 5:
            raise MachineError(f"expected an Edge, not {edge!r}", index)
        source, when, target, reward, p = Edge(*edge)
        if not isinstance(when, str):
            raise MachineError(f"a guard is a string, such as 'a and not b', not {when!r}", index)
        source, target = checked_name(source, index), checked_name(target, index)
        reward, p = _number(reward, "reward", index), _number(p, "probability", index)
        if not 0 <= p <= 1 + PROBABILITY_TOLERANCE:
            raise MachineError(f"the probability {p:g} is not between 0 and 1", index)
        checked.append(Edge(source, str(when), target, reward, p))
    return tuple(checked)


def checked_name(name: Any, part: int | str) -> str:
    """A state's name."""
    if not isinstance(name, str) or not name:
        raise MachineError(f"a state's name is a non-empty string, not {name!r}", part)
    return str(name)


def checked_names(given: Any, part: str) -> list[str]:
    """A collection of states' names; a bare string is one name."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    return [checked_name(name, part) for name in given]


def _number(value: Any, what: str, index: int) -> float:
    if not isinstance(value, float | Real):
        raise MachineError(f"the {what} must be a number, not {value!r}", index)
    if not math.isfinite(value):
        shown = "NaN" if math.isnan(value) else value
        raise MachineError(f"the {what} must be a finite number, not {shown}", index)
    return float(value) + 0.0  # Adding zero turns -0.0 into 0.0.


def named_states(initial: str, edges: Sequence[Edge]) -> list[str]:
    """The initial state, then the others as the edges first name them."""
    ends = (name for edge in edges for name in (edge.source, edge.target))
    return list(dict.fromkeys([initial, *ends]))


def checked_states(
    edges: Sequence[Edge],
    initial: str,
    terminal: frozenset[str],
    accepting: frozenset[str],
    listed: list[str],
) -> tuple[str, ...]:
    """All states in index order. Names that look like slips of the pen are refused."""
    sources = {edge.source for edge in edges}
    known = sources | {edge.target for edge in edges} | set(listed)
    states = tuple(dict.fromkeys([*listed, *named_states(initial, edges), *sorted(terminal)]))
    if len(states) > MAX_STATES:
        raise MachineError(f"a machine has at most {MAX_STATES:,} states, not {len(states):,}")
    if initial in terminal:
        raise MachineError(f"the initial state {initial!r} cannot be terminal", "initial")
    if edges and initial not in known:
        hint = suggestion(initial, known)
        raise MachineError(f"no edge names the initial state {initial!r}: {hint}", "initial")
    for name in sorted(accepting - known - terminal - {initial}):
        hint = suggestion(name, known)
        raise MachineError(f"no edge names the accepting state {name!r}: {hint}", "accepting")
    # An unused terminal state is harmless, unless a dead end was meant by it.
    dead_ends = known - sources - terminal
    for name in sorted(terminal - known)[:MAX_SLIPS_SOUGHT]:
        if near := difflib.get_close_matches(name, dead_ends, n=1, cutoff=0.75):
            hint = suggestion(name, near)
            raise MachineError(f"no edge names the terminal state {name!r}: {hint}", "terminal")
    for index, edge in enumerate(edges):
        if edge.source in terminal:
            raise MachineError(f"an edge leaves the terminal state {edge.source!r}", index)
    return states


def misspelt_state(machine: "PRM") -> tuple[int, str, str] | None:
    """An edge's index, a name in it, and the state which that name nearly spells.

    The name is one that leads nowhere or is never entered, and differs from the other only in
    letter case, Unicode form, spaces or a stray full stop.
    """
    alike: dict[str, list[str]] = {}
    for state in machine.states:
        plain = "".join(unicodedata.normalize("NFKC", state).casefold().split()).strip(".,;:")
        alike.setdefault(plain, []).append(state)
    left = {edge.source for edge in machine.edges} | machine.terminal | machine.accepting
    entered = {edge.target for edge in machine.edges if edge.target != edge.source}
    sound = left & (entered | {machine.initial})
    twins = {name: names for names in alike.values() if len(names) > 1 for name in names}
    for index, edge in enumerate(machine.edges):
        for name in edge.source, edge.target:
            if name in twins and name not in sound:
                return index, name, next(other for other in twins[name] if other != name)
    return None


def checked_rules(edges: Sequence[Edge], states: Sequence[str]) -> dict[str, tuple[Rule, ...]]:
    """Each state's guards in order. Each can fire, and its probabilities sum to 1."""
    grouped: dict[str, dict[Hashable, list[int]]] = {state: {} for state in states}
    for index, edge in enumerate(edges):
        try:
            guard = parse(edge.when)
        except MachineError as error:
            raise MachineError(error.cause, index) from None
        grouped[edge.source].setdefault(unordered(guard), []).append(index)
    rules = {
        state: tuple(Rule(parse(edges[group[0]].when), tuple(group)) for group in groups.values())
        for state, groups in grouped.items()
    }
    for state_rules in rules.values():
        _check_state(edges, state_rules)
    return rules


def _check_state(edges: Sequence[Edge], rules: Sequence[Rule]) -> None:
    def fault(rule: Rule, problem: str) -> MachineError:
        source, when, *_ = edges[rule.edges[0]]
        return MachineError(f"in state {source!r}, the guard {when!r} {problem}", rule.edges[0])

    if len(rules) > MAX_GUARDS_PER_STATE:
        raise fault(rules[-1], f"is past the limit of {MAX_GUARDS_PER_STATE:,} guards a state")
    for rule in rules:
        total = math.fsum(edges[index].p for index in rule.edges)
        if abs(total - 1) > PROBABILITY_TOLERANCE:
            raise fault(rule, f"has probabilities that sum to {total:.10g}, not 1")
    try:
        dead = [rules[index] for index in dead_guards(tuple(rule.guard for rule in rules))]
    except MachineError as error:
        raise MachineError(error.cause, rules[0].edges[0]) from None
    if dead and example(dead[0].guard) is None:
        raise fault(dead[0], "can never fire: it is always false")
    if dead:
        raise fault(dead[0], "can never fire: an earlier guard holds whenever it does")
