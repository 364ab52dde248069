"""The native vector form of every env here."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from prm_gym.envs.domain import MAX_LAYOUT_SEED, check_integer
from prm_gym.envs.domain_env import DomainEnv
from prm_gym.envs.tabular import TabularEnv
from prm_gym.envs.vector import kernels
from prm_gym.envs.vector.info import Info, objects, repeated
from prm_gym.envs.vector.machines import Machines
from prm_gym.envs.vector.phases import Moves, PhasedEnv, Seed
from prm_gym.errors import PRMGymError, check_choice
from prm_gym.machine.labels import NO_LABELS

MAX_COPIES = 10_000_000
NO_LIMIT = 2**31 - 1


class OneLayout:
    """Where copies start and what they see, when all share one model."""

    def __init__(self, single: TabularEnv, copies: int) -> None:
        self.single = single
        self.moves, self.letters = single.model, single.model.letters
        self.markings = np.zeros((0, 0), np.uint8)
        self._starts = np.flatnonzero(self.moves.start)
        self._thresholds = np.cumsum(self.moves.start[self._starts[:-1]])

    def draw_starts(self, copies: np.ndarray, rng: np.random.Generator) -> Any:
        if len(self._starts) == 1:
            return self._starts[0]
        return self._starts[self._thresholds.searchsorted(rng.random(len(copies)), "right")]

    def observe(self, states: np.ndarray) -> np.ndarray:
        return states.copy()

    def imitate(self, copy: int) -> None:
        """Give the single env this copy's layout, to render it."""


class ManyLayouts:
    """The same for a rule domain, in which each copy has a layout of its own."""

    def __init__(self, single: DomainEnv, copies: int) -> None:
        self.single, self._domain = single, single.domain
        self.moves, self.letters = self._domain.moves, self._domain.letters
        self._seeds = np.full(copies, single.layout_seed, np.int64)
        self.markings, self._starts = self._domain.draw(self._seeds)

    def draw_starts(self, copies: np.ndarray, rng: np.random.Generator) -> Any:
        if not self.single.fixed_layout:
            self._seeds[copies] = seeds = rng.integers(MAX_LAYOUT_SEED + 1, size=len(copies))
            self.markings[copies], self._starts[copies] = self._domain.draw(seeds)
        return self._starts[copies]

    def observe(self, states: np.ndarray) -> np.ndarray:
        return self._domain.observe(self.markings, self._starts, states)

    def imitate(self, copy: int) -> None:
        self.single.lay_out(self._seeds[copy])


