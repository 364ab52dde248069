"""The mean over seeds and its 95% interval: as text, as a table and as a picture."""

import csv
import io
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from scipy import stats

from prm_gym.agents.curves import LINE, draw_frame
from prm_gym.cli.sweep.job import Score
from prm_gym.files import PathLike, write_file
from prm_gym.machine.matrix import save_figure

MAX_POINTS = 1000
MAX_SEEDS_DRAWN = 30

Scores = Mapping[int, Score]


def mean_and_margin(samples: Any) -> tuple[Any, Any]:
    """The mean over the first axis, and half the width of Student's 95% interval around it.

    >>> [round(float(each), 2) for each in mean_and_margin([1, 2, 3])]
    [2.0, 2.48]
    """
    mean, count = np.mean(samples, axis=0), len(samples)
    if count == 1:
        return mean, np.nan * mean
    return mean, stats.t.ppf(0.975, count - 1) * np.std(samples, axis=0, ddof=1) / np.sqrt(count)


def aligned(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """The x of all curves, and each curve's latest y at those. A run that stopped early stays."""
    curves = [np.transpose(score.curve) for score in scores.values()]
    grid = np.unique(np.concatenate([x for x, _ in curves]))
    grid = np.append(grid, 1.05 * grid[-1])  # So that the last level shows.
    grid = grid[np.linspace(0, len(grid) - 1, min(len(grid), MAX_POINTS)).round().astype(int)]
    return grid, np.array([y[(x.searchsorted(grid, "right") - 1).clip(0)] for x, y in curves])


def _columns(scores: Scores) -> dict[str, list[float]]:
    names = next(iter(scores.values())).figures
    return {name: [score.figures[name] for score in scores.values()] for name in names}


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def report(scores: Scores) -> str:
    """How the runs ended, and each figure's mean."""
    verdicts = Counter(score.verdict for score in scores.values()).most_common()
    lines = [", ".join(f"{count} of {len(scores)} {word}" for word, count in verdicts) + "."]
    for name, values in _columns(scores).items():
        mean, margin = mean_and_margin(values)
        interval = f" (95% interval {_number(mean - margin)} to {_number(mean + margin)})"
        lines.append(f"Mean {name}: {_number(mean)}{interval if len(values) > 1 else ''}")
    return "\n".join(lines)


def save_table(path: PathLike, scores: Scores) -> None:
    """Write a CSV file with a row for each seed."""
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    rows.writerow(["seed", "verdict", *_columns(scores)])
    rows.writerows([seed, score.verdict, *score.figures.values()] for seed, score in scores.items())
    write_file(path, text.getvalue())


def save_plot(path: PathLike, scores: Scores, title: str, x: str, y: str) -> None:
    """Draw the mean curve in its interval, and beside it each figure's seeds, mean and interval."""
    columns = _columns(scores)
    figure = Figure(figsize=(6.4 + 1.3 * len(columns), 3.8), layout="constrained")
    axes, *strips = figure.subplots(1, 1 + len(columns), width_ratios=[8] + [1] * len(columns))
    grid, curves = aligned(scores)
    mean, margin = mean_and_margin(curves)
    line: dict[str, Any] = {"color": LINE, "drawstyle": "steps-post"}
    axes.plot(grid, curves[:MAX_SEEDS_DRAWN].T, linewidth=0.6, alpha=0.35, **line)
    axes.plot(grid, mean, linewidth=2, label=f"mean of {len(scores)}", **line)
    if len(scores) > 1:
        band: dict[str, Any] = {"color": LINE, "alpha": 0.15, "linewidth": 0, "step": "post"}
        # With few seeds the interval reaches values that no run can have, and dwarfs the curves.
        low, high = np.clip([mean - margin, mean + margin], curves.min(), curves.max())
        axes.fill_between(grid, low, high, label="95% interval", **band)
    optima = [score.optimum for score in scores.values() if score.optimum is not None]
    draw_frame(axes, float(np.mean(optima)) if optima else None, title, x, y)
    for strip, (name, values) in zip(strips, columns.items(), strict=True):
        _draw_strip(strip, name, values)
    save_figure(figure, path)


def _draw_strip(axes: Any, name: str, values: list[float]) -> None:
    axes.plot(np.linspace(-0.7, 0, len(values)), values, ".", color=LINE, alpha=0.5)
    axes.errorbar(0.5, *mean_and_margin(values), color=LINE, marker="o", capsize=4)
    axes.set(xlim=(-1, 1), xticks=[], xlabel=name.replace(" ", "\n", 1))
    axes.ticklabel_format(axis="y", useOffset=False)
    if max(values) >= 10_000:
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
