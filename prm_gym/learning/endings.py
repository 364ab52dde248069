"""Endings that are the env's own: the observation explains them, and the labels do not.

A hole in FrozenLake is one. It says nothing about the task, so its step is left out of the
traces, and the episode counts as truncated.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
from gymnasium import spaces

from prm_gym.learning.observations import MAX_REPEATING, features, is_discrete
from prm_gym.learning.statistics import Counts
from prm_gym.machine.labels import Labels
from prm_gym.machine.traces import Traces

MIN_ENDINGS = 20
MAX_SAMPLES = 512
MIN_VISITS = 3


class Endings:
    """Watches where episodes end and where they go on, to tell whose each ending is.

    An ending is the env's own if no episode has ever gone on from its observation, and its
    symbol is in doubt. Unlabelled endings always are, where observations repeat. Any other is
    in doubt while even the hypothesis cannot say when it comes.
    """

    def __init__(self, space: spaces.Space) -> None:
        self._table = _Table(space)
        self._region = None if is_discrete(space) else _Region()
        self._episodes: list[int] = []
        self._doubted: list[int] = []

    def went_on(self, observation: Any, key: Hashable, labels: Labels) -> None:
        """Note that a step to `observation`, which has this key, did not terminate."""
        self._table.went_on(key)
        if self._region:
            self._region.went_on(observation, labels)

    def ended(self, observation: Any, key: Hashable, episode: int) -> None:
        """Note that the log's episode with this number terminated at `observation`."""
        self._table.ended(key)
        if self._region:
            self._region.ended(observation)
        self._episodes.append(episode)

    def _explained(self, traces: Traces) -> np.ndarray:
        """The steps at which an episode ended, and the observation explains that."""
        steps = traces.starts[np.array(self._episodes, dtype=np.int64) + 1] - 1
        if self._region is None or self._table.repeats:
            return steps[self._table.explains()[: len(steps)]]
        return steps[self._region.explains(traces.letter_of[traces.steps[steps]] == 0)]

    def review(self, counts: Counts) -> None:
        """Decide which endings are in doubt, from the log's traces run through a hypothesis."""
        traces, going_on = counts.traces, counts.outcomes * ~counts.traces.terminates
        goes_on_too = counts.by_edge(going_on)[:, traces.letter_of] > 0
        unforeseen = (counts.outcomes * goes_on_too * traces.terminates).sum(axis=0)
        suspects = [
            symbol
            for symbol in np.flatnonzero(unforeseen >= MIN_ENDINGS).tolist()
            if not (traces.letter_of[symbol] and _is_prize(traces, symbol))
        ]
        explained = traces.steps[self._explained(traces)] if suspects else []
        endings = counts.outcomes.sum(axis=0)
        self._doubted = [s for s in suspects if 2 * np.count_nonzero(explained == s) > endings[s]]

    def own(self, traces: Traces) -> np.ndarray:
        """The steps of the log's traces at which the env itself ended an episode."""
        doubted = traces.terminates & (traces.letter_of == 0) & self._table.repeats
        doubted[self._doubted] = True
        if not doubted.any():
            return np.zeros(0, dtype=np.int64)
        steps = self._explained(traces)
        return steps[doubted[traces.steps[steps]]]

    def prizes(self, traces: Traces) -> list[float]:
        """The rewards, better than an unlabelled step's, with which the env ended episodes."""
        endings = np.unique(traces.steps[self.own(traces)]).tolist()
        return [traces.symbols[ending].reward for ending in endings if _is_prize(traces, ending)]

    def without_own(self, traces: Traces) -> Traces:
        """The log's traces, with the env's own endings turned into truncations."""
        if not len(own := self.own(traces)):
            return traces
        keep = np.ones(len(traces.steps), dtype=bool)
        keep[own] = False
        return traces.filtered(keep)


def _is_prize(traces: Traces, ending: int) -> bool:
    """Whether an ending pays, and more than its letter does otherwise, as a task's would."""
    labels, reward, _ = traces.symbols[ending]
    usual = [s.reward for s in traces.symbols if s.labels == labels and not s.terminated]
    return reward > max([0, *usual])


class _Table:
    """Observations that repeat: one explains an ending if no episode has gone on from it."""

    def __init__(self, space: spaces.Space) -> None:
        self._discrete = is_discrete(space)
        self._survived: set[Hashable] = set()
        self._steps = 0
        self._final: list[Hashable] = []

    @property
    def repeats(self) -> bool:
        """Whether the space is discrete, or has acted as if it were."""
        return self._discrete or len(self._survived) < min(self._steps / MIN_VISITS, MAX_REPEATING)

    def went_on(self, key: Hashable) -> None:
        if self._discrete or len(self._survived) < MAX_REPEATING:
            self._survived.add(key)
            self._steps += 1

    def ended(self, key: Hashable) -> None:
        self._final.append(key)

    def explains(self) -> np.ndarray:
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
