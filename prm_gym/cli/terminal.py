"""What the subcommands print, and their progress bars."""

import sys

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
)

from prm_gym.errors import printable


def say(text: object = "") -> None:
    """Print a result. Users' text in it is neither markup nor a control sequence."""
    shown, encoding = "\n".join(map(printable, str(text).split("\n"))), sys.stdout.encoding
    # A pipe on Windows, for one, cannot take every name.
    print(shown.encode(encoding, "backslashreplace").decode(encoding) if encoding else shown)


def progress_bar() -> Progress:
    """A bar on standard error; `update(task, status=...)` sets the text after it."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
    )
