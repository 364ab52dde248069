"""Demonstrations: recording them, and taking them in whatever form they come."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from numbers import Integral
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np

from prm_gym.agents.episodes import play
from prm_gym.errors import PRMGymError
from prm_gym.planning.protocols import Policy, Product, layers
from prm_gym.wrappers.observations import encoding_for

MAX_SHOWN_STATES = 256


class DemonstrationError(PRMGymError):
    """Demonstrations are missing or malformed, or the env cannot have produced them."""


@dataclass(frozen=True, eq=False, repr=False)
class Demonstration:
    """One episode. Inference reads the first two attributes only.

    Attributes:
        observations: Of the bare env, one more than there are actions.
        actions: The action of each step.
        rewards: The reward of each step, if known.
        terminated: Whether the episode came to an end, and was not just cut off.
        succeeded: Whether the env called it a success.
    """

    observations: Sequence[Any]
    actions: Sequence[Any]
    rewards: Sequence[float] | None = None
    terminated: bool = False
    succeeded: bool = False

    def __repr__(self) -> str:
        return f"<Demonstration: {len(self.actions)} steps>"


def record_demos(
    env: gym.Env, policy: Policy, episodes: int = 30, seed: int = 0
) -> list[Demonstration]:
    """Play episodes, and keep what the bare env showed, even where the policy saw more.

    Args:
        env: The env that the policy acts in, such as a `PRMWrapper` for a `Planner`.
        policy: A function of the observation, or anything with SB3's `predict`.
        episodes: How many.
        seed: Fixes the layouts and the slips.

    Example:
        >>> from prm_gym import Planner, PRMWrapper
        >>> env = PRMWrapper(gym.make("ProbOffice-v0"))
        >>> (demo,) = record_demos(env, Planner(env), episodes=1)
        >>> demo.observations[0], len(demo.actions)
        (14, 15)
    """
    return list(recording(env, policy, episodes, seed))


def recording(env: gym.Env, policy: Policy, episodes: int, seed: int) -> Iterator[Demonstration]:
    """The same, one demonstration at a time."""
    if not isinstance(episodes, Integral) or episodes < 1:
        raise PRMGymError(f"episodes is a whole number, 1 or more, not {episodes!r}")
    with _watching(bare(env)) as seen:
        for episode in play(env, policy, episodes, seed):
            actions = [np.asarray(action)[()] for action in episode.actions]
            yield Demonstration(
                seen.copy(), actions, episode.rewards, episode.terminated, episode.succeeded
            )


@contextmanager
def _watching(env: gym.Env) -> Iterator[list[Any]]:
    """Keep a list of an env's observations in its present episode, whoever steps it.

    What wraps the env may show a belief or a stack of frames, from which they cannot be had.
    """
    seen: list[Any] = []

    def noted(call: Callable[..., Any], afresh: bool) -> Callable[..., Any]:
        def and_note(*arguments: Any, **options: Any) -> Any:
            result = call(*arguments, **options)
            if afresh:
                seen.clear()
            seen.append(deepcopy(result[0]))
            return result

        return and_note

    with patch.multiple(env, reset=noted(env.reset, True), step=noted(env.step, False)):
        yield seen


def bare(env: gym.Env) -> gym.Env:
    """The env without any `PRMWrapper`, and without whatever is wrapped around one."""
    products = [layer for layer in layers(env) if isinstance(layer, Product)]
    return products[-1].env if products else env


def as_demonstrations(given: Any, space: gym.Space) -> list[Demonstration]:
    """Check the form of demonstrations, for an env with this observation space.

    Args:
        given: A Minari dataset, or any episodes with `observations` and `actions` as
            attributes, as keys or as a pair.
        space: If a dataset was collected through a `PRMWrapper` of it, the machine's state is
            dropped from each observation.
    """
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise DemonstrationError(
            f"demonstrations are a list of episodes or a Minari dataset, not {given!r:.60}"
        )
    own = _own_part(space, getattr(given, "observation_space", space))
    demos = [_checked(episode, number, own) for number, episode in enumerate(given)]
    if not demos:
        raise DemonstrationError("there are no demonstrations: record some with record_demos")
    return demos


def _own_part(space: gym.Space, recorded: gym.Space) -> Callable[[Any], Any]:
    if recorded != space:
        for states in range(1, MAX_SHOWN_STATES + 1):
            encoding = encoding_for(space, states, "state")
            if encoding.space == recorded:
                return lambda observation: encoding.split(observation)[0]
    return lambda observation: observation


def _checked(episode: Any, number: int, own: Callable[[Any], Any]) -> Demonstration:
    try:
        if isinstance(episode, Mapping):
            episode = episode["observations"], episode["actions"]
        elif hasattr(episode, "observations"):
            episode = episode.observations, episode.actions
        observations, actions = map(list, episode)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise DemonstrationError(
            f"episode {number} needs a list of observations and a list of actions"
        ) from None
    if len(observations) != len(actions) + 1:
        step = min(len(observations), len(actions))
        raise DemonstrationError(
            f"episode {number}, step {step}: there are {len(observations)} observations for "
            f"{len(actions)} actions. There must be one more: the first, then one after each action"
        )
    if not actions:
        raise DemonstrationError(f"episode {number}, step 0: the episode has no steps")
    return Demonstration([own(observation) for observation in observations], actions)
