"""Other people's envs with a hidden machine laid over them, and a judge for each."""

from collections.abc import Callable
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from benchmarks.learning_judge import fault_on_moves
from prm_gym import PRM, Edge, LabelWrapper, MiniGridLabels, PRMWrapper


class Trial(NamedTuple):
    """An env to learn from, and the function that says what is wrong with a machine for it."""

    env: gym.Env
    fault: Callable[[PRM], str | None]


def frozen_lake(slippery: bool = True) -> Trial:
    """The top right corner, then the goal. Holes have no label."""
    labels = {"corner": lambda _, __, cell: cell == 3, "goal": lambda _, __, cell: cell == 15}
    edges = [
        Edge("start", "corner", "ready"),
        Edge("ready", "goal", "end", reward=1, p=0.8),
        Edge("ready", "goal", "end", p=0.2),
    ]
    world = LabelWrapper(gym.make("FrozenLake-v1", is_slippery=slippery), labels)
    return _toy_text(world, edges, own_endings=[Edge("start", "goal", "end")])


def taxi() -> Trial:
    """Fuel, then the passenger, then the destination, from 300 random starts."""
    env = gym.make("Taxi-v4")
    decode = env.unwrapped.decode

    def labels(before, action, after):
        (*_, was, _), (row, column, passenger, destination) = decode(before), decode(after)
        holds = {
            "fuel": (row, column) == (2, 4),
            "pickup": was != 4 == passenger,
            "dropoff": was == 4 and passenger == destination,
        }
        return {name for name in holds if holds[name]}

    edges = [
        Edge("empty", "fuel", "fuelled"),
        Edge("fuelled", "pickup", "hired"),
        Edge("hired", "dropoff", "end", reward=1, p=0.7),
        Edge("hired", "dropoff", "end", p=0.3),
    ]
    own_endings = [Edge(state, "dropoff", "end") for state in ("empty", "fuelled")]
    return _toy_text(LabelWrapper(env, labels), edges, own_endings)


def _toy_text(world: LabelWrapper, edges: list[Edge], own_endings: list[Edge]) -> Trial:
    """The right machine is the hidden one, plus the env's own endings that have a label."""
    hidden, right = (PRM(each, edges[0].source, ["end"]) for each in (edges, edges + own_endings))
    table = world.unwrapped.P
    moves = [
        {
            (after, labels)
            for action in table[place]
            for chance, after, _, ends in table[place][action]
            if chance and ((labels := world.labels_of(place, action, after)) or not ends)
        }
        for place in range(len(table))
    ]
    starts = np.flatnonzero(world.unwrapped.initial_state_distrib).tolist()
    return Trial(
        PRMWrapper(world, hidden, observe="none"),
        lambda learnt: fault_on_moves(right, learnt, moves, starts),
    )


def door_key(episodes: int = 100) -> Trial:
    """Key, then door, then goal, in the agent's partial view of a random layout.

    Each stage pays the first time only. A reward at the goal alone could not show the order,
    since no path reaches the goal without the key and the door.
    """
    edges = [
        Edge("start", "picked_up_key", "key", reward=0.25),
        Edge("key", "opened_door", "door", reward=0.25),
        Edge("door", "goal", "end", reward=0.5),
    ]
    hidden = PRM(edges, "start", ["end"])

    def world() -> gym.Env:
        return MiniGridLabels(gym.make("minigrid:MiniGrid-DoorKey-5x5-v0"))

    def fault(learnt: PRM) -> str | None:
        if len(learnt.states) > len(hidden.states):
            return f"{len(learnt.states)} states"
        for word in _random_words(world(), episodes):
            paid = [[(s in m.terminal, r) for s, r in m.sample(word, 0)] for m in (learnt, hidden)]
            if paid[0] != paid[1]:
                return f"differs on {word}"
        return None

    return Trial(PRMWrapper(world(), hidden, observe="none"), fault)


def _random_words(env: gym.Env, episodes: int):
    rng = np.random.default_rng(0)
    for episode in range(episodes):
        env.reset(seed=1000 + episode)
        word, over = [], False
        while not over:
            *_, terminated, truncated, info = env.step(rng.choice([0, 1, 2, 2, 2, 3, 4, 5]))
            word.append(info["labels"])
            over = terminated or truncated
        yield word
