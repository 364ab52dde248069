"""Episodes of (labels, reward, terminated) steps, kept as flat arrays of symbol numbers."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.files import PathLike
from prm_gym.machine.belief import same_reward
from prm_gym.machine.labels import NO_LABELS, Labels, as_labels

Bins = float | Sequence[float] | None
"""How rewards are rounded: to multiples of a number, to the nearest of some values, or not."""

MAX_REWARDS = 256
MAX_REMEMBERED = 100_000


class ContinuousRewardError(PRMGymError):
    """The rewards take too many values for a finite machine to pay."""

    def __init__(self, rewards: Sequence[float]) -> None:
        low, high = min(rewards), max(rewards)
        width = float(f"{(high - low) / 4:.0e}")
        super().__init__(
            f"the rewards look continuous: {len(rewards)} different values so far, from {low:g} "
            f"to {high:g}, and a machine pays only a few. Put them in bins: bins={width:g} "
            f"(--bins {width:g}) rounds each to a multiple of {width:g}, and bins=[0, 1] "
            "(--bins 0,1) to the nearest of those values"
        )


class Symbol(NamedTuple):
    """All that a learner sees of one step. `terminated` is never true for a time limit."""

    labels: Labels
    reward: float
    terminated: bool


@dataclass(frozen=True, eq=False, repr=False)
class Traces:
    """A sequence of episodes, each a list of `Symbol`s. Four bytes a step.

    Attributes:
        symbols: The distinct steps, numbered by their place.
        letters: The distinct label sets, numbered by their place. Letter 0 is the empty set.
        steps: Every step's symbol number, one episode after another.
        starts: Episode `i` is `steps[starts[i]:starts[i + 1]]`.

    Example:
        >>> traces = Traces.from_episodes([[({"coffee"}, 0, False), ({"office"}, 1, True)]])
        >>> len(traces), traces[0][-1]
        (1, Symbol(labels=frozenset({'office'}), reward=1.0, terminated=True))
    """

    symbols: tuple[Symbol, ...]
    letters: tuple[Labels, ...]
    steps: np.ndarray
    starts: np.ndarray

    @staticmethod
    def from_episodes(episodes: Iterable[Iterable[Sequence[Any]]], bins: Bins = None) -> Traces:
        """Check and pack episodes of `(labels, reward, terminated)` steps."""
        log = TraceLog(bins)
        log.extend(episodes)
        return log.traces()

    @staticmethod
    def load(path: PathLike, bins: Bins = None) -> Traces:
        """Read a CSV file with the columns episode, labels, reward and terminated."""
        from prm_gym.machine.trace_csv import read_traces

        return read_traces(path, bins)

    def save(self, path: PathLike) -> None:
        """Write a CSV file with one row a step, atomically."""
        from prm_gym.machine.trace_csv import write_traces

        write_traces(self, path)

    @cached_property
    def letter_of(self) -> np.ndarray:
        """For each symbol, its letter's number."""
        numbers = {letter: number for number, letter in enumerate(self.letters)}
        return np.array([numbers[symbol.labels] for symbol in self.symbols], dtype=np.int32)

    @cached_property
    def terminates(self) -> np.ndarray:
        """For each symbol, whether it ends the episode."""
        return np.array([symbol.terminated for symbol in self.symbols], dtype=bool)

    def filtered(self, keep: np.ndarray) -> Traces:
        """Only the steps that the mask `keep` marks. Episodes and symbols keep their numbers."""
        dropped_before = np.searchsorted(np.flatnonzero(~keep), self.starts)
        return Traces(self.symbols, self.letters, self.steps[keep], self.starts - dropped_before)

    def restricted(self, propositions: Iterable[str]) -> Traces:
        """The same episodes with only these propositions in their labels."""
        kept, log = as_labels(propositions), TraceLog()
        numbers = [log.number(labels & kept, *rest) for labels, *rest in self.symbols]
        steps = np.array(numbers, dtype=np.int32)[self.steps]
        return Traces(tuple(log.symbols), tuple(log.letters), steps, self.starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, episode: int) -> list[Symbol]:
        episode = range(len(self))[episode]
        numbers = self.steps[self.starts[episode] : self.starts[episode + 1]]
        return [self.symbols[number] for number in numbers.tolist()]

    def __iter__(self) -> Iterator[list[Symbol]]:
        return (self[episode] for episode in range(len(self)))

    def __repr__(self) -> str:
        return f"<Traces: {len(self):,} episodes, {len(self.steps):,} steps>"


