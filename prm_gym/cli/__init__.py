"""The `prm-gym` command. Each subcommand is a module, which imports heavy things as it runs."""

import sys

import gymnasium as gym
import typer

from prm_gym.cli.check import check
from prm_gym.cli.explain import explain
from prm_gym.cli.export import export
from prm_gym.cli.infer import infer
from prm_gym.cli.learn import learn
from prm_gym.cli.plan import plan
from prm_gym.cli.play import play
from prm_gym.cli.record import record
from prm_gym.cli.show import show
from prm_gym.cli.train import train
from prm_gym.errors import PRMGymError, printable

app = typer.Typer(
    help="Train on, learn and inspect probabilistic reward machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (train, plan, play, learn, explain, record, infer, show, check, export):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A fault in the input ends it with one message and status 1."""
    try:
        app(arguments, prog_name="prm-gym")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (PRMGymError, gym.error.Error) as error:
        _fail(str(error))


def _fail(message: str) -> None:
    sys.exit(f"error: {printable(message)}")
