import copy
import pickle
import subprocess
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from prm_gym import LabelError, Planner, PRMGymError, PRMWrapper, RecordTraces, Traces

UP, RIGHT, LEFT = 0, 1, 3
NOTHING, FALL, AT_A = (set(), 0, False), ({"decoration"}, 0, True), ({"a"}, 0, False)
HEADER = "episode,labels,reward,terminated\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs" / "traces.csv"


def office(path, limit=200, **options):
    return RecordTraces(gym.make("prm_gym:ProbOffice-v0", limit), path, **options)


def walk(env, *actions):
    env.reset(seed=0)
    for action in actions:
        env.step(action)


def test_endings_time_limits_resets_and_close(path):
    env = office(path, limit=3)
    walk(env, RIGHT, RIGHT)
    assert list(Traces.load(path)) == [[NOTHING, FALL]]
    walk(env, UP, UP, UP)
    walk(env, LEFT)
    walk(env)
    walk(env, UP)
    env.close()
    env.close()
    assert list(Traces.load(path)) == [[NOTHING, FALL], [NOTHING] * 3, [AT_A], [NOTHING]]


@pytest.mark.parametrize("kind", [DummyVecEnv, lambda makers: SubprocVecEnv(makers, "fork")])
def test_parallel_copies_share_a_file(path, kind):
    envs = kind([lambda: office(path, limit=12)] * 4)
    envs.reset()
    running, expected = [[] for _ in range(4)], Counter()
    for actions in np.random.default_rng(0).integers(4, size=(400, 4)):
        for steps, reward, done, info in zip(running, *envs.step(actions)[1:], strict=True):
            steps.append((info["labels"], reward, done and not info["TimeLimit.truncated"]))
            if done:
                expected[tuple(steps)] += 1
                steps.clear()
    envs.close()
    expected.update(tuple(steps) for steps in running if steps)
    assert Counter(map(tuple, Traces.load(path))) == expected


def test_a_killed_run_leaves_its_finished_episodes(path):
    program = (
        "import os, sys, gymnasium as gym, prm_gym\n"
        "env = prm_gym.RecordTraces(gym.make('ProbOffice-v0'), sys.argv[1])\n"
        "for _ in range(3): env.reset(); env.step(1); env.step(1)\n"
        "env.reset(); env.step(0); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == 9
    assert list(Traces.load(path)) == [[NOTHING, FALL]] * 3


def test_an_earlier_run_is_added_to_only_if_asked(path):
    walk(office(path), RIGHT, RIGHT)
    before = path.read_bytes()
    with pytest.raises(PRMGymError, match=r"already holds episodes.*append=True"):
        office(path)
    assert path.read_bytes() == before
    walk(office(path, append=True), RIGHT, RIGHT)
    assert list(Traces.load(path)) == [[NOTHING, FALL]] * 2


@pytest.mark.parametrize("append", [False, True])
def test_another_kind_of_file_is_left_alone(tmp_path, append):
    (path := tmp_path / "thesis.csv").write_text("precious")
    with pytest.raises(PRMGymError, match="record to another path"):
        office(path, append=append)
    assert path.read_text() == "precious"


@pytest.mark.parametrize("end", ["", "\n", "\r\n", "\n2,offi"])
def test_adding_to_a_file_that_is_out_of_order_or_cut_short(tmp_path, end):
    (path := tmp_path / "traces.csv").write_text(f"{HEADER}1,a,0,0\n0,a,0,0{end}")
    walk(office(path, append=True), RIGHT, RIGHT)
    assert list(Traces.load(path)) == [[AT_A], [AT_A], [NOTHING, FALL]]


def test_copies_record_only_their_own_episodes(path):
    env = office(path)
    walk(env, RIGHT)
    for each in copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env:
        assert each.step(RIGHT)[2]
    assert len(Traces.load(path)) == 1
    for each in copy.deepcopy(env), gym.make(env.spec):
        walk(each, RIGHT, RIGHT)
    assert list(Traces.load(path)) == [[NOTHING, FALL]] * 3


@pytest.mark.filterwarnings("ignore:.*is different from the unwrapped")
def test_it_only_watches(path):
    check_env(env := office(path), skip_render_check=True)
    assert Planner(PRMWrapper(env), gamma=1).optimum() == pytest.approx(0.9)


def test_an_env_without_labels(path):
    with pytest.raises(LabelError, match="LabelWrapper"):
        walk(RecordTraces(gym.make("CartPole-v1"), path), 0)
