"""Membership queries (Velasquez et al., Algorithm 2)."""

from collections import Counter
from collections.abc import Iterator, Mapping
from random import Random

from prm_gym.learning.lstar.words import Alphabet, Frequencies, Word
from prm_gym.learning.queries import Query, Teacher, WordQuery
from prm_gym.learning.recorder import Recorder
from prm_gym.machine.labels import NO_LABELS, Labels

PAUSES = (1, 2, 4, 8, 16)
PAUSING_SHARE = 0.2
MIN_TRIES = 8


class PausingQuery(WordQuery):
    """A word whose empty letters are only pauses, and are left out where they cannot be had."""

    def skip(self) -> None:
        """Go on with the next letter, unless the word must be exact."""
        if self.strict and self.wanted:
            self.over = True
        else:
            self.position += 1
            self.over = self.produced


class HistoryQuery(PausingQuery):
    """Asks for a word, and stops as soon as a letter or a reward departs from its history.

    Attributes:
        unlucky: Whether it stopped because of a reward or an ending, and not of the teacher.
        unasked_idles: The unlabelled steps that the teacher took on its own.
    """

    def __init__(self, word: Word, alphabet: Alphabet, random: Random) -> None:
        traces, self._keeps_idle = alphabet.traces, alphabet.keeps_idle
        steps: list[tuple[Labels, float | None]] = [traces.symbols[s][:2] for s in word.history]
        steps.append((traces.letters[word.letter], None))
        # Only a word that is produced at different speeds can show that unlabelled steps count.
        if not self._keeps_idle and 0 in alphabet.letters and random.random() < PAUSING_SHARE:
            at = random.randrange(len(steps))
            steps[at:at] = [(NO_LABELS, None)] * random.choice(PAUSES)
        super().__init__(labels for labels, _ in steps)
        self._rewards = [reward for _, reward in steps]
        self.unlucky, self.unasked_idles = False, 0

    def observe(self, labels: Labels, reward: float, terminated: bool, truncated: bool) -> None:
        """Move on if the step had the wanted letter and its reward."""
        hit, expected = labels == self.wanted, self._rewards[self.position]
        super().observe(labels, reward, terminated, truncated)
        self.unasked_idles += not (hit or labels)
        self.unlucky = hit and expected is not None and (terminated or reward != expected)
        self.over |= self.unlucky or (self._keeps_idle and not hit)


class Membership:
    """Has a teacher produce words until each has enough samples, or has been tried enough.

    Attributes:
        keeps_idle: Whether unlabelled steps are letters of the words.
    """

    def __init__(
        self, recorder: Recorder, teacher: Teacher, n_query: int, keeps_idle: bool, random: Random
    ) -> None:
        self.recorder, self.teacher, self.random = recorder, teacher, random
        self.n_query, self.keeps_idle = n_query, keeps_idle
        self._tries: Counter[Word] = Counter()
        self._misses: Counter[Word] = Counter()
        self._letters = self._idles = 0

    def alphabet(self) -> Alphabet:
        """All traces so far."""
        return Alphabet(self.recorder.traces(), self.keeps_idle)

    @property
    def idles_are_chosen(self) -> bool:
        """Whether the teacher gets from letter to letter with next to no steps between."""
        return self._idles < 0.2 * self._letters

    def ask(self, wanted: Mapping[Word, int], n_check: int, bounded: bool = True) -> bool:
        """Bring each word up to its number of samples; False if there was nothing to ask.

        A word is given up if the teacher keeps missing it, if its history has an outcome that
        `n_check` samples have never shown, or after `n_query` tries. Unless `bounded`, each
        sample earns more tries.
        """
        asked = False
        while True:
            frequencies = Frequencies(self.alphabet(), (word.history for word in wanted))
            if not (words := self._lacking(wanted, frequencies, n_check, bounded)):
                return asked
            self.play(words, frequencies.alphabet)
            asked = True

    def _lacking(
        self, wanted: Mapping[Word, int], seen: Frequencies, n_check: int, bounded: bool
    ) -> list[Word]:
        """One entry for each episode to play next. Longer words count for their prefixes."""
        words: list[Word] = []
        covered: Counter[Word] = Counter()
        letter_of = seen.alphabet.traces.letter_of.tolist()
        for word in sorted(wanted, key=lambda word: -len(word.history)):
            samples = seen.samples(word)
            tries = min(
                wanted[word] - samples - covered[word],
                self.n_query - self._tries[word] + (0 if bounded else 20 * samples),
                max(n_check, MIN_TRIES) + 2 * samples - self._misses[word],
            )
            if tries > 0 and not seen.ruled_out(word.history, n_check):
                # A word that was never produced may be impossible, so it gets a few tries first.
                words += [word] * (tries := tries if samples else min(tries, MIN_TRIES))
                for length, symbol in enumerate(word.history):
                    covered[Word(word.history[:length], letter_of[symbol])] += tries
        return words

    def play(self, words: list[Word], alphabet: Alphabet) -> None:
        """Have the teacher try each word once."""
        self.random.shuffle(words)
        played: list[HistoryQuery] = []

        def queries() -> Iterator[Query]:
            for word in words:
                played.append(HistoryQuery(word, alphabet, self.random))
                yield played[-1]

        self.teacher.answer(queries())
        self._tries.update(words)
        for word, query in zip(words, played, strict=False):
            if not query.unlucky:
                self._misses[word] = 0 if query.produced else self._misses[word] + 1
            self._letters += query.position
            self._idles += query.unasked_idles
