"""Our office and three of its tasks in PyCRM, for the benchmarks that time it beside us.

Everything that PyCRM leaves to its user is written the quickest way that we know: a move is one
table look-up, one event test finds the label, and observations are copied from ready-made rows.

PyCRM's machines have no chance in their moves. So `coffee` is the task without weak cups, and
in `patrol` and `coffee_and_mail` the last edge's reward function tosses the coin.
"""

import random
from enum import Enum

import gymnasium as gym
import numpy as np
from pycrm.automaton import RewardMachine
from pycrm.crossproduct import CrossProduct
from pycrm.label import LabellingFunction

from prm_gym import PRM, Edge
from prm_gym.envs.office import OFFICE, PLACES

TASKS = "coffee", "patrol", "coffee_and_mail"
STEP_LIMIT = gym.spec("ProbOffice-v0").max_episode_steps
CELLS = OFFICE.width * OFFICE.height
END = -1

Place = Enum("Place", [name.upper() for name in PLACES])
PLACE_AT = {OFFICE.index(cell): Place[name.upper()] for cell, name in OFFICE.labels.items()}

SURE_COFFEE = PRM(
    [
        Edge("start", "decoration", "failed"),
        Edge("start", "coffee", "good"),
        Edge("good", "decoration", "failed"),
        Edge("good", "office", "delivered", reward=1),
    ],
    initial="start",
    terminal=["delivered", "failed"],
    accepting=["delivered"],
)


def our_task(task: str) -> PRM:
    """The machine for `gym.make("ProbOffice-v0", task=...)` that equals PyCRM's task."""
    return SURE_COFFEE if task == "coffee" else gym.make("ProbOffice-v0", task=task).unwrapped.task


class Ground(gym.Env):
    """The bare office without slip. The observation is the cell."""

    observation_space = gym.spaces.Discrete(CELLS)
    action_space = gym.spaces.Discrete(4)
    moves = OFFICE.neighbours().tolist()

    def reset(self, *, seed=None, options=None):
        self.cell = OFFICE.index(OFFICE.starts[0])
        return self.cell, {}

    def step(self, action):
        self.cell = self.moves[self.cell][action]
        return self.cell, 0.0, False, False, {}


class Labels(LabellingFunction):
    """The label of the cell that a step ends in."""

    @LabellingFunction.event
    def place(self, obs, action, next_obs):
        return PLACE_AT.get(int(next_obs))


class Machine(RewardMachine):
    """One of our machines whose chance lies only in what its last step pays."""

    u_0 = 0

    def __init__(self, machine: PRM, seed: int) -> None:
        super().__init__(Place)
        self.random = random.Random(seed)
        self.working = [state for state in machine.states if state not in machine.terminal]
        self.targets, self.rewards = {}, {}
        for u, state in enumerate(self.working):
            rules = [[machine.edges[i] for i in rule.edges] for rule in machine.rules(state)]
            # The empty guard always holds.
            self.targets[u] = {e[0].when.upper(): self._target(e) for e in rules} | {"": u}
            self.rewards[u] = {e[0].when.upper(): self._reward(e) for e in rules} | {"": 0.0}

    def _target(self, edges):
        (target,) = {
            self.working.index(e.target) if e.target in self.working else END for e in edges
        }
        return target

    def _reward(self, edges):
        if len(edges) == 1:
            return edges[0].reward
        rewards, chances = [edge.reward for edge in edges], [edge.p for edge in edges]
        return lambda obs, action, next_obs: self.random.choices(rewards, chances)[0]

    def _get_state_transition_function(self):
        return self.targets

    def _get_reward_transition_function(self):
        return self.rewards


class PyCRMOffice(CrossProduct):
    """PyCRM's product of the office and a task.

    Args:
        task: One of `TASKS`.
        one_hot: Observe float32 one-hots of the cell and the machine's state, for networks. By
            default the observation is the two indices, as in our `PRMWrapper`.
        seed: Fixes the coin of the last edge.
    """

    def __init__(self, task: str = "coffee", one_hot: bool = False, seed: int = 0) -> None:
        self.task = our_task(task)
        machine = Machine(self.task, seed)
        super().__init__(Ground(), machine, Labels(), STEP_LIMIT)
        self.one_hot = one_hot
        self.working = machine.working
        states = len(self.working) + 1
        rows = np.moveaxis(np.indices((CELLS, states)), 0, -1)
        self.observation_space = gym.spaces.MultiDiscrete([CELLS, states])
        if one_hot:
            parts = np.eye(CELLS)[rows[..., 0]], np.eye(states)[rows[..., 1]]
            rows = np.concatenate(parts, axis=-1, dtype=np.float32)
            self.observation_space = gym.spaces.Box(0.0, 1.0, (CELLS + states,), np.float32)
        self.rows = [list(of_cell) for of_cell in rows]
        self.action_space = Ground.action_space

    def _get_obs(self, ground_obs, u, c):
        return self.rows[ground_obs][u].copy()

    def to_ground_obs(self, obs):
        return int(obs[:CELLS].argmax() if self.one_hot else obs[0])

    def from_ours(self, observation):
        """What PyCRM observes where our product of `task` observes this, to score it exactly."""
        cell, state = observation
        return self._get_obs(cell, self.working.index(self.task.states[state]), ())
