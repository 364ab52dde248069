"""Variational inference around one structure: the paper's ELBO, for one number of states.

Each entry of the transition matrix has an intended target, drawn as the search's prior says, and
is a Dirichlet draw near that target. Each cost is log-normal. The approximate posterior has

* a categorical over each entry's intended target, set by a round of coordinate ascent;
* a Dirichlet over each entry and a log-normal over each cost, which Adam fits to the ELBO, with
  gradients through the hidden Markov model and logical value iteration.

A Dirichlet alone cannot rule out one target and stay undecided between two others.
"""

from itertools import product
from math import inf, log
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp
from torch.distributions import Dirichlet, LogNormal

from prm_gym.inference.evidence import BLANK, Evidence
from prm_gym.inference.hmm import Smoothed, smooth
from prm_gym.inference.likelihood import Demonstrator, compare, empty_fit
from prm_gym.inference.search import PATIENT, Candidate
from prm_gym.inference.structure import (
    GOAL,
    TRAP,
    Automaton,
    Structure,
    lock_wiring,
    prior_nats,
    renumbered,
)
from prm_gym.inference.values import FINE

# The prior, given the structure: pseudo-counts for the intended target and for another, and the
# spread of a cost's logarithm. Looser entries leak so much into the trap, now and then, that the
# ELBO is too noisy to tell sizes apart.
INTENDED, UNINTENDED, COST_SPREAD = 3000.0, 0.5, 0.25
UNLOCKED_NATS = 3.0
RULED_OUT_NATS = 20.0
STEPS, MOST_STEPS, BATCH = 40, 200, 20
# A precise demonstrator makes the posterior so narrow that one run of Adam cannot get there. Runs
# go on while the ELBO is this far below the structure's own log likelihood.
SLACK_NATS = 15.0
# The final ELBO is a mean over all demonstrations, with a sample for every so many steps.
STEPS_A_SAMPLE = 6
TOLERANCE = 0.02


class Component(NamedTuple):
    """The posterior for one structure. Entries are indexed [stage, column, target].

    The columns are the letters, then each lock's door while it is shut. The targets are the
    stages, then the goal and the trap.

    Attributes:
        intended: The probability of each intended target.
        concentration: Of each entry's Dirichlet, given that the structure's target is intended.
        log_costs: The mean of each stage's log cost, and `cost_spreads` its deviation.
        elbo: At the end, from several samples; `trace` has one sample for each step of Adam.
    """

    structure: Structure
    who: Demonstrator
    intended: np.ndarray
    concentration: np.ndarray
    log_costs: np.ndarray
    cost_spreads: np.ndarray
    elbo: float
    trace: np.ndarray


def with_lock_columns(structure: Structure) -> np.ndarray:
    """The structure's table, with a column for each shut door."""
    return np.pad(structure.table, ((0, 0), (0, len(structure.locks))), constant_values=TRAP)


def prior_concentration(stages: int) -> np.ndarray:
    """For each intended target, the prior Dirichlet's concentration."""
    return np.eye(stages + 2) * INTENDED + UNINTENDED


class SoftModel:
    """The likelihood as a function of a structure's transition matrix and costs.

    Attributes:
        entry: For each state, letter and outcome of the automaton, its place in the flat matrix.
        target: The state that it leads to.
    """

    def __init__(self, evidence: Evidence, structure: Structure, who: Demonstrator) -> None:
        self.evidence, self.who, self.penalty = evidence, who, structure.penalty
        table = with_lock_columns(structure)
        stages, columns = table.shape
        column, after = (
            np.repeat(part, stages, axis=0)
            for part in lock_wiring(structure.locks, len(evidence.letters))
        )
        self.stage = np.arange(len(column)) % stages
        rows = self.stage[:, None]
        # The intended target comes first, as the solver expects.
        to = (table[rows, column][:, :, None] + np.arange(stages + 2)) % (stages + 2)
        self.entry = (rows * columns + column)[:, :, None] * (stages + 2) + to
        self.target = to + np.where(to < stages, after[:, :, None] * stages, len(column) - stages)

    def smooth(self, matrix: np.ndarray, costs: np.ndarray, demos: np.ndarray) -> Smoothed:
        """Both passes of the hidden Markov model over some demonstrations."""
        layouts, steps, _ = self.evidence
        automaton = Automaton(self.target, matrix.take(self.entry), costs[self.stage], self.penalty)
        by_layout = demos[np.argsort(steps.layout[demos], kind="stable")]
        return smooth(layouts, steps, by_layout, automaton, self.who, TOLERANCE)

    def log_likelihood(self, matrix: torch.Tensor, costs: torch.Tensor, demos: np.ndarray) -> Any:
        """The total log likelihood, as a tensor that can be differentiated."""
        return _LogLikelihood.apply(matrix, costs, self, demos)


class _LogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, matrix: torch.Tensor, costs: torch.Tensor, model: SoftModel, demos: np.ndarray
    ) -> torch.Tensor:
        result = model.smooth(matrix.detach().numpy(), costs.detach().numpy(), demos)
        by_entry = np.bincount(model.entry.ravel(), result.slopes.chance.ravel(), matrix.numel())
        ctx.slopes = by_entry.reshape(matrix.shape), np.bincount(model.stage, result.slopes.costs)
        return torch.tensor(result.log_likelihood.sum())

    @staticmethod
    def backward(ctx: Any, *outer: Any) -> tuple[Any, ...]:
        return *(outer[0] * torch.from_numpy(slope) for slope in ctx.slopes), None, None


