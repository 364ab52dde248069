"""A machine as a Graphviz picture."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from prm_gym.errors import MachineError, check_choice, printable
from prm_gym.files import PathLike, write_file
from prm_gym.machine.guards import parse, written

if TYPE_CHECKING:
    from prm_gym.machine.prm import PRM

# Past this, Graphviz takes minutes over a picture that nobody could read.
MAX_ARROWS = 400
MAX_LABEL_LENGTH = 200

INK, FAINT, CURRENT = "#2b3440", "#8a94a3", "#ffd166"
WORKING, ACCEPTING, FAILING = "#eaf1fb", "#d3f0dc", "#f8dedc"


def quoted(*lines: str) -> str:
    """Lines of users' text as one DOT string, with no escape or entity left active."""
    cut = (
        line if len(line) <= MAX_LABEL_LENGTH else line[:MAX_LABEL_LENGTH] + "..." for line in lines
    )
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", ">": "&gt;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in cut) + '"'


def to_dot(
    machine: PRM,
    current: str | None = None,
    notes: Mapping[int, str] | None = None,
    direction: str = "LR",
) -> str:
    """The machine in DOT. Terminal states have a double border; accepting ones are green.

    Args:
        machine: The machine.
        current: A state to mark.
        notes: Remarks to show on edges, by index.
        direction: Graphviz's `rankdir`.
    """
    index = machine.tables.index
    # Where no state accepts, as in a learnt machine, an end need not be a failure.
    failures = machine.terminal - machine.accepting if machine.accepting else frozenset()
    font = f'fontname="Helvetica", fontcolor="{INK}"'
    lines = [
        "digraph machine {",
        f"  graph [rankdir={direction}, pad=0.15, nodesep=0.35, ranksep=0.35];",
        f'  node [shape=box, style="rounded,filled", color="{INK}", {font}, fontsize=13];',
        f'  edge [color="{INK}", arrowsize=0.7, {font}, fontsize=11];',
        f'  entry [shape=point, width=0.08, fillcolor="{INK}"];',
        f"  entry -> {index[machine.initial]};",
    ]
    for state, number in index.items():
        ends = state in machine.terminal
        fill = (
            ACCEPTING if state in machine.accepting else FAILING if state in failures else WORKING
        )
        lines.append(
            f"  {number} [label={quoted(state)}, peripheries={1 + ends}, "
            f'fillcolor="{CURRENT if state == current else fill}"];'
        )
    captions: dict[tuple[str, str], list[str]] = {}
    for place, edge in enumerate(machine.edges):
        caption = _caption(machine, place)
        if notes and place in notes:
            caption += f" [{notes[place]}]"
        captions.setdefault((edge.source, edge.target), []).append(f" {caption} ")
    for (source, target), texts in captions.items():
        # Ways to fail leave nearly every state, and would drown the way to succeed.
        fails = target in failures
        style = f', color="{FAINT}", fontcolor="#66707f"' if fails else ", weight=4"
        lines.append(f"  {index[source]} -> {index[target]} [label={quoted(*texts)}{style}];")
    return "\n".join([*lines, "}", ""])


def _caption(machine: PRM, place: int) -> str:
    edge = machine.edges[place]
    guard = parse(edge.when)
    caption = "else" if guard is True and len(machine.rules(edge.source)) > 1 else written(guard)
    if edge.reward:
        caption += f" / {edge.reward:+g}"
    return caption if edge.p == 1 else f"{caption} (p={edge.p:.3g})"


def fits(dot: str) -> bool:
    """Whether a graph is small enough to be laid out."""
    return dot.count(" -> ") <= MAX_ARROWS


def render(dot: str, image_format: str, options: str = "") -> bytes:
    """Lay out a graph and give the image; `options` are Graphviz's command-line options."""
    import pygraphviz

    if not fits(dot):
        raise MachineError(
            f"the machine has over {MAX_ARROWS} arrows, too many to lay out; "
            "a .dot file can still be written"
        )
    return pygraphviz.AGraph(string=dot).draw(format=image_format, prog="dot", args=options)


def save(dot: str, path: PathLike) -> None:
    """Write a graph in the format that the path's suffix names."""
    suffix = Path(path).suffix.lower()
    check_choice("picture format", suffix, [".svg", ".png", ".pdf", ".dot"])
    options = "-Gdpi=150" if suffix == ".png" else ""
    write_file(path, dot if suffix == ".dot" else render(dot, suffix[1:], options))
