"""A sweep from its options to its summary."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any

import typer

from prm_gym.cli.sweep import workers
from prm_gym.cli.sweep.folder import PLOT, TABLE, SweepFolder, default_path
from prm_gym.cli.sweep.job import Failed, Job, Score
from prm_gym.cli.sweep.options import Plan
from prm_gym.cli.terminal import progress_bar, say
from prm_gym.errors import PRMGymError

INTERRUPTED = 130


def sweep(
    plan: Plan,
    work: Callable[..., Score],
    settings: dict[str, Any],
    *,
    files: Sequence[str],
    name: str,
    title: str,
    axes: tuple[str, str],
) -> list[Score]:
    """Run the seeds that are not finished, save each as it comes, and sum them all up.

    Args:
        plan: Which seeds, and where.
        work: With `settings`, the `Job`. If Ctrl-C cuts it short it must raise, not return.
        settings: All that the results depend on, but for the seed.
        files: The names that a seed's files can have.
        name: Of the folder in `runs/`, unless the plan has one.
        title: Of the plot.
        axes: What the x and the y of the curves are.
    """
    from importlib.metadata import version

    job = Job(work, settings)
    described = {"command": work.__module__.rpartition(".")[2], "version": version("prm-gym")}
    described |= job.described()
    folder = SweepFolder(plan.out or default_path(name, described), described, files, plan.force)
    scores = {seed: score for seed in plan.seeds if (score := folder.finished(seed))}
    waiting = [seed for seed in plan.seeds if seed not in scores]
    folder.check(waiting)
    if scores:
        say(f"Skipping {len(scores)} of {len(plan.seeds)} seeds, finished in {folder.path}")
    if waiting:
        _run(job, waiting, plan, folder, scores)

    from prm_gym.cli.sweep import summary

    scores = dict(sorted(scores.items()))
    folder.claim([])
    summary.save_table(folder.path / TABLE, scores)
    summary.save_plot(folder.path / PLOT, scores, title, *axes)
    say(summary.report(scores))
    say(f"Saved {TABLE}, {PLOT} and a folder for each seed in {folder.path}")
    return list(scores.values())


def _run(
    job: Job, seeds: list[int], plan: Plan, folder: SweepFolder, scores: dict[int, Score]
) -> None:
    """Add these seeds to the folder and to `scores`. One that fails does not stop the others."""
    is_new = not folder.path.exists()
    folder.path.mkdir(parents=True, exist_ok=True)  # Another sweep must not choose it meanwhile.
    if plan.cluster is None:
        outcomes = workers.in_processes(job, seeds, plan.jobs)
    else:
        outcomes = workers.on_cluster(job, seeds, plan.cluster)
    failures: list[Failed] = []

    def kept() -> str:
        saved = f"{len(scores)} of {len(plan.seeds)} seeds are saved in {folder.path}"
        return f". {saved}, and a rerun skips them" if scores else ""

    try:
        with progress_bar() as bar, closing(outcomes):
            line = bar.add_task("Seeds", total=len(plan.seeds), completed=len(scores), status="")
            for outcome in outcomes:
                if isinstance(outcome, Failed):
                    failures.append(outcome)
                    bar.update(line, status=f"{len(failures)} failed")
                else:
                    folder.save(outcome)
                    scores[outcome.seed] = outcome.score
                    bar.advance(line)
        if failures:
            raise _fault(failures)
    except KeyboardInterrupt:
        say(f"Interrupted{kept()}.")
        raise typer.Exit(INTERRUPTED) from None
    except PRMGymError as error:
        raise PRMGymError(f"{error}{kept()}") from None
    finally:
        if is_new and not scores:
            with suppress(OSError):
                folder.path.rmdir()


def _fault(failures: list[Failed]) -> PRMGymError:
    first, others = min(failures), len(failures) - 1
    if first.traceback:  # It is not a fault of the input, so its place matters.
        say(first.traceback)
    return PRMGymError(
        f"seed {first.seed}{f' and {others} more' * (others > 0)} failed: {first.cause}"
    )
