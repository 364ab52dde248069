import gymnasium as gym
import pytest

from benchmarks.learning_point_world import point_world
from prm_gym import PRM, Edge, LabelWrapper, MembershipQueryWrapper, PRMGymError
from tests.envs import test_common

pytestmark = pytest.mark.filterwarnings("ignore:.*is different from the unwrapped")

RIGHT, LEFT = 1, 3


def leans(observation, action, next_observation):
    return {"left"} if next_observation[2] < 0 else {"right", "upright"}


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize(
    "check",
    [
        test_common.test_both_checkers,
        test_common.test_a_seed_fixes_the_whole_rollout,
        test_common.test_copies_go_on_alike_and_apart,
        test_common.test_the_spec_makes_it_again,
    ],
)
def test_the_common_checks_with_every_option_on_a_foreign_env(check):
    word = ["left", {"right", "upright"}]
    inner = LabelWrapper(gym.make("CartPole-v1"), leans)
    check(MembershipQueryWrapper(inner, word, strict=True, slots=5, letters=[set()]))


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
