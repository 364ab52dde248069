"""The teacher that maps the env, and plans each query on the map."""

import math
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium import spaces

from prm_gym.errors import PRMGymError
from prm_gym.learning.goals import DISCOUNT, Goal, plan
from prm_gym.learning.observations import is_discrete, key_function
from prm_gym.learning.queries import Query
from prm_gym.learning.recorder import Recorder
from prm_gym.learning.teachers.atlas import Atlas
from prm_gym.machine.labels import Labels

FRUITLESS_EPISODES = 30
MAX_EXPLORING_STEPS = 5_000
NO_ACTION = -1


class _Plan(NamedTuple):
    actions: list[list[int]]
    values: np.ndarray
    patience: float


class PlanningTeacher:
    """Tries each action at each observation, then plans queries on the moves that it counted.

    It is the default where observations and actions are discrete. It knows the env only
    through `reset` and `step`, and copes with slippery moves and random starts.

    Example:
        >>> import gymnasium as gym
        >>> from prm_gym.learning.queries import WordQuery
        >>> recorder = Recorder(gym.make("prm_gym:ProbOffice-v0"), max_steps=10_000, seed=0)
        >>> teacher, query = PlanningTeacher(), WordQuery([{"mail"}, {"c"}])
        >>> teacher.start(recorder, np.random.default_rng(0))
        >>> teacher.answer(iter([query]))
        >>> query.produced
        True
    """

    @staticmethod
    def fits(observation_space: spaces.Space, action_space: spaces.Space) -> bool:
        """Whether this teacher can work in an env with these spaces."""
        return is_discrete(observation_space) and isinstance(action_space, spaces.Discrete)

    def start(self, recorder: Recorder, rng: np.random.Generator) -> None:
        """Map all that can be reached, with at most half of the budget."""
        self._recorder, self._env = recorder, recorder.env
        observations, actions = self._env.observation_space, self._env.action_space
        if not self.fits(observations, actions):
            raise PRMGymError(
                f"PlanningTeacher needs discrete observations and actions, not {observations} "
                f"and {actions}: use an SB3Teacher"
            )
        assert isinstance(actions, spaces.Discrete)
        self._key = key_function(observations)
        self._first_action = int(actions.start)
        self._atlas = Atlas(int(actions.n))
        self._fruitless = 0
        self._survey(recorder.max_steps // 2)
        self._refresh()

    def answer(self, queries: Iterator[Query]) -> None:
        """Play each query, and use what is left of its episode to fill in the map."""
        atlas = self._atlas
        if atlas.version != self._version or self._recorder.steps > 4 * self._refreshed_at:
            self._refresh()
        for query in queries:
            self._reset()
            while not query.over:
                action = self._choose(query)
                if action == NO_ACTION:
                    query.skip()
                else:
                    query.observe(*self._step(action))
            if atlas.frontier and self._running and self._fruitless < FRUITLESS_EPISODES:
                self._explore()
        self._env.finish()

    def _reset(self) -> None:
        self._place = self._atlas.place(self._key(self._env.reset()[0]))
        self._running = True

    def _step(self, action: int) -> tuple[Labels, float, bool, bool]:
        observation, reward, terminated, truncated, info = self._env.step(
            action + self._first_action
        )
        labels = info["labels"]
        origin, self._place = self._place, self._atlas.place(self._key(observation), terminated)
        self._atlas.record(origin, action, self._place, self._recorder.log.letters[labels])
        self._running = not (terminated or truncated)
        return labels, reward, terminated, truncated

    def _untried(self) -> int | None:
        action = self._atlas.untried(self._place) if self._place in self._atlas.frontier else None
        if action is not None:
            self._fruitless = 0
        return action

    def _survey(self, last_step: int) -> None:
        while self._fruitless < FRUITLESS_EPISODES and self._recorder.steps <= last_step:
            self._reset()
            self._explore()
        self._env.finish()

    def _explore(self) -> None:
        """Go on with the episode, trying new actions, while there are any within reach."""
        self._fruitless += 1
        route: dict[int, int] = {}
        for _ in range(MAX_EXPLORING_STEPS):
            action = self._untried()
            if action is not None:
                route = {}
            else:
                if self._place not in route:
                    route = self._atlas.route_to_frontier(self._place)
                if not route:
                    return
                action = route[self._place]
            self._step(action)
            if not self._running:
                return

    def _refresh(self) -> None:
        """Plan on the latest counts from now on."""
        self._model = self._atlas.model()
        self._version, self._refreshed_at = self._atlas.version, self._recorder.steps
        self._plans: WeakKeyDictionary[Goal, _Plan] = WeakKeyDictionary()
        self._letter_goals: dict[Labels, Goal] = {}
        self._goal: Goal | None = None

    def _choose(self, query: Query) -> int:
        """The next action for a query. A plan that fails is made again if the map has grown."""
        if self._atlas.frontier and (action := self._untried()) is not None:
            return action
        goal = query.goal or self._letter_goals.get(query.wanted) or self._letter_goal(query.wanted)
        if goal is not self._goal:
            self._goal, self._plan = goal, self._plan_for(goal)
        actions = self._plan.actions[query.state if query.goal else 0]
        if self._place < len(actions) and query.waited <= self._plan.patience:
            return actions[self._place]
        if self._atlas.version != self._version:
            self._refresh()
        return NO_ACTION

    def _letter_goal(self, labels: Labels) -> Goal:
        letters = self._recorder.log.letters
        self._letter_goals[labels] = Goal.of_letter(letters.get(labels, -1), len(letters))
        return self._letter_goals[labels]

    def _plan_for(self, goal: Goal) -> _Plan:
        if known := self._plans.get(goal):
            return known
        worth = self._plan_for(goal.sequel[0]).values[goal.sequel[1]] if goal.sequel else None
        policy, values = plan(goal, self._model, worth)
        # Far more steps than the farthest place needs mean that the map is wrong.
        farthest = math.log(values.min(where=values > 0, initial=1), DISCOUNT)
        self._plans[goal] = _Plan(policy.tolist(), values, 20 + 2 * farthest)
        return self._plans[goal]
