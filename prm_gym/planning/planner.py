"""The optimal agent for a product whose model is known."""

from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.errors import LabelError, PRMGymError, check_gamma
from prm_gym.planning.model import TabularModel
from prm_gym.planning.policies import act, unstacked
from prm_gym.planning.protocols import Policy, Product, layers
from prm_gym.planning.solution import Solution
from prm_gym.planning.worlds import NoModelError, check_starts, world_of

# Enough for a vector env with a layout in each copy.
MAX_SOLUTIONS = 256
MAX_KEPT_VALUES = 4_000_000
PREDICTIONS_AT_A_TIME = 4096


class Planner:
    """Acts optimally for the machine of a `PRMWrapper`, by exact logical value iteration.

    Values are those of episodes without a time limit.

    Args:
        env: A `PRMWrapper` with `observe="state"`, around one of this library's envs or a
            labelled toy-text env.
        gamma: The discount, up to 1.

    Example:
        >>> from prm_gym import PRMWrapper
        >>> env = PRMWrapper(gym.make("ProbOffice-v0"))
        >>> agent = Planner(env, gamma=0.99)
        >>> observation, _ = env.reset(seed=0)
        >>> round(agent.value(observation) / 0.99**14, 12)
        0.9
        >>> int(agent.predict(observation)[0]) in (0, 3)
        True
    """

    def __init__(self, env: gym.Env, gamma: float = 0.99) -> None:
        check_gamma(gamma)
        self.gamma = gamma
        self._product = _product_in(env)
        self.machine = self._product.machine
        self.observation_space = env.observation_space
        self.world = world_of(self._product.env)
        self._world_pays = self._product.reward_source == "sum"
        self._solutions: dict[TabularModel, Solution] = {}
        self._chosen_for: TabularModel | None = None
        self._chosen: dict[tuple[Any, ...], np.int64] = {}
        if self._world_pays and getattr(env.unwrapped, "task", None) is not None:
            raise NoModelError(
                'with reward="sum" the env\'s own task pays too, and its state is not shown: '
                "make the env with task=None, or plan for one machine that holds both"
            )

    def solution(self, model: TabularModel | None = None) -> Solution:
        """The values and the policy for a model, by default the env's present one."""
        model = self.world.model if model is None else model
        if model not in self._solutions:
            if self.machine.propositions and not any(model.letters):
                raise LabelError("the env's model has no labels: add them with LabelWrapper")
            room = min(
                MAX_SOLUTIONS, MAX_KEPT_VALUES // (len(model.start) * len(self.machine.states))
            )
            while len(self._solutions) > room:
                del self._solutions[next(iter(self._solutions))]
            self._solutions[model] = Solution(model, self.machine, self.gamma, self._world_pays)
        return self._solutions[model]

    def _locate(self, observation: Any) -> tuple[Solution, int, int]:
        if not self.observation_space.contains(observation):
            raise PRMGymError(
                f"{observation!r} is not in the PRMWrapper's space, {self.observation_space}"
            )
        own, machine_state = self._product.split(observation)
        model, state = self.world.locate(own)
        return self.solution(model), machine_state, state

    def value(self, observation: Any) -> float:
        """The optimal expected discounted return from an observation."""
        solution, machine_state, state = self._locate(observation)
        return float(solution.values[machine_state, state])

    def action_values(self, observation: Any) -> np.ndarray:
        """The same for each first action."""
        solution, machine_state, state = self._locate(observation)
        return solution.action_values[machine_state, state].copy()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """An optimal action for an observation, or one for each of a batch, as in SB3.

        Raises:
            UnsolvableError: At an episode's start, if the machine has accepting states and
                none can be reached.
        """
        choose = self._action
        if isinstance(self.observation_space, gym.spaces.MultiDiscrete):
            if self._chosen_for is not self.world.model:
                self._chosen_for, self._chosen = self.world.model, {}
            choose, observation = self._remembered_action, np.asarray(observation)
        batch = unstacked(self.observation_space, observation)
        if batch is None:
            return choose(observation, episode_start is None or bool(np.any(episode_start))), None
        starts = np.broadcast_to(True if episode_start is None else episode_start, len(batch))
        return np.array(list(map(choose, batch, starts.tolist()))), None

    def _remembered_action(self, observation: Any, may_be_start: bool) -> np.int64:
        """Discrete observations recur, and checking and locating one is most of the work."""
        key = may_be_start, *observation.ravel().tolist()
        if key not in self._chosen:
            self._chosen[key] = self._action(observation, may_be_start)
        return self._chosen[key]

    def _action(self, observation: Any, may_be_start: bool) -> np.int64:
        solution, machine_state, state = self._locate(observation)
        at_start = machine_state == self.machine.tables.initial and solution.model.start[state] > 0
        if may_be_start and at_start:
            solution.check_solvable([state])
        return solution.policy[machine_state, state]

    def optimum(self) -> float:
        """The optimal expected discounted return of an episode."""
        solution = self._with_starts()
        return solution.start_value(solution.values)

    def evaluate(self, policy: Policy) -> float:
        """The exact expected discounted return of an episode under a policy without memory.

        The policy is asked once for each observation. An SB3 model acts greedily; a function
        returns an action, or the probabilities of all actions.
        """
        solution = self._with_starts()
        actions = solution.model.probability.shape[1]
        probabilities = np.zeros((len(self.machine.states), len(solution.model.start), actions))
        places = np.argwhere(solution.reachable())
        for first in range(0, len(places), PREDICTIONS_AT_A_TIME):
            some = places[first : first + PREDICTIONS_AT_A_TIME]
            seen = [self._product.join(self.world.observation_at(s), f) for f, s in some.tolist()]
            answers, memory = act(
                policy, self.observation_space, seen, None, np.zeros(len(seen), bool)
            )
            if memory is not None:
                raise PRMGymError("a recurrent policy cannot be evaluated exactly: use rollouts")
            probabilities[tuple(some.T)] = [_distribution(answer, actions) for answer in answers]
        return solution.start_value(solution.policy_values(probabilities))

    def _with_starts(self) -> Solution:
        solution = self.solution()
        check_starts(solution.model)
        return solution


def _product_in(env: gym.Env) -> Product:
    product = next((layer for layer in layers(env) if isinstance(layer, Product)), None)
    if product is None:
        raise PRMGymError("the planner needs a product: Planner(PRMWrapper(env))")
    if product.observe != "state":
        raise PRMGymError(
            f'the planner needs to see the machine\'s state, which observe="{product.observe}" '
            'hides: use observe="state"'
        )
    return product


def _distribution(answer: Any, actions: int) -> np.ndarray:
    given = np.asarray(answer, dtype=float)
    row = (np.arange(actions) == given).astype(float) if given.ndim == 0 else given
    if row.shape != (actions,) or not (row.min() >= 0 and abs(row.sum() - 1) < 1e-6):
        raise PRMGymError(
            f"the policy answered {answer!r}: expected an action from 0 to {actions - 1}, "
            f"or {actions} probabilities"
        )
    return row / row.sum()
