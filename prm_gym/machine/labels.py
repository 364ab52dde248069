"""Label sets: the propositions that hold on one step."""

from collections.abc import Iterable, Mapping
from typing import Any

from prm_gym.errors import LabelError, suggestion

Labels = frozenset[str]
NO_LABELS: Labels = frozenset()


def as_labels(labels: Any) -> Labels:
    """Check a collection of proposition names, and freeze it.

    >>> as_labels(["coffee"])
    frozenset({'coffee'})
    """
    if isinstance(labels, str):
        raise LabelError(
            f"labels must be a set of names, not the bare string {labels!r}: "
            f"write {{{labels!r}}} for one proposition, or set() for none"
        )
    try:
        # A dict would count its false entries as true.
        if not isinstance(labels, Mapping):
            frozen = frozenset(labels)
            if all(isinstance(name, str) for name in frozen):
                return frozen
    except TypeError:
        pass
    raise LabelError(f"labels must be a set of proposition names (strings), not {labels!r}")


def labels_in(info: Mapping[str, Any]) -> Labels:
    """The labels that a step put in its `info`."""
    if "labels" not in info:
        raise LabelError(
            "the env has no labels: each step must put a set of proposition names in "
            'info["labels"]. LabelWrapper adds them to any env'
        )
    return as_labels(info["labels"])


def check_propositions(used: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a proposition that the env does not have, since its edges would never fire."""
    known = set(known)
    if missing := sorted(set(used) - known):
        raise LabelError(
            f"the env has no proposition {missing[0]!r}: {suggestion(missing[0], known)}"
        )
