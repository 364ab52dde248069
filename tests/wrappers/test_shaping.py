import copy

import gymnasium as gym
import numpy as np
import pytest

from prm_gym import PRM, Edge, MembershipQueryWrapper, PotentialShaping, PRMGymError, PRMWrapper
from tests.reference import COFFEE, optimal_values, random_machine, subsets
from tests.wrappers.test_product import Scripted

ERRAND = PRM(
    [
        Edge("out", "t", "lost"),
        Edge("out", "a", "back", 0.2),
        Edge("back", "t", "lost", -1),
        Edge("back", "b", "home", 1),
        Edge("back", "true", "back", -0.05),
    ],
    "out",
    terminal=["home", "lost"],
)


def measured_q(env, gamma):
    """Q-values from the rewards that a deterministic env really gives, by trying everything."""
    first = tuple(env.reset(seed=0)[0])
    found, steps = [(first, env)], []
    for place, (_, before) in enumerate(found):
        for action in range(4):
            after = copy.deepcopy(before)
            observation, reward, terminated, *_ = after.step(action)
            keys = [key for key, _ in found]
            if not terminated and tuple(observation) not in keys:
                found.append((tuple(observation), after))
            there = None if terminated else [*keys, tuple(observation)].index(tuple(observation))
            steps.append((action, place, there, reward))
    moves, rewards = np.zeros((4, len(found), len(found))), np.zeros((4, len(found)))
    for action, place, there, reward in steps:
        rewards[action, place] = reward
        if there is not None:
            moves[action, place, there] = 1
    return rewards + gamma * moves @ optimal_values(moves, rewards, gamma)


@pytest.mark.parametrize("potentials", [None, {"out": -3, "back": 5, "lost": 9}])
def test_the_optimal_policy_is_unchanged(potentials):
    def product():
        return PRMWrapper(gym.make("LabelGrid-v0", layout="bA.\n.t.\n..a"), ERRAND)

    plain = measured_q(product(), 0.9)
    shaped = measured_q(PotentialShaping(product(), 0.9, potentials), 0.9)
    assert not np.allclose(plain, shaped)
    assert shaped - shaped.max(axis=0) == pytest.approx(plain - plain.max(axis=0))


def test_potentials_are_the_machines_values():
    env = PotentialShaping(PRMWrapper(Scripted(), COFFEE), gamma=0.5)
    assert env.potentials.tolist() == [0.9 * 0.5, 1, 0, 0, 0]


@pytest.mark.parametrize("seed", range(20))
def test_potentials_are_those_of_the_best_label_sets(seed):
    machine = random_machine(np.random.default_rng(seed), states=4, rewards=(-1, 0, 1))
    index = machine.states.index
    moves, rewards = np.zeros((4, 6, 6)), np.zeros((4, 6))
    for letter, labels in enumerate(subsets("ab")):
        for state in machine.states:
            for p, target, reward in machine.outcomes(state, labels):
                moves[letter, index(state), index(target)] += p
                rewards[letter, index(state)] += p * reward
    potentials = PotentialShaping(PRMWrapper(Scripted(), machine), 0.8).potentials
    assert potentials == pytest.approx(optimal_values(moves, rewards, 0.8), abs=1e-6)


def test_the_potential_goes_at_a_termination_and_stays_at_a_truncation():
    env = gym.wrappers.TimeLimit(Scripted(), 1)
    env = PotentialShaping(PRMWrapper(env, COFFEE), 0.5, {"start": 4})
    for terminated, reward in ((True, -4), (False, 0.5 * 4 - 4)):
        env.reset(seed=0)
        _, paid, _, truncated, info = env.step((set(), 0, terminated))
        assert (paid, truncated, info["unshaped_reward"]) == (reward, True, 0)


def test_under_a_belief_the_reward_does_not_give_the_state_away():
    env = PotentialShaping(PRMWrapper(Scripted(), COFFEE, observe="belief"), 0.5)
    for seed in range(30):
        env.reset(seed=seed)
        assert env.step(({"coffee"}, 0, False))[1] == pytest.approx(0)


def test_refusals():
    product = PRMWrapper(gym.make("ProbOffice-v0"))
    with pytest.raises(TypeError, match="gamma"):
        PotentialShaping(product)
    for env, options, message in [
        (product.env, [0.9], "around a PRMWrapper"),
        (PotentialShaping(product, 0.9), [0.9], "only once"),
        (product, [1.1], "between 0 and 1"),
        (product, [None], "between 0 and 1"),
        (product, [0.9, {"god": 1}], "did you mean 'good'"),
    ]:
        with pytest.raises(PRMGymError, match=message):
            PotentialShaping(env, *options)


def test_a_query_word_of_another_length_is_refused():
    env = PotentialShaping(MembershipQueryWrapper(gym.make("ProbOffice-v0"), ["a"]), 0.9)
    env.reset(seed=0)
    with pytest.raises(PRMGymError, match="the machine has changed"):
        env.reset(options={"word": ["a", "b"]})
