"""Machine files. The suffix chooses the format."""

import re
from pathlib import Path

from prm_gym.errors import MachineError
from prm_gym.files import PathLike, read_text, write_file
from prm_gym.machine.formats import icarte, native
from prm_gym.machine.formats.size import MAX_FILE_BYTES
from prm_gym.machine.prm import PRM

READERS = {
    ".yaml": native.from_yaml,
    ".yml": native.from_yaml,
    ".json": native.from_json,
    ".txt": icarte.from_text,
}
WRITERS = {".yaml": native.to_yaml, ".yml": native.to_yaml, ".json": native.to_json}

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def load(path: PathLike) -> PRM:
    """Read a machine; an error names the file and the line."""
    reader = READERS.get(Path(path).suffix.lower())
    if reader is None:
        raise MachineError(f"{path}: a machine file's name ends in {', '.join(READERS)}")
    text = read_text(path, MAX_FILE_BYTES, MachineError)
    try:
        return reader(text)
    except MachineError as error:
        raise MachineError(f"{path}, {error}") from None


def save(machine: PRM, path: PathLike) -> None:
    """Write a machine so that `load` gives an equal one."""
    writer = WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise MachineError(f"{path}: a machine is saved as {', '.join(WRITERS)}")
    for name in (*machine.states, *(edge.when for edge in machine.edges)):
        if _SURROGATE.search(name):
            raise MachineError(f"{path}: {name!r} has a lone surrogate, which UTF-8 cannot hold")
    content = writer(machine).encode()
    if len(content) > MAX_FILE_BYTES:
        raise MachineError(f"{path}: the file would pass the limit of {MAX_FILE_BYTES:,} bytes")
    write_file(path, content)
