"""The Boltzmann expert."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import chisquare

from prm_gym import BoltzmannExpert, Planner, PRMGymError, PRMWrapper, UnsolvableError, in_order
from prm_gym.agents.episodes import play


def corridor(layout):
    return PRMWrapper(gym.make("LabelGrid-v0", layout=layout), in_order("g", step_cost=1))


def test_actions_follow_the_softmax_of_their_values():
    env = corridor(".A.g")
    observation, _ = env.reset(seed=0)
    expert = BoltzmannExpert(env, temperature=2, gamma=1)
    # Up and down waste one step, and left wastes two.
    weights = np.exp(np.array([-1, 0, -1, -2]) / 2)
    assert expert.probabilities(observation) == pytest.approx(weights / weights.sum())
    actions, _ = expert.predict(np.tile(observation, (1000, 1)), deterministic=True)
    assert chisquare(np.bincount(actions), 1000 * weights / weights.sum()).pvalue > 1e-4


@pytest.mark.parametrize("env_id", ["Sequence-v0", "Lunchbox-v0", "Dungeon-v0", "Driving-v0"])
def test_by_default_it_makes_detours_and_succeeds(env_id):
    env = PRMWrapper(gym.make(env_id))
    noisy, best = (list(play(env, agent(env), 15, seed=0)) for agent in (BoltzmannExpert, Planner))
    assert all(episode.succeeded for episode in noisy)
    steps = [sum(len(episode.actions) for episode in each) for each in (noisy, best)]
    assert 1.05 < steps[0] / steps[1] < 2


def test_a_seed_fixes_it():
    env = corridor("A........g")
    runs = [next(play(env, BoltzmannExpert(env, 1, seed=seed), 1, 0)).actions for seed in (0, 0, 1)]
    assert runs[0] == runs[1] != runs[2]


def test_a_hopeless_start_is_reported():
    env = corridor("A#g")
    observation, _ = env.reset(seed=0)
    expert = BoltzmannExpert(env, gamma=1)
    with pytest.raises(UnsolvableError):
        expert.predict(observation)
    assert expert.probabilities(observation).tolist() == [0.25] * 4


@pytest.mark.parametrize("temperature", [0, -1, float("nan"), "warm"])
def test_bad_temperatures(temperature):
    with pytest.raises(PRMGymError, match="temperature"):
        BoltzmannExpert(corridor("Ag"), temperature)
