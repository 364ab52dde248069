"""`prm-gym show`: print and draw a machine."""

from pathlib import Path
from typing import Annotated

import typer

from prm_gym.cli.options import (
    EnvOptions,
    Force,
    Task,
    env_arguments,
    make_env,
    output_file,
)
from prm_gym.cli.terminal import say
from prm_gym.machine import drawing
from prm_gym.machine.formats import READERS
from prm_gym.machine.prm import PRM


def show(
    source: Annotated[
        str, typer.Argument(metavar="ENV|FILE", help="A machine file, or an env with a task.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", help="A .svg, .png, .pdf or .dot file. By default, a new NAME.svg here."
        ),
    ] = None,
    task: Task = None,
    options: EnvOptions = None,
    force: Force = False,
) -> None:
    """Print a machine file or an env's task as rules, and draw it."""
    from prm_gym.wrappers.product_spec import machine_for

    if Path(source).suffix.lower() in READERS or Path(source).is_file():
        machine, name = PRM.load(source), Path(source).stem
    else:
        machine = machine_for(make_env(source, env_arguments(task, options)), None)
        name = Path(task).stem if task else source.replace(":", "/").rpartition("/")[2]
    fits = drawing.fits(drawing.to_dot(machine))
    out = output_file(out, f"{name}.svg" if fits else f"{name}.dot", force)
    machine.draw(out)
    say(machine)
    say(f"\nDrawn to {out}" if fits else f"\nToo large to lay out; its graph is in {out}")
