import gymnasium as gym
import numpy as np
import pytest

from prm_gym import Planner, PRMWrapper

pytest.importorskip("pycrm")

from benchmarks.pycrm_office import TASKS, PyCRMOffice, our_task


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("task", TASKS)
def test_the_peer_plays_the_same_game(task, one_hot):
    ours = PRMWrapper(gym.make("ProbOffice-v0", task=our_task(task)))
    theirs, planner, rng = PyCRMOffice(task, one_hot), Planner(ours), np.random.default_rng(0)
    ours.reset(seed=0)
    paid = np.zeros(2)
    for _ in range(60):
        observation, seen, ended = ours.reset()[0], theirs.reset()[0], False
        while not ended:
            assert np.array_equal(seen, theirs.from_ours(observation))
            action = rng.integers(4) if rng.random() < 0.1 else planner.predict(observation)[0]
            observation, reward, ended, *_ = ours.step(action)
            seen, their_reward, they_ended, *_ = theirs.step(action)
            assert they_ended == ended
            paid += reward, their_reward
    assert paid[0] > 20
    assert paid[1] == pytest.approx(paid[0], abs=10)
