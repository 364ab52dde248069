"""Asking any kind of policy for many actions at once."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.planning.protocols import Policy


def stacked(space: gym.Space, observations: Sequence[Any]) -> Any:
    """Observations as one batch, in the form that a vector env gives."""
    if isinstance(space, gym.spaces.Dict):
        return {key: np.array([each[key] for each in observations]) for key in space}
    return np.array(observations)


def unstacked(space: gym.Space, batch: Any) -> list[Any] | None:
    """The observations in a batch, or None if it is a single observation."""
    if isinstance(space, gym.spaces.Dict):
        shaped = (key for key, part in space.items() if part.shape is not None)
        if all(np.shape(batch[key]) == space[key].shape for key in shaped):
            return None
        return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
    return None if space.shape is None or np.ndim(batch) <= len(space.shape) else list(batch)


def act(
    policy: Policy,
    space: gym.Space,
    observations: Sequence[Any],
    memory: Any = None,
    episode_starts: np.ndarray | None = None,
) -> tuple[Sequence[Any], Any]:
    """A policy's greedy action for each observation, and a recurrent policy's next memory.

    A model is asked once for the whole batch, since each call of `predict` is costly.
    """
    if hasattr(policy, "predict"):
        return policy.predict(
            stacked(space, observations),
            state=memory,
            episode_start=episode_starts,
            deterministic=True,
        )
    if not callable(policy):
        raise PRMGymError(f"a policy is a function or has SB3's predict, unlike {policy!r}")
    return [policy(observation) for observation in observations], None
