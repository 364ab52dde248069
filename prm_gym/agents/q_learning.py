"""Tabular Q-learning with counterfactual updates (Toro Icarte et al.)."""

import math
from numbers import Integral, Real
from typing import Any, Self

import gymnasium as gym
import numpy as np

from prm_gym.agents.q_learning_kernels import Settings
from prm_gym.agents.q_learning_players import EnvPlayer, Learner, ModelPlayer
from prm_gym.agents.q_learning_table import UNSEEN, QTable
from prm_gym.envs.vector.kernels import dice_from
from prm_gym.errors import PRMGymError, check_gamma
from prm_gym.planning.policies import unstacked
from prm_gym.planning.protocols import layers, only_watches
from prm_gym.planning.worlds import NoModelError
from prm_gym.wrappers import NoveltyBonus, PotentialShaping, PRMWrapper
from prm_gym.wrappers.product_spec import ProductSpec

# The default rate is halved after 100 tries at gamma 0.99, and after 32 at 0.9. Any sooner, and
# the initial value lingers; any later, and chance keeps the policy from settling.
SLOWING = 0.1


class QLearning:
    """Tabular Q-learning for any env with discrete observations and actions.

    On a `PRMWrapper`, each step teaches every state of the machine what it would have got.

    Args:
        env: A single env.
        gamma: The discount, up to 1.
        learning_rate: By default it starts at 1 and falls with an action's tries, so that the
            values converge in a world with chance too.
        epsilon: The share of random actions while learning.
        initial_value: What is assumed of an untried action. The default is the machine's largest
            reward, or 1 without a machine: hope is what makes the agent explore.
        counterfactual: Whether to update every machine state. By default, wherever that is right.
        compiled: Whether to play the env's tables in compiled code and leave the env itself
            alone. By default, wherever that is right. Both ways learn from sampled steps alone.
        bins: Allow continuous observations, and cut each dimension into so many parts.
        seed: Fixes the agent's and the env's randomness.

    Example:
        >>> from prm_gym import Planner
        >>> env = PRMWrapper(gym.make("ProbOffice-v0", task="patrol"))
        >>> agent = QLearning(env, seed=0).learn(200_000)
        >>> round(Planner(env).evaluate(agent) / 0.99**29, 12)
        0.8
    """

    def __init__(
        self,
        env: gym.Env,
        gamma: float = 0.99,
        *,
        learning_rate: float | None = None,
        epsilon: float = 0.1,
        initial_value: float | None = None,
        counterfactual: bool | None = None,
        compiled: bool | None = None,
        bins: int | None = None,
        seed: int | None = None,
    ) -> None:
        _check(env, learning_rate, epsilon, initial_value, bins, seed)
        check_gamma(gamma)
        product, obstacle = _product_of(env)
        if counterfactual and obstacle:
            raise PRMGymError(f"counterfactual updates need {obstacle}")
        if initial_value is None:
            initial_value = _hope(env)
        self.env, self.gamma = env, float(gamma)
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.counterfactual = not obstacle if counterfactual is None else bool(counterfactual)
        self._table = QTable(env, product, float(initial_value), bins)
        agent_rng, world_rng, self._rng = np.random.default_rng(seed).spawn(3)
        self._settings = Settings(
            self.gamma,
            float(learning_rate or 1),
            0.0 if learning_rate else SLOWING * math.sqrt(max(1 - self.gamma, 0.001)),
            float(epsilon),
            float(product.gamma) if product else 1.0,
        )
        learner = Learner(
            self._table, self._settings, product, self.counterfactual, dice_from(agent_rng)
        )
        self._player: EnvPlayer | ModelPlayer = EnvPlayer(
            env, learner, None if seed is None else int(seed)
        )
        if compiled is None or compiled:
            try:
                self._player = ModelPlayer(env, learner, world_rng)
            except NoModelError as reason:
                if compiled:
                    raise NoModelError(f"this env cannot be compiled: {reason}") from None

    @property
    def compiled(self) -> bool:
        """Whether compiled code plays the env's tables."""
        return isinstance(self._player, ModelPlayer)

    @property
    def num_timesteps(self) -> int:
        """The steps taken since `learn` last reset the count."""
        return self._player.steps

    def learn(self, total_timesteps: int, *, reset_num_timesteps: bool = True) -> Self:
        """Act and learn for so many more steps.

        As in SB3, each call starts a new episode and a new count unless `reset_num_timesteps`
        is false. What was learnt stays either way, and after Ctrl-C.
        """
        if not (isinstance(total_timesteps, Real) and 0 <= float(total_timesteps) < math.inf):
            raise PRMGymError(f"total_timesteps must be from 0 up, not {total_timesteps!r}")
        if reset_num_timesteps:
            self._player.restart()
        self._player.play(int(total_timesteps))
        return self

    def action_values(self, observation: Any) -> np.ndarray:
        """The learnt return of each action; `initial_value` where nothing was tried."""
        space, table = self.observation_space, self._table
        if isinstance(space, gym.spaces.MultiDiscrete):
            observation = np.asarray(observation)
        discrete = isinstance(space, gym.spaces.Discrete | gym.spaces.MultiDiscrete)
        if discrete and not space.contains(observation):
            raise PRMGymError(f"{observation!r} is not in the env's space, {space}")
        place, state = table.locate(observation, add=False)
        if place == UNSEEN:
            return np.full(table.values.shape[2], table.initial_value)
        return table.values[place, state].copy()

    def value(self, observation: Any) -> float:
        """The learnt return of the best action."""
        return float(self.action_values(observation).max())

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """The best action for an observation, or one for each of a batch, as in SB3.

        Unless `deterministic`, a share `epsilon` of the actions is random.
        """
        batch = unstacked(self.observation_space, observation)
        each = [observation] if batch is None else batch
        actions = np.array([self.action_values(one).argmax() for one in each], np.int64)
        if not deterministic:
            random = self._rng.random(len(each)) < self._settings.epsilon
            actions[random] = self._rng.integers(self._table.values.shape[2], size=random.sum())
        actions += self.action_space.start  # type: ignore[attr-defined]
        return actions[0] if batch is None else actions, None


