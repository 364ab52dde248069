"""The layer through which every env step of a learning run goes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.learning.endings import Endings
from prm_gym.learning.observations import key_function
from prm_gym.learning.omissions import Omissions
from prm_gym.learning.statistics import Counts
from prm_gym.machine.labels import Labels, as_labels, check_propositions, labels_in
from prm_gym.machine.traces import Bins, TraceLog, Traces
from prm_gym.wrappers.label import declared_propositions

MAX_LETTERS = 256
HEARTBEAT = 5_000


class OutOfSteps(Exception):
    """Raised in place of the step that would pass `max_steps`. Teachers let it through."""


class Recorder:
    """Counts the steps of an env and its copies, bounds them, and keeps them as traces.

    Args:
        env: The env, or a function that makes one.
        max_steps: The most steps that all envs together may take.
        seed: Seeds the first reset of the env and of each copy.
        bins: How rewards are rounded; see `TraceLog`.
        propositions: Keep only these in the labels.

    Attributes:
        env: The env to step in place of the user's.
        steps: The steps taken so far.
        log: The finished episodes.
        counts: The latest hypothesis with its counts, or None before the first round.
        endings: Tells the env's own endings from the task's.
        omissions: Watches for rewards that the labels do not speak of.
        heartbeat: Called every `HEARTBEAT` steps.

    Example:
        >>> recorder = Recorder(gym.make("prm_gym:ProbOffice-v0"), max_steps=100, seed=0)
        >>> _ = recorder.env.reset(), recorder.env.step(3), recorder.env.reset()
        >>> recorder.steps, recorder.letters
        (1, [frozenset(), frozenset({'a'})])
    """

    def __init__(
        self,
        env: gym.Env | Callable[[], gym.Env],
        max_steps: int,
        seed: int | np.random.Generator | None = None,
        bins: Bins = None,
        propositions: Iterable[str] | None = None,
    ) -> None:
        if not (isinstance(env, gym.Env) or callable(env)):
            raise PRMGymError(f"expected a single Gymnasium env, as gym.make gives, not {env!r}")
        self.propositions = None if propositions is None else as_labels(propositions)
        self.max_steps = max_steps
        self.steps = 0
        self.log = TraceLog(bins)
        self.counts: Counts | None = None
        self.heartbeat: Callable[[], object] = lambda: None
        self._rng = np.random.default_rng(seed)
        self._make = None if isinstance(env, gym.Env) else env
        self._envs: list[RecordedEnv] = []
        self.env = self._recorded(env if isinstance(env, gym.Env) else env())
        self.endings = Endings(self.env.observation_space)
        self.omissions = Omissions()
        self._declared = declared_propositions(self.env.env)
        if self.propositions and self._declared is not None:
            check_propositions(self.propositions, self._declared)

    def add(self, traces: Traces) -> None:
        """Take in episodes from an earlier run."""
        if self.propositions is not None:
            traces = traces.restricted(self.propositions)
        self.log.extend(traces)

    def copy(self) -> RecordedEnv:
        """Another env like the first, with its own seed, whose steps count and are kept too.

        Step it in this process: `DummyVecEnv([recorder.copy] * 8)`, never `SubprocVecEnv`.
        """
        if self._make:
            return self._recorded(self._make())
        try:
            twin = copy.deepcopy(self.env.env)
        except Exception as error:
            raise PRMGymError(
                f"the teacher needs copies of the env, which cannot be copied ({error}): "
                "pass a function that makes the env in its place"
            ) from error
        return self._recorded(twin)

    def _recorded(self, env: gym.Env) -> RecordedEnv:
        if not isinstance(env, gym.Env):
            raise PRMGymError(f"expected a single Gymnasium env, not {env!r}")
        self._envs.append(RecordedEnv(env, self, int(self._rng.integers(2**31))))
        return self._envs[-1]

    @property
    def letters(self) -> list[Labels]:
        """The label sets met so far, numbered as in the traces. The first is the empty set."""
        return list(self.log.letters)

    @property
    def unseen(self) -> tuple[str, ...]:
        """The propositions that were asked for, or that the env lists, and that never held."""
        named = (self._declared or ()) if self.propositions is None else self.propositions
        return tuple(sorted(set(named).difference(*self.log.letters)))

    def traces(self) -> Traces:
        """The finished episodes, without the last step of those that the env itself ended."""
        if len(self.log.letters) > MAX_LETTERS:
            raise PRMGymError(
                f"the env gives more than {MAX_LETTERS} different label sets, too many to try "
                "in every state: name those that matter with propositions= (--propositions)"
            )
        return self.endings.without_own(self.log.traces())

    def flush(self) -> None:
        """Count the episodes under way as finished. Their envs must be reset before they go on."""
        for env in self._envs:
            env.finish()

    def close(self) -> None:
        """Flush, and close the envs that were made here. The user's own stays open."""
        self.flush()
        for env in self._envs[0 if self._make else 1 :]:
            env.env.close()


class RecordedEnv(gym.Wrapper):
    """An env that reports to a `Recorder`. Get one as `recorder.env` or `recorder.copy()`.

    `info["labels"]` is always a frozenset, and the reward is the rounded one of the traces.
    The first reset takes the recorder's seed, and later seeds are ignored: a teacher that
    seeded again would repeat the env's draws, and the statistics would count them twice.

    Attributes:
        symbol: The number of the latest step's symbol.
        key: The latest observation, as a dictionary key.
    """

    def __init__(self, env: gym.Env, recorder: Recorder, seed: int) -> None:
        super().__init__(env)
        self.recorder = recorder
        self.symbol = -1
        self.key: Hashable = None
        self._key_of = key_function(env.observation_space)
        self._counts_actions = isinstance(env.action_space, gym.spaces.Discrete)
        self._seed: int | None = seed
        self._episode: list[int] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Finish the episode under way, and start another."""
        self.finish()
        seed, self._seed = self._seed, None
        observation, info = self.env.reset(seed=seed, options=options)
        self._episode, self.key = [], self._key_of(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take and record one step.

        Raises:
            OutOfSteps: If the budget is used up.
        """
        recorder, episode = self.recorder, self._episode
        if episode is None:
            raise gym.error.ResetNeeded("the episode is over: call reset() before step()")
        if recorder.steps >= recorder.max_steps:
            raise OutOfSteps
        if recorder.steps % HEARTBEAT == HEARTBEAT - 1:
            recorder.heartbeat()
        recorder.steps += 1
        observation, reward, terminated, truncated, info = self.env.step(action)
        labels = info.get("labels")
        if type(labels) is not frozenset or recorder.propositions is not None:
            labels = labels_in(info)
            if recorder.propositions is not None:
                labels &= recorder.propositions
            info = {**info, "labels": labels}
        self.symbol = number = recorder.log.number(labels, reward, terminated)
        episode.append(number)
        _, reward, terminated = symbol = recorder.log.symbols[number]
        if self._counts_actions:
            recorder.omissions.note(self.key, int(action), symbol)
        self.key = self._key_of(observation)
        if terminated:
            self.finish()
            recorder.endings.ended(observation, self.key, len(recorder.log) - 1)
        else:
            recorder.endings.went_on(observation, self.key, labels)
            if truncated:
                self.finish()
        return observation, reward, terminated, bool(truncated), info

    def finish(self) -> None:
        """Hand the episode under way to the recorder."""
        episode, self._episode = self._episode, None
        if episode:
            self.recorder.log.append(episode)

    def close(self) -> None:
        """Only finish the episode: the recorder closes what it made."""
        self.finish()
