"""The exact values and an optimal policy of one model x machine."""

from collections.abc import Iterable
from functools import cached_property, reduce

import numpy as np

from prm_gym.errors import PRMGymError, UnsolvableError, check_gamma
from prm_gym.machine.prm import PRM
from prm_gym.planning.model import TabularModel
from prm_gym.planning.product import ProductTables, product_tables, solving_order
from prm_gym.planning.reachability import close, reachable
from prm_gym.planning.value_iteration import action_values, iterate

TOLERANCE = 1e-13
TIE = 1e-10
# At gamma 1, iteration starts this many times the worst step below zero.
UNDISCOUNTED_FLOOR = 1e9
EVERY_ACTION = np.zeros((0, 0, 0))


class Solution:
    """Solves a product as far as it is asked to. Arrays are indexed [machine state, world state].

    Args:
        model: The world.
        machine: The task.
        gamma: The discount, up to 1.
        world_pays: Whether the model's own rewards are added to the machine's.
    """

    def __init__(
        self, model: TabularModel, machine: PRM, gamma: float, world_pays: bool = False
    ) -> None:
        check_gamma(gamma)
        self.model = model
        self.machine = machine
        self.gamma = float(gamma)
        self.product = product_tables(model, machine, world_pays)
        self._order, self._cuts = solving_order(machine.tables)
        self._shape = len(machine.states), len(model.start)
        self._solvable: dict[int, bool] = {}

    @cached_property
    def values(self) -> np.ndarray:
        """The optimal expected return; at gamma 1, minus infinity where costs never stop."""
        return self._solve(EVERY_ACTION, np.ones(self._shape, dtype=bool))

    @cached_property
    def action_values(self) -> np.ndarray:
        """The expected return of each action, if optimal ones follow."""
        return action_values(self.product, self.values, self.gamma)

    @cached_property
    def policy(self) -> np.ndarray:
        """An optimal action everywhere.

        Where waiting costs nothing, as at gamma 1 or when nothing is left to win, it ties with
        moving on. So among optimal actions a second, discounted problem picks the one that
        soonest leads to success, or else to an end, or else to a reward.
        """
        q, product = self.action_values, self.product
        if self._ties_are_harmless():
            return q.argmax(axis=2)
        best = reduce(np.maximum, np.moveaxis(q, 2, 0))[..., None]  # max() is slow on short axes.
        optimal = q >= best - TIE * np.abs(best)
        ends = product.terminal[product.target]
        succeeds = product.accepting[product.target] & (ends | self._from_unaccepting())
        progress = product._replace(
            reward=1.0 * succeeds + 1e-4 * ends + 1e-9 * (product.reward > 0),
            world_reward=1e-4 * product.world_ends + 1e-9 * (product.world_reward > 0),
        )
        nearness = np.zeros(self._shape)
        self._iterate(progress, nearness, 0.999, optimal.astype(float), tolerance=1e-6)
        return np.where(optimal, action_values(progress, nearness, 0.999), -1.0).argmax(axis=2)

    def _ties_are_harmless(self) -> bool:
        """Whether each step costs, so that none dawdles, and no start is as bad as failing."""
        product = self.product
        if self.gamma < 1 or product.world_ends.any() or product.world_reward.any():
            return False
        used = np.zeros(len(product.first) - 1, bool)
        used[product.branch[~product.terminal]] = True
        moves = np.repeat(used, np.diff(product.first))
        reward, target = product.reward[moves], product.target[moves]
        ends = product.terminal[target]
        at_starts = self.values[self.machine.tables.initial, self.model.start > 0]
        failing = reward[ends & ~product.accepting[target]]
        # A cost lost in the values' rounding would leave waiting tied with moving on.
        costs = reward[~ends] < -1e3 * TIE * np.abs(self.values).max()
        return bool(costs.all() and (failing < at_starts.min(initial=np.inf)).all())

    def _from_unaccepting(self) -> np.ndarray:
        """For each of the machine's moves, whether it leaves a state that is not accepting."""
        tables = self.machine.tables
        moves = [sum(len(branch.moves) for branch in branches) for branches in tables.branches]
        return np.repeat(~self.product.accepting, moves)

    def policy_values(self, probabilities: np.ndarray) -> np.ndarray:
        """The expected return of a policy given as action probabilities, where it can get to."""
        return self._solve(probabilities, self.reachable(probabilities), mixed=True)

    def start_value(self, values: np.ndarray) -> float:
        """The mean of `values` over the start of an episode."""
        starts = np.flatnonzero(self.model.start)
        return float(self.model.start[starts] @ values[self.machine.tables.initial, starts])

    def reachable(self, weights: np.ndarray = EVERY_ACTION) -> np.ndarray:
        """Where an episode can have to act, using only actions of positive weight."""
        starts = np.flatnonzero(self.model.start)
        return reachable(self.product, self.machine.tables.initial, starts, weights) == 2

    def can_succeed(self, start: int) -> bool:
        """Whether an episode that starts in this world state can reach an accepting state."""
        if start not in self._solvable:
            initial = self.machine.tables.initial
            found = reachable(self.product, initial, np.array([start]), EVERY_ACTION)
            self._solvable[start] = bool(found[self.product.accepting].any())
        return self._solvable[start]

    def check_solvable(self, starts: Iterable[int]) -> None:
        """Refuse a machine that has accepting states, if none can be reached from any of these."""
        if self.machine.accepting and not any(map(self.can_succeed, starts)):
            raise UnsolvableError(
                "the task cannot be done from this start: no path leads to "
                + " or ".join(map(repr, sorted(self.machine.accepting)))
            )

    def _solve(self, weights: np.ndarray, wanted: np.ndarray, mixed: bool = False) -> np.ndarray:
        """Iterate upwards from a lower bound.

        From anywhere else, iteration at gamma 1 can stop on a value that no policy earns.
        """
        product, gamma = self.product, self.gamma
        wanted = wanted & ~product.terminal[:, None]
        values = np.where(wanted, 0.0, -np.inf)
        worst = min(product.reward.min(), 0.0) + min(product.world_reward.min(), 0.0)
        if worst < 0:
            free = wanted.copy()  # Becomes the states that need never pay, so 0 bounds them.
            close(product, self._order, weights, mixed, free, free, False)
            values[wanted & ~free] = (
                worst / (1 - gamma) if gamma < 1 else worst * UNDISCOUNTED_FLOOR
            )
            if gamma == 1:
                doomed = wanted & ~self._surely_reaching(free, wanted, weights, mixed)
                # Among them there may be a cycle that pays more than it costs; this finds it.
                self._iterate(product, np.where(doomed, 0.0, -np.inf), gamma, weights, mixed)
                values[doomed] = -np.inf
        values[product.terminal] = 0.0
        self._iterate(product, values, gamma, weights, mixed)
        return values

    def _surely_reaching(
        self, goal: np.ndarray, inside: np.ndarray, weights: np.ndarray, mixed: bool
    ) -> np.ndarray:
        """The states that can reach `goal` or the episode's end with probability 1."""
        while True:
            arriving = goal.copy()
            close(self.product, self._order, weights, mixed, inside, arriving, True)
            if np.array_equal(arriving, inside):
                return inside
            inside = arriving

    def _iterate(
        self,
        product: ProductTables,
        values: np.ndarray,
        gamma: float,
        weights: np.ndarray,
        mixed: bool = False,
        tolerance: float = TOLERANCE,
    ) -> None:
        if not iterate(product, values, self._order, self._cuts, gamma, weights, mixed, tolerance):
            raise PRMGymError(
                "at gamma 1 the return is infinite, since a cycle pays for ever: use gamma < 1"
            )
