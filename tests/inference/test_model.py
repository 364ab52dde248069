"""Value iteration, the hidden Markov model and the ELBO, against `plain` and finite differences."""

from itertools import product

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import logsumexp, softmax

from prm_gym import Demonstration, Planner, PRMWrapper, in_order
from prm_gym.inference import variational
from prm_gym.inference.evidence import gather
from prm_gym.inference.likelihood import Demonstrator, compare, empty_fit
from prm_gym.inference.search import Candidate
from prm_gym.inference.structure import GOAL, TRAP, Structure, prior_nats
from prm_gym.inference.values import ROUGH, solve, workspace
from prm_gym.inference.variational import Approximation, SoftModel, fit_component
from tests.inference import plain

MAP = """
.x.b
Aa..
"""
UP, RIGHT, DOWN, LEFT = range(4)
# A success, again (a habit), one that stops early, and one that goes on after the trap.
WALKS = [[RIGHT, RIGHT, UP, RIGHT]] * 2 + [[RIGHT, LEFT, DOWN], [UP, RIGHT, DOWN]]
WHO, PENALTY = Demonstrator(sharpness=1.3, lapse=0.03, fading=0.02), 25.0
# The letters are the blank, a, b and x.
A_THEN_B = Structure(
    np.array([[0, 1, 0, TRAP], [1, 1, GOAL, TRAP]]), np.array([1, 2.0]), (), PENALTY
)
B_LOCKED_BY_A = Structure(np.array([[0, 0, GOAL, TRAP]]), np.ones(1), ((2, 1),), PENALTY)


def evidence_in(slip):
    steady, demos = gym.make("LabelGrid-v0", layout=MAP), []
    for actions in WALKS:
        seen = [steady.reset(seed=0)[0], *(steady.step(action)[0] for action in actions)]
        demos.append(Demonstration(seen, actions))
    env = gym.make("LabelGrid-v0", layout=MAP, slip=slip)
    return env, gather(env, demos)


@pytest.fixture(params=[0.0, 0.2], ids=["steady", "slippery"])
def case(request):
    return evidence_in(request.param)


@pytest.fixture(autouse=True)
def to_full_precision(monkeypatch):
    monkeypatch.setattr(variational, "TOLERANCE", 1e-12)


def certain(structure):
    return np.eye(len(structure.table) + 2)[structure.table]


def soft(structure, seed):
    """A matrix that is far from certain, and costs to match."""
    rng, table = np.random.default_rng(seed), variational.with_lock_columns(structure)
    blur = rng.dirichlet(np.ones(len(table) + 2), table.shape)
    return 0.8 * np.eye(len(table) + 2)[table] + 0.2 * blur, rng.uniform(0.5, 2, len(table))


