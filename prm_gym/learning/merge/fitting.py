"""The search for the structure that explains some traces best."""

from itertools import islice

import numpy as np

from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.merge.counters import refinements
from prm_gym.learning.merge.polishing import polished, redirections, splits, weighed
from prm_gym.learning.merge.red_blue import merged
from prm_gym.learning.merge.score import Alphabet, Parse, parse, tidied
from prm_gym.learning.merge.tree import prefix_tree
from prm_gym.machine.traces import Traces

MAX_STATES = 150
COUNTERS_TRIED = 3
SMALL = 3

CLEAR_GAIN = 5.0
"""The nats by which a structure must beat another to count as news, and not as noise."""

GREAT_GAIN = 50.0


class Fit:
    """The best structure that state merging, polishing and counters find for some traces.

    Args:
        traces: The data.
        previous: A structure to start from as well, which is kept unless clearly beaten.
        thorough: If false, `previous` is only polished, unless that changes it.

    Attributes:
        hypothesis: The structure found.
        changed: Whether it differs from `previous` in more than noise.
        grown: Whether it has more states than `previous`, or explains far more.

    Example:
        >>> coffee, paid, unpaid = ({"c"}, 0, False), ({"o"}, 1, True), ({"o"}, 0, False)
        >>> Fit(Traces.from_episodes([[coffee, paid], [unpaid, coffee, paid]] * 9)).hypothesis.size
        2
    """

    def __init__(
        self, traces: Traces, previous: Hypothesis | None = None, thorough: bool = True
    ) -> None:
        self._tree, self._alphabet = prefix_tree(traces), Alphabet.of(traces)
        table = (previous or Hypothesis.trivial()).table(len(traces.symbols))
        start = self._parsed(table)
        self._best = polished(start, self._tree, self._alphabet, MAX_STATES)
        if thorough or self._differs(start):
            self._start_afresh(traces)
            # Counters find no end of small gains in a large structure that is mostly wrong.
            if previous is None or len(self._best.table) <= SMALL or not self._differs(start):
                self._refine(traces)
        self._settle_start(traces)
        self.hypothesis = Hypothesis(self._best.table)
        self.changed = self._differs(start)
        gain = self._best.score - start.score
        self.grown = len(self._best.table) > len(start.table) or gain > GREAT_GAIN

    def _differs(self, start: Parse) -> bool:
        resized = len(self._best.table) != len(start.table)
        return resized or self._best.score > start.score + CLEAR_GAIN

    def _parsed(self, table: np.ndarray) -> Parse:
        return tidied(parse(table, self._tree, self._alphabet), self._tree, self._alphabet)

    def _try(self, table: np.ndarray, hopeful: bool = False) -> bool:
        """Polish a structure, and keep it if it is the best so far."""
        raw = self._parsed(table)
        if len(raw.table) > MAX_STATES or abs(raw.score - self._best.score) < 1e-6:
            return False
        rival = -np.inf if hopeful else self._best.score
        candidate = polished(raw, self._tree, self._alphabet, MAX_STATES, rival)
        margin = CLEAR_GAIN if len(candidate.table) == len(self._best.table) else 1e-6
        if better := candidate.score > self._best.score + margin:
            self._best = candidate
        return better

    def _start_afresh(self, traces: Traces) -> None:
        # Unlabelled steps mostly change nothing, and hide how alike two episodes are.
        labelled = traces.letter_of[traces.steps] > 0
        if not labelled.all():
            self._try(merged(prefix_tree(traces.filtered(labelled)), self._alphabet, MAX_STATES))
            # A clock shows best in a structure that has not yet bent itself around it.
            trivial = self._parsed(Hypothesis.trivial().table(len(traces.symbols)))
            for table in islice(refinements(trivial, traces, self._tree, self._alphabet), 1):
                self._try(table)
        if 2 * np.count_nonzero(labelled) > len(labelled):
            self._try(merged(self._tree, self._alphabet, MAX_STATES))

    def _refine(self, traces: Traces) -> None:
        for _ in range(MAX_STATES):
            products = refinements(self._best, traces, self._tree, self._alphabet)
            if not any(
                self._try(table, hopeful=True) for table in islice(products, COUNTERS_TRIED)
            ):
                return

    def _settle_start(self, traces: Traces) -> None:
        """Start where unlabelled steps lead, if that fits as well: a start is seldom a clock."""
        table = self._best.table
        for later in set(table[0, traces.letter_of == 0].tolist()) - {0}:
            swapped = np.arange(len(table), dtype=np.int32)
            swapped[[0, later]] = later, 0
            candidate = self._parsed(swapped[table[swapped]])
            if candidate.score >= self._best.score - 1e-6:
                self._best = candidate

    def rivals(self, lead: float) -> np.ndarray:
        """Rows of (state, symbol, rival) where the successor leads by less than `lead` nats."""
        changes = redirections(self._best, self._alphabet)
        gains = weighed(self._best, changes, self._tree, self._alphabet).sum(axis=1)
        return changes[gains > -lead, 1:]

    def suspects(self, lead: float) -> np.ndarray:
        """Rows of (state, symbol, successor) after which the successor seems to act differently.

        That is, a copy of the successor for this edge alone would fit `lead` nats better,
        though not by enough to pay for a state.
        """
        changes = splits(self._best, self._alphabet)
        gains = weighed(self._best, changes, self._tree, self._alphabet)[:, 0]
        return np.unique(changes[gains > lead, 1:], axis=0)
