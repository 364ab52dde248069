"""The product's observation: the env's own, joined with the machine's state or belief."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from prm_gym.machine.belief import Belief
from prm_gym.wrappers.flat_spaces import assembled, parts_of

MAX_READY_MADE = 100_000
NO_STATE = 'only observe="state" shows a state'


def encoding_for(space: spaces.Space, states: int, observe: str) -> "Encoding":
    """How to show a machine of this many states beside observations of this space.

    >>> encoding_for(spaces.Discrete(108), 5, "state").space
    MultiDiscrete([108   5])
    >>> encoding_for(spaces.Discrete(108), 5, "belief").space
    Box(0.0, 1.0, (113,), float32)
    """
    if observe == "none":
        return Unchanged(space, states)
    belief = observe == "belief"
    plain = [part.space for part in parts_of(space)]
    if not isinstance(space, spaces.Dict):
        if not any(isinstance(part, spaces.Box) for part in plain):
            return OneHots(space, states) if belief else Choices(space, states)
        if not isinstance(space, spaces.Tuple) and len(plain[0].shape) == 1:
            return Vector(space, states)
    return Keyed(space, states, belief)


class Encoding(ABC):
    """Joins observations with a machine's state or belief, and splits them again."""

    space: spaces.Space

    def __init__(self, original: spaces.Space, states: int) -> None:
        self.original = original
        self.states = states

    @abstractmethod
    def join(self, observation: Any, state: int) -> Any:
        """The observation with a known machine state."""

    def join_belief(self, observation: Any, belief: Belief) -> Any:
        """The observation with a belief."""
        raise NotImplementedError('only observe="belief" shows a belief')

    def split(self, joined: Any) -> tuple[Any, int]:
        """The env's observation and the machine's state."""
        raise NotImplementedError(NO_STATE)

    @abstractmethod
    def join_states(self, observations: Any, states: np.ndarray) -> Any:
        """`join` for a vector env's batch."""

    def join_beliefs(self, observations: Any, beliefs: list[Belief]) -> Any:
        """`join_belief` for a batch, where the space has room for beliefs."""
        joined = self.join_states(observations, np.zeros(len(beliefs), np.int64))
        rows = (joined["machine"] if isinstance(joined, dict) else joined)[:, -self.states :]
        rows[:, 0] = 0.0
        for row, belief in zip(rows, beliefs, strict=True):
            _write(belief, row, 0)
        return joined

    def states_in(self, joined: Any) -> np.ndarray:
        """The machine states that a batch of joined observations shows."""
        raise NotImplementedError(NO_STATE)

    def show(self, joined: Any, states: np.ndarray) -> Any:
        """Make a batch of joined observations show other states, in place."""
        raise NotImplementedError(NO_STATE)


def most_probable(belief: Belief) -> int:
    """The belief's mode; of equals, the first state."""
    return min(belief, key=lambda state: (-belief[state], state))


def _write(belief: Belief, vector: np.ndarray, offset: int) -> np.ndarray:
    for state, weight in belief.items():
        vector[offset + state] = weight
    return vector


class Unchanged(Encoding):
    """The machine stays hidden."""

    def __init__(self, original: spaces.Space, states: int) -> None:
        super().__init__(original, states)
        self.space = original

    def join(self, observation: Any, state: int) -> Any:
        return observation

    def join_states(self, observations: Any, states: np.ndarray) -> Any:
        return observations


def _one_hot(rows: np.ndarray, places: np.ndarray) -> None:
    rows[np.arange(len(rows)), places] = 1.0


class Choices(Encoding):
    """Discrete observations, then the state's index, in one `MultiDiscrete`."""

    def __init__(self, original: spaces.Space, states: int) -> None:
        super().__init__(original, states)
        self.parts = list(parts_of(original))
        sizes = [
            [part.space.n] if isinstance(part.space, spaces.Discrete) else part.space.nvec
            for part in self.parts
        ]
        cuts = np.cumsum([len(size) for size in sizes]).tolist()
        self.sizes = np.concatenate([*sizes, [states]])
        self.space = spaces.MultiDiscrete(self.sizes)
        self._columns = [
            (part, start if isinstance(part.space, spaces.Discrete) else slice(start, end))
            for part, (start, end) in zip(self.parts, pairwise([0, *cuts]), strict=True)
        ]
        # Copying a small array takes a third of the time that building one does.
        self._ready: dict[int, np.ndarray] = {}

    def join(self, observation: Any, state: int) -> Any:
        if type(observation) is not int:
            return self._built(observation, state)
        key = observation * self.states + state
        ready = self._ready.get(key)
        if ready is None:
            if len(self._ready) == MAX_READY_MADE:
                self._ready.clear()
            ready = self._ready[key] = self._built(observation, state)
        return ready.copy()

    def _built(self, observation: Any, state: int) -> np.ndarray:
        values = [part.read(observation) for part in self.parts]
        return np.concatenate([*values, state], axis=None, dtype=np.int64)

    def split(self, joined: Any) -> tuple[Any, int]:
        values = (part.restore(joined[columns]) for part, columns in self._columns)
        return assembled(self.original, values), int(joined[-1])

    def join_states(self, observations: Any, states: np.ndarray) -> Any:
        joined = np.empty((len(states), len(self.sizes)), np.int64)
        for part, columns in self._columns:
            joined[:, columns] = part.read_batch(observations)
        return self.show(joined, states)

    def states_in(self, joined: Any) -> np.ndarray:
        return joined[:, -1].astype(np.int64)

    def show(self, joined: Any, states: np.ndarray) -> Any:
        joined[:, -1] = states
        return joined


