"""The shortest history on which two machines differ."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from prm_gym.errors import MachineError
from prm_gym.machine.belief import (
    Belief,
    Signal,
    conditioned,
    fingerprint,
    forecast_on,
)
from prm_gym.machine.cases import cases
from prm_gym.machine.labels import Labels
from prm_gym.machine.tables import Tables

ROUNDING = 1e-9
MAX_UNCERTAIN_PAIRS = 50_000

Step = tuple[Labels, float, bool]


class Difference(NamedTuple):
    """A history that two machines give different probabilities, and no shorter one does.

    Attributes:
        history: Steps of `(labels, reward, terminated)`. The machines agree up to the last.
        probabilities: Under each machine, the probability of the last step's reward and
            ending, given the steps before.
    """

    history: tuple[Step, ...]
    probabilities: tuple[float, float]


def shortest_difference(
    one: Tables, other: Tables, tolerance: float, letters: Sequence[Labels] | None
) -> Difference | None:
    """Search pairs of beliefs breadth first. See `PRM.difference`."""
    is_new = _Seen() if tolerance else _Span(len(one.guards))
    # A path is a linked list, so that long histories cost no more than their length.
    queue: deque[tuple[Belief, Belief, tuple]] = deque(
        [({one.initial: 1.0}, {other.initial: 1.0}, ())]
    )
    while queue:
        ours, theirs, path = queue.popleft()
        if not is_new(ours, theirs):
            continue
        for labels in _telling_letters(one, ours, other, theirs) if letters is None else letters:
            our_joint = forecast_on(one, ours, labels)
            their_joint = forecast_on(other, theirs, labels)
            signal: Signal
            for signal in our_joint | their_joint:
                p, our_next = conditioned(our_joint, *signal)
                q, their_next = conditioned(their_joint, *signal)
                longer = (path, (labels, *signal))
                if (p == 0) != (q == 0) or abs(p - q) > tolerance + ROUNDING:
                    return Difference(_unrolled(longer), (p, q))
                if not signal[1]:
                    queue.append((our_next, their_next, longer))
    return None


def _telling_letters(one: Tables, ours: Belief, other: Tables, theirs: Belief) -> list[Labels]:
    """A label set for each way in which the possible states can react, simplest first."""
    lists = [*(one.guards[state] for state in ours), *(other.guards[state] for state in theirs)]
    return sorted((case.example for case in cases(tuple(dict.fromkeys(lists)))), key=len)


def _unrolled(path: tuple) -> tuple[Step, ...]:
    steps = []
    while path:
        path, step = path
        steps.append(step)
    return tuple(reversed(steps))


class _Span:
    """Tzeng's test: a pair that is a linear combination of earlier ones shows nothing new.

    So the exact search ends, even where beliefs never repeat.
    """

    def __init__(self, offset: int) -> None:
        self.offset = offset
        self.basis: dict[int, Belief] = {}

    def __call__(self, ours: Belief, theirs: Belief) -> bool:
        vector = ours | {self.offset + state: p for state, p in theirs.items()}
        while vector:
            pivot = max(vector)
            size = vector.pop(pivot)
            if abs(size) < ROUNDING:
                continue
            if pivot not in self.basis:
                self.basis[pivot] = {state: p / size for state, p in vector.items()}
                return True
            for state, p in self.basis[pivot].items():
                vector[state] = vector.get(state, 0.0) - size * p
        return False


class _Seen:
    """Nearness is not linear, so under a tolerance only exact repeats can be skipped."""

    def __init__(self) -> None:
        self.pairs: set[tuple] = set()
        self.uncertain = 0

    def __call__(self, ours: Belief, theirs: Belief) -> bool:
        key = fingerprint(ours), fingerprint(theirs)
        if key in self.pairs:
            return False
        self.pairs.add(key)
        self.uncertain += len(ours) + len(theirs) > 2
        if self.uncertain > MAX_UNCERTAIN_PAIRS:
            raise MachineError(
                f"no difference within {MAX_UNCERTAIN_PAIRS:,} pairs of beliefs, and they keep "
                "coming: such machines can be compared only exactly, with tolerance=0"
            )
        return True
