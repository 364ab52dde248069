"""Machines that pay for producing a word (Velasquez et al., Definition 8)."""

from collections.abc import Iterable

from prm_gym.errors import LabelError
from prm_gym.machine.edges import Edge
from prm_gym.machine.guards import joined, negated, written
from prm_gym.machine.labels import Labels, as_labels
from prm_gym.machine.prm import PRM

FAILED = "failed"

Word = Iterable[str | Iterable[str]]
"""Letters in order. A letter is a label set; a bare name stands for the set of just that name."""


def as_letters(word: Word) -> tuple[Labels, ...]:
    """Check a word, and freeze its letters.

    >>> as_letters(["coffee", set()])
    (frozenset({'coffee'}), frozenset())
    """
    if isinstance(word, str | set | frozenset) or not isinstance(word, Iterable):
        raise LabelError(f"a word is a list of letters, such as ['a', {{'b', 'c'}}], not {word!r}")
    return tuple(as_labels([letter] if isinstance(letter, str) else letter) for letter in word)


def query_machine(word: Word, strict: bool = False, propositions: Iterable[str] = ()) -> PRM:
    """The machine that pays 1 for each letter of a word in turn, and accepts after the last.

    In state `y3`, three letters have been produced.

    Args:
        word: The letters. A step matches one if its labels are exactly that set.
        strict: Whether any other labelled step leads to the terminal state `failed`.
            Definition 8 ignores such steps. Unlabelled steps never fail a query.
        propositions: Names beyond the word's own. The machine is blind to all others.

    Example:
        >>> machine = query_machine(["coffee", "office"], strict=True, propositions=["mail"])
        >>> machine.sample([{"coffee"}, set(), {"office"}], seed=0)
        [('y1', 1.0), ('y1', 0.0), ('y2', 1.0)]
        >>> machine.sample([{"coffee", "mail"}], seed=0)
        [('failed', 0.0)]
    """
    letters = as_letters(word)
    if not letters:
        raise LabelError("a word needs at least one letter")
    names = sorted(as_labels(propositions).union(*letters))
    states = [f"y{produced}" for produced in range(len(letters) + 1)]
    edges = []
    for source, letter, target in zip(states, letters, states[1:], strict=False):
        exactly = joined("and", (name if name in letter else negated(name) for name in names))
        edges.append(Edge(source, written(exactly), target, reward=1))
        # With one proposition, the letter itself may be the only labelled step there is.
        if strict and len(names) > (len(letter) == 1):
            edges.append(Edge(source, written(joined("or", names)), FAILED))
    failures = [FAILED] * strict
    return PRM(edges, states[0], [states[-1], *failures], [states[-1]], [*states, *failures])
