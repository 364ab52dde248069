"""`learn_machine`: one run of a method and a teacher on an env."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from os import PathLike
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.learning.audit import named
from prm_gym.learning.choices import chosen_method, started_teacher
from prm_gym.learning.estimate import estimate
from prm_gym.learning.hypothesis import Hypothesis, Method
from prm_gym.learning.merge.fitting import Fit
from prm_gym.learning.queries import Teacher
from prm_gym.learning.recorder import OutOfSteps, Recorder
from prm_gym.learning.result import Result, Stop
from prm_gym.learning.statistics import Counts
from prm_gym.machine.prm import PRM
from prm_gym.machine.traces import Bins, Traces

MAX_STEPS = 2_000_000


class Progress(NamedTuple):
    """A run so far: its steps, and its latest hypothesis with the counts."""

    steps: int
    counts: Counts

    @property
    def states(self) -> int:
        """The hypothesis's number of states, not counting the end."""
        return len(self.counts.successors)

    @property
    def machine(self) -> PRM:
        """The machine as it stands."""
        return estimate(self.counts).machine


def learn_machine(
    env: gym.Env | Callable[[], gym.Env],
    method: str | Method = "merge",
    teacher: str | Teacher | None = None,
    *,
    max_steps: int = MAX_STEPS,
    seed: int | None = None,
    tolerance: float = 0.05,
    bins: Bins = None,
    propositions: Iterable[str] | None = None,
    traces: Traces | str | PathLike[str] | Iterable[Iterable[Sequence[Any]]] | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Result:
    """Learn the machine behind an env's rewards, from `reset`, `step` and `info["labels"]`.

    Ctrl-C ends the run early, and returns what is known.

    Args:
        env: The env, or a function that makes one.
        method: `"merge"`, `"lstar"`, or a `Method` such as `Merge(patience=10_000)`.
        teacher: A `Teacher`, or `"planning"`, `"q-learning"` or an SB3 algorithm's name. By
            default "planning", or DQN, SAC or PPO where that cannot map the env.
        max_steps: The most env steps to take, on copies of the env and in training too.
        seed: Makes the run repeatable.
        tolerance: How far off a probability may be. Outcomes rarer than this may be missed.
        bins: Round each reward to a multiple of this number, or to the nearest of these values.
        propositions: Look only at these, and ignore other labels.
        traces: Episodes to go on from: an earlier `result.traces`, or a file of them.
        progress: Called after each round, and every few thousand steps.

    Raises:
        ContinuousRewardError: If the rewards take too many values, and need `bins`.

    Example:
        >>> result = learn_machine(gym.make("prm_gym:ProbOffice-v0"), seed=0)
        >>> result.converged, result.machine.states
        (True, ('q0', 'q1', 'end'))
        >>> paid = result.machine.probability([{"coffee"}, {"office"}], [0, 1])
        >>> abs(paid - 0.9) < 0.05
        True
    """
    if not (isinstance(max_steps, Real) and max_steps >= 1):
        raise PRMGymError(f"max_steps must be at least 1, not {max_steps!r}")
    if not (isinstance(tolerance, Real) and 0 < tolerance < 1):
        raise PRMGymError(f"the tolerance must be between 0 and 1, not {tolerance!r}")
    if not (seed is None or (isinstance(seed, Integral) and seed >= 0)):
        raise PRMGymError(f"the seed must be a whole number from 0 up, not {seed!r}")
    if not isinstance(traces, Iterable | PathLike | None):
        raise PRMGymError(f"traces are a list of episodes or the path of a file, not {traces!r}")
    learner = chosen_method(method)
    earlier = Traces.load(traces, bins) if isinstance(traces, str | PathLike) else traces
    earlier = Traces.from_episodes(() if earlier is None else earlier, bins)
    # With the same seed, a run that goes on must not repeat the draws behind its old traces.
    rng = np.random.default_rng(None if seed is None else [seed, len(earlier.steps)])
    recorder = Recorder(env, int(min(max_steps, 2**62)), rng, bins, propositions)
    try:
        recorder.add(earlier)
        run = _Run(recorder, tolerance, progress)
        stopped, reason = run.until_stopped(learner, teacher, rng)
    finally:
        recorder.close()
    own_endings = len(recorder.endings.own(recorder.log.traces()))
    return Result.of(run.counts(), recorder.steps, stopped, reason, own_endings, recorder.unseen)


class _Run:
    """Drives a method, and holds its latest hypothesis however the run ends."""

    def __init__(
        self, recorder: Recorder, tolerance: float, progress: Callable[[Progress], object] | None
    ) -> None:
        self.recorder, self.tolerance, self.progress = recorder, tolerance, progress
        self.hypothesis = Hypothesis.trivial()
        recorder.heartbeat = self._report

    def counts(self) -> Counts:
        return Counts.of(self.hypothesis, self.recorder.traces())

    def until_stopped(
        self, method: Method, choice: str | Teacher | None, rng: np.random.Generator
    ) -> tuple[Stop, str]:
        try:
            teacher = started_teacher(choice, self.recorder, rng)
            rounds = method.rounds(self.recorder, teacher, self.tolerance, rng)
            while not (fault := self._review(next(rounds))):
                pass
            return "unsure", fault
        except StopIteration as stop:
            if doubt := stop.value or self._doubt():
                return "unsure", doubt
            return "converged", "nothing was left to ask"
        except OutOfSteps:
            self._salvage()
            return "budget", "the budget of steps ran out"
        except KeyboardInterrupt:
            self._salvage()
            return "interrupted", "the run was interrupted"

    def _review(self, hypothesis: Hypothesis) -> str | None:
        """Take in a round's hypothesis, and say why no more rounds could help, if that is so."""
        self.hypothesis, recorder = hypothesis, self.recorder
        recorder.endings.review(Counts.of(hypothesis, recorder.log.traces()))
        recorder.counts = self.counts()
        self._report()
        if (letter := recorder.omissions.review(recorder.counts)) is None:
            return None
        return (
            f"what {named(letter)} pays follows from the observation and the action, not from "
            "the labels: give those steps labels of their own"
        )

    def _report(self) -> None:
        if self.progress:
            self.progress(Progress(self.recorder.steps, self.recorder.counts or self.counts()))

    def _doubt(self) -> str | None:
        """Why a method that has finished should not be believed, if there is a reason."""
        counts = self.counts()
        if not len(counts.traces.steps):
            return "the teacher took no steps that count"
        if len(counts.traces.letters) == self.hypothesis.size == 1:
            return "no step had any labels"
        if prizes := self.recorder.endings.prizes(self.recorder.log.traces()):
            return f"some episodes ended with a reward of {max(prizes):g} on a step without labels"
        if thin := np.count_nonzero(counts.thin(self.tolerance)):
            return f"the teacher took {thin} of the edges too seldom for the tolerance"
        return None

    def _salvage(self) -> None:
        """Make what can be made of the traces, if the run ended before the method's first round."""
        self.recorder.flush()
        if not self.hypothesis.successors.size:
            self.hypothesis = Fit(self.recorder.traces()).hypothesis
