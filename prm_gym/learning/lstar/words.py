"""Exact words, and how often the traces hold each: the paper's T and Sample."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from prm_gym.learning.hypothesis import UNKNOWN, Hypothesis
from prm_gym.learning.statistics import Counts
from prm_gym.machine.traces import Traces

History = tuple[int, ...]
"""Steps as symbol numbers: each with its letter and its reward. None ends the episode."""


class Word(NamedTuple):
    """A history, and then a letter whose outcome is the question."""

    history: History
    letter: int

    def after(self, prefix: History) -> "Word":
        """The same word with more history in front."""
        return Word(prefix + self.history, self.letter)


class Alphabet:
    """Some traces, and which of their steps words are made of.

    Args:
        traces: The data.
        keeps_idle: Whether unlabelled steps are letters like any other. If not, any number of
            them may come anywhere in a history, though a word may still end in one.

    Attributes:
        spelt: By symbol, whether it can be part of a history.
        letters: The letters that have been seen.
    """

    def __init__(self, traces: Traces, keeps_idle: bool) -> None:
        self.traces, self.keeps_idle = traces, keeps_idle
        self.spelt = ~traces.terminates & ((traces.letter_of > 0) | keeps_idle)
        seen = np.bincount(traces.steps, minlength=len(traces.symbols)) > 0
        self.letters: list[int] = np.unique(traces.letter_of[seen]).tolist()

    def blank_table(self, states: int) -> np.ndarray:
        """Successors in which all that histories are spelt with is unknown, and the rest stays."""
        return np.where(self.spelt, UNKNOWN, np.arange(states)[:, None]).astype(np.int32)


class Frequencies:
    """The outcomes that followed some histories and their prefixes, from an episode's start.

    Attributes:
        counts: The counts of a machine that has one state for each of those histories.

    Example:
        >>> coffee, idle, paid = ({"c"}, 0, False), (set(), 0, False), ({"o"}, 1, True)
        >>> traces = Traces.from_episodes([[coffee, idle, paid], [coffee, paid], [paid]])
        >>> Frequencies(Alphabet(traces, keeps_idle=False), [(0,)]).after((0,)).tolist()
        [0, 1, 2]
    """

    def __init__(self, alphabet: Alphabet, histories: Iterable[History]) -> None:
        self.alphabet = alphabet
        self._nodes: dict[History, int] = {(): 0}
        for history in histories:
            while history not in self._nodes:
                self._nodes[history] = len(self._nodes)
                history = history[:-1]
        tree = alphabet.blank_table(len(self._nodes))
        for history, node in self._nodes.items():
            if history:
                tree[self._nodes[history[:-1]], history[-1]] = node
        self.counts = Counts.of(Hypothesis(tree), alphabet.traces)

    def after(self, history: History) -> np.ndarray:
        """By symbol, how often it came next."""
        return self.counts.outcomes[self._nodes[history]]

    def outcomes(self, word: Word) -> np.ndarray:
        """By symbol, how often the word's last letter had that outcome."""
        return self.after(word.history) * (self.alphabet.traces.letter_of == word.letter)

    def samples(self, word: Word) -> int:
        """How often the word was produced."""
        return int(self.counts.edges[self._nodes[word.history], word.letter])

    def occurrences(self, history: History) -> int:
        """How often a history came about."""
        return int(self.after(history[:-1])[history[-1]]) if history else len(self.alphabet.traces)

    def ruled_out(self, history: History, samples: int) -> bool:
        """Whether some step of a history has never had its outcome, in this many samples."""
        while history and not self.occurrences(history):
            history, letter = history[:-1], self.alphabet.traces.letter_of[history[-1]]
            if self.samples(Word(history, letter)) >= samples:
                return True
        return False
