"""Endings that are the env's own: the observation explains them, and the labels do not.

A hole in FrozenLake is one. It says nothing about the task, so its step is left out of the
traces, and the episode counts as truncated.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
from gymnasium import spaces

from prm_gym.learning.observations import features, is_discrete, key_function
from prm_gym.machine.labels import NO_LABELS, Labels
from prm_gym.machine.traces import Traces

MIN_ENDINGS = 20
MAX_SAMPLES = 512


class Endings:
    """Watches where episodes end and where they go on, to tell whose each ending is.

    An ending is the env's own if no episode has ever gone on from its observation, and its
    letter is in doubt. The empty letter is in doubt from the start where observations are
    discrete. Any other comes into doubt when even a hypothesis cannot say when it ends.
    """

    def __init__(self, space: spaces.Space) -> None:
        self._places = _Table(space) if is_discrete(space) else _Region()
        self.went_on = self._places.went_on
        self._episodes: list[int] = []
        self._doubted = {NO_LABELS} if is_discrete(space) else set()

    def ended(self, observation: Any, episode: int) -> None:
        """Note that the log's episode with this number terminated at `observation`."""
        self._places.ended(observation)
        self._episodes.append(episode)

    def _explained(self, traces: Traces) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each ending: its step, its letter, and whether its observation explains it."""
        steps = traces.starts[np.array(self._episodes, dtype=np.int64) + 1] - 1
        letters = traces.letter_of[traces.steps[steps]]
        return steps, letters, self._places.explains(letters == 0)[: len(steps)]

    def doubt(self, letters: set[Labels], traces: Traces) -> None:
        """Take up letters that sometimes end an episode and sometimes do not, in one state."""
        if not (letters := letters - self._doubted):
            return
        _, ended_on, explained = self._explained(traces)
        for letter in letters:
            found = explained[ended_on == traces.letters.index(letter)]
            if found.sum() >= MIN_ENDINGS and found.mean() > 0.5:
                self._doubted.add(letter)

    def own(self, traces: Traces) -> np.ndarray:
        """The steps of the log's traces at which the env itself ended an episode."""
        doubted = np.array([letter in self._doubted for letter in traces.letters])
        if not doubted[traces.letter_of[traces.terminates]].any():
            return np.zeros(0, dtype=np.int64)
        steps, letters, explained = self._explained(traces)
        return steps[explained & doubted[letters]]

    def without_own(self, traces: Traces) -> Traces:
        """The log's traces, with the env's own endings turned into truncations."""
        if not len(own := self.own(traces)):
            return traces
        keep = np.ones(len(traces.steps), dtype=bool)
        keep[own] = False
        return traces.filtered(keep)


class _Table:
    """Discrete observations: one explains an ending if no episode has gone on from it."""

    def __init__(self, space: spaces.Space) -> None:
        self._key = key_function(space)
        self._survived: set[Hashable] = set()
        self._final: list[Hashable] = []

    def went_on(self, observation: Any, labels: Labels) -> None:
        self._survived.add(self._key(observation))

    def ended(self, observation: Any) -> None:
        self._final.append(self._key(observation))

    def explains(self, unlabelled: np.ndarray) -> np.ndarray:
        return np.array([key not in self._survived for key in self._final], dtype=bool)


class _Region:
    """Other observations, which never repeat.

    One explains an ending if it lies outside the box around all from which episodes went on,
    as a fallen pole does. Unlabelled endings are also explained if they cluster, as at a pit.
    """

    def __init__(self) -> None:
        self._recent: list[np.ndarray] = []
        self._corners: list[np.ndarray] = []
        self._unlabelled: list[np.ndarray] = []
        self._seen, self._stride = 0, 1
        self._final: list[np.ndarray] = []

    def went_on(self, observation: Any, labels: Labels) -> None:
        self._recent.append(point := features(observation))
        if len(self._recent) == MAX_SAMPLES:
            self._box()
        if not labels:
            self._seen += 1
            if self._seen % self._stride == 0:
                self._unlabelled.append(point)
            if len(self._unlabelled) > 2 * MAX_SAMPLES:
                self._unlabelled, self._stride = self._unlabelled[::2], 2 * self._stride

    def ended(self, observation: Any) -> None:
        self._final.append(features(observation))

    def _box(self) -> list[np.ndarray]:
        points = np.array(self._corners + self._recent)
        self._corners, self._recent = [points.min(axis=0), points.max(axis=0)], []
        return self._corners

    def explains(self, unlabelled: np.ndarray) -> np.ndarray:
        if not len(unlabelled) or not (self._corners or self._recent):
            return np.zeros(len(unlabelled), dtype=bool)
        final = np.array(self._final[: len(unlabelled)])
        low, high = self._box()
        outside = ((final < low) | (final > high)).any(axis=1)
        scale = np.where(high > low, high - low, 1)
        return outside | (unlabelled & self._clustered(final[unlabelled], scale))

    def _clustered(self, final: np.ndarray, scale: np.ndarray) -> bool:
        """Whether a point's nearest neighbour mostly tells if it is an ending; chance is half."""
        from scipy.spatial import KDTree

        size = min(len(final), len(self._unlabelled), MAX_SAMPLES)
        if size < MIN_ENDINGS:
            return False
        groups = (final, np.array(self._unlabelled))
        points = np.concatenate([g[np.linspace(0, len(g) - 1, size, dtype=int)] for g in groups])
        nearest = KDTree(points / scale).query(points / scale, k=2)[1][:, 1]
        agreement = np.mean((nearest < size) == (np.arange(2 * size) < size))
        return bool(agreement > 0.65 + 1 / np.sqrt(size))
