"""What must hold for every registered id, bare and under each wrapper."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common import env_checker
from stable_baselines3.common.vec_env import SubprocVecEnv

from prm_gym import (
    LabelWrapper,
    MembershipQueryWrapper,
    NoveltyBonus,
    PotentialShaping,
    PRMGymError,
    PRMWrapper,
)
from prm_gym.envs import ENVS

pytestmark = pytest.mark.filterwarnings("ignore:.*is different from the unwrapped")


def moved(observation, action, next_observation):
    return not np.array_equal(observation, next_observation)


WRAPPINGS = {
    "bare": lambda env: env,
    "product": PRMWrapper,
    "belief": lambda env: PRMWrapper(env, observe="belief"),
    "hidden": lambda env: PRMWrapper(env, observe="none"),
    "following": lambda env: PRMWrapper(env, env.unwrapped.task, reward="env"),
    "sum": lambda env: PRMWrapper(env, reward="sum"),
    "labelled": lambda env: LabelWrapper(env, {"moved": moved}),
    "shaped": lambda env: PotentialShaping(PRMWrapper(env), gamma=0.9),
    "novelty": lambda env: NoveltyBonus(PRMWrapper(env)),
    "query": lambda env: MembershipQueryWrapper(env, sorted(env.unwrapped.propositions)[:2]),
}
RANDOM = {"ProbOffice-v0": {"slip": 0.3, "random_start": True}, "LabelGrid-v0": {"slip": 0.3}}


@pytest.fixture(params=ENVS)
def env_id(request):
    return request.param


@pytest.fixture(params=WRAPPINGS)
def env(env_id, request):
    return WRAPPINGS[request.param](gym.make(env_id, **RANDOM.get(env_id, {})))


def rollout(env, seed=None, steps=150):
    record = [] if seed is None else [env.reset(seed=seed)]
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        record.append(env.step(action))
        assert record[-1][0] in env.observation_space
        if any(record[-1][2:4]):
            assert isinstance(record[-1][4]["is_success"], bool)
            record.append(env.reset())
    return record


def test_both_checkers(env):
    check_env(env, skip_render_check=True)
    env_checker.check_env(env)


def test_a_seed_fixes_the_whole_rollout(env):
    assert data_equivalence(rollout(env, 1), rollout(env, 1), exact=True)
    assert not data_equivalence(rollout(env, 1), rollout(env, 2), exact=True)


def test_copies_go_on_alike_and_apart(env):
    rollout(env, 0, steps=7)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = rollout(env)
    assert all(data_equivalence(rollout(each), expected, exact=True) for each in copies)


def test_the_spec_makes_it_again(env):
    assert data_equivalence(rollout(gym.make(env.spec), 3), rollout(env, 3), exact=True)


def test_subprocesses(env_id):
    def make(name):
        return lambda: WRAPPINGS[name](gym.make(f"prm_gym:{env_id}"))

    for name in WRAPPINGS:
        remote, local = SubprocVecEnv([make(name)], start_method="fork"), make(name)()
        remote.seed(5)
        assert np.array_equal(remote.reset()[0], local.reset(seed=5)[0])
        assert remote.step(np.array([0]))[3][0]["labels"] == local.step(0)[4]["labels"]
        remote.close()


def test_labels_are_listed(env_id):
    env = gym.make(env_id, task=None)
    steps = [step for step in rollout(env, 0) if len(step) == 5]
    assert all(type(step[4]["labels"]) is frozenset for step in steps)
    assert set().union(*(step[4]["labels"] for step in steps)) <= set(env.unwrapped.propositions)
    assert not any(step[1] or step[2] for step in steps)


@pytest.mark.parametrize("action", [-1, 99, 0.5, "up", None, np.array([0, 1])], ids=repr)
def test_an_action_out_of_range(env_id, action):
    env = gym.make(env_id)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    with pytest.raises(PRMGymError, match="out of range"):
        env.step(action)


def test_rendering(env_id):
    frames = {}
    for mode in ("ansi", "rgb_array", "human"):
        for wrap in (WRAPPINGS["bare"], PRMWrapper):
            env = wrap(gym.make(env_id, render_mode=mode))
            env.unwrapped.window.frames_per_second = 1000
            env.reset(seed=0)
            env.step(np.array(0))
            frames[mode, wrap is PRMWrapper] = env.render()
            env.close()
    assert frames["ansi", True].startswith(frames["ansi", False].rstrip() + "\nmachine: ")
    bare, beside = frames["rgb_array", False], frames["rgb_array", True]
    assert bare.dtype == beside.dtype == np.uint8
    assert beside.shape[1] > bare.shape[1]
    assert frames["human", False] is frames["human", True] is None
