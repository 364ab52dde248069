"""Counting visits to observations, within a process or between several."""

import hashlib
import math
import mmap
import os
import tempfile
import weakref
from typing import Any

import numpy as np
from gymnasium import spaces

from prm_gym.errors import PRMGymError
from prm_gym.wrappers.flat_spaces import parts_of

# Bounds past this, such as the largest float32, say "unbounded".
LARGEST_BOUND = 1e6


class Regions:
    """Gives observations that count as the same place the same key.

    Whole numbers are kept as they are. A real dimension is cut into `bins` equal parts; an
    unbounded one is first squeezed by arctan.

    >>> key = Regions(spaces.Box(0.0, 1.0, (1,)), bins=10).key
    >>> key(np.array([0.31])) == key(np.array([0.39])) != key(np.array([0.41]))
    True
    """

    def __init__(self, space: spaces.Space, bins: int) -> None:
        self.bins = bins
        self.parts = [(part, self._scale(part.original)) for part in parts_of(space)]
        self.is_exact = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)

    def _scale(self, space: spaces.Space) -> tuple[np.ndarray, ...] | None:
        if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
            return None
        low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        unbounded = np.maximum(-low, high) > LARGEST_BOUND
        low, high = (np.where(unbounded, np.arctan(bound), bound) for bound in (low, high))
        return unbounded, low, self.bins / np.where(high > low, high - low, 1.0)

    def key(self, observation: Any) -> bytes:
        """A short key, the same in every process."""
        if self.is_exact:
            return np.asarray(observation, dtype=np.int64).tobytes()
        digest = hashlib.blake2b(digest_size=8)
        for part, scale in self.parts:
            value = np.ravel(part.read(observation))
            if scale is not None:
                unbounded, low, density = scale
                place = (np.where(unbounded, np.arctan(value), value) - low) * density
                value = np.minimum(place, self.bins - 1).astype(np.int32)
            digest.update(value.tobytes())
        return digest.digest()


class SharedCounts:
    """Visit counts that copies of an env share, in other processes of this machine too.

    A pickle or a copy refers to the same counts, which last as long as this object. They lie in a
    table of fixed size, in which two observations rarely share a slot.

    >>> import pickle
    >>> counts = SharedCounts()
    >>> pickle.loads(pickle.dumps(counts))[b"here"] = 3
    >>> counts.get(b"here", 0)
    3
    """

    SLOTS = 2**22

    def __init__(self) -> None:
        descriptor, path = tempfile.mkstemp(prefix="prm_gym_counts_")
        os.ftruncate(descriptor, 4 * self.SLOTS)
        os.close(descriptor)
        weakref.finalize(self, _remove, path, os.getpid())
        self.__setstate__(path)

    def __getstate__(self) -> str:
        return self._path

    def __setstate__(self, path: str) -> None:
        self._path = path
        with open(path, "r+b") as file:
            self._table = memoryview(mmap.mmap(file.fileno(), 0)).cast("I")

    def __deepcopy__(self, memo: dict[int, Any]) -> "SharedCounts":
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SharedCounts) and self._path == other._path

    def __hash__(self) -> int:
        return hash(self._path)

    def _slot(self, key: bytes) -> int:
        return int.from_bytes(hashlib.blake2b(key, digest_size=4).digest()) % self.SLOTS

    def get(self, key: bytes, default: int) -> int:
        """The count of a key, or `default` if it was never set."""
        return self._table[self._slot(key)] or default

    def __setitem__(self, key: bytes, count: int) -> None:
        self._table[self._slot(key)] = count


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked worker inherits the finaliser.
        os.unlink(path)


Counts = SharedCounts | dict[bytes, int]


class Novelty:
    """The rule of `NoveltyBonus`, for any number of episodes at once."""

    def __init__(
        self, space: spaces.Space, scale: float, bins: int, counts: Counts | None, fade: int | None
    ) -> None:
        if not 0 <= scale < math.inf:
            raise PRMGymError(f"scale must be a finite number from 0 up, not {scale!r}")
        if bins < 1:
            raise PRMGymError(f"bins must be at least 1, not {bins!r}")
        if fade is not None and not fade >= 1:
            raise PRMGymError(f"fade must be at least 1 step, not {fade!r}")
        self.scale, self.fade, self.steps = scale, fade or math.inf, 0
        self.counts = {} if counts is None else counts
        self._owns_counts = counts is None
        self._regions = Regions(space, bins)

    def forget_own_counts(self) -> None:
        """Start afresh, unless the counts were given and so are others' too."""
        if self._owns_counts:
            self.counts, self.steps = {}, 0

    def start(self, observation: Any) -> set[bytes]:
        """What an episode has visited at its start."""
        return {self._regions.key(observation)}

    def bonus(self, visited: set[bytes], observation: Any, terminated: bool) -> float:
        """Note an episode's visit to an observation, and give what it earns."""
        left = 1 - self.steps / self.fade
        self.steps += 1
        if terminated or left <= 0 or (key := self._regions.key(observation)) in visited:
            return 0.0
        visited.add(key)
        self.counts[key] = visits = self.counts.get(key, 0) + 1
        return left * self.scale / math.sqrt(visits)
