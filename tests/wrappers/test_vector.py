"""Vector envs and wrappers against Gymnasium's own vectorisation of the single ones."""

import copy
import json
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from prm_gym import PRM, Edge, LabelWrapper, PotentialShaping, PRMGymError, PRMWrapper, wrappers
from prm_gym.envs import ENVS
from prm_gym.envs.vector.info import LazyInfo, one_by_one
from prm_gym.wrappers import vector
from tests.reference import COFFEE
from tests.wrappers.test_observations import SPACES, Noise

MODES = [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP]
SURE = {
    "ProbOffice-v0": {"task": "hot_coffee"},
    "LabelGrid-v0": {"layout": "A.k\n.tg", "task": None},
}
TWICE_A = PRM(
    [Edge("0", "a", "1", 1), Edge("1", "a", "2", 2), Edge("1", "true", "1", -0.5)],
    "0",
    terminal=["2"],
    accepting=["2"],
)
COPIES = 5


def make_vec(env_id, mode, how=None, **options):
    if how is None:
        return gym.make_vec(env_id, COPIES, autoreset_mode=mode, **options)
    settings = {"autoreset_mode": mode} | ({"context": "fork"} if how == "async" else {})
    return gym.make_vec(env_id, COPIES, how, settings, **options)


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items() if key != "product"}
    if isinstance(value, np.ndarray | float):
        return np.round(1.0 * value, 6).tolist()
    return value


def record(envs, steps=80):
    observations, info = envs.reset(seed=0)
    seen = [(plain(observations), [plain(row) for row in one_by_one(info, COPIES)])]
    envs.action_space.seed(0)
    for _ in range(steps):
        *arrays, info = envs.step(envs.action_space.sample())
        assert arrays[0] in envs.observation_space
        seen.append((*arrays, info))
    envs.close()
    # Read late, so that an array or a lazy info that later steps changed would show.
    return seen[:1] + [
        (*map(plain, arrays), [plain(row) for row in one_by_one(info, COPIES)])
        for *arrays, info in seen[1:]
    ]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("env_id", ENVS)
