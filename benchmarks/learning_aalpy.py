"""Steps and time to the first correct machine, for the default learner and for AALpy.

AALpy cannot steer through a grid, so both get an env whose actions are the letters. Time spent
on judging hypotheses is left out for both.
"""

import random
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple
from unittest import mock

from aalpy import SUL, RandomWalkEqOracle, run_stochastic_Lstar
from aalpy.learning_algs.stochastic.SamplingBasedObservationTable import (
    SamplingBasedObservationTable as Table,
)

from benchmarks.learning_judge import fault_on_letters
from benchmarks.learning_worlds import LetterEnv
from prm_gym import PRM, Edge, learn_machine

NEVER = float("inf")
ENDED = "ended"
WALK_STEPS = 2_000


class Cost(NamedTuple):
    """What it took to reach a correct machine; infinite if none was reached."""

    steps: float
    seconds: float


class _Stop(Exception):
    pass


@contextmanager
def _until_stopped(seconds: float) -> Iterator[None]:
    """End a run at the referee's word, or after this much processor time without a hypothesis."""

    def stop(*_):
        raise _Stop

    earlier = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        with suppress(_Stop):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)


class _Referee:
    """Judges each hypothesis off the clock, and stops the run at the first correct one."""

    def __init__(self, env: LetterEnv, max_seconds: float) -> None:
        self.env, self.max_seconds = env, max_seconds
        self.cost = Cost(NEVER, NEVER)
        self.began = time.process_time()

    def judge(self, steps, make_machine) -> None:
        now = time.process_time()
        if fault_on_letters(self.env.task, make_machine(), self.env.letters) is None:
            self.cost = Cost(steps, now - self.began)
            raise _Stop
        if now - self.began > self.max_seconds:
            raise _Stop
        self.began += time.process_time() - now


def ours(env: LetterEnv, seed: int, max_seconds: float) -> Cost:
    """The default learner, with its defaults."""
    referee = _Referee(env, max_seconds)
    with suppress(_Stop):
        learn_machine(
            env, seed=seed, progress=lambda now: referee.judge(now.steps, lambda: now.machine)
        )
    return referee.cost


class _System(SUL):
    """The env as AALpy sees it. Steps after an episode's end are free."""

    def __init__(self, env: LetterEnv) -> None:
        super().__init__()
        self.env, self.env_steps, self.ended = env, 0, False

    def pre(self):
        self.env.reset()
        self.ended = False

    def post(self):
        pass

    def step(self, letter):
        if self.ended:
            return ENDED
        self.env_steps += 1
        _, reward, self.ended, _, _ = self.env.step(letter)
        return reward, self.ended


def aalpy(env: LetterEnv, seed: int, max_seconds: float, reset: float) -> Cost:
    """AALpy's stochastic L*, with no stop of its own. Its walks restart with chance `reset`."""
    random.seed(seed)
    env.reset(seed=seed)
    system, inputs = _System(env), list(range(len(env.letters)))
    referee, generate = _Referee(env, max_seconds), Table.generate_hypothesis

    def judged(table):
        hypothesis = generate(table)
        referee.judge(system.env_steps, lambda: _as_machine(hypothesis, env.letters))
        return hypothesis

    with _until_stopped(1.2 * max_seconds), mock.patch.object(Table, "generate_hypothesis", judged):
        run_stochastic_Lstar(
            inputs,
            system,
            RandomWalkEqOracle(inputs, system, WALK_STEPS, True, reset),
            automaton_type="smm",
            strategy="chi2",
            cex_processing="longest_prefix",
            samples_cex_strategy="bfs",
            min_rounds=10**9,
            max_rounds=None,
            print_level=0,
        )
    return referee.cost


def _as_machine(hypothesis, letters) -> PRM:
    """The part of a stochastic Mealy machine that comes before an episode's end."""
    edges, states = [], [hypothesis.initial_state]
    for state in states:
        for letter, moves in state.transitions.items():
            (name,) = letters[letter]
            for target, output, p in moves:
                reward, ended = output if isinstance(output, tuple) else (-1, True)
                edges.append(
                    Edge(state.state_id, name, "end" if ended else target.state_id, reward, p)
                )
                if not ended and target not in states:
                    states.append(target)
    return PRM(edges, states[0].state_id, terminal=["end"], states=[states[0].state_id, "end"])
