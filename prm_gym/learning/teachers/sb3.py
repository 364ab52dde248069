"""The teacher whose actions are chosen by an agent of any Stable-Baselines3 algorithm."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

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
EXAM_WORDS = 6
PASS_MARK = 0.85
GAIN, EXAMS_WITHOUT_GAIN = 0.02, 4


class _Best(NamedTuple):
    mark: float
    agent: BaseAlgorithm
    weights: dict[str, Any]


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

    def __init__(self, algorithm: type[BaseAlgorithm], n_envs: int = 32, **kwargs: Any) -> None:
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
            self._player.play(queries)

    def _new_agent(self) -> None:
        if self._lanes.outgrown:
            self._lanes.widen()
        self._practice = Practice(self._lanes, self._random)
        seed = self._random.randrange(2**31)
        self.agent = new_agent(self.algorithm, self._practice, seed, self.kwargs)
        self._player = Player(self.agent, self._practice)

    def _lesson(self, steps: int) -> None:
        if self._lanes.outgrown:
            self._new_agent()
        self.agent.learn(steps, reset_num_timesteps=False)

    def _school(self) -> None:
        """Practise until nothing new turns up, and then until an exam is passed or marks stall."""
        recorder, lanes = self._recorder, self._lanes
        began = recorder.steps
        last_step = (began + recorder.max_steps) // 2
        best, exams_without_gain = None, 0
        while recorder.steps < last_step and exams_without_gain < EXAMS_WITHOUT_GAIN:
            lesson = max(LESSON, (recorder.steps - began) // (5 if best else 10))
            self._lesson(min(lesson, last_step - recorder.steps))
            lanes.refresh()
            if lanes.outgrown or not lanes.chart.settled:
                continue
            self._practice.curiosity = 0.1
            mark = self._exam()
            exams_without_gain += 1
            if not best or best.agent is not self.agent or mark > best.mark + GAIN:
                best = _Best(mark, self.agent, deepcopy(self.agent.policy.state_dict()))
                exams_without_gain = 0
            if mark >= PASS_MARK:
                break
        else:
            if best:  # Success swings during training.
                best.agent.policy.load_state_dict(best.weights)
        self._letters_taught = len(self.letters)
        self._player.wasted = 0

    def _exam(self) -> float:
        """The share of requests met, in words that begin with each letter and go on at random.

        The weakest letter makes half of the mark, since the learner needs every one.
        """
        letters = self.letters
        words = ([first, *self._random.choices(letters, k=2)] for first in letters * EXAM_WORDS)
        results = self._player.play(WordQuery(word, strict=False) for word in words)
        shares = [fmean(each) for each in results] or [0.0]
        return (fmean(shares) + min(shares)) / 2


@contextmanager
def _one_thread() -> Iterator[None]:
    """Networks this small run slower on several threads, and far slower on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
