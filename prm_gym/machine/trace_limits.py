"""How large a trace file may be, and the check of its bytes as they are read."""

import io
import re
from typing import Any

from prm_gym.errors import PRMGymError
from prm_gym.files import PathLike

MAX_LINE = 2**16
MAX_COLUMNS = 1024
MAX_ROWS = 100_000_000
MAX_DIFFERENT_STEPS = 1_000_000

ZERO_BYTE = "not UTF-8 text, since it holds a zero byte; save the file as CSV in UTF-8"


class CheckedStart(io.RawIOBase):
    """The first `size` bytes of a file.

    It refuses what pandas would not: a zero byte, at which pandas cuts a cell short, and a line
    without end, which it would hold in memory whole.
    """

    def __init__(self, file: io.BufferedReader, size: int, path: PathLike) -> None:
        self.file, self.size, self.path = file, size, path
        self._feeds = self._returns = self._line_length = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # No read is longer than a line may be, so only its first line can be too long.
        data = self.file.read(min(len(buffer), MAX_LINE, self.size - self.file.tell()))
        first_end = re.search(rb"[\r\n]|\Z", data)
        assert first_end is not None
        if self._line_length + first_end.start() > MAX_LINE:
            self._fail(f"the line is longer than the limit of {MAX_LINE:,} bytes")
        sound, zero, _ = data.partition(b"\0")
        self._feeds += sound.count(b"\n")
        self._returns += sound.count(b"\r")
        if zero:
            self._fail(ZERO_BYTE)
        after_end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self._line_length = len(data) - after_end + (0 if after_end else self._line_length)
        buffer[: len(data)] = data
        return len(data)

    def _fail(self, cause: str) -> None:
        raise PRMGymError(f"{self.path}, line {max(self._feeds, self._returns) + 1}: {cause}")
