"""Traces as a CSV file: one row a step, with the columns episode, labels, reward, terminated.

An episode without steps is one row that has only its `episode` cell.
"""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

from prm_gym.errors import PRMGymError
from prm_gym.files import PathLike, replacing
from prm_gym.machine.trace_cells import written_labels
from prm_gym.machine.trace_limits import MAX_LINE

if TYPE_CHECKING:
    from prm_gym.machine.labels import Labels
    from prm_gym.machine.traces import Bins, Traces

COLUMNS = ["episode", "labels", "reward", "terminated"]
HEADER = ",".join(COLUMNS).encode() + b"\n"


def read_traces(path: PathLike, bins: Bins = None) -> Traces:
    """Read a trace file."""
    from prm_gym.machine.trace_reader import TraceReader  # It loads pandas.

    return TraceReader(path, bins).read()


def write_traces(traces: Traces, path: PathLike) -> None:
    """Write a trace file, atomically."""
    cells = [step_cells(*symbol) for symbol in traces.symbols]
    with replacing(path) as scratch, open(scratch, "wb") as file:
        file.write(HEADER)
        for episode in range(len(traces)):
            numbers = traces.steps[traces.starts[episode] : traces.starts[episode + 1]]
            file.write(_rows(episode, [cells[number] for number in numbers.tolist()]))


@lru_cache(maxsize=4096)
def step_cells(labels: Labels, reward: float, terminated: bool) -> bytes:
    """A step's row without its episode.

    >>> step_cells(frozenset({"office"}), 1.0, True)
    b'office,1.0,1\\n'
    """
    row = io.StringIO()
    csv.writer(row, lineterminator="\n").writerow([written_labels(labels), reward, int(terminated)])
    return row.getvalue().encode()


def _rows(episode: int, steps: Sequence[bytes]) -> bytes:
    first_cell = b"%d," % episode
    return first_cell + first_cell.join(steps or [b",,\n"])


def file_end(file: IO[bytes], length: int = MAX_LINE) -> tuple[bytes, bytes]:
    """A file's last line that has its line end, and what follows that."""
    size = file.seek(0, os.SEEK_END)
    start = file.seek(max(size - length, 0))
    *lines, rest = file.read(size - start).replace(b"\r", b"\n").split(b"\n")
    whole = [line for line in lines[bool(start) :] if line]
    if start and not whole and length < MAX_LINE:
        return file_end(file)
    return whole[-1] if whole else b"", rest


def is_torn(row: bytes, separator: str = ",", needed: int = len(COLUMNS)) -> bool:
    """Whether a last row stops short of the cells that are needed, as when its writer is killed.

    >>> is_torn(b"7,office,1.0,"), is_torn(b"7,office,1.0,1")
    (True, False)
    """
    cells = next(csv.reader([row.decode(errors="replace")], delimiter=separator))
    return any(map(str.strip, cells)) and not "".join(cells[needed - 1 :])


class GrowingFile:
    """A trace file to which any number of processes add whole episodes.

    It is open only while an episode is added, so this object can be copied, pickled and forked.

    Args:
        path: The file, which is made now if it is not there.
        append: Whether it may already hold episodes.
    """

    def __init__(self, path: PathLike, append: bool) -> None:
        self.path = Path(path).resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._locked() as file:
            file.seek(0)
            if file.readline(MAX_LINE).rstrip() != HEADER.rstrip():
                raise PRMGymError(
                    f"{path} exists, and its first line is not {','.join(COLUMNS)}: "
                    "record to another path"
                )
            if not append and file.peek():
                raise PRMGymError(
                    f"{path} already holds episodes: record to another path, "
                    "or pass append=True to add to them"
                )
            self._least = _next_number(file)

    def add(self, steps: Sequence[bytes]) -> None:
        """Add one episode, given as `step_cells`, under the next free number."""
        with self._locked() as file:
            last, rest = file_end(file, length=256)
            lead = b""
            if is_torn(rest):
                file.truncate(file.tell() - len(rest))
            elif rest:
                last, lead = rest, b"\n"
            file.write(lead + _rows(max(self._least, _next_number([last])), steps))

    @contextmanager
    def _locked(self) -> Iterator[io.BufferedRandom]:
        import portalocker

        with open(self.path, "ab+") as file:
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
            try:
                if not file.seek(0, os.SEEK_END):
                    file.write(HEADER)
                yield file
                file.flush()
            finally:
                portalocker.unlock(file)


def _next_number(rows: Iterable[bytes]) -> int:
    episodes = (row.partition(b",")[0] for row in rows)
    return max((int(episode) for episode in episodes if episode.isdigit()), default=-1) + 1
