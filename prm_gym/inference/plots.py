"""The picture of how the posterior was fitted."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

WINDOW = 10


def elbo_figure(traces: Mapping[int, np.ndarray], sizes: Mapping[int, float]) -> Figure:
    """The ELBO at each step of Adam, for each number of states, with that number's probability.

    Each has a panel of its own, since they can be hundreds of nats apart.
    """
    figure = Figure(figsize=(6.4, 0.6 + 1.7 * len(traces)), layout="constrained")
    panels = figure.subplots(len(traces), sharex=True, squeeze=False)[:, 0]
    for axes, (size, trace) in zip(panels, traces.items(), strict=True):
        steps = np.arange(1, len(trace) + 1)
        axes.plot(steps, trace, ".", color="#3b75af", alpha=0.4)
        axes.plot(steps, [trace[:step][-WINDOW:].mean() for step in steps], color="#3b75af")
        axes.set_title(f"working states: {size} (probability {sizes[size]:.3g})", fontsize=10)
        axes.set_ylabel("ELBO, nats")
        axes.ticklabel_format(useOffset=False)
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel(f"step of the optimiser: its sample, and the mean of the last {WINDOW}")
    return figure
