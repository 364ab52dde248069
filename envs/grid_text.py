"""A layout in characters."""

from collections.abc import Mapping
from itertools import chain
from string import ascii_uppercase, digits

from prm_gym.envs.layout import Cell, Layout

AGENT, SOLID, EMPTY = "@", "#", "."


def grid_text(layout: Layout, agent: Cell, symbols: Mapping[str, str] | None = None) -> str:
    """The map with the agent as `@`, and below it what the abbreviations stand for.

    `symbols` gives each proposition's character, by default its initial where that is free.

    >>> print(grid_text(Layout(3, 1, {(2, 0): "key"}, ((0, 0),)), (0, 0)), end="")
    @ . k
    k key
    """
    symbols = symbols or _symbols(set(layout.labels.values()))
    shown = dict.fromkeys(layout.blocked, SOLID)
    shown |= {cell: symbols[name] for cell, name in layout.labels.items()} | {agent: AGENT}
    rows = []
    for y in reversed(range(layout.height)):
        cells = [(x, y) for x in range(layout.width)]
        east = ["|" if ((x, y), (x + 1, y)) in layout.walls else " " for x, _ in cells]
        south = ["-" if ((x, y - 1), (x, y)) in layout.walls else " " for x, _ in cells]
        rows.append("".join(shown.get(c, EMPTY) + e for c, e in zip(cells, east, strict=True)))
        if "-" in south:
            rows.append("".join(s + e.replace("|", "+") for s, e in zip(south, east, strict=True)))
    if legend := [f"{symbol} {name}" for name, symbol in symbols.items() if symbol != name]:
        rows.append(", ".join(legend))
    return "".join(row.rstrip() + "\n" for row in rows)


def _symbols(names: set[str]) -> dict[str, str]:
    """A character for each proposition, its initial where that is free."""
    symbols: dict[str, str] = {}
    for name in sorted(names, key=lambda name: (len(name), name)):
        wishes = chain(name[0], name[0].upper(), filter(str.isalnum, name[::-1]))
        options = chain(wishes, ascii_uppercase, digits)
        symbols[name] = next((c for c in options if c not in symbols.values()), "?")
    return symbols
