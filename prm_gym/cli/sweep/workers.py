"""Running a job for many seeds: in joblib's processes, or on a Dask cluster."""

from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from uuid import uuid4

from prm_gym.cli.sweep.job import Failed, Finished, Job
from prm_gym.errors import PRMGymError

SECONDS_TO_CONNECT = 10

Outcomes = Generator[Finished | Failed, None, None]


def in_processes(job: Job, seeds: Sequence[int], jobs: int) -> Outcomes:
    """Each seed's outcome, as soon as it is there."""
    import joblib

    processes = min(joblib.effective_n_jobs(jobs), len(seeds))
    # A batch would hold back finished seeds, and lose them in a crash.
    run = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    try:
        yield from run(map(joblib.delayed(job), seeds))
    except BrokenExecutor:
        raise PRMGymError("a worker process died, perhaps for lack of memory") from None


def on_cluster(job: Job, seeds: Sequence[int], address: str) -> Outcomes:
    """The same from a Dask cluster's workers. It waits while the cluster has none."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise PRMGymError(f'--cluster needs Dask: pip install "prm-gym[dask]" ({error})') from None

    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PRMGymError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        futures = {client.submit(job, seed, key=f"seed-{uuid4()}"): seed for seed in seeds}
        for future in as_completed(futures, loop=client.loop):
            seed = futures.pop(future)  # Dropping the future frees its files on the worker.
            try:
                yield future.result()
            except KilledWorker:
                yield Failed(seed, "each worker that ran it died, perhaps for lack of memory", "")
            except CancelledError:
                raise PRMGymError(
                    f"the cluster at {address} was lost, or cancelled the work"
                ) from None
