"""Guards: Boolean formulas over propositions, their grammar and their meaning.

A formula is `True`, `False`, a proposition's name, or a tuple of an operator
(`"not"`, `"and"`, `"or"`) and its operands.
"""

import json
import re
from collections.abc import Hashable, Iterable, Mapping, Set
from functools import lru_cache
from typing import Any, NoReturn

from prm_gym.errors import MachineError

Formula = bool | str | tuple[Any, ...]

MAX_NESTING = 100
MAX_GUARD_LENGTH = 100_000

_BARE_NAME = re.compile(r"\w[\w.:-]*")
_TOKEN = re.compile(rf"""{_BARE_NAME.pattern}|"(?:[^"\\]|\\.)*"|'[^']*'|&&|\|\||\S""")
_SYMBOLS = {"!": "not", "~": "not", "&": "and", "&&": "and", "|": "or", "||": "or"}
_KEYWORDS = {"not", "and", "or", "true", "false"}


@lru_cache(maxsize=4096)
def parse(text: str) -> Formula:
    """Read a guard. A name that is not a plain word goes in quotes.

    >>> parse("coffee & !'wet floor'")
    ('and', 'coffee', ('not', 'wet floor'))
    """
    if len(text) > MAX_GUARD_LENGTH:
        raise MachineError(f"a guard is longer than the limit of {MAX_GUARD_LENGTH:,} characters")
    return _Parser(text).whole()


class _Parser:
    """Recursive descent; `not` binds tightest, then `and`, then `or`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_TOKEN.finditer(text))[::-1]

    def whole(self) -> Formula:
        formula = self.either(0)
        if self.tokens:
            self.fail("'and' or 'or'")
        return formula

    def either(self, depth: int) -> Formula:
        operands = [self.both(depth)]
        while self.take("or"):
            operands.append(self.both(depth))
        return joined("or", operands)

    def both(self, depth: int) -> Formula:
        operands = [self.operand(depth)]
        while self.take("and"):
            operands.append(self.operand(depth))
        return joined("and", operands)

    def operand(self, depth: int) -> Formula:
        if depth > MAX_NESTING:
            raise MachineError(f"a guard is nested deeper than the limit of {MAX_NESTING}")
        if self.take("not"):
            return negated(self.operand(depth + 1))
        if self.take("("):
            inner = self.either(depth + 1)
            if not self.take(")"):
                self.fail("')'")
            return inner
        if self.take("true"):
            return True
        if self.take("false"):
            return False
        return self.name()

    def name(self) -> str:
        token = self.tokens[-1].group() if self.tokens else ""
        if len(token) > 1 and token[0] == "'":
            name = token[1:-1]
        elif len(token) > 1 and token[0] == '"':
            try:
                name = json.loads(token, strict=False)
            except ValueError:
                self.fail("a quoted name with valid escapes")
        elif _is_bare(token):
            name = token
        else:
            self.fail("a proposition")
        self.tokens.pop()
        return name

    def take(self, word: str) -> bool:
        if self.tokens:
            token = self.tokens[-1].group()
            if _SYMBOLS.get(token, token.lower()) == word:
                self.tokens.pop()
                return True
        return False

    def fail(self, expected: str) -> NoReturn:
        found = "it ends"
        if self.tokens:
            found = f"column {self.tokens[-1].start() + 1} has {self.tokens[-1].group()[:40]!r}"
        raise MachineError(
            f"cannot parse the guard {self.text[:200]!r}: expected {expected}, but {found}"
        )


def _is_bare(name: str) -> bool:
    return bool(_BARE_NAME.fullmatch(name)) and name.lower() not in _KEYWORDS


def negated(formula: Formula) -> Formula:
    """The formula that holds where `formula` does not."""
    if isinstance(formula, bool):
        return not formula
    if isinstance(formula, tuple) and formula[0] == "not":
        return formula[1]
    return ("not", formula)


def joined(operator: str, operands: Iterable[Formula]) -> Formula:
    """The `"and"` or `"or"` of formulas, flat and without constants or repeats."""
    deciding = operator == "or"
    kept: dict[Formula, None] = {}
    for operand in operands:
        if operand is deciding:
            return deciding
        if isinstance(operand, tuple) and operand[0] == operator:
            kept.update(dict.fromkeys(operand[1:]))
        elif not isinstance(operand, bool):
            kept[operand] = None
    if len(kept) > 1:
        return (operator, *kept)
    return next(iter(kept), not deciding)


def holds(formula: Formula, labels: Set[str]) -> bool:
    """Whether a formula is true when exactly the propositions in `labels` are."""
    if isinstance(formula, str):
        return formula in labels
    if isinstance(formula, bool):
        return formula
    if formula[0] == "not":
        return not holds(formula[1], labels)
    deciding = formula[0] == "or"
    for operand in formula[1:]:
        if holds(operand, labels) is deciding:
            return deciding
    return not deciding


def substituted(formula: Formula, values: Mapping[str, Formula]) -> Formula:
    """The formula with some propositions replaced by truth values or other formulas."""
    if isinstance(formula, str):
        return values.get(formula, formula)
    if isinstance(formula, bool):
        return formula
    if formula[0] == "not":
        return negated(substituted(formula[1], values))
    return joined(formula[0], (substituted(operand, values) for operand in formula[1:]))


def names(formula: Formula) -> list[str]:
    """The propositions that a formula mentions, from left to right."""
    if isinstance(formula, tuple):
        return [name for operand in formula[1:] for name in names(operand)]
    return [formula] if isinstance(formula, str) else []


def unordered(formula: Formula) -> Hashable:
    """A key that is equal for formulas that differ only in the order of their operands."""
    if isinstance(formula, tuple):
        return formula[0], frozenset(map(unordered, formula[1:]))
    return formula


def written(formula: Formula) -> str:
    """The guard that `parse` reads as this formula.

    >>> print(written(parse("!(a|b) & 'wet floor'")))
    not (a or b) and "wet floor"
    """
    if isinstance(formula, bool):
        return str(formula).lower()
    if isinstance(formula, str):
        return formula if _is_bare(formula) else json.dumps(formula, ensure_ascii=False)
    operator, *operands = formula
    looser = {"not": ("and", "or"), "and": ("or",), "or": ()}[operator]
    parts = [
        f"({written(part)})" if isinstance(part, tuple) and part[0] in looser else written(part)
        for part in operands
    ]
    return f"not {parts[0]}" if operator == "not" else f" {operator} ".join(parts)
