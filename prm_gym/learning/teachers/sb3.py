"""The teacher whose actions are chosen by an agent of any Stable-Baselines3 algorithm."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from prm_gym.errors import PRMGymError
from prm_gym.learning.queries import Query, WordQuery
from prm_gym.learning.recorder import Recorder
from prm_gym.learning.teachers.lanes import Lanes
from prm_gym.learning.teachers.practice import Practice
from prm_gym.learning.teachers.sb3_agent import new_agent
from prm_gym.learning.teachers.sb3_player import Player
from prm_gym.machine.labels import Labels

LESSON = 1_024
PASS_MARK = 0.95
EXAM_WORDS = 6
MIN_QUIET_STEPS = 5_000
MIN_EXAMS_WITHOUT_GAIN = 4


class SB3Teacher:
    """Trains one agent to produce whichever letter is wanted, and lets it play the queries.

    It works with any algorithm of Stable-Baselines3 or sb3-contrib that fits the env's actions.
    The agent sees what `MembershipQueryWrapper` shows, and chooses every action. It is paid for
    each step that brings the letter nearer, by the moves seen so far. It trains until it passes
    an exam or stops improving, and again whenever it fails queries. All of that counts as steps.

    Args:
        algorithm: The algorithm's class, such as `DQN`.
        n_envs: How many copies of the env step side by side. With 1, none is made.
        **kwargs: For the algorithm's constructor, in place of the teacher's own settings.

    Attributes:
        agent: The agent of the latest run.

    Example:
        >>> import gymnasium as gym
        >>> from stable_baselines3 import DQN
        >>> env = gym.make("prm_gym:LabelGrid-v0", layout="a.A.b", task=None)
        >>> teacher, query = SB3Teacher(DQN), WordQuery([{"b"}, {"a"}])
        >>> teacher.start(Recorder(env, max_steps=20_000, seed=0), np.random.default_rng(0))
        >>> teacher.answer(iter([query]))
        >>> query.produced
        True
    """

    def __init__(self, algorithm: type[BaseAlgorithm], n_envs: int = 16, **kwargs: Any) -> None:
        if not (isinstance(algorithm, type) and issubclass(algorithm, BaseAlgorithm)):
            raise PRMGymError(
                f"expected an SB3 algorithm's class, as in SB3Teacher(DQN), not {algorithm!r}"
            )
        if not isinstance(n_envs, int) or n_envs < 1:
            raise PRMGymError(f"n_envs must be a whole number of at least 1, not {n_envs!r}")
        self.algorithm, self.n_envs, self.kwargs = algorithm, n_envs, kwargs
        self.agent: Any = None

    @property
    def letters(self) -> list[Labels]:
        """The letters of the agent's slots 1, 2, ..., as `MembershipQueryWrapper` takes them."""
        return self._recorder.letters

    @property
    def slots(self) -> int:
        """The number of slots in the agent's observation."""
        return self._lanes.encoding.states

    def start(self, recorder: Recorder, rng: np.random.Generator) -> None:
        """Train a new agent, with at most half of the budget."""
        self._recorder, self._random = recorder, Random(int(rng.integers(2**63)))
        self._lanes = Lanes(recorder, self.n_envs, self._random)
        with _one_thread():
            self._new_agent()
            self._school()

    def answer(self, queries: Iterator[Query]) -> None:
        """Play the queries, after as many steps of practice as earlier failures have wasted."""
        with _one_thread():
            if len(self.letters) > self._letters_taught:
                self._school()
            elif self._player.wasted >= LESSON:
                self._lesson(self._player.wasted)
                self._player.wasted = 0
            self._play(queries)

    def _new_agent(self) -> None:
        if self._lanes.outgrown:
            self._lanes.widen()
        self._practice = Practice(self._lanes, self._random)
        seed = self._random.randrange(2**31)
        self.agent = new_agent(self.algorithm, self._practice, seed, self.kwargs)
        self._player = Player(self.agent, self._practice)

    def _play(self, queries: Iterator[Query]) -> None:
        self._player.play(queries)
        self.agent.set_env(self._practice)  # Its next lesson must begin with a reset.

    def _lesson(self, steps: int) -> None:
        if self._lanes.outgrown:
            self._new_agent()
        self.agent.learn(steps, reset_num_timesteps=False)

    def _school(self) -> None:
        """Practise until nothing new turns up, and then until exams are passed or stall."""
        recorder, chart = self._recorder, self._lanes.chart
        began = recorder.steps
        last_step = (began + recorder.max_steps) // 2
        best, exams_without_gain = -1.0, 0
        while recorder.steps < last_step and exams_without_gain < MIN_EXAMS_WITHOUT_GAIN:
            lesson = max(LESSON, (recorder.steps - began) // (10 if best < 0 else 5))
            self._lesson(min(lesson, last_step - recorder.steps))
            self._lanes.refresh()
            quiet = chart.moves > 1.5 * chart.news_at + MIN_QUIET_STEPS
            if not (quiet or chart.explored) or self._lanes.outgrown:
                continue
            self._practice.curiosity = 0.1
            mark = self._exam()
            if mark >= PASS_MARK:
                break
            exams_without_gain = 0 if mark > best + 0.02 else exams_without_gain + 1
            best = max(best, mark)
        self._letters_taught = len(self.letters)
        self._player.wasted = 0

    def _exam(self) -> float:
        """The share of requests met, in words that begin with each letter and go on at random."""
        letters = self.letters
        words = ([first, *self._random.choices(letters, k=2)] for first in letters * EXAM_WORDS)
        self._player.results = results = Counter()
        self._play(WordQuery(word, strict=False) for word in words)
        return results[True] / max(results.total(), 1)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Networks this small run slower on several threads, and far slower on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