def _check(env: Any, rate: Any, epsilon: Any, initial_value: Any, bins: Any, seed: Any) -> None:
    if not isinstance(env, gym.Env):
        raise PRMGymError(f"expected a single Gymnasium env, as gym.make gives, not {env!r}")
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise PRMGymError(f"QLearning needs Discrete actions, not {env.action_space}")
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) <= 1):
        raise PRMGymError(f"learning_rate must be above 0 and at most 1, not {rate!r}")
    if not (isinstance(epsilon, Real) and 0 <= float(epsilon) <= 1):
        raise PRMGymError(f"epsilon must be from 0 to 1, not {epsilon!r}")
    finite = isinstance(initial_value, Real) and math.isfinite(initial_value)
    if initial_value is not None and not finite:
        raise PRMGymError(f"initial_value must be a finite number, not {initial_value!r}")
    for name, number, least in ("bins", bins, 1), ("seed", seed, 0):
        if number is not None and not (isinstance(number, Integral) and int(number) >= least):
            raise PRMGymError(f"{name} must be a whole number from {least} up, not {number!r}")


def _product_of(env: gym.Env) -> tuple[ProductSpec | None, str]:
    """The product that the observations show, and what it lacks for counterfactual updates."""
    shaped = None
    for layer in layers(env):
        if isinstance(layer, PRMWrapper):
            if layer.observe != "state":
                return None, f'observe="state", not observe="{layer.observe}"'
            if layer.reward_source == "env":
                return layer.product, 'a machine that pays, and with reward="env" it only follows'
            if any(isinstance(inner, NoveltyBonus) for inner in layers(layer)):
                return layer.product, "NoveltyBonus outside the PRMWrapper, not inside"
            return shaped or layer.product, ""
        if isinstance(layer, PotentialShaping):
            shaped = layer._spec
        elif isinstance(layer, gym.Wrapper) and not (
            only_watches(layer) or isinstance(layer, NoveltyBonus)
        ):
            return None, f"a PRMWrapper whose steps {type(layer).__name__} does not change"
    return None, "an env wrapped in PRMWrapper"


def _hope(env: gym.Env) -> float:
    """The largest reward of the machine that pays, and at least 0; 1 if none does."""
    for layer in layers(env):
        if isinstance(layer, PRMWrapper) and layer.reward_source != "env":
            return max([0.0, *(edge.reward for edge in layer.machine.edges)])
    return 1.0
