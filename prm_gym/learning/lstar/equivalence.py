"""Equivalence queries (Velasquez et al., Algorithm 3): the search for a counterexample."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from prm_gym.learning.hypothesis import UNKNOWN, Hypothesis
from prm_gym.learning.lstar.hoeffding import Bounds
from prm_gym.learning.lstar.membership import PAUSES, Membership, PausingQuery
from prm_gym.learning.lstar.table import ObservationTable
from prm_gym.learning.lstar.words import Frequencies, History, Word
from prm_gym.learning.queries import Query
from prm_gym.learning.statistics import Counts
from prm_gym.machine.labels import NO_LABELS

WALKS_AT_A_TIME = 50
WALK_LENGTHS = (2, 3, 5, 8, 12, 20)
SUSPECTS_AT_A_TIME = 4
MAX_SUSPECTS = 24
FIRST_LOOK = 2


class Equivalence:
    """Tests the hypothesis of a closed and consistent table.

    A counterexample is a history whose outcomes, once it has been asked for often enough, differ
    statistically from those of the state that it leads to; or one that runs into the failure state.
    """

    def __init__(self, table: ObservationTable, membership: Membership, n_check: int) -> None:
        self.table, self.membership, self.n_check = table, membership, n_check
        self.hypothesis = table.hypothesis(n_check)
        self._cleared: set[Word] = set()

    def counts(self) -> Counts:
        """All traces so far, counted through the hypothesis."""
        return Counts.of(self.hypothesis, self.membership.recorder.traces())

    def counterexample(self, n_stop: int) -> History | None:
        """Look in the traces so far, and then in those of up to `n_stop` random walks."""
        while (found := self._among_surprises()) is None and n_stop > 0:
            self.membership.teacher.answer(self._walks(min(n_stop, WALKS_AT_A_TIME)))
            n_stop -= WALKS_AT_A_TIME
        return found

    def _walks(self, count: int) -> Iterator[Query]:
        """Go to some state, wander with pauses, and end with an experiment."""
        random, table, counts = self.membership.random, self.table, self.counts()
        traces = counts.traces
        goes_on = counts.by_edge(counts.outcomes * ~traces.terminates).sum(axis=0)
        safe = [
            x for x in table.alphabet.letters if goes_on[x] and (x or table.alphabet.keeps_idle)
        ]
        for _ in range(count if table.experiments else 0):
            # A few letters alone make repeats and exact orders likely.
            few = safe and random.random() < 0.3
            letters = random.sample(safe, random.randint(1, len(safe))) if few else safe
            start, last = random.choice(table.representatives), random.choice(table.experiments)
            middle = random.choices(letters, k=random.choice(WALK_LENGTHS)) if letters else []
            numbers = [*traces.letter_of[list(start)], *middle, *traces.letter_of[[*last.history]]]
            word = []
            for letter in [*numbers, last.letter]:
                if 0 in table.alphabet.letters and random.random() < 0.1:
                    word += [NO_LABELS] * random.choice(PAUSES)
                word.append(traces.letters[letter])
            yield PausingQuery(word, strict=False)

    def _surprises(self) -> list[tuple[Word, int]]:
        """Short words, with their states, that had an outcome which the table does not show."""
        counts, table = self.counts(), self.table
        seen = Frequencies(self.membership.alphabet(), table.histories)
        letters = range(len(table.alphabet.traces.letters))
        shown = np.zeros(counts.outcomes.shape, dtype=bool)
        for state, letter in product(range(len(shown)), letters):
            shown[state] |= seen.outcomes(table.witness(state, letter)) > 0
        surprising = (counts.outcomes > 0) & (~shown | (counts.successors == UNKNOWN))
        states = counts.states()
        steps = np.flatnonzero(surprising[states, counts.traces.steps] & (states != UNKNOWN))
        kinds = states[steps] * len(counts.traces.symbols) + counts.traces.steps[steps]
        return self._shortest(counts, states, steps, kinds)

    def _shortest(
        self, counts: Counts, states: np.ndarray, steps: np.ndarray, kinds: np.ndarray
    ) -> list[tuple[Word, int]]:
        """For each kind of step, the shortest word that ends in one and has not been cleared."""
        traces, spelt = counts.traces, self.membership.alphabet().spelt
        starts = traces.starts[np.searchsorted(traces.starts, steps, side="right") - 1]
        spelt_before = np.append(0, np.cumsum(spelt[traces.steps]))
        found: dict[int, tuple[Word, int]] = {}
        for index in np.argsort(spelt_before[steps] - spelt_before[starts], kind="stable").tolist():
            if kinds[index] not in found:
                *before, last = traces.steps[starts[index] : steps[index] + 1].tolist()
                word = Word(tuple(s for s in before if spelt[s]), int(traces.letter_of[last]))
                if word not in self._cleared:
                    found[kinds[index]] = word, int(states[steps[index]])
                if len(found) == SUSPECTS_AT_A_TIME:
                    break
        return list(found.values())

    def _among_surprises(self) -> History | None:
        while len(self._cleared) < MAX_SUSPECTS and (suspects := self._surprises()):
            word, state = self._shortened(*suspects[0])
            if self._leads_to_failure(word, state) or self._differs(word, state, self.n_check):
                return word.history
            self._cleared.add(word)
        return None

    def _shortened(self, word: Word, state: int) -> tuple[Word, int]:
        """Try the word with parts left out, for as long as a shorter surprise turns up.

        Each prefix of a counterexample becomes a row, and a row costs as much as a hundred
        such tries. The parts go from halves to single steps, which get a second, longer look.
        """
        size, samples = len(word.history) // 2, FIRST_LOOK
        while size and len(history := word.history) > 1:
            cuts = range(0, len(history), size)
            shorter = (Word(history[:at] + history[at + size :], word.letter) for at in cuts)
            self.membership.ask(dict.fromkeys(shorter, samples), self.n_check)
            suspects = self._surprises()
            if suspects and len(suspects[0][0].history) < len(history):
                word, state = suspects[0]
                size, samples = min(size, len(word.history) // 2), FIRST_LOOK
            elif size == 1 and samples < self.n_check:
                samples = self.n_check
            else:
                size //= 2
        return word, state

    def _leads_to_failure(self, word: Word, state: int) -> bool:
        """Whether the word has a step that the table would know of, had it the word's history."""
        seen = Frequencies(self.membership.alphabet(), [word.history])
        unknown = self.hypothesis.table(len(seen.alphabet.spelt))[state] == UNKNOWN
        return word.history not in self.table.histories and bool(seen.outcomes(word)[unknown].any())

    def _differs(self, word: Word, state: int, samples: int) -> bool:
        """Ask for a word and for the table's word for the same edge, and compare them."""
        pair = word, self.table.witness(state, word.letter)
        self.membership.ask(dict.fromkeys(pair, samples), self.n_check)
        seen = Frequencies(self.membership.alphabet(), [each.history for each in pair])
        one, other = (Bounds.of(seen.outcomes(w), seen.samples(w), self.table.alpha) for w in pair)
        return bool(one.apart(other).any())

    def counterexample_from(self, rival: Hypothesis) -> History | None:
        """Look where a rival structure splits a state into parts that the traces show to differ.

        Outcomes that differ only in probability never surprise, so walks alone cannot find them.
        """
        counts = self.counts()
        traces, states = counts.traces, counts.states()
        parts = Counts.of(rival, traces).states()
        steps = np.flatnonzero((states != UNKNOWN) & (parts != UNKNOWN))
        letters = traces.letter_of[traces.steps[steps]]
        keys = (states[steps] * np.int64(rival.size) + parts[steps]) * len(traces.letters) + letters
        _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
        outcomes = np.zeros((len(first), len(traces.symbols)))
        np.add.at(outcomes, (kinds, traces.steps[steps]), 1)
        totals = outcomes.sum(axis=1, keepdims=True)
        seen = Frequencies(self.membership.alphabet(), self.table.histories)
        words = (self.table.witness(states[steps[i]], int(letters[i])) for i in first)
        expected = np.array([seen.outcomes(w) / max(seen.samples(w), 1) for w in words])
        contrast = (np.abs(outcomes / totals - expected) - 1 / np.sqrt(totals)).max(axis=1)
        for kind in np.argsort(-contrast)[:SUSPECTS_AT_A_TIME]:
            chosen = steps[(kinds == kind) & (contrast[kind] > 0)]
            for word, state in self._shortest(counts, states, chosen, np.zeros(len(chosen))):
                if self._differs_in_the_end(word, state):
                    return word.history
        return None

    def _differs_in_the_end(self, word: Word, state: int) -> bool:
        samples = self.n_check
        while not self._differs(word, state, samples):
            if samples >= self.membership.n_query:
                return False
            samples *= 2
        return True
