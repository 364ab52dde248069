"""An agent of any SB3 algorithm, set up to learn a teacher's task quickly."""

from inspect import signature
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3 import TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from prm_gym.errors import PRMGymError
from prm_gym.learning.teachers.practice import Practice
from prm_gym.learning.teachers.relabelling import RelabellingBuffer
from prm_gym.learning.teachers.slot_layer import LayerForEachSlot

# An algorithm, or its policy, gets those of these settings that its constructor takes.
ON_POLICY = {
    "learning_rate": 5e-3,
    "n_epochs": 3,
    "ent_coef": 0.2,
    # Once most actions are right, normalising blows noise up, and the policy collapses.
    "normalize_advantage": False,
    "gae_lambda": 0.8,
    "clip_range": 0.4,
    "vf_coef": 0.2,
}
OFF_POLICY = {
    "learning_rate": 3e-3,
    "batch_size": 256,
    "learning_starts": 256,
    "tau": 0.05,
    "ent_coef": 0.1,
    "exploration_initial_eps": 0.2,
    "exploration_final_eps": 0.2,
}
NETWORK = {"net_arch": [64], "lstm_hidden_size": 32, "n_quantiles": 8, "batch_norm_momentum": 0.1}

# The steps of all envs together between two rounds of updates.
ROLLOUT, ROLLOUT_WITHOUT_EPOCHS, OFF_POLICY_ROLLOUT = 512, 128, 32


def new_agent(
    algorithm: type[BaseAlgorithm], practice: Practice, seed: int, given: dict[str, Any]
) -> Any:
    """An untrained agent. The user's settings, and their `policy_kwargs`, override ours."""
    given = dict(given)
    policy = given.pop("policy", None) or _policy_name(algorithm, practice.observation_space)
    settings = _taken_by(algorithm, _settings(algorithm, practice))
    settings.update({"seed": seed, **given})
    network = given.get("policy_kwargs") or {}
    ours = _network(practice, first_layer="features_extractor_class" not in network)
    policy_class = algorithm.policy_aliases.get(policy, policy)
    settings["policy_kwargs"] = _taken_by(policy_class, ours) | network
    try:
        agent: Any = algorithm(policy, practice, **settings)
    except (AssertionError, TypeError, ValueError) as error:
        raise PRMGymError(f"{algorithm.__name__} cannot teach here: {error}") from error
    if isinstance(agent, OffPolicyAlgorithm) and "replay_buffer_class" not in given:
        # Not by `replay_buffer_kwargs`, with which `agent.save` would pickle the whole run.
        agent.replay_buffer = RelabellingBuffer(agent, practice.lanes, seed)  # type: ignore[assignment]
    if not (given.get("verbose") or given.get("tensorboard_log")):
        agent.set_logger(Logger(None, []))  # The default one leaves temporary folders behind.
    return agent


def _policy_name(algorithm: type[BaseAlgorithm], space: spaces.Space) -> str:
    kind = "MultiInput" if isinstance(space, spaces.Dict) else "Mlp"
    names = (name for name in algorithm.policy_aliases if name.startswith(kind))
    return next(names, f"{kind}Policy")


def _settings(algorithm: type[BaseAlgorithm], practice: Practice) -> dict[str, Any]:
    envs, actions = practice.num_envs, practice.action_space
    # Where the chart is exact, each step's reward says all; a coarse one needs some foresight.
    settings: dict[str, Any] = {"gamma": 0.3 if practice.lanes.chart.exact_spaces else 0.8}
    if issubclass(algorithm, OnPolicyAlgorithm):
        half = max(ROLLOUT // envs // 2, 2)
        settings |= ON_POLICY | {"n_steps": 2 * half, "batch_size": half * envs}
        if "batch_size" not in _parameters(algorithm):
            settings |= {"learning_rate": 3e-3, "n_steps": max(ROLLOUT_WITHOUT_EPOCHS // envs, 2)}
        if "cg_max_steps" in _parameters(algorithm):  # TRPO's steps are sized by a trust region.
            settings |= {"target_kl": 0.05, "n_critic_updates": 2, "cg_max_steps": 5}
        if isinstance(actions, spaces.Box):
            settings["ent_coef"] = 0.01
    elif issubclass(algorithm, OffPolicyAlgorithm):
        settings |= OFF_POLICY | {"train_freq": max(OFF_POLICY_ROLLOUT // envs, 1)}
        settings["buffer_size"] = 10_000
        if isinstance(actions, spaces.Discrete):
            settings["target_update_interval"] = envs
        elif issubclass(algorithm, TD3):  # Its policy has no randomness to explore with.
            zero = np.zeros(actions.shape or ())
            settings["action_noise"] = NormalActionNoise(zero, zero + 0.4)
    return settings


def _network(practice: Practice, first_layer: bool) -> dict[str, Any]:
    if not first_layer:
        return NETWORK
    tabular = isinstance(practice.observation_space, spaces.MultiDiscrete)
    shape = {"slots": practice.lanes.encoding.states, "width": 16 if tabular else 64}
    return NETWORK | {
        "features_extractor_class": LayerForEachSlot,
        "features_extractor_kwargs": shape,
    }


def _taken_by(constructor: Any, settings: dict[str, Any]) -> dict[str, Any]:
    taken = _parameters(constructor) if isinstance(constructor, type) else ()
    return {name: value for name, value in settings.items() if name in taken}


def _parameters(constructor: type) -> set[str]:
    """The names that a constructor takes, also those that it hands on as `**kwargs`."""
    names: set[str] = set()
    for base in constructor.__mro__:
        parameters = signature(base.__init__).parameters  # type: ignore[misc]
        names |= set(parameters)
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            break
    return names
