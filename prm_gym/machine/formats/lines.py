"""Errors that name a line of a machine file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from prm_gym.errors import MachineError


def fault(line: int, cause: str) -> MachineError:
    """An error at a line, counted from 1."""
    return MachineError(f"line {line}: {cause}")


@contextmanager
def located(lines: Mapping[int | str | None, int]) -> Iterator[None]:
    """Give validation errors the line on which the part at fault was written."""
    try:
        yield
    except MachineError as error:
        raise fault(lines.get(error.part, 1), error.cause) from None
