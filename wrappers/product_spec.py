"""What defines a product, shared by the single wrapper, the vector one and the replay buffer."""

import os
import pickle
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.errors import MachineError, check_choice
from prm_gym.files import PathLike
from prm_gym.machine.labels import check_propositions
from prm_gym.machine.prm import PRM
from prm_gym.wrappers.label import declared_propositions
from prm_gym.wrappers.observations import Encoding, encoding_for

# Sets the machine's random stream apart from those that envs spawn from the same seed.
STREAM = 0x50524D


@dataclass(frozen=True)
class ProductSpec:
    """A `PRMWrapper`'s options, and those of a `PotentialShaping` around it.

    SB3 hands a replay buffer nothing of the env but its infos, so the first step after a reset
    carries this as `info["product"]`.
    """

    machine: PRM
    env_space: gym.Space = field(repr=False, hash=False)
    reward_source: str
    observe: str
    potentials: tuple[float, ...] | None = field(default=None, repr=False)
    gamma: float = 1.0

    def __post_init__(self) -> None:
        check_choice("reward", self.reward_source, ["machine", "env", "sum"])
        check_choice("observe", self.observe, ["state", "belief", "none"])

    @property
    def filters(self) -> bool:
        """Whether a belief must be kept."""
        return self.reward_source == "env" or self.observe == "belief"

    @cached_property
    def encoding(self) -> Encoding:
        """How the machine shows in observations."""
        return encoding_for(self.env_space, len(self.machine.states), self.observe)

    @cached_property
    def working(self) -> np.ndarray:
        """The indices of the non-terminal states."""
        return np.flatnonzero(~np.array(self.machine.tables.terminal))

    @cached_property
    def idle_moves(self) -> np.ndarray:
        """`Tables.idle` as rows of (target, reward, ended). The target is -1 where it is None."""
        return np.array([move or (-1, 0, 0) for move in self.machine.tables.idle], float)

    @cached_property
    def potential_array(self) -> np.ndarray:
        """The potentials, to be indexed by arrays of states."""
        return np.array(self.potentials)

    def kept_reward(self, info: dict[str, Any]) -> float:
        """The part of a step's reward that would be the same from any state of the machine."""
        own = float(info["env_reward"]) if self.reward_source == "sum" else 0.0
        return own + info.get("novelty_bonus", 0.0)

    def __deepcopy__(self, memo: dict[int, Any]) -> "ProductSpec":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker process sends it with every episode: pack it once, and unpack it once.
        return _unpacked, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps([getattr(self, each.name) for each in fields(self)])


@lru_cache(maxsize=64)
def _unpacked(packed: bytes) -> ProductSpec:
    return ProductSpec(*pickle.loads(packed))


def machine_for(env: Any, machine: PRM | PathLike | None) -> PRM:
    """The machine that an argument stands for, checked against the env's propositions."""
    if machine is None:
        machine = getattr(env.unwrapped, "task", None)
        if not isinstance(machine, PRM):
            raise MachineError(
                "the env has no task of its own, so a machine must be given (machine=, --machine)"
            )
    elif isinstance(machine, str | os.PathLike):
        machine = PRM.load(machine)
    elif not isinstance(machine, PRM):
        raise MachineError(f"a machine is a PRM or the path of a machine file, not {machine!r}")
    if (known := declared_propositions(env)) is not None:
        check_propositions(machine.propositions, known)
    return machine


def machine_rng(env: Any, seed: Any) -> np.random.Generator:
    """The random stream of a machine around `env`, apart from the env's and other machines'."""
    if seed is None:
        return env.np_random.spawn(1)[0] if isinstance(env, gym.Env) else np.random.default_rng()
    machines = 0
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        machines, env = machines + hasattr(env, "product"), env.env
    return np.random.default_rng([*np.ravel(seed).tolist(), STREAM, machines])
