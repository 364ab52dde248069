import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from prm_gym import NoveltyBonus, SharedCounts
from tests.envs.test_office import walk


def test_the_bonus_falls_with_the_episodes_that_came_by():
    env = NoveltyBonus(gym.make("ProbOffice-v0", task="step_cost"))
    for episode in (1, 2, 3):
        env.reset(seed=0 if episode == 1 else None)
        steps = walk(env, "RLRR")
        assert [step[4]["novelty_bonus"] for step in steps] == [0.1 / episode**0.5, 0, 0, 0]
        assert [step[4]["unshaped_reward"] for step in steps] == [-0.01, -0.01, -0.01, 0]
        assert steps[0][1] == pytest.approx(0.1 / episode**0.5 - 0.01)


def test_copies_in_one_process_share_a_dict():
    counts = {}
    envs = DummyVecEnv([lambda: NoveltyBonus(gym.make("ProbOffice-v0"), counts=counts)] * 4)
    envs.seed(0)
    envs.reset()
    assert envs.step(np.zeros(4, int))[1] == pytest.approx(0.1 / np.sqrt([1, 2, 3, 4]))


def test_copies_in_other_processes_share_counts():
    counts = SharedCounts()

    def make():
        return NoveltyBonus(gym.make("prm_gym:ProbOffice-v0"), counts=counts)

    remote, local = SubprocVecEnv([make], start_method="spawn"), make()
    remote.reset()
    local.reset(seed=0)
    assert remote.step(np.zeros(1, int))[1] == pytest.approx([0.1])
    assert local.step(0)[1] == pytest.approx(0.1 / 2**0.5)
    remote.close()


@pytest.mark.parametrize("env_id", ["CartPole-v1", "MountainCar-v0"])
def test_continuous_observations_wear_out(env_id):
    env = NoveltyBonus(gym.make(env_id))
    env.reset(seed=0)
    totals = np.zeros(40)
    for episode in range(40):
        over = False
        while not over:
            *_, terminated, truncated, info = env.step(0)
            totals[episode] += info["novelty_bonus"]
            over = terminated or truncated
        env.reset()
    assert 0 < totals[-10:].mean() < totals[0] / 2


def test_a_fading_bonus_shrinks_to_nothing():
    env = NoveltyBonus(gym.make("LabelGrid-v0", layout="A......", task=None), scale=1, fade=4)
    env.reset(seed=0)
    assert [env.step(1)[1] for _ in range(6)] == [1, 0.75, 0.5, 0.25, 0, 0]
