"""Learning curves."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from prm_gym.files import PathLike, replacing

LINE, OPTIMUM = "#3b75af", "#3f8f5b"


def save_curve(
    path: PathLike, curve: Mapping[int, float], optimum: float | None, title: str, gamma: float
) -> None:
    """Plot the greedy policy's score against env steps, with the optimum marked."""
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(curve), list(curve.values()), color=LINE, marker=".", label="greedy policy")
    draw_frame(axes, optimum, title, "env steps", f"return, discounted by {gamma:g}")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)


def draw_frame(axes: Axes, optimum: float | None, title: str, x: str, y: str) -> None:
    """Add to curves that are drawn the optimum, if it is known, the labels and the legend."""
    if optimum is not None:
        axes.axhline(optimum, color=OPTIMUM, linestyle="--", label=f"optimum ({optimum:.3f})")
    axes.set(xlabel=x, ylabel=y)
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
