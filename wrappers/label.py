"""Labels for an env that has none."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from prm_gym.errors import LabelError
from prm_gym.machine.labels import Labels, as_labels
from prm_gym.planning.protocols import Product, layers, only_watches

Test = Callable[[Any, Any, Any], Any]


def declared_propositions(env: gym.Env) -> tuple[str, ...] | None:
    """The names that an env lists in `propositions`, or None if its labels may hold others."""
    blind_to_info = (gym.ObservationWrapper, gym.ActionWrapper, gym.RewardWrapper, Product)
    for layer in layers(env):
        if hasattr(layer, "propositions"):
            return layer.propositions
        if not (only_watches(layer) or isinstance(layer, blind_to_info)):
            break
    return None


class LabelWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Puts the propositions that hold on each transition in `info["labels"]`.

    Labels that the env has already are kept.

    Args:
        env: Any env.
        labeller: A test `(observation, action, next_observation)` for each proposition; or
            one function of the same three that returns the set of names that hold.
        propositions: Further names that can occur: those of such a function, or those of an env
            that labels its steps but lists no `propositions`. A machine that uses a name
            outside the list is refused.

    Example:
        >>> tests = {"left": lambda obs, action, next_obs: next_obs[0] < 0}
        >>> env = LabelWrapper(gym.make("MountainCar-v0"), tests)
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[4]["labels"]
        frozenset({'left'})
    """

    def __init__(
        self,
        env: gym.Env,
        labeller: Mapping[str, Test] | Test,
        propositions: Iterable[str] | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, labeller=labeller, propositions=propositions, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        if not (isinstance(labeller, Mapping) or callable(labeller)):
            raise LabelError(f"expected a dict of tests or a function, not {labeller!r}")
        self._function = None if isinstance(labeller, Mapping) else labeller
        self._tests = dict(labeller) if isinstance(labeller, Mapping) else {}
        for name, test in self._tests.items():
            if not callable(test):
                raise LabelError(f"the test for {name!r} must be a function, not {test!r}")
        self.propositions: tuple[str, ...] | None = None
        lists = (layer.propositions for layer in layers(env) if hasattr(layer, "propositions"))
        unlisted = next(lists, ()) is None  # As under a function whose names were not given.
        if propositions is not None or (self._function is None and not unlisted):
            own = as_labels(list(self._tests)) | as_labels(propositions or ())
            self.propositions = tuple(sorted(own.union(declared_propositions(env) or ())))
        self._observation: Any = None

    def labels_of(self, observation: Any, action: Any, next_observation: Any) -> Labels:
        """The labels that this wrapper gives a transition."""
        if self._function is not None:
            return as_labels(self._function(observation, action, next_observation))
        tests = self._tests.items()
        return frozenset([n for n, test in tests if test(observation, action, next_observation)])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env. Only transitions have labels."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._remember(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env, and label the transition."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        labels = self.labels_of(self._observation, action, observation)
        if "labels" in info:
            labels |= as_labels(info["labels"])
        self._remember(observation)
        return observation, reward, terminated, truncated, {**info, "labels": labels}

    def _remember(self, observation: Any) -> None:
        # Some envs write each observation over the last.
        if isinstance(observation, np.ndarray):
            observation = observation.copy()
        elif isinstance(observation, dict | list | tuple):
            observation = deepcopy(observation)
        self._observation = observation
