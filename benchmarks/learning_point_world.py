"""A labelled env with continuous observations and actions."""

import gymnasium as gym
import numpy as np

from prm_gym import PRM, Edge, LabelWrapper, PRMWrapper

DISCS = {"coffee": (0.6, 0.6), "office": (-0.6, 0.6), "mail": (0.6, -0.6), "pond": (0.0, 0.1)}
RADIUS = 0.2
SPEED = 0.12
LETTERS = [set(), *({name} for name in DISCS)]

TASK = PRM(
    [
        *(Edge(state, "pond", "end") for state in ("start", "carrying")),
        Edge("start", "coffee", "carrying"),
        Edge("carrying", "office", "end", reward=1, p=0.9),
        Edge("carrying", "office", "end", p=0.1),
    ],
    initial="start",
    terminal=["end"],
)


class Point(gym.Env):
    """A point in a square. The action is its velocity, and it starts near a corner."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-0.8, -0.6, 2)
        return self.position.astype(np.float32), {}

    def step(self, action):
        self.position = np.clip(self.position + SPEED * np.clip(action, -1, 1), -1, 1)
        return self.position.astype(np.float32), 0.0, False, False, {}


def discs_at(observation, action, next_observation) -> set[str]:
    x, y = next_observation.tolist()
    return {name for name, (a, b) in DISCS.items() if (x - a) ** 2 + (y - b) ** 2 < RADIUS**2}


def point_world() -> gym.Env:
    """Bring coffee to the office, which pays 9 times in 10, round a pond that ends the episode."""
    labelled = LabelWrapper(gym.wrappers.TimeLimit(Point(), 200), discs_at)
    return PRMWrapper(labelled, TASK, observe="none")
