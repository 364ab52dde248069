"""Finding the model of an env, through its wrappers."""

from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.machine.labels import NO_LABELS, Labels
from prm_gym.planning.model import TabularModel
from prm_gym.planning.protocols import Labeller, World, layers, only_watches


class NoModelError(PRMGymError):
    """An env's dynamics are not known, so it cannot be planned on."""


def world_of(env: gym.Env) -> World:
    """The dynamics of an env as seen through its wrappers.

    Raises:
        NoModelError: If the env has no model, or a wrapper may make it behave otherwise.
    """
    *wrappers, base = layers(env)
    world: World
    if isinstance(base, World):
        world = base
    elif isinstance(getattr(base, "P", None), dict | list):
        world = ToyText(base)
    else:
        raise NoModelError(
            f"{type(base).__name__} has no model to plan with: the planner takes this library's "
            "envs, and those with a table `P` as in Gymnasium's toy-text envs"
        )
    for wrapper in reversed(wrappers):
        if isinstance(wrapper, Labeller):
            world = Relabelled(world, wrapper)
        elif not only_watches(wrapper):
            raise NoModelError(
                f"the wrapper {type(wrapper).__name__} may make the env differ from its model. "
                "Put it outside the PRMWrapper; or if it changes nothing, give its class "
                "`only_watches = True`"
            )
    return world


def check_starts(model: TabularModel) -> None:
    """Refuse a model without starts, where whole episodes are asked about."""
    if not model.start.any():
        raise NoModelError("the env does not say where it starts (initial_state_distrib)")


class ToyText:
    """An env with `P[state][action] = [(probability, next_state, reward, terminated), ...]`."""

    def __init__(self, env: Any) -> None:
        if getattr(env, "fickle_passenger", False):
            raise NoModelError("Taxi's table P leaves out the fickle passenger")
        table, states, actions = env.P, env.observation_space.n, env.action_space.n
        rows = [table[state][action] for state in range(states) for action in range(actions)]
        padded = np.zeros((len(rows), max(map(len, rows)), 4))
        for place, row in enumerate(rows):
            padded[place, : len(row)] = row
        probability, next_state, reward, ends = padded.reshape(states, actions, -1, 4).transpose(
            3, 0, 1, 2
        )
        self.model = TabularModel(
            probability=probability,
            next_state=next_state.astype(np.int32),
            letter=np.zeros(probability.shape, np.int32),
            reward=reward,
            ends=ends.astype(bool),
            letters=(NO_LABELS,),
            # An env that does not say where it starts has no start value, but can be planned on.
            start=np.asarray(getattr(env, "initial_state_distrib", np.zeros(states)), dtype=float),
        )

    def locate(self, observation: Any) -> tuple[TabularModel, int]:
        return self.model, int(observation)

    def observation_at(self, state: int) -> Any:
        return state


class Relabelled:
    """A world with the labels that a wrapper adds."""

    def __init__(self, world: World, labeller: Labeller) -> None:
        self.world = world
        self.labeller = labeller
        self._relabelled = lru_cache(maxsize=1)(self._relabel)

    def __reduce__(self) -> tuple[Any, ...]:
        return Relabelled, (self.world, self.labeller)

    def _relabel(self, model: TabularModel) -> TabularModel:
        if model is not self.world.model:
            raise NoModelError("with added labels, only the env's present layout can be planned on")
        seen = [self.observation_at(state) for state in range(len(model.start))]

        def labels_of(state: int, action: int, next_state: int) -> Labels:
            return self.labeller.labels_of(seen[state], action, seen[next_state])

        return model.relabelled(labels_of)

    @property
    def model(self) -> TabularModel:
        return self._relabelled(self.world.model)

    def locate(self, observation: Any) -> tuple[TabularModel, int]:
        model, state = self.world.locate(observation)
        return self._relabelled(model), state

    def observation_at(self, state: int) -> Any:
        return self.world.observation_at(state)
