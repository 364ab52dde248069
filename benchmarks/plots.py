"""One picture of the page's ratio tables, those that `ratio_table` writes."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from prm_gym.files import replacing

HEADER = "| What | prm_gym | Beside | Ratio | Target |"
ROW = re.compile(r"^\| (.+?) \| [^|]+ \| ([^|]+) \| ([\d,.]+)x \| (?:([\d.]+)x)?[^|]*\|$", re.M)
MET, MISSED = "#3b75af", "#c8553d"


def plot_ratios(page: str, path: Path) -> None:
    """A panel for each such table, with a bar from 1 to each ratio and a tick at its target."""
    tables = {
        section.partition("\n")[0]: ROW.findall(section.partition(HEADER)[2])
        for section in page.split("\n## ")
        if HEADER in section
    }
    heights = [len(rows) for rows in tables.values()]
    figure = Figure(figsize=(10, 0.24 * sum(heights) + 0.5 * len(tables)), layout="constrained")
    panels = figure.subplots(len(tables), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (title, rows) in zip(panels, tables.items(), strict=True):
        for place, (_, _, shown, target) in enumerate(rows):
            ratio, goal = float(shown.replace(",", "")), float(target or 0)
            axes.barh(place, ratio - 1, left=1, color=MET if ratio >= goal else MISSED)
            axes.text(1.1 * max(ratio, goal, 1), place, f"{shown}x", va="center", fontsize=8)
            if goal:
                axes.vlines(goal, place - 0.5, place + 0.5, color="black")
        names = [f"{what} (beside {beside})".replace("`", "") for what, beside, *_ in rows]
        axes.set_yticks(range(len(rows)), names, fontsize=8)
        axes.set(xscale="log", xlim=(0.8, 4000), ylim=(len(rows) - 0.5, -0.5))
        axes.set_title(title, loc="right", fontsize=9)
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("times better; a tick marks the target")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)
