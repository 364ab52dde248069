"""What a learning method produces, and the interface by which `learn_machine` drives one."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

if TYPE_CHECKING:
    from prm_gym.learning.queries import Teacher
    from prm_gym.learning.recorder import Recorder

UNKNOWN = -1
"""A successor about which nothing is claimed. The rest of such an episode is not counted."""


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The structure of a reward-deterministic machine. Its probabilities come from counting.

    Attributes:
        successors: `successors[state, symbol]` is the next state, or `UNKNOWN`. State 0 is
            the initial one, and symbols are numbered as in the traces. The entries of
            symbols that terminate are ignored.
    """

    successors: np.ndarray

    @staticmethod
    def trivial() -> Hypothesis:
        """The hypothesis that history does not matter."""
        return Hypothesis(np.zeros((1, 0), dtype=np.int32))

    @property
    def size(self) -> int:
        """The number of states, not counting the end."""
        return len(self.successors)

    def table(self, symbols: int) -> np.ndarray:
        """A copy of `successors` with this many columns. Symbols that are new to it stay."""
        table = np.repeat(np.arange(self.size, dtype=np.int32)[:, None], symbols, axis=1)
        table[:, : self.successors.shape[1]] = self.successors
        return table


@runtime_checkable
class Method(Protocol):
    """A way to learn: it puts queries to a teacher, and makes hypotheses of the traces."""

    def rounds(
        self, recorder: Recorder, teacher: Teacher, tolerance: float, rng: np.random.Generator
    ) -> Generator[Hypothesis, None, str | None]:
        """Yield a hypothesis after each round, and return when more steps would not help.

        The teacher has been started, and `recorder.traces()` may already hold episodes. The
        last hypothesis yielded becomes the result, also when `OutOfSteps` or Ctrl-C ends the
        run. Statistics, the audit and the machine are made from it and the traces.

        Returns:
            None if the method stands by its hypothesis, and else why it does not.
        """