class TraceLog:
    """Traces that are still growing. A symbol or letter keeps its number for good.

    Rewards that differ only by float32 rounding are one reward.

    Args:
        bins: Round each reward to a multiple of this number, or to the nearest of these values.
    """

    def __init__(self, bins: Bins = None) -> None:
        self.bins = _checked_bins(bins)
        self.symbols: list[Symbol] = []
        self.letters: dict[Labels, int] = {NO_LABELS: 0}
        self._numbers: dict[Symbol, int] = {}
        self._as_given: dict[tuple[Any, Any, Any], int] = {}
        self._rewards: list[float] = []
        self._steps = array("i")
        self._starts = array("q", [0])

    def number(self, labels: Iterable[str], reward: Any, terminated: Any) -> int:
        """The number of this step's symbol.

        Raises:
            ContinuousRewardError: If the rewards take too many values.
        """
        try:
            return self._as_given[labels, reward, terminated]
        except KeyError:
            pass
        except TypeError:  # A list of labels, or an array as reward, cannot be a key.
            return self.number(as_labels(labels), _checked_reward(reward), bool(terminated))
        symbol = Symbol(as_labels(labels), self._rounded(reward), bool(terminated))
        if symbol not in self._numbers:
            self.letters.setdefault(symbol.labels, len(self.letters))
            self.symbols.append(symbol)
            self._numbers[symbol] = len(self.symbols) - 1
        if len(self._as_given) < MAX_REMEMBERED:
            self._as_given[labels, reward, terminated] = self._numbers[symbol]
        return self._numbers[symbol]

    def _rounded(self, given: Any) -> float:
        reward = _checked_reward(given)
        if isinstance(self.bins, float):
            reward = float(f"{round(reward / self.bins) * self.bins:.12g}")
        elif self.bins:
            reward = min(self.bins, key=lambda value: abs(value - reward))
        for known in self._rewards:
            if same_reward(known, reward):
                return known
        if len(self._rewards) == MAX_REWARDS:
            raise ContinuousRewardError(self._rewards)
        # 0.1 that has passed through a float32 is still 0.1.
        short = float(f"{reward:.6g}")
        self._rewards.append((short if same_reward(short, reward) else reward) + 0.0)
        return self._rewards[-1]

    def append(self, numbers: Sequence[int]) -> None:
        """Add one episode, given as symbol numbers."""
        del self._steps[self._starts[-1] :]  # Ctrl-C may have cut the last call short.
        self._steps.extend(numbers)
        self._starts.append(len(self._steps))

    def extend(self, episodes: Iterable[Iterable[Sequence[Any]]]) -> None:
        """Add episodes of `(labels, reward, terminated)` steps, or other `Traces`."""
        if isinstance(episodes, Traces):
            renumbered = np.array([self.number(*s) for s in episodes.symbols], dtype=np.int32)
            self._steps.frombytes(renumbered[episodes.steps].tobytes())
            self._starts.extend((episodes.starts[1:] + self._starts[-1]).tolist())
            return
        for index, episode in enumerate(episodes):
            numbers: list[int] = []
            try:
                for labels, reward, terminated in episode:
                    if numbers and self.symbols[numbers[-1]].terminated:
                        raise PRMGymError("the episode has already terminated")
                    numbers.append(self.number(labels, reward, terminated))
            except ContinuousRewardError:
                raise
            except (TypeError, ValueError) as error:
                ours = isinstance(error, PRMGymError)
                cause = error if ours else "a step is (labels, reward, terminated)"
                raise PRMGymError(f"episode {index}, step {len(numbers)}: {cause}") from None
            self.append(numbers)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def traces(self) -> Traces:
        """A copy of the episodes so far.

        Raises:
            ContinuousRewardError: If there are many rewards, and most were seen only once.
        """
        steps = np.array(self._steps, dtype=np.int32)[: self._starts[-1]]
        if len(self._rewards) >= 48 and self.bins is None:
            once = np.count_nonzero(np.bincount(steps) == 1)
            if once > 0.85 * len(self._rewards):
                raise ContinuousRewardError(self._rewards)
        starts = np.array(self._starts, dtype=np.int64)
        return Traces(tuple(self.symbols), tuple(self.letters), steps, starts)


def _checked_reward(reward: Any) -> float:
    value = reward.item() if isinstance(reward, np.ndarray) and reward.size == 1 else reward
    if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
        raise PRMGymError(f"a reward must be a finite number, not {reward!r}")
    return float(value)


def _checked_bins(bins: Any) -> float | tuple[float, ...] | None:
    if bins is None:
        return None
    if isinstance(bins, Real):
        if 0 < float(bins) < math.inf:
            return float(bins)
    elif isinstance(bins, Sequence | np.ndarray) and len(bins) and not isinstance(bins, str):
        return tuple(map(_checked_reward, bins))
    raise PRMGymError(f"bins must be a positive width or a list of rewards, not {bins!r}")
