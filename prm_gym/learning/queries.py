"""What a learner asks of a teacher, and the interface that a teacher meets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from prm_gym.machine.labels import Labels, as_labels

if TYPE_CHECKING:
    import numpy as np

    from prm_gym.learning.goals import Goal
    from prm_gym.learning.recorder import Recorder

PATIENCE = 1_000
"""The steps after which a query gives up on one letter, so that no episode runs for ever."""


@runtime_checkable
class Teacher(Protocol):
    """Steers an env so that it produces the letters (label sets) that a learner asks for.

    A teacher may fail as often as it must, and may drop a query at any step: every step
    counts as data, whether or not it answered the query.
    """

    def start(self, recorder: Recorder, rng: np.random.Generator) -> None:
        """Begin a run: forget any earlier one, and explore or train to find the letters.

        Step only `recorder.env` and `recorder.copy()`, and draw only from `rng`.
        """

    def answer(self, queries: Iterator[Query]) -> None:
        """Play one episode for each query, from a reset, until the iterator ends.

        Queries are made as they are drawn, in the light of all steps so far. A vectorised
        teacher draws one whenever one of its envs is free. It may train between queries.
        """


class Query(ABC):
    """One episode's worth of requests, each of which may depend on the rewards so far.

    A teacher aims for `wanted`, calls `observe` after each step, and stops when `over`.

    Attributes:
        over: Whether nothing more is wanted.
        waited: The steps spent on the present request.
        goal: For teachers that plan: the present request in full, if it is more than
            `wanted`. Others can ignore it.
        state: The state that the `goal` is in.
    """

    over: bool = False
    waited: int = 0
    goal: Goal | None = None
    state: int = 0

    @property
    @abstractmethod
    def wanted(self) -> Labels:
        """The letter to produce next, touching no other on the way.

        The empty set asks for one step without labels.
        """

    @abstractmethod
    def observe(self, labels: Labels, reward: float, terminated: bool, truncated: bool) -> None:
        """Take note of a step, with the values that the recorder's env returned."""

    def skip(self) -> None:
        """Hear that what is wanted cannot be had from here; go on to the next thing, if any."""
        self.over = True


class WordQuery(Query):
    """Asks for a fixed word: the paper's membership query.

    Args:
        word: The letters, in order. Unlabelled steps may come between them.
        strict: Whether any other letter ends the query. Definition 8 ignores them.

    Example:
        >>> query = WordQuery([{"coffee"}, {"office"}])
        >>> query.observe(frozenset({"coffee"}), 0.0, False, False)
        >>> query.wanted, query.over, query.produced
        (frozenset({'office'}), False, False)
    """

    def __init__(self, word: Iterable[Iterable[str]], strict: bool = True) -> None:
        self.word = [as_labels(letter) for letter in word]
        self.strict = strict
        self.position = 0
        self.over = not self.word

    @property
    def wanted(self) -> Labels:
        """The word's next letter."""
        return self.word[self.position]

    @property
    def produced(self) -> bool:
        """Whether the whole word has been seen."""
        return self.position == len(self.word)

    def observe(self, labels: Labels, reward: float, terminated: bool, truncated: bool) -> None:
        """Move on if the step had the wanted letter."""
        hit = labels == self.wanted
        self.position += hit
        self.waited = 0 if hit else self.waited + 1
        failed = (self.strict and bool(labels) and not hit) or self.waited >= PATIENCE
        self.over = self.produced or failed or terminated or truncated
