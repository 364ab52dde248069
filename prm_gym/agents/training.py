"""Training an SB3 agent on a product, scoring it as it goes, and keeping its best policy."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import stable_baselines3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from prm_gym.agents.counterfactual import CounterfactualReplayBuffer
from prm_gym.agents.presets import Preset, preset_for
from prm_gym.agents.scoring import Scorer
from prm_gym.agents.vec_env import SB3VecEnv
from prm_gym.envs.vector.tabular import native_copies
from prm_gym.errors import PRMGymError
from prm_gym.wrappers import NoveltyBonus, PotentialShaping, PRMWrapper, vector

STEPS_BETWEEN_EXACT_SCORES = 2048
STEPS_BETWEEN_SAMPLED_SCORES = 4096
SAMPLED_SCORES = 40
GOOD_ENOUGH = 0.99


@dataclass
class Training:
    """A run of training.

    Attributes:
        model: The SB3 model; when the run is over, with the best policy that it had.
        optimum: The optimal score, where it is known.
        exact: Whether scores are exact or sampled.
        curve: The greedy policy's score, by env steps.
    """

    model: BaseAlgorithm
    optimum: float | None
    exact: bool
    curve: dict[int, float] = field(default_factory=dict)

    @property
    def best(self) -> float:
        """The best score so far."""
        return max(self.curve.values())

    @property
    def solved(self) -> bool:
        """Whether the best policy is known to be within 1% of the optimum."""
        if not self.exact or self.optimum is None:
            return False
        return self.best >= self.optimum - (1 - GOOD_ENOUGH) * abs(self.optimum)


def train(
    make_product: Callable[[], gym.Env],
    algorithm: str | Preset = "ppo",
    steps: int = 400_000,
    gamma: float = 0.99,
    seed: int = 0,
    watch: Callable[[Training], None] | None = None,
    counterfactual: bool = False,
    shaping: bool = False,
) -> Training:
    """Train with a novelty bonus until the policy is solved, the steps are spent, or Ctrl-C.

    Args:
        make_product: Makes a copy of the env, wrapped in `PRMWrapper`.
        algorithm: A name in `PRESETS`, or settings of your own.
        steps: The most env steps to take.
        gamma: The discount of the scores, which never include the bonus. The agent's own
            discount is its preset's, or this one if it is lower.
        seed: Fixes the run.
        watch: Called after each score.
        counterfactual: Give an off-policy algorithm a `CounterfactualReplayBuffer`.
        shaping: Add `PotentialShaping`, with the agent's discount.
    """
    product = make_product()
    if isinstance(algorithm, str):
        algorithm = preset_for(algorithm, product)
    scorer = Scorer(product, gamma, seed)
    settings = deepcopy(algorithm.settings) | {"gamma": min(gamma, algorithm.settings["gamma"])}
    if counterfactual:
        settings["replay_buffer_class"] = CounterfactualReplayBuffer
    envs = training_envs(make_product, algorithm, settings["gamma"] if shaping else None)
    model = _model(algorithm.algorithm, envs, settings, seed)
    training = Training(model, scorer.optimum, scorer.exact)
    keeper = _KeepBest(training, scorer, steps, watch or (lambda _: None))
    try:
        training.model.learn(steps, keeper)
        keeper.score()
    except KeyboardInterrupt:
        pass
    finally:
        envs.close()
    training.model.policy.load_state_dict(keeper.best_weights)
    return training


def training_envs(
    make_product: Callable[[], gym.Env], preset: Preset, shaping: float | None = None
) -> VecEnv:
    """Copies with one novelty bonus between them, and shaping at this discount if one is given."""
    product = make_product()
    if type(product) is PRMWrapper and (native := native_copies(product.env, preset.envs)):
        envs: Any = vector.PRMWrapper(
            native, product.machine, product.reward_source, product.observe
        )
        envs = envs if shaping is None else vector.PotentialShaping(envs, shaping)
        return SB3VecEnv(vector.NoveltyBonus(envs, preset.novelty, fade=preset.fade))
    counts: dict[bytes, int] = {}
    fade = preset.fade and max(1, preset.fade // preset.envs)  # Each copy counts its own steps.

    def make() -> gym.Env:
        env = make_product() if shaping is None else PotentialShaping(make_product(), shaping)
        return NoveltyBonus(env, preset.novelty, counts=counts, fade=fade)

    return DummyVecEnv([make] * preset.envs)


def _model(name: str, envs: VecEnv, settings: dict[str, Any], seed: int) -> BaseAlgorithm:
    algorithm = getattr(stable_baselines3, name)
    if issubclass(algorithm, OffPolicyAlgorithm):
        wanted = gym.spaces.Discrete if name == "DQN" else gym.spaces.Box
        if not isinstance(envs.action_space, wanted):
            raise PRMGymError(f"{name} needs {wanted.__name__} actions, not {envs.action_space}")
    elif "replay_buffer_class" in settings:
        raise PRMGymError(f"{name} has no replay buffer: counterfactual replay needs DQN or SAC")
    keyed = isinstance(envs.observation_space, gym.spaces.Dict)
    model = algorithm("MultiInputPolicy" if keyed else "MlpPolicy", envs, seed=seed, **settings)
    model.set_logger(Logger(None, []))  # The default one leaves a temporary folder behind.
    return model


class _KeepBest(BaseCallback):
    """Scores the policy at intervals. Success swings during training, so the best is kept."""

    def __init__(
        self, training: Training, scorer: Scorer, steps: int, watch: Callable[[Training], None]
    ) -> None:
        super().__init__()
        self.training = training
        self.scorer = scorer
        self.steps = steps
        self.watch = watch
        sampled = max(steps // SAMPLED_SCORES, STEPS_BETWEEN_SAMPLED_SCORES)
        self.interval = STEPS_BETWEEN_EXACT_SCORES if scorer.exact else sampled
        self.due = 0
        self.best_weights: dict[str, Any] = {}
        self.score()

    def score(self) -> None:
        training, model = self.training, self.training.model
        if model.num_timesteps in training.curve:
            return
        score = self.scorer.score(model)
        if not training.curve or score >= training.best:
            self.best_weights = deepcopy(model.policy.state_dict())
        training.curve[model.num_timesteps] = score
        self.due = model.num_timesteps + self.interval
        self.watch(training)

    def _on_step(self) -> bool:
        if self.num_timesteps >= self.due:
            self.score()
        return self.num_timesteps < self.steps and not self.training.solved