class TabularVectorEnv(PhasedEnv):
    """Copies of one of our envs. `gym.make_vec(id, num_envs, **options)` makes it.

    One seed fixes all copies together. `info` has `labels` and `is_success`, as the single
    env's has.

    Args:
        single: An env with the options wanted, whose tables all copies read.
        num_envs: How many copies.
        max_episode_steps: The time limit; None or -1 for none.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its value such as `"SameStep"`.

    Example:
        >>> envs = gym.make_vec("ProbOffice-v0", num_envs=3)
        >>> _ = envs.reset(seed=0)
        >>> envs.step(np.array([0, 1, 3]))[0]
        array([26, 15, 13])
    """

    def __init__(
        self,
        single: TabularEnv,
        num_envs: int,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        check_integer("num_envs", num_envs, 1, MAX_COPIES)
        limit = NO_LIMIT if max_episode_steps in (None, -1) else max_episode_steps
        check_integer("max_episode_steps", limit, 1, NO_LIMIT)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        check_choice("autoreset_mode", mode, [each.value for each in AutoresetMode])
        self.metadata = single.metadata | {
            "render_modes": ["ansi", "rgb_array"],
            "autoreset_mode": AutoresetMode(mode),
        }
        if single.render_mode is not None:
            check_choice("render_mode", single.render_mode, self.metadata["render_modes"])
        self.single, self.num_envs, self.render_mode = single, num_envs, single.render_mode
        self.task, self.propositions = single.task, single.propositions
        self.task_paused = False
        self.single_observation_space = single.observation_space
        self.single_action_space = single.action_space
        self.observation_space = batch_space(single.observation_space, num_envs)
        self.action_space = batch_space(single.action_space, num_envs)

        self._world = (
            ManyLayouts(single, num_envs)
            if isinstance(single, DomainEnv)
            else OneLayout(single, num_envs)
        )
        self.letters = self._world.letters
        self._label_sets = objects(self.letters)
        self._limit = limit
        self._states, self._elapsed = np.zeros(num_envs, np.int64), np.zeros(num_envs, np.int32)
        self._tasks = None if self.task is None else Machines(self.task, num_envs, self.letters)
        self._dice: Any = None

    def begin(self, which: np.ndarray, seed: Seed, options: Info | None) -> Callable[[], Info]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        if seed is not None or self._dice is None:
            self._dice = kernels.dice_from(self.np_random)
            if self._tasks is not None:
                self._tasks.seed(self.np_random)
        return self.restart(which)

    def restart(self, which: np.ndarray) -> Callable[[], Info]:
        (copies,) = which.nonzero()
        self._states[copies] = self._world.draw_starts(copies, self.np_random)
        self._elapsed[copies] = 0
        if self._tasks is not None:
            self._tasks.restart(copies)
        return lambda: {"labels": repeated(NO_LABELS, self.num_envs)}

    def advance(self, actions: Any, resting: np.ndarray, task_paused: bool = False) -> Moves:
        copies, tables = self.num_envs, self._world.moves
        letter, truncated = np.zeros(copies, np.int32), np.zeros(copies, bool)
        actions = np.asarray(actions)
        if not (
            actions.shape == (copies,)
            and actions.dtype.kind in "iu"
            and kernels.move(
                np.ascontiguousarray(actions, np.int64),
                resting,
                self._states,
                self._elapsed,
                self._limit,
                tables.probability,
                tables.next_state,
                tables.letter,
                self._world.markings,
                self._dice,
                letter,
                truncated,
            )
        ):
            raise PRMGymError(self._fault_in(actions))
        tasks = None if task_paused or self.task_paused else self._tasks
        if tasks is None:
            reward, terminated, reached = np.zeros(copies), np.zeros(copies, bool), None
        else:
            (reward, terminated), reached = tasks.step(letter, resting), tasks.states.copy()

        def info() -> Info:
            success = np.zeros(copies, bool) if tasks is None else tasks.accepting[reached]
            return {"labels": self._label_sets.take(letter), "is_success": success}

        return Moves(reward, terminated, truncated, info, letter)

    def _fault_in(self, actions: np.ndarray) -> str:
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            return f"expected {self.num_envs} integer actions, not {actions.dtype}{actions.shape}"
        last = self._world.moves.probability.shape[1] - 1
        copy = ((actions < 0) | (actions > last)).argmax()
        return f"the action {actions[copy]} of copy {copy} is out of range: expected 0 to {last}"

    def observe(self) -> np.ndarray:
        return self._world.observe(self._states)

    def render(self) -> tuple[Any, ...]:
        """Each copy's rendering."""
        frames = []
        for copy, state in enumerate(self._states.tolist()):
            self._world.imitate(copy)
            self.single.state = state
            frames.append(self.single.render())
        return tuple(frames)


def make(
    entry_point: str,
    num_envs: int,
    max_episode_steps: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **options: Any,
) -> TabularVectorEnv:
    """The vector form of the env class at `entry_point`."""
    single: Any = gym.envs.registration.load_env_creator(entry_point)(**options)
    return TabularVectorEnv(single, num_envs, max_episode_steps, autoreset_mode)


def native_copies(env: gym.Env, copies: int) -> TabularVectorEnv | None:
    """The vector form of one of our envs as `gym.make` gives it; None for any other env."""
    limit = None
    if type(env) is gym.wrappers.TimeLimit:
        limit, env = env._max_episode_steps, env.env
    if not isinstance(env, TabularEnv) or not type(env).__module__.startswith("prm_gym."):
        return None
    return TabularVectorEnv(deepcopy(env), copies, limit, AutoresetMode.SAME_STEP)
