"""The rounds of the default learner: fit, ask, and stop when nothing is left to ask."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from numbers import Integral
from operator import attrgetter
from random import Random

import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.learning.audit import audit
from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.merge.demands import Attempts, Sampling, Separation
from prm_gym.learning.merge.fitting import Fit
from prm_gym.learning.merge.influences import Influences
from prm_gym.learning.merge.replays import Replays
from prm_gym.learning.merge.scripts import Board, Inquiry, ScriptedQuery
from prm_gym.learning.merge.walks import Patience, Walks
from prm_gym.learning.queries import Query, Teacher
from prm_gym.learning.recorder import OutOfSteps, Recorder
from prm_gym.learning.statistics import Counts
from prm_gym.machine.traces import TraceLog

# A round's steps: a share of those so far, and more while the structure is taking shape.
FIRST_ROUND = 100
EARLY_ROUND = 1_500
GROWTH = 0.22

LEAD = 8.0
"""The nats by which each successor must beat every rival in the end."""

EARLY_LEAD = 2.0
"""The same while walks go on, since they settle most doubts at no cost."""

SUSPICION = 0.3
"""The nats by which a split must fit better, to be worth testing."""

LATE_WALK_SHARE = 0.1
"""The steps of walks for each step of a demand, once patience has run out."""

MAX_IDLE_ROUNDS = 20
"""The rounds in a row in which the teacher may take no step at all."""

# A structure goes on trial if the audit's p-value is below SUSPECT, when it is finished or
# its random edges have AMPLE / tolerance^2 samples. The trial multiplies those by TRIAL.
SUSPECT = 0.05
AMPLE = 5.0
TRIAL = 3.0


@dataclass(frozen=True)
class Merge:
    """Learns by state merging and local search, pooling counts by the hypothesis's states.

    Args:
        patience: How many moves of random walks, at least, must add nothing to the structure
            before the run may stop. Raise it for rules that only long, exact words bring out.
    """

    patience: int = 1_000

    def __post_init__(self) -> None:
        if not (isinstance(self.patience, Integral) and self.patience >= 0):
            raise PRMGymError(f"patience must be a whole number from 0 up, not {self.patience!r}")

    def rounds(
        self, recorder: Recorder, teacher: Teacher, tolerance: float, rng: np.random.Generator
    ) -> Generator[Hypothesis, None, str | None]:
        """See `Method.rounds`."""
        random = Random(int(rng.integers(2**63)))
        learner = _Learner(recorder, teacher, self.patience, tolerance, random)
        try:
            return (yield from learner.rounds())
        except (OutOfSteps, KeyboardInterrupt):
            recorder.flush()
            yield learner.refit(thorough=True)
            raise


class _Learner:
    """What one run carries from round to round.

    Attributes:
        calm_rounds: The rounds since the structure last grew.
        cleared: Whether the structure has passed a trial.
    """

    def __init__(
        self, recorder: Recorder, teacher: Teacher, patience: int, tolerance: float, random: Random
    ) -> None:
        self.recorder, self.teacher = recorder, teacher
        self.tolerance, self.random = tolerance, random
        self.hypothesis = Hypothesis.trivial()
        self.patience = Patience(patience, recorder.steps)
        self.attempts = Attempts()
        self.calm_rounds = 0
        self.cleared = False
        self.board = Board(Counts.of(self.hypothesis, TraceLog().traces()), recorder.log)

    def rounds(self) -> Generator[Hypothesis, None, str | None]:
        """See `Method.rounds`."""
        thorough, idle_rounds = True, 0
        while idle_rounds < MAX_IDLE_ROUNDS:
            yield self.refit(thorough)
            before, (walks, demands) = self.recorder.steps, self.inquiries()
            finished = not any(inquiry.pending() for inquiry in (walks, *demands))
            if finished and (self.fit.changed or not thorough):
                thorough = True  # The last word belongs to a full search that changes nothing.
            elif (finished or self._has_ample_data()) and self._suspect():
                tried = self.hypothesis
                if self._fails_trial() and self._stays_suspect():
                    yield tried
                    return "more data did not explain the rewards"
            elif finished:
                return self.patience.doubt()
            else:
                thorough = self.calm_rounds % 3 == 0
                self.teacher.answer(self.queries(walks, demands))
            idle_rounds = 0 if self.recorder.steps > before else idle_rounds + 1
        return "the teacher turned down every query"

    def refit(self, thorough: bool) -> Hypothesis:
        """Fit the traces so far, and forget what was known of a structure that has changed."""
        traces, earlier = self.recorder.traces(), self.board
        self.fit = Fit(traces, self.hypothesis, thorough)
        self.hypothesis = self.fit.hypothesis
        self.board = Board(Counts.of(self.hypothesis, traces), self.recorder.log)
        if self.fit.grown or len(traces.letters) > len(earlier.letters):
            self.calm_rounds, self.patience = 0, Patience(self.patience.least, len(traces.steps))
        else:
            self.calm_rounds += 1
            self.board.inherit(earlier)
        if self.fit.changed or not self.calm_rounds:
            self.attempts, self.cleared = Attempts(), False
        return self.hypothesis

    def _has_ample_data(self) -> bool:
        """Whether the random edges have far more samples than their probabilities need."""
        samples = self.board.counts.edges[self.board.counts.mixed]
        return len(samples) > 0 and samples.mean() * self.tolerance**2 > AMPLE

    def _suspect(self) -> bool:
        return not self.cleared and audit(self.board.counts).p_value < SUSPECT

    def _stays_suspect(self) -> bool:
        """Whether the best structure for all the data, a trial's included, is suspect as well."""
        self.refit(thorough=True)
        return self._suspect()

    def _fails_trial(self) -> bool:
        """Hold the structure still, take its random edges many times more, and audit it.

        A structure that is free to grow bends to a hidden state nearly as fast as the audit
        can find it out, and never stops growing.
        """
        counts = self.board.counts
        needed = TRIAL * counts.edges * counts.mixed
        sampling = Sampling(self.board, needed, Attempts(), self.random)
        most = TRIAL * len(counts.traces.steps)
        going_on = iter(lambda: sampling.steps < most and sampling.pending(), False)
        self.teacher.answer(ScriptedQuery(sampling) for _ in going_on)
        self.cleared = audit(Counts.of(self.hypothesis, self.recorder.traces())).passed
        return not self.cleared

    def inquiries(self) -> tuple[Walks, list[Inquiry]]:
        """This round's sources of queries: the walks, and the demands for particular edges."""
        board, attempts, random = self.board, self.attempts, self.random
        replays = Replays(board, attempts.replays, random)
        walks = Walks(board, replays, self.patience, self.calm_rounds < 2, random)
        if not self.calm_rounds:  # Effort spent on a structure that has only just grown is lost.
            return walks, [Sampling(board, np.full(board.counts.edges.shape, 2), attempts, random)]
        # An idle edge costs a step or two, not an episode, so it gets half as many again.
        needed = board.counts.samples_needed(self.tolerance) * np.where(board.counts.idle, 1.5, 1)
        lead = EARLY_LEAD if self.patience.lasts(board.counts) else LEAD
        doubts = [*self.fit.rivals(lead).tolist(), *self.fit.suspects(SUSPICION).tolist()]
        demands = [
            Sampling(board, needed, attempts, random),
            Separation(board, doubts, attempts, random),
        ]
        if not walks.pending():  # Until then, walks and detours do the same work for nothing.
            demands.append(Influences(board, self.tolerance, attempts, random))
        return walks, demands

    def queries(self, walks: Walks, demands: list[Inquiry]) -> Iterator[Query]:
        """One round's queries. The inquiries share its steps; walks go on while any other does."""
        self.attempts.forgive()
        steps = len(walks.board.counts.traces.steps)
        early = min(steps // 2, EARLY_ROUND) if self.calm_rounds < 2 else 0
        quota = max(FIRST_ROUND, early, int(GROWTH * steps))
        last_step = self.recorder.steps + quota
        for _ in range(10 * quota):  # A teacher may turn queries down without a step.
            pending, walking = [demand for demand in demands if demand.pending()], walks.pending()
            if self.recorder.steps >= last_step or not (pending or walking):
                return
            demand = min(pending, key=attrgetter("steps"), default=None)
            share = 1 if walking else LATE_WALK_SHARE
            yield ScriptedQuery(demand if demand and share * demand.steps <= walks.steps else walks)
