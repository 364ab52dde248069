"""`prm-gym export`: write a product for the model checkers PRISM and Storm."""

from pathlib import Path
from typing import Annotated

import typer

from prm_gym.cli.options import (
    EnvId,
    EnvOptions,
    Force,
    MachineFile,
    Seed,
    Task,
    env_arguments,
    make_env,
    output_file,
)
from prm_gym.cli.terminal import say
from prm_gym.files import write_file


def export(
    env: EnvId,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="By default, a new product.prism here."),
    ] = None,
    machine_file: MachineFile = None,
    task: Task = None,
    options: EnvOptions = None,
    gamma: Annotated[float, typer.Option(min=0, max=1, help="The discount.")] = 1.0,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Write the product in PRISM's language. Where layouts change, the seed picks one."""
    from prm_gym.planning.prism import to_prism
    from prm_gym.wrappers import PRMWrapper

    out = output_file(out, "product.prism", force)
    product = PRMWrapper(make_env(env, env_arguments(task, options)), machine_file)
    product.reset(seed=seed)
    write_file(out, to_prism(product, gamma))
    say(f"Wrote {out}. Its first lines give the properties to check.")
