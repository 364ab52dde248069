"""`prm-gym check`: validate a machine file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from prm_gym.cli.options import EnvOptions, env_arguments, make_env
from prm_gym.cli.terminal import say
from prm_gym.machine.minimisation import reachable
from prm_gym.machine.prm import PRM


def check(
    file: Annotated[Path, typer.Argument(help="A .yaml, .json or Toro Icarte .txt machine.")],
    env: Annotated[
        str | None, typer.Option(help="Check its propositions against this env's too.")
    ] = None,
    options: EnvOptions = None,
) -> None:
    """Validate a machine file, and point out states that look like slips."""
    from prm_gym.wrappers.product_spec import machine_for

    machine = PRM.load(file)
    if env is not None:
        machine_for(make_env(env, env_arguments(None, options)), machine)
    propositions = ", ".join(sorted(machine.propositions)) or "no propositions"
    say(
        f"{file} is valid: {len(machine.states)} states, {len(machine.edges)} edges; {propositions}"
    )
    for remark in _remarks(machine):
        say(f"Note: {remark}.")


def _remarks(machine: PRM) -> Iterator[str]:
    """What is allowed, but more often a misspelt name or a forgotten `terminal:`."""
    tables = machine.tables
    reached = reachable(tables)
    ends = (state for state in machine.states if not machine.rules(state))
    oddities = {
        "no path leads to": [s for s in machine.states if tables.index[s] not in reached],
        "the episode does not end, and nothing more can happen, in": [
            state for state in ends if state not in machine.terminal
        ],
    }
    for remark, states in oddities.items():
        if states:
            yield f"{remark} {', '.join(map(repr, states[:10]))}{', ...' * (len(states) > 10)}"
