"""`prm-gym check`: validate a machine file."""

from pathlib import Path
from typing import Annotated

import typer

from prm_gym.cli.options import EnvOptions, env_arguments, make_env
from prm_gym.cli.terminal import say
from prm_gym.machine.prm import PRM


def check(
    file: Annotated[Path, typer.Argument(help="A .yaml, .json or Toro Icarte .txt machine.")],
    env: Annotated[
        str | None, typer.Option(help="Check its propositions against this env's too.")
    ] = None,
    options: EnvOptions = None,
) -> None:
    """Validate a machine file."""
    from prm_gym.wrappers.product_spec import machine_for

    machine = PRM.load(file)
    if env is not None:
        machine_for(make_env(env, env_arguments(None, options)), machine)
    propositions = ", ".join(sorted(machine.propositions)) or "no propositions"
    say(
        f"{file} is valid: {len(machine.states)} states, {len(machine.edges)} edges; {propositions}"
    )
