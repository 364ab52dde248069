"""The test of whether two samples differ: the paper's Diff."""

import math
from typing import NamedTuple

import numpy as np


class Bounds(NamedTuple):
    """Hoeffding's interval around some frequencies. Without samples it is the whole line.

    Example:
        >>> always, never, seldom = (Bounds.of(np.array([n]), 20, alpha=0.01) for n in (20, 0, 6))
        >>> bool(always.apart(never).any()), bool(seldom.apart(never).any())
        (True, False)
    """

    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def of(counts: np.ndarray, totals: np.ndarray | int, alpha: float) -> "Bounds":
        """The bounds for outcomes that were counted in these totals."""
        samples = np.maximum(totals, 1e-9)
        shares, radius = counts / samples, np.sqrt(math.log(2 / alpha) / 2 / samples)
        return Bounds(shares - radius, shares + radius)

    def at(self, index: int | list[int]) -> "Bounds":
        """Some rows of the bounds."""
        return Bounds(self.low[index], self.high[index])

    def apart(self, other: "Bounds") -> np.ndarray:
        """For each outcome, whether the two frequencies are statistically different."""
        return (self.low > other.high) | (other.low > self.high)

    def compatible(self, row: "Bounds") -> list[int]:
        """Those of these rows that differ from another row in no outcome."""
        return np.flatnonzero(~self.apart(row).any(axis=1)).tolist()

    def narrow(self, index: int, row: "Bounds") -> None:
        """Make one of these rows differ from all that either it or another row differs from."""
        np.maximum(self.low[index], row.low, out=self.low[index])
        np.minimum(self.high[index], row.high, out=self.high[index])
