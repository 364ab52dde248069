"""The observation table, and the hypothesis that it stands for (Velasquez et al., section 5.1)."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.lstar.hoeffding import Bounds
from prm_gym.learning.lstar.words import Alphabet, Frequencies, History, Word


class ObservationTable:
    """The outcomes of each experiment after each history, as they stand in some traces.

    There is a row for each of `histories`, and for each of those followed by one more symbol
    that has been seen there. A cell holds the frequencies of an experiment's outcomes.

    Args:
        alphabet: The traces.
        histories: The paper's S, closed under prefixes, with the empty history first.
        experiments: The paper's E, besides the single letters, which are always in it.
        alpha: The level of the Hoeffding test.
    """

    def __init__(
        self, alphabet: Alphabet, histories: list[History], experiments: list[Word], alpha: float
    ) -> None:
        self.alphabet, self.histories, self.alpha = alphabet, list(histories), alpha
        self.experiments = [*(Word((), letter) for letter in alphabet.letters), *experiments]
        short = Frequencies(alphabet, histories)
        self._extensions = {
            history: np.flatnonzero(short.after(history) * alphabet.spelt).tolist()
            for history in histories
        }
        longer = ((*history, s) for history in histories for s in self._extensions[history])
        self.rows = {row: index for index, row in enumerate(dict.fromkeys([*histories, *longer]))}
        self.frequencies = Frequencies(alphabet, (word.history for word in self.cells()))
        self._bounds, self._experiment_of = self._bound_cells()

    def cells(self) -> Iterator[Word]:
        """The word of each cell."""
        return (experiment.after(row) for row in self.rows for experiment in self.experiments)

    def _bound_cells(self) -> tuple[Bounds, list[Word]]:
        """The bounds by row, with one column for each outcome of each experiment."""
        counts, totals, experiment_of = [np.zeros((len(self.rows), 0))], [], []
        for experiment in self.experiments:
            symbols = self.alphabet.traces.letter_of == experiment.letter
            seen = np.array([self.frequencies.after(row + experiment.history) for row in self.rows])
            counts.append(cells := seen[:, symbols])
            totals.append(np.broadcast_to(cells.sum(axis=1, keepdims=True), cells.shape))
            experiment_of += [experiment] * cells.shape[1]
        bounds = Bounds.of(np.hstack(counts), np.hstack([counts[0], *totals]), self.alpha)
        return bounds, experiment_of

    def difference(self, one: History, other: History) -> Word | None:
        """The first experiment in which two rows differ; None if they are compatible."""
        apart = self._bounds.at(self.rows[one]).apart(self._bounds.at(self.rows[other]))
        return self._experiment_of[apart.argmax()] if apart.any() else None

    def compatible(self, row: History, others: list[History]) -> list[History]:
        """Those of `others` that the row does not differ from."""
        theirs = self._bounds.at([self.rows[other] for other in others])
        differs = theirs.apart(self._bounds.at(self.rows[row])).any(axis=1)
        return [other for other, differ in zip(others, differs, strict=True) if not differ]

    def rank(self, row: History) -> int:
        """How much is known of a row: the number of times that its history came about."""
        return self.frequencies.occurrences(row)

    @cached_property
    def representatives(self) -> list[History]:
        """The highest ranked history of each class of compatible ones, best first."""
        found: list[History] = []
        for history in sorted(self.histories, key=lambda h: (-self.rank(h), len(h))):
            if not self.compatible(history, found):
                found.append(history)
        return found

    @cached_property
    def matches(self) -> dict[History, list[History]]:
        """For each row, the representatives that it is compatible with."""
        return {row: self.compatible(row, self.representatives) for row in self.rows}

    def unclosed(self) -> History | None:
        """The best known row that no representative is compatible with (Definition 6)."""
        return max((row for row in self.rows if not self.matches[row]), key=self.rank, default=None)

    def inconsistency(self) -> Word | None:
        """An experiment that tells two histories apart which now look alike (Definition 7)."""
        for one, other in combinations(self.histories, 2):
            if self.matches[one][0] != self.matches[other][0]:
                continue
            for symbol in set(self._extensions[one]) & set(self._extensions[other]):
                experiment = self.difference((*one, symbol), (*other, symbol))
                if experiment and experiment.after((symbol,)) not in self.experiments:
                    return experiment.after((symbol,))
        return None

    def ambiguous_cells(self) -> Iterator[Word]:
        """The cells whose samples would decide between the representatives that a row matches."""
        for row, matches in self.matches.items():
            for one, other in combinations(matches, 2):
                if experiment := self.difference(one, other):
                    yield experiment.after(row)

    def hypothesis(self, n_check: int) -> Hypothesis:
        """One state for each representative, and the failure state where data are too thin.

        A row that matches several stays in its parent's state if it can, and else goes to the
        one ranked highest. Of several rows for one transition, the best known decides.
        """
        states = {history: state for state, history in enumerate(self.representatives)}
        chosen: dict[History, History] = {(): ()}
        for row in sorted(self.rows, key=len)[1:]:
            if (matches := self.matches[row]) and row[:-1] in chosen:
                chosen[row] = chosen[row[:-1]] if chosen[row[:-1]] in matches else matches[0]
        successors = self.alphabet.blank_table(len(states))
        for row in sorted(chosen, key=lambda row: (row in states, self.rank(row))):
            if row and (row in states or self.rank(row) >= n_check):
                successors[states[chosen[row[:-1]]], row[-1]] = states[chosen[row]]
        return Hypothesis(successors)
