"""What a learning run returns: the machine, and all that is needed to trust it or not."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field
from typing import Literal

from prm_gym.errors import printable
from prm_gym.learning.audit import Audit, audit
from prm_gym.learning.estimate import Evidence, estimate
from prm_gym.learning.statistics import Counts
from prm_gym.machine.labels import Labels
from prm_gym.machine.prm import PRM
from prm_gym.machine.text import as_rules
from prm_gym.machine.traces import Traces

Stop = Literal["converged", "budget", "interrupted", "audit", "unsure"]

MAX_LINES = 3


@dataclass(frozen=True, eq=False)
class Result:
    """A learnt machine and its evidence. `print` it for a report.

    Attributes:
        machine: The machine. It has no accepting states, since rewards do not show them.
        steps: All env steps of this run, on copies of the env and in training too.
        stopped: `converged`; `budget`; `interrupted`; `audit`, if that failed; or `unsure`, if
            the method or the teacher could not settle something.
        reason: The same in a sentence.
        audit: The test of whether the machine's random edges are truly chance.
        own_endings: How many episodes the env itself ended; they count as truncated.
        unseen: The propositions that the env lists, and that never held.
        evidence: The count and interval of each of `machine.edges`.
        visits: How often each (state, labels) pair was seen.
        traces: Every episode, also those that the run was given to go on from.
    """

    machine: PRM
    steps: int
    stopped: Stop
    reason: str = field(repr=False)
    audit: Audit = field(repr=False)
    own_endings: int = field(repr=False)
    unseen: tuple[str, ...] = field(repr=False)
    evidence: tuple[Evidence, ...] = field(repr=False)
    visits: dict[tuple[str, Labels], int] = field(repr=False)
    traces: Traces = field(repr=False)

    @staticmethod
    def of(
        counts: Counts,
        steps: int,
        stopped: Stop,
        reason: str,
        own_endings: int = 0,
        unseen: tuple[str, ...] = (),
    ) -> Result:
        """Make the machine and audit it. A failed audit overrules `converged` and `unsure`."""
        machine, evidence, visits = estimate(counts)
        verdict = audit(counts)
        if not verdict.passed and stopped == "converged":
            reason = "the rewards depend on something that the machine does not capture"
        if not verdict.passed and stopped in ("converged", "unsure"):
            stopped = "audit"
        return Result(
            machine,
            steps,
            stopped,
            reason,
            verdict,
            own_endings,
            unseen,
            evidence,
            visits,
            counts.traces,
        )

    @property
    def converged(self) -> bool:
        """Whether the run stopped because nothing was left to ask, and the audit passed."""
        return self.stopped == "converged"

    @property
    def unknown(self) -> list[tuple[str, Labels]]:
        """The (state, labels) pairs never seen. In `machine` they stay and pay 0."""
        return [pair for pair, count in self.visits.items() if not count]

    def __str__(self) -> str:
        notes = dict(enumerate(map(str, self.evidence)))
        verdict = "Converged" if self.converged else "Not converged"
        lines = [
            f"{verdict} after {self.steps:,} steps: {self.reason}.",
            f"The audit {self.audit}.",
        ]
        if self.own_endings:
            lines.append(
                f"The env itself ended {self.own_endings:,} episodes, at observations that "
                "always do; they count as truncated."
            )
        if not self.machine.edges:
            lines.append("No step paid anything or ended the task: does the env have one?")
        lines += self._gaps()
        remarks = (
            textwrap.fill(printable(line), 100, subsequent_indent="  ", max_lines=MAX_LINES)
            for line in lines
        )
        return "\n".join([as_rules(self.machine, notes), "", *remarks])

    def _gaps(self) -> list[str]:
        by_state: dict[str, list[str]] = {}
        for state, labels in self.unknown:
            by_state.setdefault(state, []).append("{" + ", ".join(sorted(labels)) + "}")
        lines = [f"Never seen in {state}: {' '.join(sets)}" for state, sets in by_state.items()]
        return lines + [f"Never seen at all: {', '.join(self.unseen)}"] * bool(self.unseen)
