"""The vector env in which an SB3 agent learns to produce letters."""

from collections import defaultdict
from random import Random
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from prm_gym.learning.teachers.chart import EXPLORE, FAR
from prm_gym.learning.teachers.lanes import Lane, Lanes, Step

RESTART = 0.1
"""The chance that the env is reset after a goal, so that starts are practised too."""

MAX_EXPLORING = 200


class Practice(VecEnv):
    """Sets goals, and pays for progress towards them. The steps are real, and are recorded.

    One goal is one episode to the agent, while the env's own episode goes on.

    Attributes:
        trouble: By goal, the recent share of failures. Goals are drawn in proportion.
        curiosity: The share of goals that are `EXPLORE`, where there is anything to explore.
    """

    def __init__(self, lanes: Lanes, random: Random) -> None:
        self.lanes, self._random = lanes, random
        self.trouble: defaultdict[int, float] = defaultdict(lambda: 1.0)
        self.curiosity = 0.5
        super().__init__(len(lanes.all), lanes.encoding.space, lanes.action_space)

    def note(self, goal: int, failed: bool) -> None:
        """Take note of how the pursuit of a goal ended."""
        self.trouble[goal] += 0.1 * (failed - self.trouble[goal])

    def reachable(self, lane: Lane) -> list[int]:
        """The goals of the letters that the chart shows a way to."""
        distances = self.lanes.chart.distances(lane.place)[: self.lanes.encoding.states]
        return [goal for goal, steps in enumerate(distances) if steps < FAR and goal != EXPLORE]

    def _set_goal(self, lane: Lane, restart: bool) -> None:
        if restart or not lane.running:
            self.lanes.reset(lane)
        goals = self.reachable(lane)
        curious = self.lanes.chart.distances(lane.place)[EXPLORE] < FAR
        if not goals or (curious and self._random.random() < self.curiosity):
            lane.aim(EXPLORE)
        else:
            lane.aim(self._random.choices(goals, [0.1 + self.trouble[g] for g in goals])[0])

    def reset(self) -> Any:
        """Start an episode in every lane."""
        for lane in self.lanes.all:
            self._set_goal(lane, restart=True)
        return self.lanes.seen_in(self.lanes.all)

    def step_async(self, actions: np.ndarray) -> None:
        """Keep the actions for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> Any:
        """Step every lane, and set a new goal in those that are done with theirs."""
        lanes = self.lanes.all
        steps = self.lanes.step(lanes, self._actions)
        infos = list(map(self._ending, lanes, steps))
        rewards = np.array([step.pay for step in steps], dtype=np.float32)
        return self.lanes.seen_in(lanes), rewards, np.array(list(map(bool, infos))), infos

    def _ending(self, lane: Lane, step: Step) -> dict[str, Any]:
        """The info of a lane's step, which is empty unless the agent's episode ends with it."""
        explores, stuck = lane.goal == EXPLORE, lane.stuck
        if explores and step.met:
            lane.stalled, lane.nearest, stuck = 0, np.inf, False
        final = step.terminated or step.blunder or (step.met and not explores)
        if not (final or stuck or step.truncated or (explores and lane.spent >= MAX_EXPLORING)):
            return {}
        if final or stuck:
            self.note(lane.goal, failed=not step.met)
        last = self.lanes.encoding.join(lane.observation, lane.goal)
        self._set_goal(lane, restart=self._random.random() < RESTART * (1 + 2 * stuck))
        return {"terminal_observation": last, "TimeLimit.truncated": not final}

    def close(self) -> None:
        """Nothing to do: the recorder closes the envs."""

    def has_attr(self, attr_name: str) -> bool:
        """Maskable algorithms ask for `action_masks`, which is always there."""
        return attr_name == "action_masks" or super().has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """An attribute of each env."""
        return [lane.env.get_wrapper_attr(attr_name) for lane in self._chosen(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Set an attribute of each env."""
        for lane in self._chosen(indices):
            lane.env.set_wrapper_attr(attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list:
        """Call a method of each env."""
        if method_name == "action_masks":
            return self.lanes.masks(self._chosen(indices))
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """No wrapper of the env knows of the agent's episodes."""
        return [False for _ in self._chosen(indices)]

    def _chosen(self, indices: Any) -> list[Lane]:
        return [self.lanes.all[index] for index in self._get_indices(indices)]
