"""The two ways in which `QLearning` gets its steps: from the env itself, or from its tables."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.agents import q_learning_kernels as kernels
from prm_gym.agents.q_learning_table import QTable
from prm_gym.envs.tabular import TabularEnv
from prm_gym.envs.vector.kernels import dice_from
from prm_gym.machine.labels import NO_LABELS, Labels, labels_in
from prm_gym.machine.prm import PRM
from prm_gym.planning.product import product_tables
from prm_gym.planning.protocols import layers
from prm_gym.planning.worlds import NoModelError, check_starts, world_of
from prm_gym.wrappers import LabelWrapper, PRMWrapper
from prm_gym.wrappers.product_spec import ProductSpec

NO_MACHINE = PRM([], initial="only", states=["only"])
# Compiled code does not hear Ctrl-C, so it comes back after about a tenth of a second.
UPDATES_AT_A_TIME = 2**22
MAX_REMEMBERED_BRANCHES = 2**24
# Going round any other wrapper would lose what it changes or records.
SKIPPED = gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker
TRUSTED_ENVS = "prm_gym.envs.", "gymnasium.envs.toy_text."


@dataclass
class Learner:
    """What both players learn with."""

    table: QTable
    settings: kernels.Settings
    product: ProductSpec | None
    counterfactual: bool
    dice: np.ndarray

    @property
    def machine(self) -> PRM:
        """The machine whose states the table tells apart."""
        return NO_MACHINE if self.product is None else self.product.machine

    def moves(self) -> kernels.Moves:
        """The machine and its shaping, for compiled code."""
        potentials = self.product and self.product.potentials
        arrays = self.machine.tables.dense([NO_LABELS])[1:-1]
        return kernels.Moves(*arrays, np.array(potentials or [0.0] * len(self.machine.states)))


class EnvPlayer:
    """Steps any env, and calls the compiled choice and update for each step."""

    def __init__(self, env: gym.Env, learner: Learner, seed: int | None) -> None:
        self.env, self.learner = env, learner
        self.steps = 0
        self._seed = seed
        self._moves = learner.moves()
        self._fired: dict[Labels, np.ndarray] = {}
        self._position: tuple[int, int] | None = None

    def restart(self) -> None:
        """Count from 0, and start a new episode at the next step."""
        self.steps, self._position = 0, None

    def play(self, steps: int) -> None:
        """Act and learn for so many steps."""
        env, learner = self.env, self.learner
        table, settings = learner.table, learner.settings
        first_action = int(env.action_space.start)  # type: ignore[attr-defined]
        for _ in range(steps):
            if self._position is None:
                self._position, self._seed = table.locate(env.reset(seed=self._seed)[0]), None
            place, state = self._position
            action = kernels.choose(table.values, place, state, settings.epsilon, learner.dice)
            observation, reward, terminated, truncated, info = env.step(action + first_action)
            there = table.locate(observation)
            self._position = None if terminated or truncated else there
            learnt = table.values, table.tries, settings
            if learner.counterfactual:
                assert learner.product is not None
                kept, ended = learner.product.kept_reward(info), "env_terminated" in info
                fired = self._fired_on(info)
                kernels.update_all(
                    *learnt, self._moves, fired, place, action, there[0], kept, ended
                )
            else:
                paid, ended = float(reward), bool(terminated)
                kernels.update_one(*learnt, place, state, action, there[0], there[1], paid, ended)
            self.steps += 1

    def _fired_on(self, info: dict[str, Any]) -> np.ndarray:
        """Each machine state's branch on a step's labels."""
        labels = info.get("labels")
        if type(labels) is not frozenset:
            labels = labels_in(info)
        if (fired := self._fired.get(labels)) is None:
            machine = self.learner.machine
            if len(self._fired) * len(machine.states) > MAX_REMEMBERED_BRANCHES:
                self._fired.clear()
            labels = labels.intersection(machine.propositions)
            if (fired := self._fired.get(labels)) is None:
                fired = self._fired[labels] = machine.tables.dense([labels]).branch.ravel()
        return fired


class ModelPlayer:
    """Plays an env's tables in compiled code. The env itself is never stepped.

    Raises:
        NoModelError: If the tables may not tell all that stepping the env would do.
    """

    def __init__(self, env: gym.Env, learner: Learner, rng: np.random.Generator) -> None:
        product, inner = learner.product, _below_product(env, learner.product)
        world_pays = product is None or product.reward_source == "sum"
        if world_pays and getattr(env.unwrapped, "task", None) is not None:
            raise NoModelError("the env's own task pays, and its state is not shown")
        world = world_of(inner)
        model = world.model
        check_starts(model)
        if learner.machine.propositions and not any(model.letters):
            raise NoModelError("the env's model has no labels")
        learner.table.reserve(len(model.start))
        places = [learner.table.place_of(world.observation_at(s)) for s in range(len(model.start))]
        limits = [
            layer._max_episode_steps
            for layer in layers(env)
            if isinstance(layer, gym.wrappers.TimeLimit)
        ]
        self.learner = learner
        self.steps = 0
        self._moves = learner.moves()
        self._world = (
            product_tables(model, learner.machine, world_pays),
            np.array(places),
            np.cumsum(model.start),
            learner.machine.tables.initial,
            min(limits, default=0),
        )
        self._dice = dice_from(rng)
        self._position = np.full(3, kernels.BETWEEN_EPISODES)

    def restart(self) -> None:
        """Count from 0, and start a new episode at the next step."""
        self.steps, self._position[:] = 0, kernels.BETWEEN_EPISODES

    def play(self, steps: int) -> None:
        """Act and learn for so many steps."""
        learner, table = self.learner, self.learner.table
        agent = table.values, table.tries, learner.settings, self._moves, learner.counterfactual
        most = max(UPDATES_AT_A_TIME // len(learner.machine.states), 1)
        for done in range(0, steps, most):
            some = min(most, steps - done)
            kernels.play(*agent, *self._world, self._position, learner.dice, self._dice, some)
            self.steps += some


def _below_product(env: gym.Env, product: ProductSpec | None) -> gym.Env:
    """What the product wraps, if nothing in the whole stack does more than its tables say."""
    *wrappers, base = layers(env)
    if not type(base).__module__.startswith(TRUSTED_ENVS):
        raise NoModelError(f"{type(base).__name__} has no tables that are known to be complete")
    if isinstance(base, TabularEnv) and not getattr(base, "fixed_layout", True):
        raise NoModelError("each episode has a new layout; layout_seed= fixes one")
    if base.render_mode == "human":
        raise NoModelError("the env shows its steps on screen")
    inner = env
    for wrapper in wrappers:
        if type(wrapper) is PRMWrapper and wrapper.product is product:
            if wrapper.reward_source == "env":
                raise NoModelError("the machine only follows")
            inner = wrapper.env
        elif type(wrapper) not in (*SKIPPED, LabelWrapper):
            raise NoModelError(f"the wrapper {type(wrapper).__name__} has to see each step")
    return inner
