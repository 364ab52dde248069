"""The search for the structure that explains some traces best."""

from itertools import islice

import numpy as np

from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.merge.counters import kinds_of_step, refinements
from prm_gym.learning.merge.polishing import polished, redirections, weighed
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

    Attributes:
        hypothesis: The structure found.
        changed: Whether it differs from `previous` in more than noise.
        grown: Whether it has more states than `previous`, or explains far more.

    Example:
        >>> coffee, paid, unpaid = ({"c"}, 0, False), ({"o"}, 1, True), ({"o"}, 0, False)
        >>> Fit(Traces.from_episodes([[coffee, paid], [unpaid, coffee, paid]] * 9)).hypothesis.size
        2
    """

    def __init__(self, traces: Traces, previous: Hypothesis | None = None) -> None:
        self._tree, self._alphabet = prefix_tree(traces), Alphabet.of(traces)
        start = parse(
            (previous or Hypothesis.trivial()).table(len(traces.symbols)),
            self._tree,
            self._alphabet,
        )
        self._best = self._polished(start.table)
        # Unlabelled steps mostly change nothing, and hide how alike two episodes are.
        labelled = traces.letter_of[traces.steps] > 0
        if not labelled.all():
            self._try(merged(prefix_tree(traces.filtered(labelled)), self._alphabet, MAX_STATES))
        if 2 * np.count_nonzero(labelled) > len(labelled):
            self._try(merged(self._tree, self._alphabet, MAX_STATES))
        # Counters find no end of small gains in a large structure that is still mostly wrong.
        if previous is None or len(self._best.table) <= SMALL or not self._differs(start):
            self._refine(kinds_of_step(traces))
        self.hypothesis = Hypothesis(self._best.table)
        self.changed = self._differs(start)
        gain = self._best.score - start.score
        self.grown = len(self._best.table) > len(start.table) or gain > GREAT_GAIN

    def _differs(self, start: Parse) -> bool:
        resized = len(self._best.table) != len(start.table)
        return resized or self._best.score > start.score + CLEAR_GAIN

    def _polished(self, table: np.ndarray) -> Parse:
        return polished(table, self._tree, self._alphabet, MAX_STATES)

    def _try(self, table: np.ndarray) -> bool:
        """Polish a structure, and keep it if it is the best so far."""
        raw = tidied(parse(table, self._tree, self._alphabet), self._tree, self._alphabet)
        if len(raw.table) > MAX_STATES or abs(raw.score - self._best.score) < 1e-6:
            return False
        candidate = self._polished(raw.table)
        margin = CLEAR_GAIN if len(candidate.table) == len(self._best.table) else 1e-6
        if better := candidate.score > self._best.score + margin:
            self._best = candidate
        return better

    def _refine(self, kinds: np.ndarray) -> None:
        for _ in range(MAX_STATES):
            products = refinements(self._best, kinds, self._tree, self._alphabet)
            if not any(map(self._try, islice(products, COUNTERS_TRIED))):
                return

    def rivals(self, lead: float) -> np.ndarray:
        """Rows of (state, symbol, rival) where the successor fits less than `lead` nats better."""
        changes = redirections(self._best, self._alphabet)
        gains = weighed(self._best, changes, self._tree, self._alphabet)[:, 0]
        return changes[gains > -lead, 1:]
