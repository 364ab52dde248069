"""`prm-gym train`: train an SB3 agent on the product of an env and a machine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import gymnasium as gym
import typer

from prm_gym.agents.presets import PRESETS
from prm_gym.cli.options import (
    EnvId,
    EnvOptions,
    Force,
    MachineFile,
    OutFolder,
    Seed,
    Task,
    env_arguments,
    make_env,
    output_folder,
)
from prm_gym.cli.sweep.job import Score
from prm_gym.cli.sweep.options import Cluster, Jobs, Seeds, planned
from prm_gym.cli.sweep.run import sweep
from prm_gym.cli.terminal import progress_bar, say
from prm_gym.errors import check_choice
from prm_gym.files import PathLike, replacing
from prm_gym.machine.prm import PRM

if TYPE_CHECKING:
    from prm_gym.agents.training import Training

MODEL, CURVE, FILM = FILES = "model.zip", "curve.png", "episode.gif"
TRUE_ENV_EPISODES = 2000


def train(
    env: EnvId,
    algo: Annotated[str, typer.Option(help=f"One of {', '.join(PRESETS)}.")] = "ppo",
    machine_file: MachineFile = None,
    task: Task = None,
    options: EnvOptions = None,
    steps: Annotated[
        int, typer.Option(min=1, help="The most env steps. It stops within 1% of the optimum.")
    ] = 400_000,
    gamma: Annotated[float, typer.Option(min=0, max=1, help="The discount of the scores.")] = 0.99,
    counterfactual: Annotated[
        bool, typer.Option("--counterfactual", help="Replay each step from every machine state.")
    ] = False,
    shaping: Annotated[
        bool, typer.Option("--shaping", help="Shape rewards by the machine's own values.")
    ] = False,
    seed: Seed = 0,
    seeds: Seeds = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: OutFolder = None,
    force: Force = False,
) -> None:
    """Train an SB3 agent on the product; save the model, its learning curve and a GIF."""
    algo = algo.lower()
    check_choice("algorithm", algo, PRESETS)
    plan = planned(seed, seeds, jobs, cluster, out, force)
    arguments = env_arguments(task, options)
    setup = _Setup(env, arguments, machine_file, algo, steps, gamma, counterfactual, shaping)
    trial = setup.product()  # A fault in the env shows now, before a folder is made.
    trial.reset(seed=seed)
    trial.action_space.seed(seed)
    trial.step(trial.action_space.sample())
    if plan:
        axes = "env steps", f"return, discounted by {gamma:g}"
        name = f"{env}-{algo}-seeds"
        sweep(plan, _seed, asdict(setup), files=FILES, name=name, title=setup.title, axes=axes)
        return

    folder = output_folder(out, f"{env}-{algo}", FILES, force)
    with progress_bar() as bar:
        line = bar.add_task(algo.upper(), total=steps, status="")

        def watch(run: Training) -> None:
            done = min(run.model.num_timesteps, steps)
            total = done if run.solved else steps
            bar.update(line, completed=done, total=total, status=f"best return {run.best:.3f}")

        training = setup.train(seed, watch)
    saved = setup.save(training, folder, seed)
    how = "exact" if training.exact else "sampled"
    say(f"Trained {algo.upper()} for {training.model.num_timesteps:,} steps.")
    say(f"Return ({how}, gamma {gamma:g}): {_beside(training.best, training.optimum)}")
    if in_truth := setup.under_own_task(training, seed):
        say(f"Under the env's own task ({TRUE_ENV_EPISODES:,} samples): {_beside(*in_truth)}")
    say(f"Saved {', '.join(saved)} in {folder}")


@dataclass(frozen=True)
class _Setup:
    """All that a run depends on, but for its seed."""

    env: str
    arguments: dict[str, Any]
    machine_file: PathLike | None
    algo: str
    steps: int
    gamma: float
    counterfactual: bool
    shaping: bool

    @property
    def title(self) -> str:
        return f"{self.algo.upper()} on {self.env}"

    @cached_property
    def machine(self) -> PRM | None:
        return PRM.load(self.machine_file) if self.machine_file else None

    def product(self, render_mode: str | None = None) -> gym.Env:
        from prm_gym.wrappers import PRMWrapper

        return PRMWrapper(make_env(self.env, self.arguments, render_mode), self.machine)

    def train(self, seed: int, watch: Callable[[Training], None] = lambda _: None) -> Training:
        import torch

        from prm_gym.agents.training import train

        torch.set_num_threads(1)  # The networks are so small that more threads only slow them.
        aids = {"counterfactual": self.counterfactual, "shaping": self.shaping}
        return train(self.product, self.algo, self.steps, self.gamma, seed, watch, **aids)

    def save(self, training: Training, folder: Path, seed: int) -> list[str]:
        from prm_gym.agents.curves import save_curve
        from prm_gym.agents.episodes import save_gif

        with replacing(folder / MODEL) as scratch:
            training.model.save(scratch)
        save_curve(folder / CURVE, training.curve, training.optimum, self.title, self.gamma)
        if "rgb_array" not in self.product().metadata["render_modes"]:
            return [MODEL, CURVE]
        save_gif(self.product("rgb_array"), training.model, folder / FILM, seed)
        return [MODEL, CURVE, FILM]

    def under_own_task(self, training: Training, seed: int) -> tuple[float, float | None] | None:
        """Score and optimum where the env's own task pays, and the machine given only follows."""
        from prm_gym.agents.scoring import Scorer, sampled_return
        from prm_gym.wrappers import PRMWrapper

        env = make_env(self.env, self.arguments)
        if self.machine is None or not isinstance(getattr(env.unwrapped, "task", None), PRM):
            return None
        followed = PRMWrapper(env, self.machine, reward="env")
        score = sampled_return(followed, training.model, self.gamma, TRUE_ENV_EPISODES, seed)
        return score, Scorer(PRMWrapper(env), self.gamma, seed).optimum


def _seed(seed: int, folder: Path, **settings: Any) -> Score:
    """One run of a sweep."""
    setup = _Setup(**settings)
    training = setup.train(seed)
    if not training.solved and training.model.num_timesteps < setup.steps:
        raise KeyboardInterrupt  # Nothing else ends training early.
    setup.save(training, folder, seed)
    figures = {"best return": training.best, "env steps": training.model.num_timesteps}
    if in_truth := setup.under_own_task(training, seed):
        figures["own task's return"] = in_truth[0]
    verdict = "came within 1% of the optimum" if training.solved else "used all their steps"
    return Score(verdict, figures, list(training.curve.items()), training.optimum)


def _beside(score: float, optimum: float | None) -> str:
    if optimum is None:
        return f"{score:.4f}"
    share = f" ({score / optimum:.1%})" if optimum > 0 else ""
    return f"{score:.4f}, beside an optimum of {optimum:.4f}{share}"
