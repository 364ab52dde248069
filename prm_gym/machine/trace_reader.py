"""Reading trace files as spreadsheets and other loggers save them, a chunk of rows at a time."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from prm_gym.errors import PRMGymError
from prm_gym.files import PathLike
from prm_gym.machine.trace_cells import UNDECODED, RewardColumn, parsed_ending, parsed_labels
from prm_gym.machine.trace_csv import COLUMNS, file_end, is_torn
from prm_gym.machine.trace_limits import (
    MAX_COLUMNS,
    MAX_DIFFERENT_STEPS,
    MAX_LINE,
    MAX_ROWS,
    ZERO_BYTE,
    CheckedStart,
)
from prm_gym.machine.traces import Bins, ContinuousRewardError, TraceLog, Traces

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
CELLS_AT_A_TIME = 1_000_000
NOT_UTF8 = "not UTF-8 text; save the file as CSV in UTF-8"
BARE = "the reward and terminated are missing"

NO_STEP = -1
"""In place of a symbol's number, for a row with no labels, reward or ending."""


class Header(NamedTuple):
    """A file's header: its line's number, its separator, its width, and where `COLUMNS` are."""

    line: int
    separator: str
    width: int
    places: list[int]


class TraceReader:
    """Reads one file. A *row* is counted from 0 after the header, blank ones too."""

    def __init__(self, path: PathLike, bins: Bins = None) -> None:
        self.path = path
        self._log = TraceLog(bins)
        with open(path, "rb") as file:
            self._header = self._found_header(_as_text(file))
        self._rewards = RewardColumn(self._header.separator)

    def read(self) -> Traces:
        """The file's episodes, in the order in which they begin.

        Raises:
            PRMGymError: Naming the line of a broken row.
        """
        episodes, steps = self._numbered()
        rows = np.argsort(episodes, kind="stable")[np.count_nonzero(episodes < 0) :]
        episodes, steps = episodes[rows], steps[rows]
        self._check_order(rows, episodes, steps)
        real = steps != NO_STEP
        numbers = np.arange(episodes.max(initial=-1) + 2, dtype=np.int32)
        starts = np.searchsorted(episodes[real], numbers)
        log = TraceLog(self._log.bins)
        log.extend(Traces(tuple(self._log.symbols), tuple(self._log.letters), steps[real], starts))
        return log.traces()

    def _numbered(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's episode, numbered as they appear or -1 in a blank row, and its symbol."""
        # Episodes are known by a 64-bit hash, since millions of names would not fit in memory.
        hashes, steps = [_hashed([""])], [np.zeros(0, np.int32)]
        for chunk in self._chunks():
            if chunk.index.stop > MAX_ROWS:
                self._fail(MAX_ROWS, f"more rows than the limit of {MAX_ROWS:,}")
            steps.append(self._steps_in(chunk))
            hashes.append(self._episodes_in(chunk, steps[-1]))
        hashes = [np.concatenate(hashes)]
        episodes = pd.factorize(hashes.pop())[0][1:].astype(np.int32) - 1
        return episodes, np.concatenate(steps)

    def _found_header(self, text: IO[str]) -> Header:
        nearest = Header(1, ",", 0, []), list[str]()
        for number in range(1, MAX_TITLE_LINES + 1):
            line = text.readline(MAX_LINE)
            if "\0" in line:
                raise PRMGymError(f"{self.path}, line {number}: {ZERO_BYTE}")
            for separator in SEPARATORS:
                (cells,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
                names = [cell.strip("#*: \t\r\n\xa0\ufeff").lower() for cell in cells]
                places = [names.index(column) for column in COLUMNS if column in names]
                if len(places) > len(nearest[0].places):
                    nearest = Header(number, separator, len(names), places), names
        header, names = nearest
        for column in COLUMNS:
            if names.count(column) != 1:
                fault = f"line {header.line} has {names.count(column) or 'no'} {column!r}"
                raise PRMGymError(
                    f"{self.path}: a trace file needs a header with one each of the columns "
                    f"{', '.join(COLUMNS)}, and {fault if names else 'this has none'}"
                )
        if header.width > MAX_COLUMNS:
            raise PRMGymError(
                f"{self.path}, line {header.line}: more columns than the limit of {MAX_COLUMNS:,}"
            )
        return header

    def _chunks(self) -> Iterator[pd.DataFrame]:
        """The rows as text, under the names of `COLUMNS`."""
        line, separator, width, places = self._header
        with open(self.path, "rb") as file:
            text = _as_text(
                io.BufferedReader(CheckedStart(file, self._intact_size(file), self.path))
            )
            for _ in range(line):
                text.readline()
            try:
                for chunk in pd.read_csv(
                    text,
                    sep=separator,
                    names=range(width + 1),  # One to spare shows rows that are too long.
                    dtype=object,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    chunksize=CELLS_AT_A_TIME // width,
                    low_memory=False,
                ):
                    # pandas makes an index of what the first row has in excess.
                    if not isinstance(chunk.index, pd.RangeIndex):
                        self._too_long(0)
                    if (excess := chunk[width] != "").any():
                        self._too_long(excess.idxmax())
                    yield chunk[places].set_axis(COLUMNS, axis=1)
            except pd.errors.ParserError as error:
                if found := re.search(r"fields in line (\d+)", str(error)):
                    self._too_long(int(found[1]) - 1)
                if found := re.search(r"inside string starting at row (\d+)", str(error)):
                    self._fail(int(found[1]), "a quote is never closed")
                raise PRMGymError(f"{self.path}: {error}") from None

    def _intact_size(self, file: IO[bytes]) -> int:
        """The bytes to read: those that are there now, without a row that is half written."""
        rest = file_end(file)[1]
        size = file.tell()
        if is_torn(rest, self._header.separator, max(self._header.places) + 1):
            warnings.warn(
                f"{self.path} ends in the middle of a row, which is left out", stacklevel=1
            )
            size -= len(rest)
        file.seek(0)
        return size

    def _episodes_in(self, chunk: pd.DataFrame, steps: np.ndarray) -> np.ndarray:
        """The hash of each row's episode."""
        codes, distinct = pd.factorize(chunk["episode"].to_numpy())
        names = np.array([name.strip() for name in distinct], dtype=object)
        if (nameless := (names == "")[codes] & (steps != NO_STEP)).any():
            self._fail(chunk.index[nameless.argmax()], "the episode is missing")
        # A number alone is an episode without steps. Anything else alone is a stray line.
        for row in np.flatnonzero((names != "")[codes] & (steps == NO_STEP)).tolist():
            if not re.fullmatch(r"\d+([.,]0+)?", names[codes[row]]):
                self._fail(chunk.index[row], BARE)
        return _hashed(names)[codes]

    def _steps_in(self, chunk: pd.DataFrame) -> np.ndarray:
        """Each row's symbol. Rows that are spelt alike are parsed once."""
        cells = [chunk[name].to_numpy() for name in COLUMNS[1:]]
        spellings = np.zeros(len(chunk), dtype=np.int64)
        for column in cells:
            spellings = spellings * len(chunk) + pd.factorize(column)[0]
        codes = pd.factorize(spellings)[0]
        numbers: list[int] = []
        for first in np.unique(codes, return_index=True)[1].tolist():
            try:
                numbers.append(self._symbol(*(column[first] for column in cells)))
            except ContinuousRewardError:
                raise
            except PRMGymError as error:
                self._fail(chunk.index[first], str(error))
        return np.array(numbers, dtype=np.int32)[codes]

    def _symbol(self, labels: str, reward: str, terminated: str) -> int:
        together = labels + reward + terminated
        if not together.strip():
            return NO_STEP
        if UNDECODED in together:
            raise PRMGymError(NOT_UTF8)
        paid = self._rewards.parsed(reward)
        number = self._log.number(parsed_labels(labels), paid, parsed_ending(terminated))
        if number == MAX_DIFFERENT_STEPS:
            raise PRMGymError(f"more different steps than the limit of {MAX_DIFFERENT_STEPS:,}")
        return number

    def _check_order(self, rows: np.ndarray, episodes: np.ndarray, steps: np.ndarray) -> None:
        """Nothing follows an episode's end, and only an episode without steps has a bare row."""
        goes_on = episodes[1:] == episodes[:-1]
        bare = (steps == NO_STEP) & (np.append(goes_on, False) | np.append(False, goes_on))
        if bare.any():
            self._fail(rows[bare].min(), BARE)
        ends = np.array([*(symbol.terminated for symbol in self._log.symbols), False])
        if len(late := np.flatnonzero(goes_on & ends[steps[:-1]])):
            at = late[np.argmin(rows[late + 1])]
            self._fail(
                rows[at + 1],
                f"this episode has already terminated, on line {self._line_of(rows[at])}; "
                "each episode needs a name of its own, and its rows in order",
            )

    def _too_long(self, row: int) -> NoReturn:
        self._fail(row, f"the row has more cells than the header's {self._header.width}")

    def _fail(self, row: int, cause: str) -> NoReturn:
        raise PRMGymError(f"{self.path}, line {self._line_of(row)}: {cause}") from None

    def _line_of(self, row: int) -> int:
        """Where a row begins. pandas does not say, and a quoted cell can hold line ends."""
        line, separator, _, _ = self._header
        with open(self.path, "rb") as file:
            lines = (text[:MAX_LINE] for text in islice(_as_text(file), line, None))
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):  # A cell of many lines is too long for it: it stops there.
                next(islice(rows, row, row), None)
            return line + rows.line_num + 1


def _hashed(names: Any) -> np.ndarray:
    return pd.util.hash_array(np.asarray(names, dtype=object), categorize=False)


def _as_text(file: Any) -> IO[str]:
    # Bytes that are not UTF-8 do no harm in a title or in a column that is not read.
    return io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
