"""The rounds of the default learner: fit, ask, and stop when nothing is left to ask."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from operator import attrgetter
from random import Random

import numpy as np

from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.merge.demands import Attempts, Sampling, Separation
from prm_gym.learning.merge.fitting import Fit
from prm_gym.learning.merge.scripts import Board, Inquiry, ScriptedQuery
from prm_gym.learning.merge.walks import Walks
from prm_gym.learning.queries import Query, Teacher
from prm_gym.learning.recorder import OutOfSteps, Recorder
from prm_gym.learning.statistics import Counts

GROWTH = 0.25
FIRST_ROUND = 100
LEAD = 8.0
WALK_SHARE = 0.5
MOVES_PER_EDGE = 10


@dataclass(frozen=True)
class Merge:
    """Learns by state merging and local search, pooling counts by the hypothesis's states.

    Args:
        patience: How many moves of random walks must leave the structure as it is before the
            run may stop. Raise it for rules that only long, exact words bring out.
    """

    patience: int = 1_500

    def rounds(
        self, recorder: Recorder, teacher: Teacher, tolerance: float, rng: np.random.Generator
    ) -> Generator[Hypothesis, None, str | None]:
        """See `Method.rounds`."""
        random = Random(int(rng.integers(2**63)))
        hypothesis, letters = Hypothesis.trivial(), 0
        attempts, calm_moves, calm_rounds = Attempts(), 0, 0
        while True:
            traces = recorder.traces()
            fit = Fit(traces, hypothesis)
            yield (hypothesis := fit.hypothesis)
            calm_rounds += 1
            if fit.grown or len(traces.letters) > letters:
                calm_moves, calm_rounds, letters = 0, 0, len(traces.letters)
            if fit.changed or not calm_rounds:
                attempts = Attempts()
            board = Board(Counts.of(hypothesis, traces), recorder.log)
            moves = self._moves_wanted(board.counts) - calm_moves
            walks = Walks(board, moves, calm_rounds < 2, random)
            # Effort spent on a structure that has only just changed is mostly lost.
            needed = board.counts.samples_needed(tolerance) if calm_rounds else 2
            rivals = fit.rivals(LEAD) if calm_rounds else np.zeros((0, 3))
            demands = (
                Sampling(board, needed, attempts, random),
                Separation(board, rivals, attempts, random),
            )
            if not any(inquiry.pending() for inquiry in (walks, *demands)):
                return None
            attempts.forgive()
            try:
                teacher.answer(_queries(recorder, walks, *demands))
            except (OutOfSteps, KeyboardInterrupt):
                recorder.flush()
                yield Fit(recorder.traces(), hypothesis).hypothesis
                raise
            calm_moves += walks.moves

    def _moves_wanted(self, counts: Counts) -> int:
        # A rule that has not shown itself at all may well be one that is hard to stumble on.
        nothing_found = len(counts.successors) == 1
        return self.patience * (4 if nothing_found else 1) + MOVES_PER_EDGE * counts.edges.size


def _queries(recorder: Recorder, walks: Walks, *demands: Inquiry) -> Iterator[Query]:
    """One round's queries. The inquiries share its steps; walks go on while any other does."""
    quota = max(FIRST_ROUND, int(GROWTH * len(walks.board.counts.traces.steps)))
    last_step = recorder.steps + quota
    for _ in range(10 * quota):  # A teacher may turn queries down without a step.
        pending = [demand for demand in demands if demand.pending()]
        if recorder.steps >= last_step or not (pending or walks.pending()):
            return
        demand = min(pending, key=attrgetter("steps"), default=None)
        share = WALK_SHARE if walks.pending() else WALK_SHARE / 3
        yield ScriptedQuery(demand if demand and share * demand.steps <= walks.steps else walks)
