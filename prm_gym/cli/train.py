"""`prm-gym train`: train an SB3 agent on the product of an env and a machine."""

from __future__ import annotations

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
from prm_gym.cli.terminal import progress_bar, say
from prm_gym.errors import check_choice
from prm_gym.files import replacing
from prm_gym.machine.prm import PRM

if TYPE_CHECKING:
    from prm_gym.agents.training import Training

MODEL, CURVE, FILM = "model.zip", "curve.png", "episode.gif"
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
    out: OutFolder = None,
    force: Force = False,
) -> None:
    """Train an SB3 agent on the product; save the model, its learning curve and a GIF."""
    from prm_gym.wrappers import PRMWrapper

    algo = algo.lower()
    check_choice("algorithm", algo, PRESETS)
    arguments = env_arguments(task, options)
    machine = PRM.load(machine_file) if machine_file else None

    def make_product(render_mode: str | None = None) -> gym.Env:
        return PRMWrapper(make_env(env, arguments, render_mode), machine)

    trial = make_product()  # A fault in the env shows now, before a folder is made.
    trial.reset(seed=seed)
    trial.action_space.seed(seed)
    trial.step(trial.action_space.sample())
    folder = output_folder(out, f"{env}-{algo}", [MODEL, CURVE, FILM], force)

    training = _train_with_bar(
        make_product, algo, steps, gamma, seed, counterfactual=counterfactual, shaping=shaping
    )
    filmed = make_product("rgb_array") if "rgb_array" in trial.metadata["render_modes"] else None
    saved = _save(training, folder, f"{algo.upper()} on {env}", gamma, filmed, seed)
    how = "exact" if training.exact else "sampled"
    say(f"Trained {algo.upper()} for {training.model.num_timesteps:,} steps.")
    say(f"Return ({how}, gamma {gamma:g}): {_beside(training.best, training.optimum)}")
    if machine is not None and isinstance(getattr(trial.unwrapped, "task", None), PRM):
        say(_in_true_env(make_env(env, arguments), machine, training, gamma, seed))
    say(f"Saved {', '.join(saved)} in {folder}")


def _train_with_bar(
    make_product: Any, algo: str, steps: int, gamma: float, seed: int, **aids: bool
) -> Training:
    import torch

    from prm_gym.agents import training

    torch.set_num_threads(1)  # The networks are so small that more threads only slow them.
    with progress_bar() as bar:
        line = bar.add_task(algo.upper(), total=steps, status="")

        def watch(run: training.Training) -> None:
            done = min(run.model.num_timesteps, steps)
            total = done if run.solved else steps
            bar.update(line, completed=done, total=total, status=f"best return {run.best:.3f}")

        return training.train(make_product, algo, steps, gamma, seed, watch, **aids)


def _save(
    training: Training, folder: Path, title: str, gamma: float, filmed: gym.Env | None, seed: int
) -> list[str]:
    from prm_gym.agents.curves import save_curve
    from prm_gym.agents.episodes import save_gif

    with replacing(folder / MODEL) as scratch:
        training.model.save(scratch)
    save_curve(folder / CURVE, training.curve, training.optimum, title, gamma)
    if filmed is None:
        return [MODEL, CURVE]
    save_gif(filmed, training.model, folder / FILM, seed)
    return [MODEL, CURVE, FILM]


def _in_true_env(env: gym.Env, machine: PRM, training: Training, gamma: float, seed: int) -> str:
    """The score where the env's own task pays, and the machine only follows."""
    from prm_gym.agents.scoring import Scorer, sampled_return
    from prm_gym.wrappers import PRMWrapper

    followed = PRMWrapper(env, machine, reward="env")
    score = sampled_return(followed, training.model, gamma, TRUE_ENV_EPISODES, seed)
    optimum = Scorer(PRMWrapper(env), gamma, seed).optimum
    return f"Under the env's own task ({TRUE_ENV_EPISODES:,} episodes): {_beside(score, optimum)}"


def _beside(score: float, optimum: float | None) -> str:
    if optimum is None:
        return f"{score:.4f}"
    share = f" ({score / optimum:.1%})" if optimum > 0 else ""
    return f"{score:.4f}, beside an optimum of {optimum:.4f}{share}"
