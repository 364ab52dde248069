import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_gym import PRM, Edge, LabelWrapper, Planner, PRMGymError, PRMWrapper, UnsolvableError
from prm_gym.agents.episodes import play
from tests.reference import optimal_values, product_matrices, random_machine, random_map

SHORTEST = {
    "coffee": 15,
    "coffee_and_mail": 29,
    "patrol": 30,
    "retry": 15,
    "step_cost": 15,
    "hot_coffee": 15,
}


def office(**options):
    return PRMWrapper(gym.make("ProbOffice-v0", **options))


def grid(layout, *edges, slip=0, **machine):
    return PRMWrapper(
        gym.make("LabelGrid-v0", layout=layout, slip=slip), PRM(edges, "s", **machine)
    )


def random_product(seed):
    rng = np.random.default_rng(seed)
    machine = random_machine(rng, rewards=(0, 0, 0, 1, -1, -0.3))
    env = gym.make("LabelGrid-v0", layout=random_map(rng), slip=rng.choice([0, 0.3]))
    return PRMWrapper(env, machine), *product_matrices(env.unwrapped.model, machine)


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("task", SHORTEST)
def test_shortest_successes(task, gamma):
    env = office(task=task)
    episodes = list(play(env, Planner(env, gamma), 8, seed=0))
    assert min(len(e.actions) for e in episodes if e.succeeded) == SHORTEST[task]
    assert all(e.terminated for e in episodes)


@pytest.mark.parametrize("gamma", [0.1, 0.9, 0.99, 1])
def test_the_worth_of_coffee(gamma):
    env = office()
    value = Planner(env, gamma).value(env.reset(seed=0)[0])
    assert value == pytest.approx(0.9 * gamma**14, rel=1e-12, abs=0)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 0.99]))
def test_values_and_policy_match_dense_policy_iteration(seed, gamma):
    env, moves, rewards = random_product(seed)
    solution = Planner(env, gamma).solution()
    expected = optimal_values(moves, rewards, gamma)
    assert solution.values.ravel() == pytest.approx(expected, abs=1e-8)
    q = rewards + gamma * moves @ expected
    assert q[solution.policy.ravel(), np.arange(len(expected))] == pytest.approx(expected, abs=1e-7)


@given(st.integers(0, 10**6))
def test_gamma_1_is_the_limit_of_discounting(seed):
    env, moves, rewards = random_product(seed)
    limit = optimal_values(moves, rewards, 1 - 1e-7)
    planner = Planner(env, gamma=1)
    if limit.max() > 1e3:
        with pytest.raises(PRMGymError, match="infinite"):
            planner.optimum()
        return
    values = planner.solution().values.ravel()
    assert (np.isinf(values) == (limit < -1e3)).all()
    assert values[limit > -1e3] == pytest.approx(limit[limit > -1e3], abs=1e-2)
    assert planner.evaluate(planner) == pytest.approx(planner.optimum(), abs=1e-6)


@given(st.integers(0, 10**6))
def test_a_stochastic_policy_is_evaluated_exactly(seed):
    env, moves, rewards = random_product(seed)
    policy = np.random.default_rng(seed).dirichlet(np.ones(4), size=rewards.shape[1])
    chain = np.einsum("sa,ast->st", policy, moves)
    expected = np.linalg.solve(np.eye(len(chain)) - 0.9 * chain, (policy * rewards.T).sum(axis=1))
    value = Planner(env, 0.9).evaluate(lambda seen: policy[seen[1] * 12 + seen[0]])
    assert value == pytest.approx(expected[env.reset(seed=0)[0][0]], abs=1e-9)


def test_a_cost_cannot_be_put_off_for_ever():
    # From zero, value iteration takes the 1 "on the last step" and never pays the 2.
    env = grid("Aa", Edge("s", "a", "owing", 1), Edge("owing", "true", "end", -2), terminal=["end"])
    assert Planner(env, gamma=1).optimum() == 0


def test_at_gamma_1_a_task_that_never_ends_is_still_done():
    env = grid("A...a", Edge("s", "a", "paid", 1), slip=0.2)
    (episode,) = play(env, Planner(env, gamma=1), 1, seed=0)
    assert sum(episode.rewards[:12]) == 1


def test_the_value_is_what_episodes_earn():
    env = office(task="retry", slip=0.2, random_start=True)
    planner = Planner(env, 0.95)
    returns = [e.discounted_return(0.95) for e in play(env, planner, 1500, seed=0, copies=8)]
    assert np.mean(returns) == pytest.approx(planner.optimum(), abs=4 * np.std(returns) / 1500**0.5)


def test_unsolvable_only_at_the_start():
    task = Edge("s", "g", "won", 1), Edge("s", "t", "stuck")
    walled = grid("A.X.g\n.tX..", *task, terminal=["won"], accepting=["won"])
    with pytest.raises(UnsolvableError, match="no path leads to 'won'"):
        Planner(walled).predict(walled.reset(seed=0)[0])
    env = grid("tAg", *task, terminal=["won"], accepting=["won"])
    env.reset(seed=0)
    assert Planner(env).predict(env.step(3)[0])[0] in range(4)


def at_goal(observation, action, next_observation):
    return next_observation == 15


def test_frozen_lake():
    lake = LabelWrapper(gym.make("FrozenLake-v1"), {"goal": at_goal})
    machine = PRM([Edge("s", "goal", "won", 1)], "s", ["won"], ["won"])
    # 14/17 is the known probability of crossing the slippery 4x4 lake.
    assert Planner(PRMWrapper(lake, machine), gamma=1).optimum() == pytest.approx(14 / 17)
    both = pickle.loads(pickle.dumps(Planner(PRMWrapper(lake, machine, reward="sum"), gamma=1)))
    assert both.optimum() == pytest.approx(28 / 17)


def test_cliff_walking_with_its_own_rewards():
    cliff = LabelWrapper(gym.make("CliffWalking-v1"), {})
    assert Planner(PRMWrapper(cliff, PRM([], "s"), reward="sum"), gamma=1).optimum() == -13


def test_predict_takes_batches():
    planner = Planner(office())
    batch = np.array([[14, 0], [64, 1], [75, 1]])
    assert planner.predict(batch)[0].tolist() == [planner.predict(row)[0] for row in batch]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Planner(gym.make("ProbOffice-v0")), "needs a product"),
        (lambda: Planner(PRMWrapper(gym.make("ProbOffice-v0"), observe="belief")), "observe="),
        (lambda: Planner(PRMWrapper(gym.make("ProbOffice-v0"), reward="sum")), "task=None"),
        (lambda: Planner(office(), gamma=1.5), "between 0 and 1"),
        (lambda: Planner(office()).predict(np.array([-1, 0])), "not in the PRMWrapper's space"),
        (lambda: Planner(office()).evaluate(lambda seen: -1), "from 0 to 3"),
        (lambda: Planner(PRMWrapper(gym.make("CartPole-v1"), PRM([], "s"))), "no model"),
        (
            lambda: Planner(PRMWrapper(gym.wrappers.StickyAction(gym.make("ProbOffice-v0"), 0.5))),
            "StickyAction",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(PRMGymError, match=message):
        call()
