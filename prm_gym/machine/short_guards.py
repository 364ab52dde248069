"""Short guards that tell some label sets from others."""

from collections.abc import Sequence

from prm_gym.machine.guards import Formula, holds, joined, negated
from prm_gym.machine.labels import Labels


def short_guard(wanted: Sequence[Labels], others: Sequence[Labels]) -> Formula:
    """A guard that holds on each of `wanted` and on none of `others`, found greedily.

    >>> a, ab, b = frozenset("a"), frozenset("ab"), frozenset("b")
    >>> short_guard([a, ab], [b]), short_guard([a], [ab, b])
    ('a', ('and', 'a', ('not', 'b')))
    """
    terms: list[Formula] = []
    for labels in sorted(wanted, key=lambda labels: (len(labels), sorted(labels))):
        if not any(holds(term, labels) for term in terms):
            terms.append(_term(labels, wanted, others))
    return joined("or", terms)


def _term(labels: Labels, wanted: Sequence[Labels], others: Sequence[Labels]) -> Formula:
    """A conjunction that holds on `labels` and on none of `others`."""
    present: list[str] = []
    absent: list[str] = []
    # A labelled step's guard names one of its labels even where it need not.
    while others or (labels and not present):
        names = labels.union(*others) if present or not labels else labels

        def merit(name: str, others: Sequence[Labels] = others) -> tuple[int, bool, int]:
            here = name in labels
            ruled_out = sum((name in other) != here for other in others)
            return ruled_out, here, sum((name in letter) == here for letter in wanted)

        name = max(sorted(names), key=merit)
        (present if name in labels else absent).append(name)
        others = [other for other in others if (name in other) == (name in labels)]
    return joined("and", [*sorted(present), negated(joined("or", sorted(absent)))])
