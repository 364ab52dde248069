"""Loading a saved SB3 model without being told its algorithm, or what it observed."""

import importlib
import json
import zipfile
from typing import Any

import gymnasium as gym

from prm_gym.errors import PRMGymError
from prm_gym.files import PathLike
from prm_gym.wrappers import PRMWrapper

# By the module of the policy's class. To predict, A2C and TRPO load as PPO, and DDPG as TD3.
ALGORITHMS = {
    "stable_baselines3.common": "PPO",
    "stable_baselines3.dqn": "DQN",
    "stable_baselines3.sac": "SAC",
    "stable_baselines3.td3": "TD3",
    "sb3_contrib.ars": "ARS",
    "sb3_contrib.common.maskable": "MaskablePPO",
    "sb3_contrib.common.recurrent": "RecurrentPPO",
    "sb3_contrib.crossq": "CrossQ",
    "sb3_contrib.qrdqn": "QRDQN",
    "sb3_contrib.tqc": "TQC",
}


def load_model(path: PathLike) -> Any:
    """The model in a file that `model.save` wrote. SB3 unpickles it, so it must be trusted."""
    try:
        with zipfile.ZipFile(path) as archive:
            module = str(json.loads(archive.read("data"))["policy_class"]["__module__"])
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError):
        raise PRMGymError(f"{path} is not a model saved by Stable-Baselines3") from None
    name = next((name for start, name in ALGORITHMS.items() if module.startswith(start)), None)
    if name is None:
        raise PRMGymError(
            f"{path} has a policy class of its own, from {module}: "
            "load the model in Python, and pass it to explain_policy"
        )
    try:
        algorithm = getattr(importlib.import_module(module.partition(".")[0]), name)
        # The replay buffer is of no use for predicting, and can take gigabytes.
        return algorithm.load(path, device="cpu", custom_objects={"buffer_size": 1})
    except ModuleNotFoundError as error:
        raise PRMGymError(f"{path} needs the package {error.name}, which is missing") from None


def as_trained(env: gym.Env, machine: PathLike | None, model: Any) -> gym.Env:
    """The env bare, or with the machine's state or belief: whichever the model's spaces fit."""
    views = [env]
    if machine or getattr(env.unwrapped, "task", None) is not None:
        views = [PRMWrapper(env, machine, observe=what) for what in ("none", "state", "belief")]
    for view in views:
        if _fits(view, model):
            return view
    raise PRMGymError(
        f"the model observes {model.observation_space} and acts in {model.action_space}, which "
        "fits this env neither bare nor with the machine's state or belief: give the --task, "
        "--machine and --option that it was trained with"
    )


def _fits(env: gym.Env, model: Any) -> bool:
    # SB3 compares the spaces after it has turned images channel first, as it did in training.
    model.n_envs, model.verbose = 1, 0
    try:
        model.set_env(env)
    except ValueError:
        return False
    return True
