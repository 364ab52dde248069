"""Potential-based shaping (Ng, Harada and Russell, 1999) from a machine's own values."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.errors import PRMGymError, check_gamma, suggestion
from prm_gym.machine.cases import cases
from prm_gym.machine.labels import NO_LABELS
from prm_gym.machine.prm import PRM
from prm_gym.planning.model import TabularModel
from prm_gym.wrappers.product_spec import ProductSpec

# Nearer to 1, the states' values tell them apart less and less, and may be infinite.
LARGEST_VALUE_GAMMA = 0.99


def machine_values(machine: PRM, gamma: float) -> np.ndarray:
    """Each state's optimal return, if any labels could be had at each step."""
    from prm_gym.planning.solution import Solution

    tables = machine.tables
    possible = {own: [case.fired[0] for case in cases((own,))] for own in set(tables.guards)}
    wishes = max(map(len, possible.values()))
    shape = 1, wishes, 1
    wishing = TabularModel(
        probability=np.ones(shape),
        next_state=np.zeros(shape, np.int32),
        letter=np.arange(wishes).reshape(shape),
        reward=np.zeros(shape),
        ends=np.zeros(shape, bool),
        letters=(NO_LABELS,) * wishes,
        start=np.ones(1),
    )
    # Wish k is each state's own k-th branch. Real label sets may be as many as the states.
    fired = {own: (branches * wishes)[:wishes] for own, branches in possible.items()}
    solution = Solution(wishing, machine, gamma)
    solution.product = solution.product._replace(branch=tables.numbered(fired))
    return solution.values[:, 0]


def shaping(gamma: float, now: Any, following: Any, terminated: Any) -> Any:
    """The shaping reward between two potentials, for one step or an array of them."""
    return gamma * following * (1 - terminated) - now


def shaped_product(
    env: Any, gamma: float, potentials: Mapping[str, float] | None
) -> tuple[Any, ProductSpec]:
    """The `PRMWrapper` in a stack of wrappers, and its spec with this shaping."""
    check_gamma(gamma)
    while not hasattr(env, "product"):
        if hasattr(env, "potentials") or not hasattr(env, "env"):
            raise PRMGymError("PotentialShaping goes around a PRMWrapper, and only once")
        env = env.env
    machine = env.product.machine
    if potentials is None:
        values = machine_values(machine, min(gamma, LARGEST_VALUE_GAMMA)).tolist()
    else:
        for state, value in potentials.items():
            if state not in machine.tables.index:
                raise PRMGymError(f"unknown state {state!r}: {suggestion(state, machine.states)}")
            if not math.isfinite(value):
                raise PRMGymError(f"the potential of {state!r} must be finite, not {value}")
        values = [float(potentials.get(state, 0.0)) for state in machine.states]
    return env, replace(env.product, potentials=tuple(values), gamma=gamma)


class PotentialShaping(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds `gamma * potential(next) - potential(now)`, which leaves the optimal policy alone.

    The next potential is 0 at any termination, the env's own too, and is kept at a truncation.
    Where the `PRMWrapper` keeps a belief, the potential is its mean. `info` has the
    `unshaped_reward` and the `shaping`.

    Args:
        env: A `PRMWrapper`, or wrappers around one.
        gamma: The agent's discount. With any other, the optimal policy may change.
        potentials: By state name; 0 for the rest. By default each state's optimal return if any
            labels could be had at each step.

    Example:
        >>> from prm_gym import PRMWrapper
        >>> env = PotentialShaping(PRMWrapper(gym.make("ProbOffice-v0", task="patrol")), 0.5)
        >>> env.potentials.tolist()
        [0.1, 0.0, 0.2, 0.4, 0.8, 0.0]
    """

    def __init__(
        self, env: gym.Env, gamma: float, potentials: Mapping[str, float] | None = None
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, gamma=gamma, potentials=potentials)
        gym.Wrapper.__init__(self, env)
        self._wrapper, self._spec = shaped_product(env, gamma, potentials)
        self.gamma = gamma
        self.potentials = np.array(self._spec.potentials)
        self._now = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env."""
        started = self.env.reset(seed=seed, options=options)
        if len(self._wrapper.machine.states) != len(self.potentials):
            raise PRMGymError("the machine has changed, as a query's does with its word: wrap anew")
        self._now = self._wrapper.expected(self._spec.potentials)
        return started

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Step the env, and add the shaping."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        now, self._now = self._now, self._wrapper.expected(self._spec.potentials)
        added = shaping(self.gamma, now, self._now, terminated)
        info = {"unshaped_reward": reward, **info, "shaping": added}
        if "product" in info:
            info["product"] = self._spec
        return observation, float(reward) + added, terminated, truncated, info
