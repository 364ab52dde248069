"""Counterfactual experience (Toro Icarte et al.) for SB3's off-policy algorithms."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from prm_gym.errors import PRMGymError
from prm_gym.machine.labels import Labels, labels_in
from prm_gym.wrappers.product_spec import ProductSpec
from prm_gym.wrappers.shaping import shaping

# Rewards reach the buffer as float32 sums of several parts.
REWARD_TOLERANCE = 1e-5
MAX_SHARED_LABEL_SETS = 100_000


class CounterfactualReplayBuffer(DictReplayBuffer):
    """Replays each step as it would have gone from any state of the machine.

    Pass it as `replay_buffer_class` to DQN, SAC, TD3 or DDPG, on a `PRMWrapper` with
    `observe="state"` whose machine pays. A real step is stored once. Each sampled row starts
    from a non-terminal state drawn uniformly, and draws the machine's target and reward afresh.
    It ends if that target is terminal or the env itself ended. `PotentialShaping` is worked out
    for the row, and the real step's `NoveltyBonus` is kept.

    Example:
        >>> import gymnasium as gym
        >>> from stable_baselines3 import DQN
        >>> from prm_gym import PRMWrapper
        >>> env = PRMWrapper(gym.make("ProbOffice-v0", task="patrol"))
        >>> model = DQN("MlpPolicy", env, replay_buffer_class=CounterfactualReplayBuffer, seed=0)
        >>> rows = model.learn(4).replay_buffer.sample(100)
        >>> len(rows.observations[:, -1].unique())
        4
    """

    def __init__(
        self, buffer_size: int, observation_space: spaces.Space, *arguments: Any, **keywords: Any
    ) -> None:
        self._keyed = isinstance(observation_space, spaces.Dict)
        self._storage.__init__(self, buffer_size, observation_space, *arguments, **keywords)
        if self.optimize_memory_usage:
            raise PRMGymError("CounterfactualReplayBuffer does not take optimize_memory_usage")
        self.product: ProductSpec | None = None
        shape = self.buffer_size, self.n_envs
        self.labels = np.empty(shape, dtype=object)
        self.kept_rewards = np.zeros(shape, np.float32)
        self.env_ended = np.zeros(shape, bool)
        self._label_sets: dict[Labels, Labels] = {}
        # SB3 has just seeded numpy's global generator with the model's seed.
        self._rng = np.random.default_rng(np.random.randint(2**31))

    @property
    def _storage(self) -> Any:
        return DictReplayBuffer if self._keyed else ReplayBuffer

    def add(
        self,
        obs: Any,
        next_obs: Any,
        action: np.ndarray,
        reward: np.ndarray,
        done: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        """Store one real step of each env, with what does not depend on the machine's state."""
        product = self._product_of(infos)
        tables = product.machine.tables
        states = product.encoding.states_in(obs).tolist()
        targets = product.encoding.states_in(next_obs).tolist()
        labels, kept, ended = [], [], []
        steps = zip(
            infos, states, targets, np.ravel(reward).tolist(), np.ravel(done).tolist(), strict=True
        )
        for info, state, target, total, over in steps:
            letter = self._shared(info)
            extra = product.kept_reward(info)
            shaped = info.get("shaping", 0.0)
            paid, slack = total - extra - shaped, REWARD_TOLERANCE * (1 + abs(total))
            moves = tables.branch(state, letter).moves
            if not any(to == target and abs(due - paid) <= slack for to, due, _ in moves):
                raise PRMGymError(
                    f"the machine cannot have paid {paid:g} on this step, so a wrapper changes "
                    "rewards or observations. Counterfactual replay can only redo NoveltyBonus, "
                    "PotentialShaping and VecNormalize"
                )
            timed_out = self.handle_timeout_termination and info.get("TimeLimit.truncated")
            unexplained = over and not timed_out and not tables.terminal[target]
            labels.append(letter)
            kept.append(extra)
            ended.append(unexplained or info.get("env_terminated", False))
        self.labels[self.pos], self.kept_rewards[self.pos] = labels, kept
        self.env_ended[self.pos] = ended
        self._storage.add(self, obs, next_obs, action, reward, done, infos)

    def _shared(self, info: dict[str, Any]) -> Labels:
        """A step's labels, as one object for all equal sets."""
        labels = info.get("labels")
        if type(labels) is not frozenset:
            labels = labels_in(info)
        if len(self._label_sets) == MAX_SHARED_LABEL_SETS:
            self._label_sets.clear()
        return self._label_sets.setdefault(labels, labels)

    def _product_of(self, infos: list[dict[str, Any]]) -> ProductSpec:
        for info in infos:
            product = info.get("product")
            if product is not None and product is not self.product:
                self._check(product)
                self.product = product
        if self.product is None:
            raise PRMGymError(
                "CounterfactualReplayBuffer needs an env wrapped in PRMWrapper, and its steps "
                "from a reset on"
            )
        return self.product

    def _check(self, product: ProductSpec) -> None:
        if product.observe != "state":
            fault = f'observe="state", not observe="{product.observe}"'
        elif product.reward_source == "env":
            fault = 'a machine that pays, and with reward="env" it only follows'
        elif _outline(product.encoding.space) != _outline(self.observation_space):
            fault = "the PRMWrapper's own observations, which a wrapper around it has changed"
        elif self.product not in (None, product) and (self.size() or self.n_envs > 1):
            fault = "one machine and one shaping for all the steps that it holds"
        else:
            return
        raise PRMGymError(f"CounterfactualReplayBuffer needs {fault}")

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> Any:
        """Rows of real steps, each from an imagined machine state."""
        if self.product is None or not self.size():
            raise PRMGymError("the buffer is empty")
        return self._get_samples(self._rng.integers(self.size(), size=batch_size), env)

    def _get_samples(self, batch_inds: np.ndarray, env: VecNormalize | None = None) -> Any:
        product, rng = self.product, self._rng
        assert product is not None
        tables, at = (
            product.machine.tables,
            (batch_inds, rng.integers(self.n_envs, size=len(batch_inds))),
        )
        states = product.working[rng.integers(len(product.working), size=len(batch_inds))]
        moves, labels = product.idle_moves[states], self.labels[at]
        if len(rest := np.flatnonzero(labels.astype(bool) | (moves[:, 0] < 0))):
            rows = zip(states[rest].tolist(), labels[rest], strict=True)
            moves[rest] = [tables.step(*row, rng) for row in rows]
        targets, rewards = moves[:, 0].astype(np.int64), moves[:, 1] + self.kept_rewards[at]
        ended = moves[:, 2].astype(bool) | self.env_ended[at]
        if product.potentials is not None:
            potentials = product.potential_array
            rewards += shaping(product.gamma, potentials[states], potentials[targets], ended)

        def seen(stored: Any, machine_states: np.ndarray) -> Any:
            shown = product.encoding.show(_each(lambda column: column[at], stored), machine_states)
            return _each(self._tensor, self._normalize_obs(shown, env))

        samples: Any = DictReplayBufferSamples if self._keyed else ReplayBufferSamples
        return samples(
            observations=seen(self.observations, states),
            actions=self._tensor(self.actions[at]),
            next_observations=seen(self.next_observations, targets),
            dones=self._tensor(ended.astype(np.float32)[:, None]),
            rewards=self._tensor(self._normalize_reward(rewards.astype(np.float32)[:, None], env)),
        )

    def _tensor(self, array: np.ndarray) -> Any:
        return self.to_torch(array, copy=False)


def _outline(space: spaces.Space) -> Any:
    # SB3 itself moves the channels of pictures to the front.
    return (set(space), space.get("machine")) if isinstance(space, spaces.Dict) else space


def _each(change: Callable[[np.ndarray], Any], batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: change(column) for key, column in batch.items()}
    return change(batch)
