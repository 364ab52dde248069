"""The product of a vector env and a machine."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from prm_gym.envs.vector.info import Info, objects, repeated
from prm_gym.envs.vector.phases import Moves, Seed
from prm_gym.files import PathLike
from prm_gym.machine.belief import Belief, followed
from prm_gym.machine.labels import Labels, labels_in
from prm_gym.machine.prm import PRM
from prm_gym.wrappers.machine_panel import with_machine
from prm_gym.wrappers.observations import most_probable
from prm_gym.wrappers.product_spec import ProductSpec, machine_for, machine_rng
from prm_gym.wrappers.vector.base import PhasedWrapper
from prm_gym.wrappers.vector.foreign import described_by


class PRMWrapper(PhasedWrapper):
    """`prm_gym.PRMWrapper` for a vector env, in the env's own autoreset mode.

    On our native vector envs it is compiled, unless it has to keep beliefs. It takes any other
    vector env that can reset some copies alone, as `SyncVectorEnv` and `AsyncVectorEnv` can.

    Example:
        >>> import gymnasium as gym
        >>> envs = PRMWrapper(gym.make_vec("ProbOffice-v0", num_envs=2))
        >>> _ = envs.reset(seed=0)
        >>> observations, *_, info = envs.step(np.array([0, 3]))
        >>> observations.tolist(), info["machine_state"].tolist()
        ([[26, 0], [13, 0]], ['start', 'start'])
    """

    def __init__(
        self,
        env: VectorEnv,
        machine: PRM | PathLike | None = None,
        reward: str = "machine",
        observe: str = "state",
    ) -> None:
        from prm_gym.envs.vector.machines import Machines  # It loads numba.

        super().__init__(env)
        has_task, has_propositions = described_by(env)
        machine = machine_for(has_task, None) if machine is None else machine
        self.machine = machine_for(has_propositions, machine)
        self.product = ProductSpec(self.machine, env.single_observation_space, reward, observe)
        self._encoding = self.product.encoding
        self.single_observation_space = self._encoding.space
        self.observation_space = batch_space(self._encoding.space, self.num_envs)

        self._machines = Machines(self.machine, self.num_envs, self.letters)
        self._names = objects(self.machine.states)
        self._beliefs: list[Belief] = [{}] * self.num_envs if self.product.filters else []
        self._seeded = self._introduced = False

    def expected(self, values: np.ndarray) -> np.ndarray:
        """For each copy, the mean of values by machine state, under what its agent may know."""
        if not self._beliefs:
            return values[self._machines.states]
        return np.array([sum(values[s] * p for s, p in each.items()) for each in self._beliefs])

    def begin(self, which: np.ndarray, seed: Seed, options: Info | None) -> Callable[[], Info]:
        info = super().begin(which, seed, options)
        if seed is not None or not self._seeded:
            self._machines.seed(machine_rng(self.env, seed))
        self._seeded, self._introduced = True, False
        return self._with_initial_state(info)

    def restart(self, which: np.ndarray) -> Callable[[], Info]:
        return self._with_initial_state(super().restart(which))

    def _with_initial_state(self, info: Callable[[], Info]) -> Callable[[], Info]:
        return lambda: _with(info(), machine_state=repeated(self.machine.initial, self.num_envs))

    def started(self, which: np.ndarray) -> None:
        self._machines.restart(which)
        if self._beliefs:
            for copy in np.flatnonzero(which).tolist():
                self._beliefs[copy] = {self.machine.tables.initial: 1.0}

    def advance(self, actions: Any, resting: np.ndarray, task_paused: bool = False) -> Moves:
        source, machines = self.product.reward_source, self._machines
        moves = self.inner.advance(actions, resting, task_paused or source == "machine")
        compiled = moves.letter is not None
        labels = self._labels(moves, resting) if self._beliefs or not compiled else {}
        reward, terminated = moves.reward, moves.terminated
        if source == "env":
            surprise = self._follow(labels, reward, terminated)
            machines.states[:] = [most_probable(belief) for belief in self._beliefs]
        else:
            paid, ended = (
                machines.step_on(labels)
                if moves.letter is None
                else machines.step(moves.letter, resting)
            )
            if self._beliefs:
                self._follow(labels, paid, ended)
            reward, terminated = paid + reward if source == "sum" else paid, ended | terminated
        states, introduce = machines.states.copy(), not self._introduced
        self._introduced = True

        def info() -> Info:
            inner, own = moves.info(), {"machine_state": self._names.take(states)}
            if introduce:
                own["product"] = repeated(self.product, self.num_envs)
            if source == "env":
                return _with(inner, **own, surprise=surprise)
            success = machines.accepting[states]
            if source == "sum" and "is_success" in inner:
                success |= inner["is_success"].astype(bool)
            if np.count_nonzero(moves.terminated):
                own |= {"env_terminated": moves.terminated, "_env_terminated": moves.terminated}
            return _with(inner, **own, env_reward=moves.reward, is_success=success)

        return Moves(reward, terminated, moves.truncated, info, moves.letter)

    def _labels(self, moves: Moves, resting: np.ndarray) -> dict[int, Labels]:
        info = moves.info()
        labelled = info.get("_labels", np.full(self.num_envs, "labels" in info))
        return {
            copy: labels_in({"labels": info["labels"][copy]} if labelled[copy] else {})
            for copy in np.flatnonzero(~resting).tolist()
        }

    def _follow(
        self, labels: dict[int, Labels], reward: np.ndarray, ended: np.ndarray
    ) -> np.ndarray:
        """Update each belief, and say which were surprised."""
        surprise, tables = np.zeros(self.num_envs, bool), self.machine.tables
        for copy, letter in labels.items():
            self._beliefs[copy], surprise[copy] = followed(
                tables, self._beliefs[copy], letter, reward.item(copy), ended.item(copy)
            )
        return surprise

    def observe(self) -> Any:
        if self.product.observe == "belief":
            return self._encoding.join_beliefs(self.inner.observe(), self._beliefs)
        return self._encoding.join_states(self.inner.observe(), self._machines.states)

    def render(self) -> Any:
        """Each copy's rendering, with its machine beside it."""
        frames, names = self.env.render(), self._names[self._machines.states]
        return frames and tuple(map(with_machine, frames, [self.machine] * self.num_envs, names))


def _with(info: Info, **columns: np.ndarray) -> Info:
    """The info with columns that every copy has, so any masks of the same names go."""
    for key in columns:
        info.pop(f"_{key}", None)
    return info | columns
