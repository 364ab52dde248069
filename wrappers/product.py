"""The product of an env and a machine (Velasquez et al., Definition 9)."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from prm_gym.envs.tabular import TabularEnv
from prm_gym.files import PathLike
from prm_gym.machine.belief import Belief, followed
from prm_gym.machine.labels import labels_in
from prm_gym.machine.prm import PRM
from prm_gym.planning.protocols import layers, only_watches
from prm_gym.wrappers.machine_panel import OffScreen, with_machine
from prm_gym.wrappers.observations import most_probable
from prm_gym.wrappers.product_spec import ProductSpec, machine_for, machine_rng


class PRMWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Runs a machine on the labels of each step, and shows its state in the observation.

    Args:
        env: An env that puts a set of proposition names in `info["labels"]`.
        machine: A `PRM` or a machine file. By default, the env's own task.
        reward: Who pays and ends episodes. `"machine"`: the machine, in place of a task built
            into one of our envs; another env's reward is dropped and its endings stand.
            `"env"`: the env alone, while the machine follows. `"sum"`: both.
        observe: What is added to the observation. `"state"`: the machine's state, or while it
            only follows, its most probable state. `"belief"`: the distribution over its states,
            given the labels, rewards and ending. `"none"`: nothing.

    Each `info` has `machine_state`, the state's name. With `reward="env"` it has `surprise`,
    true where the machine could not have paid that reward; otherwise `env_reward`, and
    `env_terminated` if the env itself ended the episode. An episode's first step has `product`,
    from which `CounterfactualReplayBuffer` knows the machine.

    Example:
        >>> env = PRMWrapper(gym.make("ProbOffice-v0"))
        >>> observation, info = env.reset(seed=0)
        >>> observation.tolist(), info["machine_state"]
        ([14, 0], 'start')
    """

    def __init__(
        self,
        env: gym.Env,
        machine: PRM | PathLike | None = None,
        reward: str = "machine",
        observe: str = "state",
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, machine=machine, reward=reward, observe=observe
        )
        gym.Wrapper.__init__(self, env)
        self.machine = machine_for(env, machine)
        self.reward_source = reward
        self.observe = observe
        self.product = ProductSpec(self.machine, env.observation_space, reward, observe)
        self.encoding = self.product.encoding
        self.observation_space = self.encoding.space

        self._tables = self.machine.tables
        self._follows, self._adds = reward == "env", reward == "sum"
        self._filters, self._shows_belief = self.product.filters, observe == "belief"
        self._introduced = False
        self._state = self._tables.initial
        self._belief: Belief = {self._state: 1.0}
        self._rng: Any = None

        own = env.unwrapped if isinstance(env.unwrapped, TabularEnv) else None
        self._paused = own if reward == "machine" else None
        self._screen = own if own is not None and own.render_mode == "human" else None
        self._stepped = env if self._screen is None else OffScreen(env)
        # Other envs may hand out the same dict at every step.
        self._copies_info = own is None or not all(map(only_watches, list(layers(env))[:-1]))

    @property
    def machine_state(self) -> str:
        """The name of the machine's state."""
        return self.machine.states[self._state]

    def expected(self, values: Sequence[float]) -> float:
        """The state's entry of `values`, or their mean under the belief, if one is kept."""
        if not self._filters:
            return values[self._state]
        return sum(values[state] * p for state, p in self._belief.items())

    def join(self, observation: Any, state: int) -> Any:
        """The observation that shows the env's observation and a machine state's index."""
        return self.encoding.join(observation, state)

    def split(self, observation: Any) -> tuple[Any, int]:
        """The env's observation and the machine state's index; needs `observe="state"`."""
        return self.encoding.split(observation)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env and the machine. A seed fixes the randomness of both."""
        observation, info = self._stepped.reset(seed=seed, options=options)
        # The machine draws from its own stream, so that the env's draws stay as they were.
        if seed is not None or self._rng is None:
            self._rng = machine_rng(self.env, seed)
        self._introduced = False
        self._state = self._tables.initial
        self._belief = {self._state: 1.0}
        if self._screen is not None:
            self.render()
        info = {**info, "machine_state": self.machine.initial}
        return self.encoding.join(observation, self._state), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Step the env, then the machine on that step's labels."""
        env, paused = self._stepped, self._paused
        if paused is None or paused.task_paused:
            observation, reward, terminated, truncated, info = env.step(action)
        else:
            paused.task_paused = True
            try:
                observation, reward, terminated, truncated, info = env.step(action)
            finally:
                paused.task_paused = False
        labels = info.get("labels")
        if type(labels) is not frozenset:
            labels = labels_in(info)
        if self._copies_info:
            info = info.copy()
        tables = self._tables
        if self._follows:
            self._belief, info["surprise"] = followed(
                tables, self._belief, labels, float(reward), terminated
            )
            self._state = state = most_probable(self._belief)
        else:
            move = None if labels else tables.idle[self._state]
            state, paid, ended = move or tables.step(self._state, labels, self._rng)
            self._state = state
            if self._filters:
                self._belief, _ = followed(tables, self._belief, labels, paid, ended)
            info["env_reward"] = reward
            if self._adds:
                info["is_success"] = tables.accepting[state] or bool(info.get("is_success"))
                reward = paid + float(reward)
            else:
                info["is_success"] = tables.accepting[state]
                reward = paid
            if terminated:
                info["env_terminated"] = terminated = True
            else:
                terminated = ended
        if not self._introduced:
            info["product"], self._introduced = self.product, True
        info["machine_state"] = tables.names[state]
        if self._screen is not None:
            self.render()
        if self._shows_belief:
            observation = self.encoding.join_belief(observation, self._belief)
        else:
            observation = self.encoding.join(observation, state)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        """The env's own rendering, with the machine beside it and its state marked."""
        if self._screen is None:
            return with_machine(self.env.render(), self.machine, self.machine_state)
        if self._screen.on_screen:
            frame = with_machine(self._screen.picture(), self.machine, self.machine_state)
            self._screen.window.show(frame)
        return None
