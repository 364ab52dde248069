"""`prm-gym learn`: learn the machine behind an env's rewards."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from prm_gym.cli.options import (
    EnvId,
    EnvOptions,
    Force,
    OutFolder,
    Seed,
    Task,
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
    from prm_gym.learning.learn import Progress
    from prm_gym.learning.result import Result
    from prm_gym.machine.traces import Bins

MACHINE, PICTURE, REPORT, TRACES = FILES = "machine.yaml", "machine.svg", "report.txt", "traces.csv"
NOT_CONVERGED = 3
VERDICTS = {
    "converged": "converged",
    "budget": "ran out of steps",
    "audit": "failed the audit",
    "unsure": "stayed unsure",
}

BinsOption = Annotated[
    str | None,
    typer.Option(
        "--bins",
        metavar="WIDTH|A,B,...",
        help="Round rewards to multiples of a width, or to the nearest of some values.",
    ),
]
Propositions = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="Look only at these propositions.")
]


def learn(
    env: EnvId,
    method: Annotated[str, typer.Option(help="merge or lstar.")] = "merge",
    teacher: Annotated[
        str | None,
        typer.Option(
            help="planning, q-learning, or an SB3 algorithm such as dqn, ppo, a2c or sac. "
            "By default, the best that fits the env."
        ),
    ] = None,
    task: Task = None,
    options: EnvOptions = None,
    max_steps: Annotated[int, typer.Option(min=1, help="The most env steps.")] = 2_000_000,
    tolerance: Annotated[float, typer.Option(help="How far off a probability may be.")] = 0.05,
    bins: BinsOption = None,
    propositions: Propositions = None,
    traces: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Go on from an earlier run's traces.")
    ] = None,
    seed: Seed = 0,
    seeds: Seeds = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: OutFolder = None,
    force: Force = False,
) -> None:
    """Learn an env's hidden machine; print it, and save it with its picture and the traces.

    Ctrl-C stops early and saves what is known. The exit status is 3 unless the run converged.
    """
    plan = planned(seed, seeds, jobs, cluster, out, force)
    settings: dict[str, Any] = {
        "env": env,
        "arguments": env_arguments(task, options),
        "method": method,
        "teacher": teacher,
        "max_steps": max_steps,
        "tolerance": tolerance,
        "bins": parsed_bins(bins),
        "propositions": parsed_names(propositions),
        "traces": traces,
    }
    if plan:
        make_env(env, settings["arguments"]).close()  # A fault in it shows now, and once.
        name, title = f"{env}-{method}-seeds", f"Learning {env} by {method}"
        axes = "env steps", "working states"
        scores = sweep(plan, _seed, settings, files=FILES, name=name, title=title, axes=axes)
        if any(score.verdict != VERDICTS["converged"] for score in scores):
            raise typer.Exit(NOT_CONVERGED)
        return

    if out is not None:  # A place that cannot be used shows now, not after the work.
        output_folder(out, env, FILES, force)
    with progress_bar() as bar:
        line = bar.add_task("Env steps", total=None, status="exploring")

        def watch(now: Progress) -> None:
            bar.update(line, completed=now.steps, status=f"states so far: {now.states}")

        result = _learnt(seed=seed, progress=watch, **settings)
    say(result)
    folder = output_folder(out, f"{env}-{method}", FILES, force)
    say(f"Saved {', '.join(_save_with_traces(result, folder))} in {folder}")
    if result.stopped in ("budget", "interrupted"):
        say(f"To go on from here, add --traces {folder / TRACES}")
    if not result.converged:
        raise typer.Exit(NOT_CONVERGED)


def _learnt(env: str, arguments: dict[str, Any], **options: Any) -> Result:
    from prm_gym.learning.learn import learn_machine

    return learn_machine(lambda: make_env(env, arguments), **options)


def _seed(seed: int, folder: Path, **settings: Any) -> Score:
    """One run of a sweep."""
    sizes = {0: 1}
    result = _learnt(
        seed=seed, progress=lambda now: sizes.update({now.steps: now.states}), **settings
    )
    if result.stopped == "interrupted":
        raise KeyboardInterrupt
    _save_with_traces(result, folder)
    sizes[result.steps] = size = len(result.machine.states) - len(result.machine.terminal)
    figures: dict[str, float] = {"working states": size, "env steps": result.steps}
    return Score(VERDICTS[result.stopped], figures, list(sizes.items()))


def _save_with_traces(result: Result, folder: Path) -> list[str]:
    result.traces.save(folder / TRACES)
    return [*save_result(result, folder), TRACES]


def parsed_bins(text: str | None) -> Bins:
    """What `--bins` stands for.

    >>> parsed_bins("0.5"), parsed_bins("0, 1")
    (0.5, [0.0, 1.0])
    """
    if text is None:
        return None
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        raise PRMGymError(f"--bins takes a width or a list such as 0,1, not {text!r}") from None
    return numbers if len(numbers) > 1 else numbers[0]


def parsed_names(text: str | None) -> list[str] | None:
    """What `--propositions` stands for."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def save_result(result: Result, folder: Path) -> list[str]:
    """Write the machine, the report and, unless it is too large to draw, the picture."""
    from prm_gym.files import write_file
    from prm_gym.machine import drawing

    result.machine.save(folder / MACHINE)
    write_file(folder / REPORT, f"{result}\n")
    dot = drawing.to_dot(result.machine)
    if not drawing.fits(dot):
        return [MACHINE, REPORT]
    drawing.save(dot, folder / PICTURE)
    return [MACHINE, PICTURE, REPORT]
