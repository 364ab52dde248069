"""Products large enough for the solver's orderings and early stops to come into play."""

import numpy as np
import pytest

from benchmarks.planning_storm import CASES, product, storm_runs
from prm_gym import Planner
from tests.reference import product_matrices


@pytest.mark.parametrize("slip", [0, 0.2, 0.9])
@pytest.mark.parametrize("name", ["chain", "cycles", "step_costs", "undiscounted"])
def test_storm_agrees_on_the_flat_product(name, slip):
    pytest.importorskip("stormpy")
    case = CASES[name]._replace(side=20, states=6, slip=slip)
    (storm,) = storm_runs(case, precisions=[1e-13])
    planner = Planner(product(case), case.gamma)
    assert planner.optimum() == pytest.approx(storm["optimum"], rel=1e-9)
    assert planner.evaluate(planner) == pytest.approx(storm["optimum"], rel=1e-7)


@pytest.mark.parametrize("gamma", [0.3, 0.999])
def test_every_value_meets_the_bellman_equation(gamma):
    env = product(CASES["cycles"]._replace(side=14, states=4))
    moves, rewards = product_matrices(env.unwrapped.model, env.machine)
    solution = Planner(env, gamma).solution()
    values = solution.values.ravel()
    q = rewards + gamma * moves @ values
    np.testing.assert_allclose(values, q.max(axis=0), rtol=1e-11)
    np.testing.assert_allclose(solution.action_values.reshape(-1, 4), q.T, rtol=1e-11)
