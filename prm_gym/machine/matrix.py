"""A machine's transition matrix (the TM of Araki et al.), and its picture."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prm_gym.errors import MachineError, check_choice, printable
from prm_gym.files import PathLike, replacing
from prm_gym.machine.cases import cases, first_that_holds
from prm_gym.machine.drawing import INK
from prm_gym.machine.labels import NO_LABELS, Labels, as_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from prm_gym.machine.prm import PRM

MAX_STATES, MAX_LETTERS, MAX_NAME_LENGTH = 40, 40, 24
PANELS_ACROSS, CELL_INCHES = 4, 0.26


def telling_letters(machine: PRM) -> list[Labels]:
    """Each proposition alone, a label set for each guard that needs more, and the empty set."""
    letters = [*(frozenset([name]) for name in sorted(machine.propositions)), NO_LABELS]
    for guards in dict.fromkeys(machine.tables.guards):
        fired = {(first_that_holds(guards, letter),) for letter in letters}
        letters[-1:-1] = [case.example for case in cases((guards,)) if case.fired not in fired]
    return letters


def transition_matrix(machine: PRM, letters: Iterable[Iterable[str]] | None = None) -> np.ndarray:
    """The probability of each next state, indexed by (state, label set, next state).

    Args:
        letters: The label sets. By default each proposition alone in alphabetical order, then
            any combination that a guard needs, and last the empty set.

    Example:
        >>> from prm_gym import in_order
        >>> in_order("a").transition_matrix([{"a"}, set()])[0].tolist()
        [[0.0, 1.0], [1.0, 0.0]]
    """
    alphabet = telling_letters(machine) if letters is None else list(map(as_labels, letters))
    matrix = np.zeros((len(machine.states), len(alphabet), len(machine.states)))
    for state, row in zip(machine.states, matrix, strict=True):
        for letter, chances in zip(alphabet, row, strict=True):
            for p, target, _ in machine.outcomes(state, letter):
                chances[machine.tables.index[target]] += p
    return matrix


def draw_matrix(machine: PRM, path: PathLike) -> None:
    """Draw the transition matrix to a `.svg`, `.png` or `.pdf` file, a panel a working state."""
    letters = telling_letters(machine)
    _check_size(len(machine.states), len(letters))
    matrix = transition_matrix(machine, letters)
    save_figure(matrix_figure(matrix, machine.states, letters, machine.terminal), path)


def matrix_figure(
    matrix: np.ndarray,
    states: Sequence[str],
    letters: Sequence[Labels],
    terminal: Iterable[str] = (),
) -> Figure:
    """Any transition matrix, sure or soft, as a panel for each state that is not terminal.

    Args:
        matrix: Probabilities, indexed by (state, label set, next state). The rows of terminal
            states that come last may be left out.
        states: Their names.
        letters: The label sets, which become columns.
        terminal: The states that get no panel.
    """
    from matplotlib.figure import Figure

    _check_size(len(states), len(letters))
    ends = set(terminal)
    shown = [place for place, state in enumerate(states) if state not in ends]
    across = min(len(shown), PANELS_ACROSS)
    down = math.ceil(len(shown) / across)
    rows, columns = list(map(_short, states)), [_short(" & ".join(sorted(x))) for x in letters]
    width = across * max(CELL_INCHES * len(letters) + 0.2, 1.4) + 0.07 * max(map(len, rows)) + 0.5
    height = down * (CELL_INCHES * len(states) + 0.4) + 0.07 * max(map(len, columns)) + 0.3
    figure = Figure(figsize=(width, height), layout="constrained")
    for number, place in enumerate(shown):
        axes = figure.add_subplot(down, across, number + 1)
        _panel(axes, matrix[place].T, f"in {rows[place]}")
        text: dict[str, Any] = {"fontsize": 8, "parse_math": False}
        if number % across == 0:
            axes.set_yticks(np.arange(len(rows)) + 0.5, rows, **text)
            axes.set_ylabel("next state", fontsize=8, color=INK)
        if number + across >= len(shown):
            axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90, **text)
    return figure


def _panel(axes: Any, chances: np.ndarray, title: str) -> None:
    axes.pcolormesh(chances, cmap="Blues", vmin=-0.03, vmax=1.2, edgecolors="white", linewidth=1)
    axes.set(xticks=[], yticks=[], ylim=(len(chances), 0), frame_on=False)
    axes.set_title(title, fontsize=9, color=INK, parse_math=False)
    axes.tick_params(length=0, colors=INK)
    for row, column in np.argwhere((chances >= 0.05) & (chances < 0.995)):
        p = chances[row, column]
        style = {"ha": "center", "va": "center", "color": "white" if p > 0.6 else INK}
        axes.text(column + 0.5, row + 0.5, f"{p:.2f}"[1:], fontsize=7, **style)


def _short(name: str) -> str:
    name = printable(name) or "(none)"
    return name if len(name) <= MAX_NAME_LENGTH else name[: MAX_NAME_LENGTH - 3] + "..."


def _check_size(states: int, letters: int) -> None:
    if states > MAX_STATES or letters > MAX_LETTERS:
        raise MachineError(
            f"a matrix of {states} states and {letters} label sets is too large to read: "
            f"the limits are {MAX_STATES} and {MAX_LETTERS}"
        )


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure in the format that the path's suffix names."""
    check_choice("picture format", Path(path).suffix.lower(), [".svg", ".png", ".pdf"])
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)