class Approximation:
    """The continuous part of the approximate posterior, which starts at the prior.

    Args:
        baseline: Each demonstration's score under the structure itself.
    """

    def __init__(self, evidence: Evidence, candidate: Candidate, baseline: np.ndarray) -> None:
        structure, self.baseline = candidate.structure, baseline
        self.model = SoftModel(evidence, structure, candidate.who)
        counts = prior_concentration(len(structure.table))[with_lock_columns(structure)]
        self.log_counts = torch.tensor(counts).log().requires_grad_()
        self.log_costs = torch.tensor(structure.costs).log().requires_grad_()
        self.log_spreads = torch.full_like(self.log_costs, log(COST_SPREAD)).requires_grad_()
        self.prior = self.distributions(fixed=True)

    def distributions(self, fixed: bool = False) -> tuple[Dirichlet, LogNormal]:
        """Over the matrix and the costs. If `fixed`, as they are now and without gradients."""
        with torch.set_grad_enabled(not fixed):
            return (
                Dirichlet(self.log_counts.exp(), validate_args=False),
                LogNormal(self.log_costs.clone(), self.log_spreads.exp(), validate_args=False),
            )

    def elbo(self, demos: np.ndarray) -> torch.Tensor:
        """An unbiased estimate, from one sample and some of the demonstrations.

        The divergence from the prior is estimated on the same sample, and differentiated only
        through it. Its noise then cancels the likelihood's as the fit improves.
        """
        matrix, costs = drawn = [each.rsample() for each in self.distributions()]
        fit = self.model.log_likelihood(matrix, costs, demos)
        # Only the gain on the structure's own scores is scaled up, which is far less noisy.
        gain = (fit + self.baseline[demos].sum()) * (len(self.baseline) / len(demos))
        parts = zip(self.distributions(fixed=True), self.prior, drawn, strict=True)
        divergence = sum((q.log_prob(value) - p.log_prob(value)).sum() for q, p, value in parts)
        return gain - self.baseline.sum() - divergence

    def ascend(self, steps: int, rng: np.random.Generator) -> list[float]:
        """One run of Adam, which moves costs in proportion to their spread; each step's ELBO."""
        spread = self.log_spreads.exp().min().item()
        rates = (self.log_counts, 0.1), (self.log_costs, 0.12 * spread), (self.log_spreads, 0.1)
        groups = [{"params": [parameter], "lr": rate} for parameter, rate in rates]
        adam = torch.optim.Adam(groups, betas=(0.7, 0.99))
        cooling = torch.optim.lr_scheduler.LinearLR(adam, 1.0, 0.1, steps)
        trace = []
        for _ in range(steps):
            adam.zero_grad()
            elbo = self.elbo(rng.permutation(len(self.baseline))[:BATCH])
            (-elbo).backward()
            adam.step()
            cooling.step()
            trace.append(elbo.item())
        return trace


def fit_component(
    evidence: Evidence, candidate: Candidate, seed: int, steps: int = STEPS
) -> Component:
    """Maximise the ELBO around one of the search's candidates."""
    everything, rng = np.arange(evidence.demos), np.random.default_rng(seed)
    baseline, scores = _target_scores(evidence, candidate)
    normalisers = logsumexp(scores, axis=2, keepdims=True)
    discrete = normalisers.sum() - prior_nats(candidate.structure, evidence.steps, everything)
    q, near_enough = Approximation(evidence, candidate, baseline), baseline.sum() + SLACK_NATS
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        trace = q.ascend(steps, rng)
        while STEPS <= len(trace) < MOST_STEPS and -np.mean(trace[-10:]) > near_enough:
            trace += q.ascend(steps, rng)
        final = np.mean([q.elbo(everything).item() for _ in range(max(2, steps // STEPS_A_SAMPLE))])
    matrix, costs = q.distributions(fixed=True)
    return Component(
        candidate.structure,
        candidate.who,
        intended=np.exp(scores - normalisers),
        concentration=matrix.concentration.numpy(),
        log_costs=costs.loc.numpy(),
        cost_spreads=costs.scale.numpy(),
        elbo=float(final + discrete),
        trace=np.array(trace) + discrete,
    )


def _target_scores(evidence: Evidence, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
    """Each demonstration's score, and each entry's log odds of each target against its own.

    The other entries are held at their modes. A target that would leave a stage unreachable
    belongs to another number of states.
    """
    layouts, steps, letters = evidence
    structure, table = candidate.structure, with_lock_columns(candidate.structure)
    demos, stages = np.argsort(steps.layout, kind="stable"), len(table)
    own, spare = empty_fit(layouts, steps), empty_fit(layouts, steps)
    who, own_prior = candidate.who, prior_nats(structure, steps, demos)
    compare(layouts, steps, demos, structure.automaton(), who, spare.nats, inf, PATIENT, FINE, own)
    scores = np.full((*table.shape, stages + 2), -inf)
    for stage, column, to in product(range(stages), range(table.shape[1]), range(GOAL, stages)):
        changed = table.copy()
        changed[stage, column] = to
        if to == table[stage, column]:
            scores[stage, column, to] = 0.0
        elif (column, to) != (BLANK, GOAL) and len(renumbered(changed)[0]) == stages:
            other, nats = structure._replace(table=changed), UNLOCKED_NATS
            if column < len(letters):
                plain = other._replace(table=changed[:, : len(letters)].copy())
                nats = prior_nats(plain, steps, demos) - own_prior
            automaton = other.automaton(len(letters))
            behind, complete = compare(
                layouts,
                steps,
                demos,
                automaton,
                who,
                own.nats,
                RULED_OUT_NATS,
                PATIENT,
                FINE,
                spare,
            )
            # The structure stays the mode, even one that the search did not polish.
            scores[stage, column, to] = -max(nats + behind, 1e-6) if complete else -inf
    return own.nats, scores
