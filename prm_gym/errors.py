"""The errors that bad input raises, and the wording that they share."""

import difflib
from collections.abc import Iterable
from numbers import Real


class PRMGymError(ValueError):
    """Base of every error that names a fault in the caller's input."""


class MachineError(PRMGymError):
    """A machine, a guard or a machine file is invalid.

    Attributes:
        cause: The message without its place.
        part: The index of the edge at fault, or the name of the argument. File readers
            turn it into a line number.
    """

    def __init__(self, cause: str, part: int | str | None = None) -> None:
        super().__init__(f"edges[{part}]: {cause}" if isinstance(part, int) else cause)
        self.cause = cause
        self.part = part


class MapError(PRMGymError):
    """A map is invalid."""


class LabelError(PRMGymError):
    """Labels are missing or malformed, or a proposition is not one of the env's."""


class UnsolvableError(PRMGymError):
    """No accepting state can be reached from an episode's start."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: its near match, or else the known names.

    >>> suggestion("cofee", ["coffee", "mail"])
    "did you mean 'coffee'?"
    >>> suggestion("tea", ["coffee", "mail"])
    "expected one of 'coffee', 'mail'"
    """
    by_lower_case = {option.lower(): option for option in sorted(known)}
    if near := difflib.get_close_matches(str(name).lower(), by_lower_case, n=1):
        return f"did you mean {by_lower_case[near[0]]!r}?"
    shown = [repr(option) for option in by_lower_case.values()]
    if not shown:
        return "there are none"
    return "expected one of " + ", ".join(shown[:20]) + (", ..." if len(shown) > 20 else "")


def check_choice(what: str, value: object, choices: Iterable[str]) -> None:
    """Refuse an option's value unless it is one of `choices`."""
    choices = list(choices)
    if value not in choices:
        raise PRMGymError(f"unknown {what} {value!r}: {suggestion(value, choices)}")


def check_gamma(gamma: float) -> None:
    """Refuse what is no discount factor."""
    if not isinstance(gamma, Real) or not 0 <= gamma <= 1:
        raise PRMGymError(f"gamma must be between 0 and 1, not {gamma!r}")


def printable(text: str) -> str:
    r"""Users' text with line ends and terminal control characters spelt out.

    >>> print(printable("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