def test_native_envs_agree_with_single_ones(env_id, mode):
    options = SURE.get(env_id, {"layout_seed": 3}) | {"max_episode_steps": 9}
    native = make_vec(env_id, mode, **options)
    assert not isinstance(native, SyncVectorEnv)
    assert record(native) == record(make_vec(env_id, mode, "sync", **options))
    assert json.loads(gym.spec(env_id).to_json())["vector_entry_point"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("how", [None, "sync", "async", "watched"])
@pytest.mark.parametrize(
    "options",
    [{}, {"reward": "sum"}, {"reward": "env"}, {"observe": "belief"}, {"observe": "none"}],
    ids=str,
)
def test_the_product_agrees_with_single_ones(mode, how, options):
    office = {"task": "step_cost", "max_episode_steps": 11}
    envs = make_vec("ProbOffice-v0", mode, None if how == "watched" else how, **office)
    if how == "watched":
        envs = gym.wrappers.vector.TransformReward(envs, lambda reward: reward)
    envs = vector.PotentialShaping(vector.PRMWrapper(envs, TWICE_A, **options), 0.9)
    each = [lambda env: PotentialShaping(PRMWrapper(env, TWICE_A, **options), 0.9)]
    assert record(envs) == record(make_vec("ProbOffice-v0", mode, "sync", wrappers=each, **office))


@pytest.mark.parametrize("mode", MODES)
def test_the_bonus_agrees_with_single_ones_that_share_counts(mode):
    counts = {}
    each = [lambda env: wrappers.NoveltyBonus(env, counts=counts)]
    envs = vector.NoveltyBonus(make_vec("ProbOffice-v0", mode))
    assert record(envs) == record(make_vec("ProbOffice-v0", mode, "sync", wrappers=each))


@pytest.mark.parametrize("observe", ["state", "belief"])
@pytest.mark.parametrize("name", SPACES)
def test_every_kind_of_observation(name, observe):
    machine = PRM([Edge(str(n), "coffee", str(n + 1)) for n in range(3)], "0", terminal=["3"])

    def make():
        return Noise(copy.deepcopy(SPACES[name][0]), gym.spaces.Discrete(2))

    def batch(make_one):
        return SyncVectorEnv([make_one] * COPIES, autoreset_mode=AutoresetMode.SAME_STEP)

    envs = vector.PRMWrapper(batch(make), machine, observe=observe)
    assert record(envs, 5) == record(batch(lambda: PRMWrapper(make(), machine, observe=observe)), 5)


@pytest.mark.parametrize(("mode", "calls"), [(MODES[0], [5, 11]), (MODES[1], [5, 10])])
def test_the_time_limit(mode, calls):
    envs = make_vec("ProbOffice-v0", mode, max_episode_steps=5)
    envs.reset(seed=0)
    assert [call for call in range(1, 12) if envs.step([0] * COPIES)[3].all()] == calls


def test_without_autoreset_the_user_resets():
    envs = vector.PRMWrapper(make_vec("ProbOffice-v0", "Disabled"))
    envs.reset(seed=0)
    for _ in range(2):
        terminated = envs.step(np.array([1, 0, 0, 0, 1]))[2]
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(np.zeros(COPIES, int))
    assert envs.reset(options={"reset_mask": terminated})[0][:, 0].tolist() == [14, 26, 26, 26, 14]


@pytest.mark.parametrize("how", [None, "sync"])
def test_chance_agrees_in_distribution(how):
    edges = [Edge("s", "true", "s", reward, p) for reward, p in enumerate([0.2, 0.5, 0.3])]
    envs = gym.make_vec("ProbOffice-v0", 3000, how, slip=0.2)
    envs = vector.PRMWrapper(envs, PRM(edges, "s"))
    envs.reset(seed=0)
    observations, rewards, *_ = envs.step(np.zeros(3000, int))
    counts = Counter(zip(observations[:, 0], rewards, strict=True))
    for cell, p in {26: 0.8, 13: 0.1, 15: 0.1}.items():
        for edge in edges:
            expected = 3000 * p * edge.p
            assert counts[cell, edge.reward] == pytest.approx(expected, abs=4 * expected**0.5)


def test_starts_and_layouts_are_drawn_for_each_copy():
    starts = gym.make_vec("ProbOffice-v0", 2000, random_start=True).reset(seed=0)[0]
    assert len(set(starts)) == 94
    envs, single = gym.make_vec("Dungeon-v0", 50, render_mode="ansi"), gym.make("Dungeon-v0")
    observations = envs.reset(seed=0)[0]
    assert len({single.unwrapped.locate(row)[0] for row in observations}) == 50
    assert len(set(envs.render())) == 50


@pytest.mark.parametrize("env_id", ENVS)
def test_a_seed_fixes_the_run_and_copies_go_on_alike(env_id):
    options = {} if env_id == "Driving-v0" else {"slip": 0.3}
    envs = vector.PRMWrapper(gym.make_vec(env_id, COPIES, **options))
    assert record(envs) == record(envs)
    twin, actions = pickle.loads(pickle.dumps(envs)), np.ones(COPIES, int)
    assert all(np.array_equal(envs.step(actions)[0], twin.step(actions)[0]) for _ in range(30))


def test_a_lazy_info_is_a_dict_to_everyone():
    def lazy():
        return LazyInfo(lambda: {"a": 1})

    ways = [
        dict,
        lambda i: {**i},
        lambda i: {} | i,
        copy.deepcopy,
        lambda i: json.loads(json.dumps(i, indent=1)),
    ]
    assert all(way(lazy()) == {"a": 1} for way in ways)
    assert lazy() == lazy() == {"a": 1} == lazy()
    assert (len(lazy()), "a" in lazy(), lazy().get("a"), bool(lazy())) == (1, True, 1, True)
    envs = gym.wrappers.vector.DictInfoToList(vector.PRMWrapper(gym.make_vec("ProbOffice-v0", 2)))
    envs.reset(seed=0)
    assert envs.step(np.array([0, 3]))[4][1]["labels"] == {"a"}


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, -1], "-1 of copy 1 is out of range"),
        ([4, 0], "4 of copy 0"),
        ([0], "2 integer"),
        ([0.5, 1], "integer"),
    ],
)
def test_bad_actions_move_nothing(actions, message):
    envs = gym.make_vec("ProbOffice-v0", 2)
    envs.reset(seed=0)
    with pytest.raises(PRMGymError, match=message):
        envs.step(actions)
    assert envs.step([3, 3])[0].tolist() == [13, 13]


class Ticking(gym.vector.VectorWrapper):
    def step(self, actions):
        *step, info = self.env.step(actions)
        return *step, info | {"labels": np.array([{"a"}, set()])}


def test_faults_of_other_vector_envs_are_named():
    def run(envs, machine):
        envs = vector.PRMWrapper(envs, machine)
        envs.reset(seed=0)
        for _ in range(3):
            envs.step(np.zeros(2, int))

    with pytest.raises(PRMGymError, match="no labels"):
        run(gym.make_vec("CartPole-v1", 2), COFFEE)
    with pytest.raises(PRMGymError, match="cannot reset only some copies"):
        run(Ticking(gym.make_vec("CartPole-v1", 2)), TWICE_A)
    labelled = [lambda env: LabelWrapper(env, {"cofee": lambda *_: True})]
    with pytest.raises(PRMGymError, match="did you mean 'cofee'"):
        run(gym.make_vec("CartPole-v1", 2, "sync", wrappers=labelled), COFFEE)
