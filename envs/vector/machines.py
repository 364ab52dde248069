"""One machine, run in every copy of an env."""

from collections.abc import Sequence

import numpy as np

from prm_gym.envs.vector import kernels
from prm_gym.machine.labels import Labels
from prm_gym.machine.prm import PRM


class Machines:
    """The state of each copy's machine.

    Args:
        machine: The machine.
        copies: How many.
        letters: The label sets that `step` is given by number.
    """

    def __init__(self, machine: PRM, copies: int, letters: Sequence[Labels]) -> None:
        self.tables = machine.tables
        *self._arrays, self.accepting = self.tables.dense(letters)
        self.states = np.full(copies, self.tables.initial, np.int32)

    def seed(self, rng: np.random.Generator) -> None:
        """Take all further randomness from `rng`."""
        self._rng, self._dice = rng, kernels.dice_from(rng)

    def restart(self, which: np.ndarray) -> None:
        """Put some machines back in the initial state."""
        self.states[which] = self.tables.initial

    def step(self, letters: np.ndarray, resting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Step on numbered label sets: what each pays, and whether it has ended."""
        paid, ended = np.zeros(len(resting)), np.zeros(len(resting), bool)
        kernels.judge(letters, resting, self.states, self._dice, paid, ended, *self._arrays)
        return paid, ended

    def step_on(self, labels: dict[int, Labels]) -> tuple[np.ndarray, np.ndarray]:
        """The same for the copies named, on any label sets."""
        paid, ended = np.zeros(len(self.states)), np.zeros(len(self.states), bool)
        for copy, letter in labels.items():
            move = self.tables.step(self.states.item(copy), letter, self._rng)
            self.states[copy], paid[copy], ended[copy] = move
        return paid, ended
