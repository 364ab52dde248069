"""Reading text files, and writing any file so that half of one is never left."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prm_gym.errors import PRMGymError

PathLike = str | os.PathLike[str]


def read_text(path: PathLike, max_bytes: int, error: type[PRMGymError]) -> str:
    """The text of a UTF-8 file, without its BOM and with plain line ends.

    Raises:
        error: If the file is larger than `max_bytes` or is not UTF-8.
    """
    with open(path, "rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise error(f"{path}: the file is larger than the limit of {max_bytes:,} bytes")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as fault:
        line = data.count(b"\n", 0, fault.start) + 1
        raise error(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path to write to, which takes the place of `path` if nothing fails.

    The scratch path keeps the suffix, by which many libraries choose a format.
    """
    target = Path(path).resolve()  # Write through a link, as open() would.
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
    try:
        yield scratch
        with open(scratch, "rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_file(path: PathLike, content: str | bytes) -> None:
    """Write a file atomically; text goes out as UTF-8."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
