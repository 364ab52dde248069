"""`prm-gym infer`: the rules behind stored demonstrations."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from prm_gym.cli.learn import MACHINE, PICTURE, REPORT, save_result
from prm_gym.cli.options import (
    EnvId,
    EnvOptions,
    Force,
    OutFolder,
    Seed,
    env_arguments,
    make_env,
    output_folder,
)
from prm_gym.cli.sweep.job import Score
from prm_gym.cli.sweep.options import Cluster, Jobs, Seeds, planned
from prm_gym.cli.sweep.run import sweep
from prm_gym.cli.terminal import progress_bar, say
from prm_gym.errors import PRMGymError

if TYPE_CHECKING:
    from prm_gym.inference.result import Inference
    from prm_gym.inference.storage import StoredDemos

MATRIX, ELBO, DECODED = "matrix.png", "elbo.png", "decoded.csv"
FILES = MACHINE, PICTURE, REPORT, MATRIX, ELBO, DECODED


def infer(
    env: EnvId,
    demos: Annotated[
        str,
        typer.Argument(metavar="DEMOS", help="A Minari dataset: its folder, or a local one's id."),
    ],
    options: EnvOptions = None,
    cores: Annotated[
        int | None, typer.Option(min=1, help="How many the restarts use. By default, all.")
    ] = None,
    seed: Seed = 0,
    seeds: Seeds = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: OutFolder = None,
    force: Force = False,
) -> None:
    """Infer the rules that demonstrations follow; print them, and save them with their plots.

    Give the env the options that it was recorded with. Its own task is never read.
    """
    arguments = env_arguments(None, options)
    if plan := planned(seed, seeds, jobs, cluster, out, force):
        from prm_gym.inference.storage import load_demos

        if cores is not None:
            raise PRMGymError("in a sweep each seed has one core: use --jobs in place of --cores")
        make_env(env, arguments).close()  # A fault in it shows now, and once.
        settings = {"env": env, "arguments": arguments, "demos": load_demos(demos)}
        name, title = f"{env}-inferred-seeds", f"Inferring the rules of {env}"
        axes = "step of the optimiser", "ELBO of the likeliest size, nats"
        sweep(plan, _seed, settings, files=FILES, name=name, title=title, axes=axes)
        return

    if out is not None:  # A place that cannot be used shows now, not after the work.
        output_folder(out, env, FILES, force)
    with progress_bar() as bar:
        line = bar.add_task("Inferring", total=None, status="reading the demonstrations")
        result = inferred(
            env,
            arguments,
            demos,
            seed,
            cores,
            lambda done: bar.update(line, advance=1, status=done),
        )
    say(result)
    folder = output_folder(out, f"{env}-inferred", FILES, force)
    say(f"Saved {', '.join(save_inference(result, folder))} in {folder}")


def inferred(
    env: str,
    arguments: dict[str, Any],
    demos: str | StoredDemos,
    seed: int,
    cores: int | None,
    progress: Callable[[str], None] | None = None,
) -> Inference:
    """The result for one seed."""
    from prm_gym.inference.infer import infer_rules

    return infer_rules(make_env(env, arguments), demos, seed, cores or -1, progress)


def _seed(seed: int, folder: Path, **settings: Any) -> Score:
    """One run of a sweep."""
    result = inferred(seed=seed, cores=1, **settings)
    save_inference(result, folder)
    sizes = result.posterior.sizes
    size = max(sizes, key=sizes.__getitem__)
    figures = {"working states": size, "share explained": 1 - len(result.odd) / len(result.demos)}
    verdict = (
        "left some demonstrations unexplained" if result.odd else "explained every demonstration"
    )
    return Score(verdict, figures, list(enumerate(result.elbo[size].tolist(), 1)))


def save_inference(result: Inference, folder: Path) -> list[str]:
    """Write one result's files, but for pictures too large to read; their names."""
    from prm_gym.machine.matrix import MAX_LETTERS, MAX_STATES

    saved = save_result(result, folder)  # type: ignore[arg-type]
    if len(result.machine.states) <= MAX_STATES and len(result.posterior.letters) <= MAX_LETTERS:
        result.plot_matrix(folder / MATRIX)
        saved.append(MATRIX)
    result.plot_elbo(folder / ELBO)
    result.save_decoded(folder / DECODED)
    return [*saved, ELBO, DECODED]
