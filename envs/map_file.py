"""Reading a map: `X` or `#` a wall, `A` the start, a letter a proposition, space or `.` empty."""

import os
import re
import textwrap
from collections import Counter

from prm_gym.envs.layout import Cell, Layout
from prm_gym.errors import MapError
from prm_gym.files import PathLike, read_text

MAX_CELLS = 1_000_000
MAX_FILE_BYTES = 8 * MAX_CELLS
WALLS, EMPTY, START = "X#", " .", "A"


def read_map(layout: PathLike) -> Layout:
    """The layout in a file, or in the text itself.

    >>> read_map("A.\\n#g").labels
    {(1, 0): 'g'}
    """
    if not isinstance(layout, str | os.PathLike):
        raise MapError(f"a layout is a map's text or a path, not a {type(layout).__name__}")
    if isinstance(layout, str) and not _is_path(layout):
        return _parse(layout, "the map")
    return _parse(read_text(layout, MAX_FILE_BYTES, MapError), str(layout))


def _is_path(layout: str) -> bool:
    if "\n" in layout or "\r" in layout:
        return False
    return os.path.isfile(layout) or bool(re.search(r"[/\\]|\.(txt|map)$", layout))


def _parse(text: str, source: str) -> Layout:
    if len(text) > MAX_FILE_BYTES or len(text) - sum(map(text.count, "\r\n \ufeff")) > MAX_CELLS:
        raise MapError(f"{source} is larger than the limit of {MAX_CELLS:,} cells")
    rows = _rows(text, source)
    labels: dict[Cell, str] = {}
    blocked, starts = set(), list[Cell]()
    for place, (number, row) in enumerate(rows):
        y = len(rows) - 1 - place
        for x, symbol in enumerate(row):
            if symbol in WALLS:
                blocked.add((x, y))
            elif symbol.islower():
                labels[x, y] = symbol
            elif symbol == START and not starts:
                starts.append((x, y))
            elif symbol not in EMPTY:
                problem = f"unknown character {symbol!r}: expected X, #, A, a-z, space or ."
                if symbol == START:
                    problem = "a second start 'A'; a map has one"
                raise MapError(f"{source}, line {number}, column {x + 1}: {problem}")
    if not starts:
        raise MapError(f"{source} has no start: mark one cell with 'A'")
    return Layout(len(rows[0][1]), len(rows), labels, tuple(starts), frozenset(blocked))


def _rows(text: str, source: str) -> list[tuple[int, str]]:
    """The rows with their line numbers, all of one length."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    drawn = [number for number, line in enumerate(lines) if line.strip()]
    if not drawn:
        raise MapError(f"{source} is empty")
    # Spaces are cells too, so a margin is only dropped where it must be indentation: in a
    # triple-quoted string, or outside the walls.
    dedented = textwrap.dedent(text).split("\n")
    if text.startswith("\n") or all(dedented[number][0] in WALLS for number in drawn):
        margin = len(lines[drawn[0]]) - len(dedented[drawn[0]])
        lines = [line[margin:] for line in lines]
    lengths = Counter(len(lines[number]) for number in drawn)
    trimmed = Counter(len(lines[number].rstrip()) for number in drawn)
    walled = all(lines[number].rstrip()[-1] in WALLS for number in drawn)
    width = max(trimmed) if walled or len(lengths) > 1 else max(lengths)
    if width * len(drawn) > MAX_CELLS:
        raise MapError(f"{source} is larger than the limit of {MAX_CELLS:,} cells")
    if min(lengths) < width:
        usual = lengths.most_common(1)[0][0]
        odd = next(number for number in drawn if len(lines[number]) != usual)
        raise MapError(
            f"{source}, line {odd + 1}: the map is ragged: this row has {len(lines[odd])} "
            f"cells, and others have {usual}"
        )
    # A blank line is no row, but one of spaces as wide as the map is, unless it is outside walls.
    first, last = (drawn[0], drawn[-1] + 1) if walled else (0, len(lines))
    kept = (number for number in range(first, last) if len(lines[number]) >= width)
    return [(number + 1, lines[number][:width]) for number in kept]
