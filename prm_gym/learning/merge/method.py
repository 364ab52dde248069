"""The rounds of the default learner: fit, ask, and stop when nothing is left to ask."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from random import Random

import numpy as np

from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.merge.demands import Attempts, Sampling, Separation
from prm_gym.learning.merge.fitting import Fit
from prm_gym.learning.merge.scripts import Board, ScriptedQuery
from prm_gym.learning.merge.walks import Walks
from prm_gym.learning.queries import Query, Teacher
from prm_gym.learning.recorder import OutOfSteps, Recorder
from prm_gym.learning.statistics import Counts

GROWTH = 0.25
FIRST_ROUND = 100
LEAD = 8.0
WALK_SHARE = 0.3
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
        attempts, calm_moves = Attempts(), 0
        while True:
            traces = recorder.traces()
            fit = Fit(traces, hypothesis)
            yield (hypothesis := fit.hypothesis)
            if fit.changed or len(traces.letters) > letters:
                attempts, calm_moves, letters = Attempts(), 0, len(traces.letters)
            counts = Counts.of(hypothesis, traces)
            needed = counts.samples_needed(tolerance)
            board = Board(counts, recorder.log)
            walks = Walks(board, random)
            sampling = Sampling(
                board, np.minimum(needed, 3) if fit.changed else needed, attempts, random
            )
            separation = Separation(board, fit.rivals(LEAD), attempts, random)
            moves_left = self.patience + MOVES_PER_EDGE * counts.edges.size - calm_moves
            if hypothesis.size == 1:
                moves_left += 3 * self.patience
            if moves_left <= 0 and not sampling.pending() and not separation.pending():
                return None
            attempts.forgive()
            try:
                teacher.answer(_queries(recorder, board, walks, separation, sampling, moves_left))
            except (OutOfSteps, KeyboardInterrupt):
                recorder.flush()
                yield Fit(recorder.traces(), hypothesis).hypothesis
                raise
            calm_moves += walks.moves


def _queries(
    recorder: Recorder,
    board: Board,
    walks: Walks,
    separation: Separation,
    sampling: Sampling,
    moves_left: int,
) -> Iterator[Query]:
    start = recorder.steps
    quota = max(FIRST_ROUND, int(GROWTH * len(board.counts.traces.steps)))
    for _ in range(quota):
        if recorder.steps - start >= WALK_SHARE * quota:
            break
        yield ScriptedQuery(board, walks.script)
    while separation.pending() and recorder.steps - start < 0.7 * quota:
        yield ScriptedQuery(board, separation.script)
    while sampling.pending() and recorder.steps - start < quota:
        yield ScriptedQuery(board, sampling.script)
    for _ in range(quota):
        if walks.moves >= moves_left or recorder.steps - start >= quota:
            break
        yield ScriptedQuery(board, walks.script)