class OneHots(Encoding):
    """Discrete observations as one-hots, then the belief."""

    def __init__(self, original: spaces.Space, states: int) -> None:
        super().__init__(original, states)
        self.choices = Choices(original, 1)
        *self.offsets, self.length = np.cumsum([0, *self.choices.sizes[:-1]]).tolist()
        self.space = spaces.Box(0.0, 1.0, (self.length + states,), np.float32)

    def join(self, observation: Any, state: int) -> Any:
        return self.join_belief(observation, {state: 1.0})

    def join_belief(self, observation: Any, belief: Belief) -> Any:
        vector = np.zeros(self.length + self.states, np.float32)
        chosen = self.choices.join(observation, 0).tolist()
        for offset, choice in zip(self.offsets, chosen, strict=False):
            vector[offset + choice] = 1.0
        return _write(belief, vector, self.length)

    def join_states(self, observations: Any, states: np.ndarray) -> Any:
        joined = np.zeros((len(states), self.length + self.states), np.float32)
        chosen = self.choices.join_states(observations, states)
        for offset, choices in zip([*self.offsets, self.length], chosen.T, strict=True):
            _one_hot(joined, offset + choices)
        return joined


class Vector(Encoding):
    """A vector, then the state as a one-hot or the belief."""

    def __init__(self, original: spaces.Space, states: int) -> None:
        super().__init__(original, states)
        (self.part,) = parts_of(original)
        plain = self.part.space
        self.length, self.dtype = plain.shape[0], plain.dtype
        self.is_flat = isinstance(original, spaces.Box) and len(original.shape) == 1
        low = np.concatenate([plain.low, np.zeros(states, self.dtype)])
        high = np.concatenate([plain.high, np.ones(states, self.dtype)])
        self.space = spaces.Box(low, high, dtype=self.dtype)

    def _padded(self, observation: Any) -> np.ndarray:
        vector = np.zeros(self.length + self.states, self.dtype)
        vector[: self.length] = observation if self.is_flat else self.part.read(observation)
        return vector

    def join(self, observation: Any, state: int) -> Any:
        vector = self._padded(observation)
        vector[self.length + state] = 1.0
        return vector

    def join_belief(self, observation: Any, belief: Belief) -> Any:
        return _write(belief, self._padded(observation), self.length)

    def split(self, joined: Any) -> tuple[Any, int]:
        return self.part.restore(joined[: self.length]), int(np.argmax(joined[self.length :]))

    def join_states(self, observations: Any, states: np.ndarray) -> Any:
        joined = np.empty((len(states), self.length + self.states), self.dtype)
        joined[:, : self.length] = self.part.read_batch(observations)
        return self.show(joined, states)

    def states_in(self, joined: Any) -> np.ndarray:
        return joined[:, self.length :].argmax(axis=1)

    def show(self, joined: Any, states: np.ndarray) -> Any:
        joined[:, self.length :] = 0.0
        _one_hot(joined, self.length + states)
        return joined


class Keyed(Encoding):
    """A flat `Dict` of the observation's parts, with the key `"machine"` added."""

    def __init__(self, original: spaces.Space, states: int, belief: bool) -> None:
        super().__init__(original, states)
        self.belief = belief
        self.parts: dict[str, Any] = {}
        for part in parts_of(original):
            key = part.name
            while key == "machine" or key in self.parts:
                key = f"inner_{key}"
            self.parts[key] = part
        machine = spaces.Box(0.0, 1.0, (states,), np.float32) if belief else spaces.Discrete(states)
        own = {key: part.space for key, part in self.parts.items()}
        self.space = spaces.Dict(own | {"machine": machine})

    def join(self, observation: Any, state: int) -> Any:
        if self.belief:
            return self.join_belief(observation, {state: 1.0})
        return self._beside(observation, np.int64(state))

    def join_belief(self, observation: Any, belief: Belief) -> Any:
        return self._beside(observation, _write(belief, np.zeros(self.states, np.float32), 0))

    def _beside(self, observation: Any, machine: Any) -> Any:
        joined = {key: part.read(observation) for key, part in self.parts.items()}
        joined["machine"] = machine
        return joined

    def split(self, joined: Any) -> tuple[Any, int]:
        values = (part.restore(joined[key]) for key, part in self.parts.items())
        return assembled(self.original, values), int(joined["machine"])

    def join_states(self, observations: Any, states: np.ndarray) -> Any:
        joined = {key: part.read_batch(observations) for key, part in self.parts.items()}
        joined["machine"] = states.astype(np.int64)
        if self.belief:
            joined["machine"] = np.zeros((len(states), self.states), np.float32)
            _one_hot(joined["machine"], states)
        return joined

    def states_in(self, joined: Any) -> np.ndarray:
        return joined["machine"].ravel().astype(np.int64)

    def show(self, joined: Any, states: np.ndarray) -> Any:
        joined["machine"][...] = states.reshape(joined["machine"].shape)
        return joined
