"""Traces as a CSV file: one row a step, with the columns episode, labels, reward, terminated.

The labels of a step are separated by spaces, and quoted as in a shell where they hold one.
"""

import csv
import shlex
from functools import cache

from prm_gym.errors import PRMGymError
from prm_gym.files import PathLike, replacing
from prm_gym.machine.traces import Bins, ContinuousRewardError, TraceLog, Traces

COLUMNS = ["episode", "labels", "reward", "terminated"]


def write_traces(traces: Traces, path: PathLike) -> None:
    """Write a trace file, atomically."""
    cells = [
        (shlex.join(sorted(labels)), reward, int(terminated))
        for labels, reward, terminated in traces.symbols
    ]
    with replacing(path) as scratch, open(scratch, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for episode in range(len(traces)):
            numbers = traces.steps[traces.starts[episode] : traces.starts[episode + 1]]
            writer.writerows((episode, *cells[number]) for number in numbers.tolist())


def read_traces(path: PathLike, bins: Bins = None) -> Traces:
    """Read a trace file."""
    log = TraceLog(bins)
    episodes: dict[str, list[int]] = {}

    @cache
    def number(labels: str, reward: str, terminated: str) -> int:
        return log.number(shlex.split(labels), float(reward), int(terminated))

    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = csv.reader(file)
        try:
            if next(rows, None) != COLUMNS:
                raise PRMGymError(f"the header must be {','.join(COLUMNS)}")
            for episode, labels, reward, terminated in rows:
                episodes.setdefault(episode, []).append(number(labels, reward, terminated))
        except ContinuousRewardError:
            raise
        except (ValueError, csv.Error) as error:
            raise PRMGymError(f"{path}, line {rows.line_num}: {error}") from None
    for numbers in episodes.values():
        log.append(numbers)
    return log.traces()
