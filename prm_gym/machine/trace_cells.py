"""The cells of a trace file: how a step's labels, reward and ending are spelt."""

import ast
import json
import math
import re
import warnings

from prm_gym.errors import PRMGymError
from prm_gym.machine.labels import Labels

# As loggers write them, and spreadsheets in English, German, French and Spanish.
TRUE = {"1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero"}
FALSE = {"0", "false", "f", "no", "n", "falsch", "faux", "falso"}

UNDECODED = "\N{REPLACEMENT CHARACTER}"
"""What reading makes of bytes that are not UTF-8."""

# Names that no spreadsheet takes for a formula, a number or a truth value.
_PLAIN = re.compile(r"(?!(?i:true|false)$)[^\W\d]\w*")
_COLLECTION = re.compile(r"(?:frozen)?set\(\{?(.*?)\}?\)|\{(.*)\}|\[(.*)\]|\((.*)\)", re.DOTALL)
_NAME = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,;|]+""")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<mark>[.,'\s])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?"
)


def written_labels(labels: Labels) -> str:
    """The names with spaces between. Quotes keep a name whole, and keep it text in a spreadsheet.

    >>> print(written_labels(frozenset({"coffee", "=1+1", "wet floor"})))
    "=1+1" coffee "wet floor"
    """
    return " ".join(name if _PLAIN.fullmatch(name) else _quoted(name) for name in sorted(labels))


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=not name.isprintable() or UNDECODED in name)


def parsed_labels(cell: str) -> Labels:
    """The names in a cell, as we write them or as a logger prints a set or a list.

    >>> parsed_labels("a b") == parsed_labels("a; b") == parsed_labels("frozenset({'a', 'b'})")
    True
    """
    text = cell.strip()
    if collection := _COLLECTION.fullmatch(text):
        text = "".join(collection.groups(""))
    try:
        names = frozenset(_unquoted(name[0]) for name in _NAME.finditer(text))
        "".join(names).encode()  # An escape can spell half a character, which no file can hold.
    except (SyntaxError, ValueError):
        raise PRMGymError(f"the labels {cell!r} have a broken quote or escape") from None
    return names


def _unquoted(name: str) -> str:
    if name[0] == "'":
        # Spreadsheets mark text that looks like a formula with one apostrophe before it.
        if re.fullmatch(r"'[=+@-][^']*", name):
            return name[1:]
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(name))
    return json.loads(name) if name[0] == '"' else name


class RewardColumn:
    """Reads one file's rewards: numbers with a decimal point or comma, and grouped digits.

    >>> column = RewardColumn(separator=";")
    >>> [column.parsed(cell) for cell in ("-0,01", "1e3", "1.500,5")]
    [-0.01, 1000.0, 1500.5]
    """

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._has_decimal_comma = False
        self._may_be_grouped: str | None = None

    def parsed(self, cell: str) -> float:
        """The number in a cell. One that could mean two things, such as 1,500, is refused."""
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        if _THOUSANDS.fullmatch(text):
            if "." in text:
                self._may_be_grouped = text
            elif self._separator != ";":
                raise _ambiguous(text, "")
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped["mark"], "")
        self._has_decimal_comma |= "," in text
        if self._has_decimal_comma and self._may_be_grouped:
            raise _ambiguous(self._may_be_grouped, " in a file with decimal commas")
        try:
            if "_" not in text and math.isfinite(reward := float(text.replace(",", "."))):
                return reward
        except ValueError:
            pass
        raise PRMGymError(f"the reward must be a finite number such as -0.5, not {cell!r}")


def _ambiguous(text: str, where: str) -> PRMGymError:
    whole = text[:-4] + text[-3:]
    fraction = text.replace(".", ",") if where else text.replace(",", ".")
    return PRMGymError(f"the reward {text!r} is ambiguous{where}: write {whole} or {fraction}")


def parsed_ending(cell: str) -> bool:
    """Whether a step terminated its episode.

    >>> [parsed_ending(cell) for cell in ("TRUE", "1.0", "no")]
    [True, True, False]
    """
    word = re.sub(r"[.,]0+$", "", cell.strip().lower())
    if word not in TRUE and word not in FALSE:
        raise PRMGymError(f"terminated must be 1 or 0 (or true or false), not {cell!r}")
    return word in TRUE
