"""How the planning teacher steps the env, and finds all that there is to put on its map."""

from collections import Counter
from random import Random

import numpy as np

from prm_gym.learning.goals import Goal, plan, trusted_chances
from prm_gym.learning.hypothesis import UNKNOWN
from prm_gym.learning.recorder import RecordedEnv
from prm_gym.learning.statistics import Counts
from prm_gym.learning.teachers.aliasing import Aliasing
from prm_gym.learning.teachers.atlas import Atlas
from prm_gym.machine.labels import Labels

NO_ACTION = -1
FRUITLESS_EPISODES = 30
MAX_EXPLORING_STEPS = 5_000
MAX_ROAMING_STEPS = 200

MAX_LOOPS = 12
"""Where observations are aliased: how often the way to one thing may come back on itself."""

SMALL_PRIZE = 0.01
"""Winning a prize uses up that share of what comes after it, and here every step has one."""


class Explorer:
    """Steps an env whose actions are discrete, and counts every move in an atlas.

    Attributes:
        place: Where the latest step or reset led.
        running: Whether the episode goes on from there.
        roamed: The steps taken at random.
    """

    def __init__(self, env: RecordedEnv, random: Random) -> None:
        self.env, self.random = env, random
        self.atlas = Atlas(int(env.action_space.n))  # type: ignore[attr-defined]
        self.aliasing = Aliasing()
        self.place, self.running, self.roamed = 0, False, 0
        self._first_action = int(env.action_space.start)  # type: ignore[attr-defined]
        self._letters = env.recorder.log.letters
        self._fruitless = 0
        self._known_states = 0
        self._setbacks: Counter[int] = Counter()
        self._passed: set[tuple[int, int]] = set()
        self._loops = 0

    @property
    def hopeful(self) -> bool:
        """Whether exploring has found something to try in one of its latest episodes."""
        return self._fruitless < FRUITLESS_EPISODES

    def reset(self) -> None:
        """Start an episode."""
        self.env.reset()
        self.place, self.running = self.atlas.place(self.env.key), True
        self.aliasing.new_episode()

    def step(self, action: int) -> tuple[Labels, float, bool, bool]:
        """Take an action, numbered from 0, and return what a query observes."""
        _, reward, terminated, truncated, info = self.env.step(action + self._first_action)
        labels, origin = info["labels"], self.place
        self.place = self.atlas.place(self.env.key, terminated)
        self.running = not (terminated or truncated)
        letter = self._letters[labels]
        if len(outcomes := self.atlas.record(origin, action, self.place, letter)) > 1:
            self.aliasing.note((origin, action), (self.place, letter), outcomes)
        return labels, reward, terminated, truncated

    def set_out(self) -> None:
        """Begin the way to something new."""
        self._passed, self._loops = set(), 0

    def unlooped(self, action: int, state: int = 0) -> int:
        """The action of a plan in one of its states; a random one if that was taken here in vain.

        Where observations are aliased, a plan may go round and round, waiting for luck.
        """
        if not self.aliasing.found or action == NO_ACTION:
            return action
        if (state, self.place) not in self._passed:
            self._passed.add((state, self.place))
            return action
        self._loops += 1
        return NO_ACTION if self._loops > MAX_LOOPS else self.random.randrange(self.atlas.actions)

    def untried_action(self) -> int | None:
        """An action that has been tried too seldom at the present place."""
        if self.place not in self.atlas.frontier or not (actions := self.atlas.untried(self.place)):
            return None
        self._fruitless = 0
        return self.random.choice(actions)

    def explore(self) -> None:
        """Go on with the episode, trying new actions, while there are any within reach."""
        self._fruitless += 1
        route: dict[int, int] = {}
        self.set_out()
        for _ in range(MAX_EXPLORING_STEPS):
            if not self.running:
                return
            action = self.untried_action()
            if action is not None:
                route = {}
                self.set_out()
            else:
                if self.place not in route:
                    route = self.atlas.route_to_frontier(self.place)
                action = self.unlooped(route.get(self.place, NO_ACTION))
            if action == NO_ACTION:
                return
            self.step(action)

    def roam(self) -> None:
        """Play an episode at random. It finds what a few tries of each action do not show."""
        self.reset()
        for _ in range(MAX_ROAMING_STEPS):
            self.roamed += 1
            self.step(self.random.randrange(self.atlas.actions))
            if not self.running:
                return

    def pass_barriers(self, counts: Counts) -> None:
        """Explore behind letters that end the episode in some of a hypothesis's states only.

        To the atlas alone, a door that is fatal without its key looks like a dead end.
        """
        if len(counts.successors) != self._known_states:
            self._known_states, self._fruitless = len(counts.successors), 0
        chances = trusted_chances(counts) * (counts.successors != UNKNOWN)
        prizes = SMALL_PRIZE * counts.by_edge(chances)
        goal = Goal(np.maximum(counts.successors, 0), chances, counts.traces.letter_of, prizes)
        while self.hopeful and (worth := self._worth_of_arriving()).any():
            policy = plan(goal, self.atlas.model(), worth)[0]
            self.reset()
            if not self._follow(policy, goal.successors):
                return
            self._setbacks[self.place] += not self.running
            self.explore()

    def _worth_of_arriving(self) -> np.ndarray:
        """By place: 1 where actions are left to try, and less each time that proved fatal."""
        worth = np.zeros(len(self.atlas))
        for place in self.atlas.unmapped():
            worth[place] = 0.5 ** self._setbacks[place]
        return worth

    def _follow(self, policy: np.ndarray, successors: np.ndarray) -> bool:
        """Follow a plan up to the frontier; False if it does not even offer a first step."""
        state = 0
        self.set_out()
        for taken in range(MAX_EXPLORING_STEPS):
            if not self.running or self.place in self.atlas.frontier:
                break
            planned = policy[state, self.place] if self.place < policy.shape[1] else NO_ACTION
            if (action := self.unlooped(int(planned), state)) == NO_ACTION:
                return taken > 0
            self.step(action)
            if self.env.symbol < successors.shape[1]:
                state = successors[state, self.env.symbol]
        return True
