import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common import env_checker

from benchmarks.learning_point_world import point_world
from prm_gym import PRM, Edge, LabelWrapper, MembershipQueryWrapper, PRMGymError

pytestmark = pytest.mark.filterwarnings("ignore:.*is different from the unwrapped")

RIGHT, LEFT = 1, 3


def leans(observation, action, next_observation):
    return {"left"} if next_observation[2] < 0 else {"right", "upright"}


ENVS = {
    "office": lambda: MembershipQueryWrapper(
        gym.make("ProbOffice-v0", slip=0.3, random_start=True), ["a", "coffee"]
    ),
    "strict": lambda: MembershipQueryWrapper(
        gym.make("ProbOffice-v0", slip=0.3), ["a", set(), "a"], True, slots=5, letters=["mail"]
    ),
    "unlisted": lambda: MembershipQueryWrapper(
        LabelWrapper(gym.make("CartPole-v1"), leans), ["left", {"right", "upright"}] * 2
    ),
}


@pytest.fixture(params=ENVS)
def env(request):
    return ENVS[request.param]()


def rollout(env, seed=None, steps=150):
    record = [] if seed is None else [env.reset(seed=seed)]
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        record.append(env.step(action))
        assert record[-1][0] in env.observation_space
        if any(record[-1][2:4]):
            record.append(env.reset())
    return record


@pytest.mark.filterwarnings("ignore:.*infinity")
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


def corridor(word, task=None, **options):
    return MembershipQueryWrapper(
        gym.make("LabelGrid-v0", layout="a.Abc", task=task), word, **options
    )


def play(env, actions, **options):
    """The slot, reward, termination and success of each step."""
    env.reset(seed=0, options=options)
    steps = map(env.step, actions)
    return [(seen[-1], paid, ended, info["is_success"]) for seen, paid, ended, _, info in steps]


def test_other_letters_are_ignored_unless_it_is_strict():
    assert play(corridor(["c", "b"]), [RIGHT, RIGHT, LEFT]) == [
        (1, 0, False, False),
        (2, 1, False, False),
        (0, 1, True, True),
    ]
    assert play(corridor(["c", "b"], strict=True), [LEFT, RIGHT, RIGHT]) == [
        (1, 0, False, False),
        (1, 0, False, False),
        (0, 0, True, False),
    ]


def test_the_envs_task_goes_on_and_its_reward_stays_in_the_info():
    task = PRM([Edge("s", "b", "end", reward=7)], "s", ["end"], ["end"])
    env = corridor(["b", "a"], task)
    env.reset(seed=0)
    _, reward, terminated, _, info = env.step(RIGHT)
    assert (reward, info["env_reward"], terminated, info["is_success"]) == (1, 7, True, False)


def test_a_letter_keeps_its_slot_when_the_word_changes():
    env = corridor(["a", "b"], letters=["c"])
    space = env.observation_space
    assert env.reset(seed=0)[0][-1] == 2
    env.set_word(["b"])
    assert env.step(RIGHT)[1] == 0, "the episode under way keeps its word"
    assert play(env, [RIGHT]) == [(0, 1, True, True)]
    assert play(env, [RIGHT, LEFT], word=["b", set(), "c"]) == [
        (4, 1, False, False),
        (1, 1, False, False),
    ]
    assert env.letters == [{"c"}, {"a"}, {"b"}, set()]
    assert env.observation_space == space


@pytest.mark.parametrize("strict", [False, True])
def test_a_letter_is_the_exact_set_even_with_names_never_met_before(strict):
    def labels(observation, action, next_observation):
        return {"x", "new"} if action == RIGHT else {"x"}

    inner = LabelWrapper(gym.make("FrozenLake-v1", is_slippery=False), labels)
    env = MembershipQueryWrapper(inner, ["x"], strict)
    assert play(env, [RIGHT]) == [(0, 0, True, False) if strict else (1, 0, False, False)]
    assert play(env, [LEFT]) == [(0, 1, True, True)]


def test_a_vector_gets_the_slot_as_a_one_hot():
    env = MembershipQueryWrapper(point_world(), ["mail"], slots=4, letters=["coffee"])
    assert env.reset(seed=0)[0][2:].tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("word", "options", "message"),
    [
        ("a", {}, "a word is a list"),
        ([], {}, "at least one letter"),
        (["z"], {}, "z"),
        (["a"], {"slots": 1}, "at least 2"),
        (["a", "b", "c"], {"slots": 3}, "slots=4"),
    ],
)
def test_bad_input(word, options, message):
    with pytest.raises(PRMGymError, match=message):
        corridor(word, **options)


def test_a_refused_word_changes_nothing():
    env = corridor(["b"], slots=3)
    with pytest.raises(PRMGymError, match="slots"):
        env.set_word(["a", "c"])
    assert env.letters == [{"b"}]
    assert play(env, [RIGHT]) == [(0, 1, True, True)]
