"""The main loop of L* (Velasquez et al., Algorithm 1)."""

from collections.abc import Generator
from dataclasses import dataclass
from numbers import Integral, Real
from random import Random

import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.learning.audit import audit
from prm_gym.learning.hypothesis import UNKNOWN, Hypothesis
from prm_gym.learning.lstar.equivalence import Equivalence
from prm_gym.learning.lstar.membership import Membership
from prm_gym.learning.lstar.table import ObservationTable
from prm_gym.learning.lstar.words import Frequencies, History, Word
from prm_gym.learning.merge.fitting import Fit
from prm_gym.learning.queries import Teacher
from prm_gym.learning.recorder import Recorder
from prm_gym.learning.statistics import Counts

IDLE_LEVEL = 1e-5
"""The p-value below which unlabelled steps are taken to count. The test is made many times."""

MAX_DOUBLINGS = 2


@dataclass(frozen=True)
class LStar:
    """Learns with an observation table, by membership and equivalence queries.

    Args:
        n_check: The samples that each cell of the table gets. A history seen less often leads
            to the failure state. It is raised if the table proves too coarse.
        n_query: The most episodes that are spent on one word of the table.
        n_stop: The random walks that must bring no counterexample before the run may stop.
        alpha: The level of the Hoeffding test; or `"paper"` for 1/M^3 after M samples.

    Example:
        >>> import gymnasium as gym
        >>> from prm_gym import learn_machine
        >>> env = gym.make("prm_gym:ProbOffice-v0")
        >>> learn_machine(env, LStar(n_stop=100), seed=0).machine.states
        ('q0', 'q1', 'end')
    """

    n_check: int = 16
    n_query: int = 2_000
    n_stop: int = 500
    alpha: float | str = 0.01

    def __post_init__(self) -> None:
        for name in ("n_check", "n_query", "n_stop"):
            if not (isinstance(value := getattr(self, name), Integral) and int(value) >= 1):
                raise PRMGymError(f"{name} must be a whole number of at least 1, not {value!r}")
        if self.alpha != "paper" and not (isinstance(self.alpha, Real) and 0 < self.alpha < 1):
            raise PRMGymError(f"alpha must be between 0 and 1, or 'paper', not {self.alpha!r}")

    def rounds(
        self, recorder: Recorder, teacher: Teacher, tolerance: float, rng: np.random.Generator
    ) -> Generator[Hypothesis, None, str | None]:
        """See `Method.rounds`."""
        random = Random(int(rng.integers(2**63)))
        membership = Membership(recorder, teacher, self.n_query, False, random)
        try:
            return (yield from _Run(self, membership, tolerance).rounds())
        except _IdleStepsCount as finding:
            if not membership.idles_are_chosen:
                return (
                    f"the outcomes of one word depend on {finding}, so unlabelled steps count; "
                    'L* needs exact words, which this env does not allow: use method="merge"'
                )
        membership = Membership(recorder, teacher, self.n_query, True, random)
        return (yield from _Run(self, membership, tolerance).rounds())


class _IdleStepsCount(Exception):
    """Leaving unlabelled steps out of words has proved wrong."""


