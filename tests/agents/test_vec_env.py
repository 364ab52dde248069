import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from prm_gym import PRMWrapper, SB3VecEnv
from prm_gym.wrappers import vector
from tests.wrappers.test_vector import MODES, TWICE_A, plain


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("how", [None, "sync"])
def test_it_steps_as_dummy_vec_env_does(mode, how):
    settings = {"autoreset_mode": mode}
    options = {"max_episode_steps": 6} | ({"vector_kwargs": settings} if how else settings)
    ours = SB3VecEnv(vector.PRMWrapper(gym.make_vec("ProbOffice-v0", 4, how, **options), TWICE_A))
    theirs = DummyVecEnv([lambda: PRMWrapper(gym.make("ProbOffice-v0", 6), TWICE_A)] * 4)
    assert np.array_equal(ours.reset(), theirs.reset())
    limits = set()
    for actions in np.random.default_rng(0).integers(4, size=(100, 4)):
        *arrays, infos = ours.step(actions)
        *expected_arrays, expected_infos = theirs.step(actions)
        assert list(map(plain, arrays)) == list(map(plain, expected_arrays))
        assert list(map(plain, infos)) == list(map(plain, expected_infos))
        limits |= {info["TimeLimit.truncated"] for info in infos if "terminal_observation" in info}
    assert limits == {False, True}


def test_seeds_attributes_and_monitoring():
    envs = gym.make_vec("ProbOffice-v0", 3, random_start=True, max_episode_steps=1)
    envs = VecMonitor(SB3VecEnv(vector.PRMWrapper(envs)))
    starts = [(envs.seed(seed), envs.reset().tolist())[1] for seed in (1, 1, 2)]
    assert starts[0] == starts[1] != starts[2]
    assert envs.step(np.zeros(3, int))[3][2]["episode"]["l"] == 1
    assert "mail" in envs.get_attr("propositions", 1)[0]
