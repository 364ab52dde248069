"""Simulated annealing over deterministic automata, which finds where the posterior starts."""

from collections.abc import Callable, Hashable, Iterable
from math import inf, log
from random import Random
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from prm_gym.inference.evidence import BLANK, Evidence
from prm_gym.inference.likelihood import Demonstrator, compare, empty_fit, rescore
from prm_gym.inference.moves import Successors, neighbours, proposal, rescaled
from prm_gym.inference.structure import GOAL, TRAP, Structure, prior_nats, taken_entries
from prm_gym.inference.values import FINE, ROUGH

RESTARTS, MAX_ROUNDS, AGREEING, FINALISTS = 8, 5, 6, 6
PROPOSALS_A_LETTER = 200
HOT, COLD = 3.0, 0.3
DEMOS_A_RESTART = 30
HASTY, PATIENT = 6.0, 200.0
DEMONSTRATORS = {
    "lapse": (0.003, 0.01, 0.03, 0.1, 0.3),
    "sharpness": tuple(2 ** (step / 6) for step in range(-12, 21)),
    "fading": (0.0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1),
}
# Scores this close count as the same.
SAME_NATS = 0.5


class Candidate(NamedTuple):
    """A structure with the demonstrator that suits it, and minus its log posterior."""

    nats: float
    structure: Structure
    who: Demonstrator


class Chain:
    """A walk among structures, judged on some of the demonstrations.

    Attributes:
        best: The best candidate met for each number of states.
    """

    def __init__(
        self, evidence: Evidence, demos: np.ndarray, start: Candidate, seed: int, tolerance: float
    ) -> None:
        self.layouts, self.steps, self.slippery = *evidence[:2], evidence.slippery
        self.demos, self.tolerance = demos, tolerance
        self.rng = Random(seed)
        self.shuffler = np.random.default_rng(seed)
        self.who = start.who
        self.fit, self.spare = (empty_fit(self.layouts, self.steps) for _ in range(2))
        self.best: dict[int, Candidate] = {}
        self.known: dict[Hashable, float] = {}
        self.nats = self.prior = 0.0
        self.consider(start.structure, inf, PATIENT)

    def consider(self, structure: Structure, allowed: float, patience: float) -> bool:
        """Move to a structure unless it is more than `allowed` nats worse."""
        identity = structure.identity()
        if self.known.get(identity, -inf) > self.nats + allowed:
            return False
        prior = prior_nats(structure, self.steps, self.demos)
        margin = allowed + self.prior - prior
        behind, complete = compare(
            self.layouts,
            self.steps,
            self.demos,
            structure.automaton(),
            self.who,
            self.fit.nats,
            margin,
            patience,
            self.tolerance,
            self.spare,
        )
        self.known[identity] = self.nats + behind + prior - self.prior
        if not complete or behind > margin:
            return False
        self.structure, self.prior = structure, prior
        self.fit, self.spare = self.spare, self.fit
        self.nats = prior + float(self.fit.nats[self.demos].sum())
        if abs(behind) > 2:
            self._suit_demonstrator()
        self._reorder()
        size = structure.size
        if size not in self.best or self.nats < self.best[size].nats:
            self.best[size] = Candidate(self.nats, structure, self.who)
        return True

    def _suit_demonstrator(self) -> None:
        """Climb to the demonstrator that fits the present structure."""
        before = self.who
        for field, grid in DEMONSTRATORS.items():
            for direction in (1, -1):
                place = grid.index(getattr(self.who, field))
                for value in grid[place::direction][1:]:
                    who = self.who._replace(**{field: value})
                    nats = self.prior + rescore(self.steps, self.demos, self.fit, who)
                    if nats >= self.nats:
                        break
                    self.who, self.nats = who, nats
        rescore(self.steps, self.demos, self.fit, self.who)
        if self.who != before:
            self.known.clear()

    def _reorder(self) -> None:
        """Put badly explained demonstrations first, since a better structure shows there."""
        surprise = self.fit.nats[self.demos] / np.diff(self.steps.first)[self.demos]
        demos = self.demos[np.argsort(-surprise * self.shuffler.uniform(0.5, 1, len(surprise)))]
        # Those of one layout stay together, so that it is solved once.
        _, first, group = np.unique(self.steps.layout[demos], True, True)
        self.demos = demos[np.argsort(first[group], kind="stable")]

    def anneal(self, proposals: int, successors: Successors, locks: bool) -> None:
        """Try random moves, accepting fewer bad ones as time goes on."""
        for temperature in np.geomspace(HOT, COLD, proposals).tolist():
            structure = proposal(self.structure, self.rng, successors, locks)
            if structure is not None and structure.identity() != self.structure.identity():
                self.consider(structure, -temperature * log(1 - self.rng.random()), HASTY)

    def polish(self, thorough: bool) -> None:
        """Descend until no small change helps.

        Unless `thorough`, add no edge that nobody takes: those seldom help and are slow to judge.
        """
        self.known.clear()
        patience, tried = PATIENT if thorough else HASTY, 0
        while True:
            table, steps = self.structure.table, self.steps
            free = thorough | taken_entries(table, steps.first, steps.letter, self.demos)
            near = list(neighbours(self.structure, self.slippery, free))
            for _ in near:  # Go on from the last success, since what came before has just failed.
                tried = (tried + 1) % len(near)
                if self.consider(near[tried - 1].tidied(), -1e-6, patience):
                    break
            else:
                return


