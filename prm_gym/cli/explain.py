"""`prm-gym explain`: what a policy is rewarded for, from its rollouts or from logged traces."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import gymnasium as gym
import typer

from prm_gym.cli.learn import (
    MACHINE,
    PICTURE,
    REPORT,
    BinsOption,
    Propositions,
    parsed_bins,
    parsed_names,
    save_result,
)
from prm_gym.cli.options import (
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
from prm_gym.errors import PRMGymError
from prm_gym.machine import drawing

if TYPE_CHECKING:
    from prm_gym.learning.explanation import Explanation

FILES = MACHINE, PICTURE, REPORT


def explain(
    source: Annotated[
        str,
        typer.Argument(metavar="ENV|FILE", help="A Gymnasium id, with --model; or a trace file."),
    ],
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A saved SB3 model. Loading one can run its code."),
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, help="How many the model plays.")] = 10_000,
    propositions: Propositions = None,
    bins: BinsOption = None,
    machine_file: MachineFile = None,
    task: Task = None,
    options: EnvOptions = None,
    seed: Seed = 0,
    out: OutFolder = None,
    force: Force = False,
) -> None:
    """Show what a policy is rewarded for; print the machine, and save it with its picture."""
    view: dict[str, Any] = {"propositions": parsed_names(propositions), "bins": parsed_bins(bins)}
    if model is None and (machine_file or task or options or _is_env(source)):
        raise PRMGymError("to explain a policy on an env, give the policy with --model FILE")
    name = f"{source if model else Path(source).stem}-explained"
    if out is not None:  # A place that cannot be used shows now, not after the work.
        output_folder(out, name, FILES, force)
    if model is None:
        explanation = _from_file(source, view)
    else:
        env = make_env(source, env_arguments(task, options))
        explanation = _from_model(env, model, machine_file, episodes, seed, view)
    say(explanation)
    folder = output_folder(out, name, FILES, force)
    saved = save_result(explanation, folder)
    if drawing.fits(explanation.to_dot()):
        explanation.draw(folder / PICTURE)
    say(f"Saved {', '.join(saved)} in {folder}")


def _is_env(source: str) -> bool:
    return source.rpartition(":")[2] in gym.registry and not Path(source).exists()


def _from_file(path: str, view: dict[str, Any]) -> Explanation:
    from prm_gym.learning.passive import learn_from_traces

    with warnings.catch_warnings(record=True) as remarks:
        explanation = learn_from_traces(path, **view)
    for remark in remarks:
        say(f"Note: {remark.message}.")
    return explanation


def _from_model(
    env: gym.Env, path: Path, machine: Path | None, episodes: int, seed: int, view: dict[str, Any]
) -> Explanation:
    import torch

    from prm_gym.agents.saved import as_trained, load_model
    from prm_gym.learning.passive import explain_policy

    torch.set_num_threads(1)  # The batches are so small that more threads only slow them.
    model = load_model(path)
    env = as_trained(env, machine, model)
    with progress_bar() as bar:
        line = bar.add_task("Episodes", total=episodes, status="")
        return explain_policy(
            env, model, episodes, seed=seed, progress=lambda _: bar.advance(line), **view
        )
