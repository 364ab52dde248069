"""Toro Icarte's `.txt` format, in which most published reward machines are written.

The files are Python expressions, which their own library evaluates. Here they are only matched.
"""

import re
from typing import Any

from prm_gym.machine import guards
from prm_gym.machine.cases import dead_guards
from prm_gym.machine.edges import Edge
from prm_gym.machine.formats.lines import fault, located
from prm_gym.machine.formats.size import check_size
from prm_gym.machine.prm import PRM
from prm_gym.machine.validation import MAX_GUARDS_PER_STATE

# Where the episode ends when no edge holds. All other states are named by numbers.
FALLEN_OFF = "end"

_STATE = r"[+-]?[0-9]{1,18}"
_SOURCE = re.compile(rf"\n[ \t]*+\( *+({_STATE})")
_TERMINALS = re.compile(rf"\[\s*+(?:{_STATE}\s*+(?:,\s*+|(?=\])))*+\]")
_EDGE = re.compile(
    rf"""\(\s*+(?P<source>{_STATE})\s*+,\s*+(?P<target>{_STATE})\s*+,
    \s*+(?P<quote>['"])(?P<guard>[^'"]*+)(?P=quote)\s*+,
    \s*+(?P<function>[\w.]++)\s*+\((?P<argument>.*)\)\s*+\),?""",
    re.VERBOSE,
)


def from_text(text: str) -> PRM:
    """Read a machine. If no edge holds, the episode ends with reward 0.

    >>> print(from_text("0\\n[1]\\n(0,0,'!a',ConstantRewardFunction(0))\\n"
    ...                 "(0,1,'a&!b',ConstantRewardFunction(1))"))
    In 0 (the start):
      if not a: stay
      else if a and not b: pay 1 and succeed (1)
      otherwise: end (end)
    """
    check_size(text, _SOURCE)
    stripped = (line.partition("#")[0].strip() for line in text.split("\n"))
    rows = [(number, line) for number, line in enumerate(stripped, 1) if line]
    initial, terminal = _header(rows)
    by_source: dict[str, list[tuple[int, Edge]]] = {initial: []}
    for number, line in rows[2:]:
        edge = _edge(number, line)
        by_source.setdefault(edge.source, []).append((number, edge))
        by_source.setdefault(edge.target, [])
    numbered = [
        item
        for state, written in by_source.items()
        if state not in terminal
        for item in _live_edges(state, written)
    ]
    edges = [edge for _, edge in numbered]
    if any(edge.target == FALLEN_OFF for edge in edges):
        terminal.append(FALLEN_OFF)
    accepting = {edge.target for edge in edges if edge.reward > 0}.intersection(terminal)
    lines: dict[Any, int] = {index: number for index, (number, _) in enumerate(numbered)}
    with located(lines | {"initial": rows[0][0], "terminal": rows[1][0]}):
        return PRM(edges, initial, terminal, accepting)


def _header(rows: list[tuple[int, str]]) -> tuple[str, list[str]]:
    number, line = rows[0] if rows else (1, "")
    if not re.fullmatch(_STATE, line):
        raise fault(number, f"expected the initial state, an integer, not {line[:80]!r}")
    initial = str(int(line))
    number, line = rows[1] if len(rows) > 1 else (number + 1, "")
    if not _TERMINALS.fullmatch(line):
        raise fault(number, f"expected a list of terminal states, such as [2], not {line[:80]!r}")
    return initial, [str(int(state)) for state in re.findall(_STATE, line)]


def _edge(number: int, line: str) -> Edge:
    match = _EDGE.fullmatch(line)
    if not match:
        raise fault(
            number,
            f"expected an edge, such as (0,1,'a&!b',ConstantRewardFunction(1)), not {line[:80]!r}",
        )
    if match["function"].lower() != "constantrewardfunction":
        raise fault(
            number,
            f"the reward function {match['function']} is not supported: "
            "only ConstantRewardFunction is",
        )
    try:
        reward = float(match["argument"])
    except ValueError:
        raise fault(number, f"the reward must be a number, not {match['argument']!r}") from None
    with located({None: number}):
        formula = guards.parse(match["guard"])
    for name in guards.names(formula):
        if len(name) != 1:
            raise fault(number, f"propositions in this format are single characters, not {name!r}")
    source, target = str(int(match["source"])), str(int(match["target"]))
    return Edge(source, guards.written(formula), target, reward)


def _live_edges(state: str, written: list[tuple[int, Edge]]) -> list[tuple[int, Edge]]:
    """The edges that can fire, and after them the fall off the machine if it can happen."""
    last_line = written[-1][0] if written else 1
    if len(written) > MAX_GUARDS_PER_STATE:
        raise fault(last_line, f"a state has at most {MAX_GUARDS_PER_STATE:,} guards")
    complete = [*written, (last_line, Edge(state, "true", FALLEN_OFF))]
    with located({None: last_line}):
        dead = dead_guards(tuple(guards.parse(edge.when) for _, edge in complete))
    return [item for index, item in enumerate(complete) if index not in dead]
