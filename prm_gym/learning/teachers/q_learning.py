"""The paper's teacher: tabular Q-learning (Velasquez et al., Algorithm 4)."""

import math
from array import array
from collections.abc import Hashable, Iterator
from numbers import Real
from random import Random

import numpy as np
from gymnasium import spaces

from prm_gym.compiled import compiled
from prm_gym.errors import PRMGymError
from prm_gym.learning.goals import DETOUR
from prm_gym.learning.observations import is_discrete, key_function
from prm_gym.learning.queries import Query
from prm_gym.learning.recorder import Recorder
from prm_gym.machine.labels import Labels

MIN_QUIET_STEPS = 500
MAX_EXPLORING_STEPS = 5_000
RESTART_COST = 10
KEPT = 30
REPLAYS = 60
REPLAY_GROWTH = 1.02


class QLearningTeacher:
    """Learns one Q table for each letter, all from the same steps, and acts epsilon-greedily.

    A table's task is to produce its letter and touch no other, so the tables serve all words.
    Past moves are replayed whenever a new one has turned up.

    Args:
        learning_rate: The paper's alpha. It is 1 for as long as no move has depended on chance.
        discount: The paper's beta.
        epsilon: The share of random actions while queries are played.

    Example:
        >>> import gymnasium as gym
        >>> from prm_gym.learning.queries import WordQuery
        >>> recorder = Recorder(gym.make("prm_gym:ProbOffice-v0"), max_steps=50_000, seed=0)
        >>> teacher, query = QLearningTeacher(), WordQuery([{"mail"}, {"c"}])
        >>> teacher.start(recorder, np.random.default_rng(0))
        >>> teacher.answer(iter([query]))
        >>> query.produced
        True
    """

    def __init__(
        self, learning_rate: float = 0.05, discount: float = 0.95, epsilon: float = 0.01
    ) -> None:
        if not (isinstance(learning_rate, Real) and 0 < learning_rate <= 1):
            raise PRMGymError(f"learning_rate must be above 0 and at most 1, not {learning_rate!r}")
        if not (isinstance(discount, Real) and 0 < discount < 1):
            raise PRMGymError(f"discount must be between 0 and 1, not {discount!r}")
        if not (isinstance(epsilon, Real) and 0 <= epsilon <= 1):
            raise PRMGymError(f"epsilon must be from 0 to 1, not {epsilon!r}")
        self.learning_rate: float = float(learning_rate)
        self.discount: float = float(discount)
        self.epsilon: float = float(epsilon)

    def start(self, recorder: Recorder, rng: np.random.Generator) -> None:
        """Explore until nothing new turns up, with at most half of the budget."""
        self._recorder, self._env = recorder, recorder.env
        observations, actions = self._env.observation_space, self._env.action_space
        if not (is_discrete(observations) and isinstance(actions, spaces.Discrete)):
            raise PRMGymError(
                f"QLearningTeacher needs discrete observations and actions, not {observations} "
                f"and {actions}: use an SB3Teacher"
            )
        self._key = key_function(observations)
        self._actions, self._first_action = int(actions.n), int(actions.start)
        self._rng, self._random = rng, Random(int(rng.integers(2**63)))
        self._places: dict[Hashable, int] = {}
        self._values = np.zeros((64, self._actions, 1))  # By place, action and letter.
        self._tries: list[list[int]] = []
        self._outcomes: dict[tuple[int, int], tuple[int, int]] = {}
        self._moves = array("q")
        self._rate, self._replay_at, self._news_at = 1.0, 0.0, recorder.steps
        self._explore(recorder.max_steps // 2)

    def answer(self, queries: Iterator[Query]) -> None:
        """Play each query, and go on learning from its steps."""
        for query in queries:
            self._reset()
            while not query.over:
                self._pursue(query)
        self._env.finish()

    def _pursue(self, query: Query) -> None:
        """Act until the query wants something else, or skip what takes far too long."""
        wanted = query.wanted
        # Exploration misses a place where the task mostly ends, and all that lies beyond it.
        if 0 in (tries := self._tries[self._place]):
            query.observe(*self._step(tries.index(0)))
            return
        if len(self._moves) > self._replay_at:
            self._replay()
        letter = self._recorder.log.letters.get(wanted, self._values.shape[2])
        known = letter < self._values.shape[2]
        value = self._values[self._place, :, letter].max() if known else 0
        for _ in range(20 + int(2 * math.log(value, self.discount)) if value > 0 else 0):
            step = self._step(self._epsilon_greedy(letter))
            query.observe(*step)
            if query.over or step[0] == wanted or query.wanted != wanted:
                return
        query.skip()

    def _epsilon_greedy(self, letter: int) -> int:
        values = self._values[self._place, :, letter].tolist()
        best = max(values)
        if self._random.random() < self.epsilon:
            return self._random.randrange(self._actions)
        if letter:
            return values.index(best)
        # Pauses in all directions make for journeys of all lengths.
        return self._random.choice([a for a, value in enumerate(values) if value >= 0.99 * best])

    def _explore(self, last_step: int) -> None:
        """Q-learning with optimistic values and a cost for each step, which tries every action."""
        recorder, began = self._recorder, self._recorder.steps
        costs: dict[int, list[float]] = {}

        def costs_here() -> list[float]:
            return costs.setdefault(self._place, [0.0] * self._actions)

        def curious() -> bool:
            quiet = recorder.steps - self._news_at
            # One try says little about a move that depends on chance.
            wanted = (self._news_at - began + MIN_QUIET_STEPS) * (0.5 if self._rate == 1 else 2)
            return recorder.steps <= last_step and quiet < wanted

        while curious():
            self._reset()
            at_start = here = costs_here()
            for _ in range(MAX_EXPLORING_STEPS):
                least = min(here)
                action = self._random.choice([a for a, cost in enumerate(here) if cost == least])
                _, _, terminated, truncated = self._step(action)
                after = costs_here()
                here[action] = 1 + (RESTART_COST + min(at_start) if terminated else min(after))
                here = after
                if terminated or truncated or not curious():
                    break
        self._env.finish()

    def _number(self, observation: object) -> int:
        place = self._places.setdefault(self._key(observation), len(self._places))
        if place == len(self._tries):
            self._tries.append([0] * self._actions)
            if place == len(self._values):
                self._values = np.pad(self._values, [(0, place), (0, 0), (0, 0)])
        return place

    def _reset(self) -> None:
        self._place = self._number(self._env.reset()[0])

    def _step(self, action: int) -> tuple[Labels, float, bool, bool]:
        """Take one step, and update every table with it."""
        observation, reward, terminated, truncated, info = self._env.step(
            action + self._first_action
        )
        letter = self._recorder.log.letters[info["labels"]]
        if (missing := letter + 1 - self._values.shape[2]) > 0:
            self._values = np.pad(self._values, [(0, 0), (0, 0), (0, missing)])
            self._replay_at = 0
        origin, self._place = self._place, self._number(observation)
        self._remember(origin, action, self._place, letter)
        _update(self._values, origin, action, self._place, letter, self._rate, self.discount)
        return info["labels"], reward, terminated, truncated

    def _remember(self, origin: int, action: int, destination: int, letter: int) -> None:
        """Keep the first few moves of each place and action, so that replay treats all alike."""
        self._tries[origin][action] = tries = self._tries[origin][action] + 1
        if tries == 1:
            self._outcomes[origin, action] = destination, letter
            self._news_at = self._recorder.steps
        elif self._rate == 1 and self._outcomes[origin, action] != (destination, letter):
            self._rate = self.learning_rate
        if tries <= (1 if self._rate == 1 else KEPT):
            self._moves.extend((origin, action, destination, letter))

    def _replay(self) -> None:
        """Learn from the kept moves again, in random order, until the values have spread."""
        moves = np.array(self._moves).reshape(-1, 4)
        self._replay_at, reached = REPLAY_GROWTH * len(self._moves), 0
        while (now := int(np.count_nonzero(self._values))) > reached:
            reached = now
            order = self._rng.integers(len(moves), size=REPLAYS * len(moves))
            _update_all(self._values, moves, order, self._rate, self.discount)


@compiled
def _update(
    values: np.ndarray,
    origin: int,
    action: int,
    destination: int,
    letter: int,
    rate: float,
    discount: float,
) -> None:
    """Algorithm 4's update, once for each letter that might have been wanted.

    Endings need no case of their own: a place from which no episode goes on keeps the value 0.
    """
    for wanted in range(values.shape[2]):
        target = 1.0
        if wanted != letter:
            target = discount * values[destination, :, wanted].max() * (DETOUR if letter else 1)
        values[origin, action, wanted] += rate * (target - values[origin, action, wanted])


@compiled
def _update_all(
    values: np.ndarray, moves: np.ndarray, order: np.ndarray, rate: float, discount: float
) -> None:
    for index in order:
        origin, action, destination, letter = moves[index]
        _update(values, origin, action, destination, letter, rate, discount)