def search(evidence: Evidence, seed: int, jobs: int, tick: Callable[[], None]) -> list[Candidate]:
    """The best structure found for each of the best few sizes, the best of them first.

    Restarts run in rounds, until most agree or a round finds nothing new. After the first, half
    of them go on from the leaders. They plan roughly if moves can slip, and only the finalists are
    judged finely. `tick` is called after each restart.
    """
    seeds = np.random.default_rng(seed)
    everything = np.arange(evidence.demos)
    # This also compiles, once for all workers.
    first = Chain(evidence, everything, _blank_slate(evidence), seed, ROUGH)
    found = list(first.best.values())
    starts, record = [found[0]] * RESTARTS, inf
    for _ in range(MAX_ROUNDS):
        ends = []
        for candidates in Parallel(jobs, return_as="generator", max_nbytes=None)(
            delayed(_restart)(evidence, start, int(seeds.integers(2**63)), place % 2 == 1)
            for place, start in enumerate(starts)
        ):
            found += candidates
            ends.append(candidates[0])
            tick()
        ends = _ranked(ends)
        agreed = ends[AGREEING - 1].nats < min(ends[0].nats, record) + SAME_NATS
        if agreed or ends[0].nats > record - SAME_NATS:
            break
        record = ends[0].nats
        leaders = _distinct(_ranked(found))[: RESTARTS // 4]
        starts = [leader for leader in leaders for _ in range(2)]  # Without locks, and with.
        starts += [found[0]] * (RESTARTS - len(starts))
    finalists = _distinct(_ranked(found))[:FINALISTS]
    judges = [Chain(evidence, everything, each, seed, FINE) for each in finalists]
    min(judges, key=lambda judge: judge.nats).polish(thorough=True)
    return _distinct(_ranked(each for judge in judges for each in judge.best.values()))


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """The first candidate of each size."""
    by_size: dict[int, Candidate] = {}
    for candidate in candidates:
        by_size.setdefault(candidate.structure.size, candidate)
    return list(by_size.values())


def _ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: candidate.nats)


def _blank_slate(evidence: Evidence) -> Candidate:
    """One stage, which the letter that most demonstrations meet last completes.

    Letters that none meets are taken to be fatal.
    """
    steps = evidence.steps
    labelled = (steps.letter[evidence.span(demo)] for demo in range(evidence.demos))
    last = [read[read != BLANK][-1] for read in labelled if read.any()]
    table = np.zeros((1, len(evidence.letters)), np.int64)
    table[0, np.setdiff1d(range(BLANK + 1, table.shape[1]), steps.letter)] = TRAP
    table[0, np.bincount(last).argmax()] = GOAL
    # 100 is what the usual discount, 0.99, implies. Only slips can show it, and without them a
    # greater one keeps long tasks from being discounted away.
    penalty = 100.0 if evidence.slippery else 100.0 + 5 * float(np.median(np.diff(steps.first)))
    return Candidate(inf, Structure(table, np.ones(1), (), penalty), Demonstrator(0.5, 0.1, 0.01))


def _restart(evidence: Evidence, start: Candidate, seed: int, locks: bool) -> list[Candidate]:
    """Anneal on a sample of the demonstrations; its best few, judged on all of them."""
    everything = np.arange(evidence.demos)
    sample = np.random.default_rng(seed).permutation(everything)[:DEMOS_A_RESTART]
    chain = Chain(evidence, sample, start, seed, ROUGH)
    chain.anneal(PROPOSALS_A_LETTER * max(len(evidence.letters), 6), evidence.successors(), locks)
    winner, *others = _ranked(chain.best.values())[:3]
    finalists = [winner]
    if winner.structure.costs[0] != 1:  # No one move can change the unit of all costs.
        finalists.append(winner._replace(structure=rescaled(winner.structure)))
    judges = [Chain(evidence, everything, each, seed, ROUGH) for each in (*finalists, *others)]
    for judge in judges[: len(finalists)]:
        if judge.structure.identity() != start.structure.identity():
            judge.polish(thorough=False)
    return _ranked(candidate for judge in judges for candidate in judge.best.values())