def test_values_are_the_planners_and_the_plain_fixed_point(case):
    env, evidence = case
    automaton = A_THEN_B.automaton()
    room = workspace(evidence.layouts, automaton)
    solve(evidence.layouts, 0, automaton, room, 1e-12)
    start, model = env.reset(seed=0)[0], env.unwrapped.model
    q = plain.action_values(model, evidence.letters, certain(A_THEN_B), A_THEN_B.costs, PENALTY)
    assert room.values[0, start] == pytest.approx(np.exp(-1 / PENALTY) * q[0, start].max())
    if not evidence.slippery:  # One step in the first stage, and three in the second.
        assert -PENALTY * np.log(room.values[0, start]) == pytest.approx(1 + 3 * 2)

    gamma, even = np.exp(-1 / PENALTY), A_THEN_B._replace(costs=np.ones(2)).automaton()
    room = workspace(evidence.layouts, even)
    solve(evidence.layouts, 0, even, room, 1e-12)
    planner = Planner(PRMWrapper(env, in_order("a", "b").forbidding("x")), gamma)
    assert room.values[0, start] == pytest.approx(gamma * planner.optimum())
    solve(evidence.layouts, 0, even, room, ROUGH)
    assert room.values[0, start] == pytest.approx(gamma * planner.optimum(), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_likelihood_and_decoding_equal_a_sum_over_every_hidden_path(case, seed):
    env, evidence = case
    assert evidence.steps.habit.any()
    matrix, costs = soft(A_THEN_B, seed)
    got = SoftModel(evidence, A_THEN_B, WHO).smooth(matrix, costs, np.arange(evidence.demos))
    log_likelihoods, states = plain.explained(env, evidence, matrix, costs, PENALTY, WHO)
    np.testing.assert_allclose(got.log_likelihood, log_likelihoods, atol=1e-8)
    np.testing.assert_allclose(got.states, states, atol=1e-8)


@pytest.mark.parametrize("structure", [A_THEN_B, B_LOCKED_BY_A], ids=["stages", "lock"])
def test_the_search_scores_a_structure_by_the_same_likelihood(case, structure):
    env, evidence = case
    layouts, steps, _ = evidence
    fit, demos = empty_fit(layouts, steps), np.arange(evidence.demos)
    compare(layouts, steps, demos, structure.automaton(), WHO, np.zeros(4), np.inf, 0.0, 1e-12, fit)
    # The lock's automaton, written out by hand.
    by_hand = A_THEN_B._replace(table=np.array([[0, 1, TRAP, TRAP], [1, 1, GOAL, TRAP]]))
    flat = by_hand._replace(costs=np.ones(2)) if structure.locks else structure
    expected, _ = plain.explained(env, evidence, certain(flat), flat.costs, PENALTY, WHO)
    np.testing.assert_allclose(-fit.nats, expected, atol=1e-8)


@pytest.mark.parametrize("structure", [A_THEN_B, B_LOCKED_BY_A], ids=["stages", "lock"])
def test_gradients_through_value_iteration_equal_finite_differences(case, structure):
    model, demos = SoftModel(case[1], structure, WHO), np.arange(len(WALKS))
    inputs = [torch.tensor(part, requires_grad=True) for part in soft(structure, seed=5)]

    def log_likelihood(weights, costs):
        return model.log_likelihood(weights / weights.sum(dim=2, keepdim=True), costs, demos)

    assert torch.autograd.gradcheck(log_likelihood, inputs, atol=1e-5, rtol=1e-4)
    slopes = torch.autograd.grad(log_likelihood(*inputs), inputs)
    assert all(slope.abs().max() > 1e-3 for slope in slopes)


def test_a_sample_of_the_elbo_is_the_log_joint_less_the_log_of_q(case):
    env, evidence = case
    q = Approximation(evidence, Candidate(0.0, A_THEN_B, WHO), baseline=np.arange(4.0))
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        q.log_counts += 0.3
        q.log_costs -= 0.2
        q.log_spreads -= 0.5
        torch.manual_seed(0)
        matrix, costs = (each.rsample().detach().numpy() for each in q.distributions())
        torch.manual_seed(0)
        got = q.elbo(np.arange(4)).item()

    def log_density(counts, medians, spread):
        rows = zip(matrix.reshape(-1, 4), counts.reshape(-1, 4), strict=True)
        of_costs = stats.lognorm.logpdf(costs, spread, scale=medians).sum()
        return sum(stats.dirichlet.logpdf(row, count) for row, count in rows) + of_costs

    counts, spread = 3000 * certain(A_THEN_B) + 0.5, 0.25
    log_prior = log_density(counts, A_THEN_B.costs, spread)
    log_q = log_density(counts * np.exp(0.3), A_THEN_B.costs * np.exp(-0.2), spread * np.exp(-0.5))
    log_likelihood = plain.explained(env, evidence, matrix, costs, PENALTY, WHO)[0].sum()
    assert got == pytest.approx(log_likelihood + log_prior - log_q)


def test_the_optimiser_goes_on_while_the_elbo_is_far_below_the_structures_score(monkeypatch):
    evidence, start = evidence_in(0.0)[1], Candidate(0.0, A_THEN_B, WHO)
    monkeypatch.setattr(variational, "MOST_STEPS", 80)
    assert len(fit_component(evidence, start, seed=0).trace) == 40
    monkeypatch.setattr(variational, "SLACK_NATS", -100.0)
    assert len(fit_component(evidence, start, seed=0).trace) == 80


def test_the_fitted_elbo_is_close_below_the_log_evidence():
    """The evidence is summed by brute force, over every table of one stage and a grid of costs."""
    env, evidence = evidence_in(0.0)
    one_stage = Structure(np.array([[0, 0, GOAL, TRAP]]), np.ones(1), (), PENALTY)
    costs = np.exp(0.25 * stats.norm.ppf((np.arange(3) + 0.5) / 3))
    rows, log_joint = [(0, *row) for row in product((0, GOAL, TRAP), repeat=3)], []
    for row in rows:
        structure = one_stage._replace(table=np.array([row]))
        fits = [
            plain.explained(env, evidence, certain(structure), cost, PENALTY, WHO)[0].sum()
            for cost in costs[:, None]
        ]
        prior = prior_nats(structure, evidence.steps, np.arange(evidence.demos))
        log_joint.append(logsumexp(fits, b=1 / len(costs)) - prior)
    best = one_stage._replace(table=np.array([rows[np.argmax(log_joint)]]))
    component = fit_component(evidence, Candidate(0.0, best, WHO), seed=0)
    assert logsumexp(log_joint) - 1 < component.elbo < logsumexp(log_joint) + 0.2
    exact = np.einsum("r,rlt->lt", softmax(log_joint), np.eye(3)[np.array(rows)])
    np.testing.assert_allclose(component.intended[0], exact, atol=0.1)
