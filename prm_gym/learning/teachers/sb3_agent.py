"""An agent of any SB3 algorithm, set up to learn a teacher's task quickly."""

from inspect import signature
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor

from prm_gym.errors import PRMGymError
from prm_gym.learning.teachers.practice import Practice
from prm_gym.learning.teachers.relabelling import RelabellingBuffer

# An algorithm gets those settings of its family that its constructor takes.
ON_POLICY = {
    "learning_rate": 5e-3,
    "n_steps": 32,
    "batch_size": 256,
    "n_epochs": 3,
    "ent_coef": 0.1,
    "gae_lambda": 0.8,
    "clip_range": 0.4,
    "vf_coef": 0.2,
}
WITHOUT_EPOCHS = {"n_steps": 8, "learning_rate": 3e-3}
OFF_POLICY = {
    "learning_rate": 3e-3,
    "batch_size": 256,
    "learning_starts": 256,
    "train_freq": 2,
    "tau": 0.05,
    "exploration_initial_eps": 0.2,
    "exploration_final_eps": 0.2,
}


class LayerForEachSlot(BaseFeaturesExtractor):
    """A first layer with weights of its own for each wanted letter.

    The ways to two letters have little in common, and a plain network is slow to learn that
    the same place calls for different actions, and quick to forget one letter for another.
    """

    def __init__(self, space: spaces.Space, slots: int, width: int) -> None:
        super().__init__(space, width)
        self.slots = slots
        self.parts = None
        if isinstance(space, spaces.Dict):
            self.parts = CombinedExtractor(
                spaces.Dict({key: part for key, part in space.items() if key != "machine"})
            )
        size = self.parts.features_dim if self.parts else get_flattened_obs_dim(space) - slots
        centre, radius = _bounds(space, size)
        self.register_buffer("centre", centre)
        self.register_buffer("radius", radius)
        active = len(space.nvec) if isinstance(space, spaces.MultiDiscrete) else size
        deviation = (0.1 if isinstance(space, spaces.MultiDiscrete) else 1.0) / active**0.5
        self.weights = torch.nn.Parameter(deviation * torch.randn(slots, size + 1, width))

    def forward(self, observations: Any) -> torch.Tensor:
        """The features of a batch, in which SB3 has made one-hots of all choices."""
        if self.parts is not None:
            inputs, slot = self.parts(observations), observations["machine"].flatten(1)
        else:
            inputs, slot = observations[:, : -self.slots], observations[:, -self.slots :]
        inputs = (inputs - self.centre) / self.radius
        used, chosen = slot.argmax(dim=1).unique(return_inverse=True)
        weights = self.weights[used]
        outputs = inputs @ weights[:, :-1] + weights[:, -1:]
        return torch.nn.functional.leaky_relu(outputs[chosen, torch.arange(len(chosen))], 0.2)


def _bounds(space: spaces.Space, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The centre and radius that scale a vector's bounded entries to between -1 and 1."""
    centre, radius = np.zeros(size), np.ones(size)
    if isinstance(space, spaces.Box):
        low, high = space.low[:size].astype(float), space.high[:size].astype(float)
        bounded = (low > -1e6) & (high < 1e6) & (low < high)
        centre[bounded] = (low[bounded] + high[bounded]) / 2
        radius[bounded] = (high[bounded] - low[bounded]) / 2
    return torch.tensor(centre, dtype=torch.float32), torch.tensor(radius, dtype=torch.float32)


def new_agent(
    algorithm: type[BaseAlgorithm], practice: Practice, seed: int, given: dict[str, Any]
) -> Any:
    """An untrained agent. The user's settings, and their `policy_kwargs`, override ours."""
    given = dict(given)
    policy = given.pop("policy", None) or _policy_name(algorithm, practice.observation_space)
    settings = _settings(algorithm, practice, seed, given) | given
    settings["policy_kwargs"] = _network(algorithm, practice) | (given.get("policy_kwargs") or {})
    try:
        agent = algorithm(policy, practice, **settings)
    except (AssertionError, TypeError, ValueError) as error:
        raise PRMGymError(f"{algorithm.__name__} cannot teach here: {error}") from error
    if not (given.get("verbose") or given.get("tensorboard_log")):
        agent.set_logger(Logger(None, []))  # The default one leaves temporary folders behind.
    return agent


def _policy_name(algorithm: type[BaseAlgorithm], space: spaces.Space) -> str:
    kind = "MultiInput" if isinstance(space, spaces.Dict) else "Mlp"
    names = (name for name in algorithm.policy_aliases if name.startswith(kind))
    return next(names, f"{kind}Policy")


def _settings(
    algorithm: type[BaseAlgorithm], practice: Practice, seed: int, given: dict[str, Any]
) -> dict[str, Any]:
    taken = _parameters(algorithm)
    # Where the chart is exact, each step's reward says all; a coarse one needs some foresight.
    settings: dict[str, Any] = {"gamma": 0.3 if practice.lanes.chart.exact_spaces else 0.8}
    if issubclass(algorithm, OnPolicyAlgorithm):
        settings |= ON_POLICY | ({} if "batch_size" in taken else WITHOUT_EPOCHS)
        if isinstance(practice.action_space, spaces.Box):
            settings["ent_coef"] = 0.01
    elif issubclass(algorithm, OffPolicyAlgorithm):
        settings |= OFF_POLICY
        if isinstance(practice.action_space, spaces.Discrete):
            settings["target_update_interval"] = practice.num_envs
        if "replay_buffer_class" not in given:
            settings["replay_buffer_class"] = RelabellingBuffer
            settings["replay_buffer_kwargs"] = {"lanes": practice.lanes, "seed": seed}
    return {name: value for name, value in settings.items() if name in taken} | {"seed": seed}


def _parameters(algorithm: type) -> set[str]:
    """The names that a constructor takes, also those that it hands on as `**kwargs`."""
    names: set[str] = set()
    for base in algorithm.__mro__:
        parameters = signature(base.__init__).parameters  # type: ignore[misc]
        names |= set(parameters)
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            break
    return names


def _network(algorithm: type[BaseAlgorithm], practice: Practice) -> dict[str, Any]:
    if not issubclass(algorithm, OnPolicyAlgorithm | OffPolicyAlgorithm):
        return {}
    tabular = isinstance(practice.observation_space, spaces.MultiDiscrete)
    first_layer = {"slots": practice.lanes.encoding.states, "width": 16 if tabular else 64}
    return {
        "features_extractor_class": LayerForEachSlot,
        "features_extractor_kwargs": first_layer,
        "net_arch": [64],
    }
