"""The options of a sweep."""

from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from prm_gym.errors import PRMGymError

MAX_SEEDS = 100_000
PANEL = "Many seeds"

Seeds = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=MAX_SEEDS,
        metavar="N",
        help="Run N seeds from --seed on, and plot their mean. A rerun skips the finished ones.",
        rich_help_panel=PANEL,
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        min=-1,
        metavar="J",
        help="How many seeds run at once; -1 for one a core. By default, one.",
        rich_help_panel=PANEL,
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Run the seeds on the Dask cluster whose scheduler is here.",
        rich_help_panel=PANEL,
    ),
]


class Plan(NamedTuple):
    """Which seeds to run, where, and where to save them."""

    seeds: range
    jobs: int
    cluster: str | None
    out: Path | None
    force: bool


def planned(
    seed: int,
    seeds: int | None,
    jobs: int | None,
    cluster: str | None,
    out: Path | None,
    force: bool,
) -> Plan | None:
    """The sweep that the options ask for; None for a single run."""
    if seeds is None:
        if jobs is not None or cluster is not None:
            raise PRMGymError("--jobs and --cluster share out seeds: say how many with --seeds N")
        return None
    if jobs == 0:
        raise PRMGymError("--jobs is a number of processes, or -1 for one a core, not 0")
    if cluster is not None and jobs is not None:
        raise PRMGymError("a cluster's own workers run the seeds: leave out --jobs")
    if cluster is not None and not cluster.strip():
        raise PRMGymError("--cluster takes the address of a Dask scheduler, and this one is empty")
    if seed + seeds > 2**32:
        raise PRMGymError(f"the last seed must be at most {2**32 - 1}, not {seed + seeds - 1}")
    return Plan(range(seed, seed + seeds), jobs or 1, cluster, out, force)
