"""How the benchmarks time things, and the tables that they give."""

import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Ratio(NamedTuple):
    """Our figure beside another from the same run. `ratio` is over 1 where ours is better."""

    what: str
    ours: str
    beside: str
    ratio: float
    target: float | None = None


def seconds(call: Callable[[], Any]) -> float:
    """The processor time of one call."""
    began = time.process_time()
    call()
    return time.process_time() - began


def fastest(calls: dict[str, Callable[[], Any]], rounds: int = 7) -> dict[str, float]:
    """Each call's best time. They take turns, so that all meet the same disturbances."""
    times = [[seconds(call) for call in calls.values()] for _ in range(rounds)]
    return dict(zip(calls, np.min(times, axis=0).tolist(), strict=True))


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a call that shares no memory and no imports with this process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes() -> float:
    """This process's peak memory, on Linux. `getrusage` would count its parent's too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


class Finished(NamedTuple):
    """What a process printed, and its processor time."""

    output: str
    seconds: float


def run_python(arguments: Sequence[Any], folder: Any = None, **variables: str) -> Finished:
    """Run a new interpreter with these arguments and environment variables."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, command = used(), [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout}{done.stderr}")
    return Finished(done.stdout, used() - before)


def run_command(arguments: Sequence[Any], folder: Any = None, **variables: str) -> Finished:
    """Run `prm-gym`."""
    return run_python(["-m", "prm_gym.cli", *arguments], folder, **variables)


def stepper(env: Any, steps: int) -> Callable[[], None]:
    """Makes so many random steps of a single env, resets included."""
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=0)

    def run() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return run


def batch_stepper(envs: Any, calls: int, read: str | None = None) -> Callable[[], None]:
    """The same for a Gymnasium vector env or an SB3 one; `read` is a key of `info` to look at."""
    actions = getattr(envs, "single_action_space", envs.action_space).n
    batches = list(np.random.default_rng(0).integers(actions, size=(calls, envs.num_envs)))
    envs.reset()

    def run() -> None:
        for batch in batches:
            info = envs.step(batch)[-1]
            if read:
                info[read]

    return run


def missed(met: bool) -> str:
    """What follows a figure, by whether it meets its target."""
    return "" if met else " (missed)"


def count(found: int, of: int, target: int | None = None) -> str:
    """Such as `8 of 10 (target 9, missed)`. By default the target is all, and goes unsaid."""
    short = found < (of if target is None else target)
    notes = [f"target {target}"] * (target is not None) + ["missed"] * int(short)
    return f"{found:,} of {of:,}" + (f" ({', '.join(notes)})" if notes else "")


def rate(per_second: float) -> str:
    """Such as `1.2M/s`."""
    for size, letter in ((1e6, "M"), (1e3, "k")):
        if per_second >= size:
            return f"{per_second / size:.3g}{letter}/s"
    return f"{per_second:.3g}/s"


def duration(time_taken: float) -> str:
    """Such as `35 ms`."""
    for size, unit in ((1, "s"), (1e-3, "ms")):
        if time_taken >= size:
            return f"{time_taken / size:.3g} {unit}"
    return f"{time_taken * 1e6:.3g} µs"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Markdown."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def ratio_table(ratios: Iterable[Ratio]) -> str:
    """Markdown, with missed targets said to be."""
    rows = []
    for what, ours, beside, ratio, target in ratios:
        goal = "" if target is None else f"{target:g}x" + missed(ratio >= target)
        rows.append(
            [
                what,
                ours,
                beside,
                f"{ratio:,.{0 if ratio >= 100 else 1 if ratio >= 3 else 2}f}x",
                goal,
            ]
        )
    return table(["What", "prm_gym", "Beside", "Ratio", "Target"], rows)
