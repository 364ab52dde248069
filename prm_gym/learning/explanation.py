"""What passive learning returns: a machine that shows only what was seen, and how often."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import groupby

from prm_gym.errors import printable
from prm_gym.files import PathLike
from prm_gym.learning.estimate import Evidence
from prm_gym.learning.result import Result, Stop
from prm_gym.learning.statistics import Counts
from prm_gym.machine import drawing
from prm_gym.machine.edges import Outcome
from prm_gym.machine.guards import joined, written
from prm_gym.machine.labels import Labels
from prm_gym.machine.text import as_rules

TOLERANCE = 0.05
"""An edge is *thin* if a probability of it may be off by more than this."""


@dataclass(frozen=True, eq=False)
class Explanation(Result):
    """The `Result` of watching a policy. `print` it for a report, or `draw` it.

    `steps` counts the steps explained. `converged` says that the audit passed and no edge is
    thin; it says nothing about what the policy never did, which `unknown` lists.
    """

    @staticmethod
    def of_traces(counts: Counts, names: Iterable[str], interrupted: bool) -> Explanation:
        """Make and audit the machine. Each of `names` that never occurred is unknown everywhere."""
        traces = counts.traces
        unseen = [frozenset([name]) for name in sorted(set(names).difference(*traces.letters))]
        result = Result.of(counts, len(traces.steps), "converged", "the edges are well sampled")
        values = {field.name: getattr(result, field.name) for field in fields(result)}
        states = dict.fromkeys(state for state, _ in result.visits)
        values["visits"] = {(s, x): 0 for s in states for x in unseen} | result.visits
        doubt: tuple[Stop, str] | None = None
        if interrupted:
            doubt = "interrupted", "the run was interrupted"
        elif result.converged and any(map(_is_thin, result.evidence)):
            doubt = "unsure", "some edges were seen too seldom"
        if doubt:
            values["stopped"], values["reason"] = doubt
        return Explanation(**values)

    @property
    def uncertain(self) -> list[Evidence]:
        """The edges whose reward is uncertain: the same state and guard also paid otherwise."""
        return [entry for rule in _rules(self.evidence) if _is_uncertain(rule) for entry in rule]

    @property
    def thin(self) -> list[Evidence]:
        """The edges seen too seldom to know their probability within 0.05."""
        return list(filter(_is_thin, self.evidence))

    def draw(self, path: PathLike) -> None:
        """Write a picture (.svg, .png, .pdf or .dot) with the counts and what was never seen."""
        drawing.save(self.to_dot(), path)

    def to_dot(self) -> str:
        """The picture in DOT. A faint note beside each state lists what is unknown there."""
        notes = {n: f"{e.taken:,} of {e.total:,}" for n, e in enumerate(self.evidence)}
        lines = [drawing.to_dot(self.machine, notes=notes, direction="TB").removesuffix("}\n")]
        faint = f'color="{drawing.FAINT}", fontcolor="{drawing.FAINT}", style=dashed'
        for state, names in self._listed(self._unknown()).items():
            at = self.machine.tables.index[state]
            text = drawing.quoted("unknown:", *textwrap.wrap(names, 30, max_lines=6))
            lines.append(
                f"  {{ rank=same; unknown{at} [label={text}, fontsize=10, {faint}]; "
                f"{at} -> unknown{at} [arrowhead=none, {faint}]; }}\n"
            )
        return "".join([*lines, "}\n"])

    def __str__(self) -> str:
        notes = dict(enumerate(map(str, self.evidence)))
        rules = _rules(self.evidence)
        lines = [
            *(_uncertainty(rule) for rule in rules if _is_uncertain(rule)),
            *(f"Did nothing in {s}: {x}" for s, x in self._listed(self._idle()).items()),
            *(f"Unknown, never seen in {s}: {x}" for s, x in self._listed(self._unknown()).items()),
        ]
        if thin := [_place(rule) for rule in rules if any(map(_is_thin, rule))]:
            lines.append(f"Seen too seldom to be sure: {'; '.join(thin)}.")
        lines.append(f"The audit {self.audit}.")
        cut_short = ", until interrupted" if self.stopped == "interrupted" else ""
        title = f"Seen in {len(self.traces):,} episodes ({self.steps:,} steps){cut_short}:"
        remarks = (textwrap.fill(printable(line), 100, subsequent_indent="  ") for line in lines)
        return "\n".join([title, "", as_rules(self.machine, notes), "", *remarks])

    def _idle(self) -> list[tuple[str, str]]:
        """What was seen and did nothing, which the machine alone cannot tell from the unknown."""
        return [
            (state, f"{_named(labels)} ({count:,})")
            for (state, labels), count in self.visits.items()
            if count and self.machine.outcomes(state, labels) == (Outcome(1.0, state, 0.0),)
        ]

    def _unknown(self) -> list[tuple[str, str]]:
        return sorted((state, _named(labels)) for state, labels in self.unknown)

    def _listed(self, items: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Texts gathered by their state, in the machine's order."""
        texts: dict[str, list[str]] = {state: [] for state in self.machine.states}
        for state, text in items:
            texts[state].append(text)
        return {state: ", ".join(some) for state, some in texts.items() if some}


def _rules(evidence: Iterable[Evidence]) -> list[list[Evidence]]:
    """The edges in groups that share a source and a guard."""
    return [list(rule) for _, rule in groupby(evidence, key=lambda entry: entry.edge[:2])]


def _is_uncertain(rule: list[Evidence]) -> bool:
    return len({entry.edge.reward for entry in rule}) > 1


def _is_thin(entry: Evidence) -> bool:
    return max(abs(end - entry.edge.p) for end in entry.interval) > TOLERANCE


def _place(rule: list[Evidence]) -> str:
    return f"{rule[0].edge.when} in {rule[0].edge.source}"


def _uncertainty(rule: list[Evidence]) -> str:
    shares: dict[float, float] = {}
    for entry in rule:
        shares[entry.edge.reward] = shares.get(entry.edge.reward, 0) + entry.edge.p
    paid = ", ".join(f"{reward:g} in {100 * share:.3g}%" for reward, share in shares.items())
    return f"Uncertain reward: {_place(rule)} paid {paid} of {rule[0].total:,} times."


def _named(labels: Labels) -> str:
    return written(joined("and", sorted(labels))) if labels else "no label"
