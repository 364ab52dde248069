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

    Attributes:
        classes: The histories in groups that are compatible throughout, one for each state.
        representatives: The highest ranked history of each class.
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
        self.classes, self._class_bounds = self._partition()
        self.representatives = [members[0] for members in self.classes]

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

    def _partition(self) -> tuple[list[list[History]], Bounds]:
        """Put each history, by rank, into the first class that has no member unlike it.

        The representative alone cannot decide, since the env may leave some of its cells empty.
        """
        classes: list[list[History]] = []
        common = self._bounds.at([])
        for history in sorted(self.histories, key=lambda h: (-self.rank(h), len(h))):
            bounds = self._bounds.at(self.rows[history])
            if fitting := common.compatible(bounds):
                classes[fitting[0]].append(history)
                common.narrow(fitting[0], bounds)
            else:
                classes.append([history])
                common = Bounds(*map(np.vstack, zip(common, bounds, strict=True)))
        return classes, common

    def rank(self, row: History) -> int:
        """How much is known of a row: the number of times that its history came about."""
        return self.frequencies.occurrences(row)

    def _first_difference(self, one: Bounds, other: Bounds) -> Word | None:
        apart = one.apart(other)
        return self._experiment_of[apart.argmax()] if apart.any() else None

    def difference(self, one: History, other: History) -> Word | None:
        """The first experiment in which two rows differ; None if they are compatible."""
        return self._first_difference(*(self._bounds.at(self.rows[row]) for row in (one, other)))

    @cached_property
    def matches(self) -> dict[History, list[int]]:
        """For each row, the states whose classes it is compatible with."""
        compatible = self._class_bounds.compatible
        return {row: compatible(self._bounds.at(index)) for row, index in self.rows.items()}

    def unclosed(self) -> History | None:
        """The best known row that is compatible with no class (Definition 6)."""
        return max((row for row in self.rows if not self.matches[row]), key=self.rank, default=None)

    def inconsistency(self) -> Word | None:
        """An experiment that tells two histories apart which now look alike (Definition 7)."""
        for one, other in (pair for members in self.classes for pair in combinations(members, 2)):
            for symbol in set(self._extensions[one]) & set(self._extensions[other]):
                experiment = self.difference((*one, symbol), (*other, symbol))
                if experiment and experiment.after((symbol,)) not in self.experiments:
                    return experiment.after((symbol,))
        return None

    def ambiguous_cells(self) -> Iterator[Word]:
        """The cells whose samples would decide between the states that a row matches."""
        for row, matches in self.matches.items():
            for pair in combinations(matches, 2):
                if experiment := self._first_difference(*map(self._class_bounds.at, pair)):
                    yield experiment.after(row)

    @cached_property
    def state_of(self) -> dict[History, int]:
        """Each row's state. One that matches several stays in its parent's state if it can."""
        states = {history: state for state, each in enumerate(self.classes) for history in each}
        for row, matches in self.matches.items():
            if matches and row not in states:
                states[row] = states[row[:-1]] if states[row[:-1]] in matches else matches[0]
        return states

    def witness(self, state: int, letter: int) -> Word:
        """The best sampled word that leads to a state, and then has this letter."""
        words = (Word(history, letter) for history in self.classes[state])
        if letter not in self.alphabet.letters:
            return next(words)
        return max(words, key=self.frequencies.samples)

    def hypothesis(self, n_check: int) -> Hypothesis:
        """One state for each class, and the failure state where the data are too thin.

        Of several rows for one transition, a representative or else the best known decides.
        """
        successors = self.alphabet.blank_table(len(self.classes))
        states, leaders = self.state_of, set(self.representatives)
        for row in sorted(states, key=lambda row: (row in leaders, self.rank(row))):
            if row and (row in leaders or self.rank(row) >= n_check):
                successors[states[row[:-1]], row[-1]] = states[row]
        return Hypothesis(successors)
