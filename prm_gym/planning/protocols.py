"""What the planner needs from envs and wrappers. Anything that has it can be planned on."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym

from prm_gym.machine.labels import Labels
from prm_gym.machine.prm import PRM
from prm_gym.planning.model import TabularModel


@runtime_checkable
class World(Protocol):
    """An env that knows its own dynamics."""

    @property
    def model(self) -> TabularModel:
        """The dynamics now. A new layout is a new object."""

    def locate(self, observation: Any) -> tuple[TabularModel, int]:
        """The dynamics that an observation belongs to, and its state in them."""

    def observation_at(self, state: int) -> Any:
        """What is observed in a state of the present model."""


@runtime_checkable
class Labeller(Protocol):
    """A wrapper that adds labels and changes nothing else."""

    def labels_of(self, observation: Any, action: Any, next_observation: Any) -> Labels:
        """The labels that it adds to a transition."""


@runtime_checkable
class Product(Protocol):
    """A wrapper that runs a machine beside its env."""

    env: gym.Env
    machine: PRM
    observe: str
    reward_source: str

    def join(self, observation: Any, state: int) -> Any:
        """The observation that shows the env's observation and a machine state."""

    def split(self, observation: Any) -> tuple[Any, int]:
        """The inverse of `join`."""


class Predictor(Protocol):
    """Anything with the `predict` of Stable-Baselines3."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, Any]:
        """The action, and the next recurrent state."""


Policy = Predictor | Callable[[Any], Any]

_ONLOOKERS = {
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}


def layers(env: gym.Env) -> Iterator[gym.Env]:
    """An env's wrappers from the outside in, and last the env itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def only_watches(wrapper: gym.Env) -> bool:
    """Whether a wrapper is known to leave actions, observations, rewards and labels alone.

    A wrapper of your own says so with the class attribute `only_watches = True`.
    """
    kind = type(wrapper)
    declared = getattr(kind, "only_watches", False)
    return declared or kind.__name__ in _ONLOOKERS or kind.step is gym.Wrapper.step