class _Run:
    """The table as it grows."""

    def __init__(self, settings: LStar, membership: Membership, tolerance: float) -> None:
        self.settings, self.membership, self.tolerance = settings, membership, tolerance
        self.histories: list[History] = [()]
        self.experiments: list[Word] = []
        self.doublings = 0

    def rounds(self) -> Generator[Hypothesis, None, str | None]:
        """Algorithm 1. Where no new row helps, the cells get twice the samples."""
        while True:
            table = yield from self._closed_and_consistent()
            test = Equivalence(table, self.membership, self.n_check)
            if (found := test.counterexample(self.settings.n_stop)) is None:
                self._sample_edges(test)
                found = test.counterexample(n_stop=0)
            if found is None:
                if self._outdated(test):
                    continue
                counts = test.counts()
                if not (rival := _better_structure(counts)):
                    return self._doubt(counts)
                found = test.counterexample_from(rival)
                self._check_idle_steps(counts, rival)
            if found is not None and self._add(found):
                continue
            if self.doublings < MAX_DOUBLINGS:
                self.doublings += 1
            elif found is None:
                return "another structure fits the traces better than the table's"
            else:
                return "the table cannot explain a counterexample that it already holds"

    def _doubt(self, counts: Counts) -> str | None:
        """Why a hypothesis that has no counterexample still rests on a guess, if it does."""
        if lost := np.count_nonzero(counts.outcomes[counts.successors == UNKNOWN]):
            return f"{lost} outcomes were too rare to see what follows them"
        table = self._table()
        # An empty row is compatible with every state.
        for row in table.rows:
            if table.rank(row) >= self.n_check and not table.frequencies.after(row).any():
                word = [sorted(counts.traces.symbols[symbol].labels) for symbol in row]
                return f"the teacher never took a step after {word}"
        return None

    def _alpha(self) -> float:
        if self.settings.alpha == "paper":
            return max(self.membership.recorder.steps, 2) ** -3.0
        return float(self.settings.alpha)

    @property
    def n_check(self) -> int:
        """Never so few that the test could not even tell always from never."""
        least = int(2 * np.log(2 / self._alpha())) + 1
        return max(self.settings.n_check, least) * 2**self.doublings

    def _table(self) -> ObservationTable:
        alphabet = self.membership.alphabet()
        return ObservationTable(alphabet, self.histories, self.experiments, self._alpha())

    def _closed_and_consistent(self) -> Generator[Hypothesis, None, ObservationTable]:
        """Fill the table and mend it, until it is closed and consistent and no row is in doubt."""
        ask, scrutiny = self.membership.ask, 1
        while True:
            table, n_check = self._table(), self.n_check
            if ask(dict.fromkeys(table.cells(), n_check), n_check):
                continue
            if (row := table.unclosed()) is not None:
                self._add(row)
                continue
            yield table.hypothesis(n_check)
            self._check_idle_words(table)
            if experiment := table.inconsistency():
                self.experiments.append(experiment)
                continue
            cells = list(table.ambiguous_cells())
            while not ask(dict.fromkeys(cells, scrutiny * n_check), n_check):
                if scrutiny * n_check >= self.settings.n_query or not cells:
                    return table
                scrutiny *= 2

    def _add(self, history: History) -> bool:
        """Add a history and its prefixes to the table; False if they were all in it."""
        prefixes = (history[:length] for length in range(len(history) + 1))
        new = [prefix for prefix in prefixes if prefix not in self.histories]
        self.histories += new
        return bool(new)

    def _outdated(self, test: Equivalence) -> bool:
        """Whether the samples that have come in since would give another hypothesis."""
        table = self._table()
        if table.unclosed() is not None or table.inconsistency():
            return True
        known = (h.successors != UNKNOWN for h in (table.hypothesis(test.n_check), test.hypothesis))
        return len({(each.shape, np.count_nonzero(each)) for each in known}) > 1

    def _sample_edges(self, test: Equivalence) -> None:
        """Take each edge of the hypothesis until its probabilities are within the tolerance."""
        while True:
            counts = test.counts()
            lacking = counts.samples_needed(self.tolerance) - counts.edges
            seen = Frequencies(self.membership.alphabet(), test.table.histories)
            wanted = {}
            for state, letter in np.argwhere((lacking > 0) & counts.edges.any(axis=0)).tolist():
                word = test.table.witness(state, letter)
                wanted[word] = seen.samples(word) + int(lacking[state, letter])
            if not self.membership.ask(wanted, self.n_check, bounded=False):
                return

    def _check_idle_words(self, table: ObservationTable) -> None:
        """Audit a machine with a state for each word. Only their timing is left to differ."""
        if not self.membership.keeps_idle:
            verdict = audit(table.frequencies.counts)
            if verdict.p_value < IDLE_LEVEL:
                raise _IdleStepsCount(verdict.clue)

    def _check_idle_steps(self, counts: Counts, rival: Hypothesis) -> None:
        """Give up on leaving unlabelled steps out, if a better structure moves on them."""
        idle = (counts.traces.letter_of == 0) & ~counts.traces.terminates
        moves = rival.table(len(idle)) != np.arange(rival.size)[:, None]
        taken = Counts.of(rival, counts.traces).outcomes
        if not self.membership.keeps_idle and taken[moves & idle].sum() >= self.n_check:
            raise _IdleStepsCount("the steps between its letters")


def _better_structure(counts: Counts) -> Hypothesis | None:
    """A structure that explains the same traces clearly better, if state merging finds one."""
    stays = np.arange(len(counts.successors), dtype=np.int32)[:, None]
    whole = Hypothesis(np.where(counts.successors == UNKNOWN, stays, counts.successors))
    fit = Fit(counts.traces, whole)
    return fit.hypothesis if fit.changed else None
