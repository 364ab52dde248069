"""The teacher that maps the env, and plans each query on the map."""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium import spaces

from prm_gym.errors import PRMGymError
from prm_gym.learning.goals import DISCOUNT, Goal, plan
from prm_gym.learning.observations import MAX_REPEATING, is_discrete
from prm_gym.learning.queries import Query
from prm_gym.learning.recorder import Recorder
from prm_gym.learning.statistics import Counts
from prm_gym.learning.teachers.explorer import NO_ACTION, Explorer
from prm_gym.machine.labels import Labels

MAX_PLACES = 50_000

ROAMING = 0.01
"""The share of steps that are taken at random, in case the map has missed something."""

BLIND_ROAMING = 0.5
"""The same while the map shows no labels at all."""

FIRST_STEPS = 1_000
"""These all go to queries, since a small machine may need no more."""


class Unmappable(PRMGymError):
    """The env's actions are not discrete, or its observations do not repeat."""


class _Plan(NamedTuple):
    actions: list[list[int]]
    values: np.ndarray
    patience: float


class PlanningTeacher:
    """Tries each action at each observation, then plans queries on the moves that it counted.

    It is the default where actions are discrete and observations repeat, whatever their space.
    It knows the env only through `reset` and `step`, and copes with slippery moves, random
    starts and partial views.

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

    def start(self, recorder: Recorder, rng: np.random.Generator) -> None:
        """Map all that can be reached, with at most half of the budget.

        Raises:
            Unmappable: If the env does not suit this teacher.
        """
        env = recorder.env
        if not isinstance(env.action_space, spaces.Discrete):
            raise Unmappable(
                f"PlanningTeacher needs discrete actions, not {env.action_space}: use an SB3Teacher"
            )
        self._recorder = recorder
        self._explorer = explorer = Explorer(env, Random(int(rng.integers(2**63))))
        self._counts: Counts | None = None
        most = MAX_PLACES if is_discrete(env.observation_space) else MAX_REPEATING
        while explorer.hopeful and recorder.steps <= recorder.max_steps // 2:
            explorer.reset()
            explorer.explore()
            if len(explorer.atlas) > most:
                raise Unmappable(
                    f"PlanningTeacher needs observations that repeat, and this env has shown more "
                    f"than {most:,} different ones: use an SB3Teacher"
                )
        env.finish()
        self._refresh()

    def answer(self, queries: Iterator[Query]) -> None:
        """Play each query, and use what is left of its episode to fill in the map."""
        explorer, recorder = self._explorer, self._recorder
        self._look_further()
        if explorer.atlas.version != self._version or recorder.steps > 4 * self._refreshed_at:
            self._refresh()
        for query in queries:
            explorer.reset()
            while not query.over:
                action = self._choose(query)
                if action == NO_ACTION:
                    query.skip()
                else:
                    query.observe(*explorer.step(action))
            if explorer.atlas.frontier and explorer.running and explorer.hopeful:
                explorer.explore()
        recorder.env.finish()

    def _look_further(self) -> None:
        """Explore in the light of each new hypothesis, and a little at random."""
        explorer, recorder = self._explorer, self._recorder
        if recorder.counts is not None and recorder.counts is not self._counts:
            self._counts = recorder.counts
            explorer.pass_barriers(self._counts)
        share = ROAMING if len(recorder.log.letters) > 1 else BLIND_ROAMING
        while explorer.roamed < share * (recorder.steps - FIRST_STEPS):
            explorer.roam()

    def _refresh(self) -> None:
        """Plan on the latest counts from now on."""
        self._model = self._explorer.atlas.model()
        self._version, self._refreshed_at = self._explorer.atlas.version, self._recorder.steps
        self._plans: WeakKeyDictionary[Goal, _Plan] = WeakKeyDictionary()
        self._letter_goals: dict[Labels, Goal] = {}
        self._goal: Goal | None = None

    def _choose(self, query: Query) -> int:
        """The next action for a query. A plan that fails is made again if the map has grown."""
        explorer = self._explorer
        if not query.waited:
            explorer.set_out()
        if explorer.atlas.frontier and (action := explorer.untried_action()) is not None:
            return action
        goal = query.goal or self._letter_goals.get(query.wanted) or self._letter_goal(query.wanted)
        if goal is not self._goal:
            self._goal, self._plan = goal, self._plan_for(goal)
        state = query.state if query.goal else 0
        actions = self._plan.actions[state]
        if explorer.place < len(actions) and query.waited <= self._plan.patience:
            return explorer.unlooped(actions[explorer.place], state)
        # Planning anew takes about as long as a step for each pair of place and action.
        due = self._recorder.steps > self._refreshed_at + len(self._model.first)
        if due and explorer.atlas.version != self._version:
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
