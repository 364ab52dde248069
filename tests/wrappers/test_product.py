import gymnasium as gym
import numpy as np
import pytest

from prm_gym import PRM, Edge, LabelError, LabelWrapper, PRMGymError, PRMWrapper
from tests.envs.test_office import TO_COFFEE, walk
from tests.reference import COFFEE

VISIT_A = PRM([Edge("out", "a", "in", 2)], "out", terminal=["in"], accepting=["in"])


class Scripted(gym.Env):
    """Gives the (labels, reward, terminated) that it is told to."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        labels, reward, terminated = action
        return 0, reward, terminated, False, {"labels": labels}


def started(*arguments, **options):
    env = PRMWrapper(*arguments, **options)
    env.reset(seed=0)
    return env


def test_another_task_is_not_ended_by_the_coffee_task():
    office = gym.make("ProbOffice-v0")
    steps = walk(started(office, VISIT_A), "RRLLL")
    assert steps[1][4]["labels"] == {"decoration"}
    assert [step[1:3] for step in steps] == [(0, False)] * 4 + [(2, True)]
    assert (steps[-1][4]["machine_state"], steps[-1][4]["is_success"]) == ("in", True)
    office.reset()
    assert walk(office, "RR")[-1][2]


def test_the_env_keeps_its_task_after_a_failed_step():
    office = gym.make("ProbOffice-v0")
    with pytest.raises(PRMGymError):
        started(office, VISIT_A).step(-1)
    assert walk(office, "RR")[-1][2]


def test_sampled_frequencies_match_the_machine():
    env, paid = started(Scripted(), COFFEE), 0
    for _ in range(5000):
        env.step(({"coffee"}, 0, False))
        paid += env.step(({"office"}, 0, False))[1]
        env.reset()
    assert paid / 5000 == pytest.approx(0.9, abs=0.015)


def test_the_machine_leaves_the_envs_random_stream_alone():
    coin = PRM([Edge("s", "true", "s", reward, p=0.5) for reward in (0, 1)], "s")
    bare = gym.make("ProbOffice-v0", task=None, slip=0.5)
    bare.reset(seed=0)
    steps = walk(started(gym.make("ProbOffice-v0", slip=0.5), coin, observe="none"), "U" * 60)
    assert [step[0] for step in steps] == [step[0] for step in walk(bare, "U" * 60)]
    stacked = started(PRMWrapper(Scripted(), coin), coin, reward="sum")
    assert {stacked.step((set(), 0, False))[1] for _ in range(40)} == {0, 1, 2}


def test_a_foreign_reward_is_dropped_and_its_ending_stands():
    _, reward, terminated, _, info = started(Scripted(), COFFEE).step((set(), 5, np.True_))
    assert (reward, info["env_reward"], info["is_success"]) == (0, 5, False)
    assert terminated is True


def test_sum_keeps_both_tasks():
    env = started(gym.make("ProbOffice-v0", task="step_cost"), VISIT_A, reward="sum")
    assert [step[1:3] for step in walk(env, "RR")] == [(-0.01, False), (0, True)]
    env.reset()
    assert walk(env, "L")[0][1:3] == (2, True)


def test_the_belief_does_not_show_whether_the_coffee_is_weak():
    env = started(gym.make("ProbOffice-v0"), observe="belief")
    states = set()
    for _ in range(60):
        observation, *_, info = walk(env, TO_COFFEE)[-1]
        states.add(info["machine_state"])
        assert observation[:108].nonzero()[0].tolist() == [75]
        belief = dict(zip(env.machine.states, observation[108:], strict=True))
        assert (belief["good"], belief["weak"]) == pytest.approx((0.9, 0.1))
        env.reset()
    assert states == {"good", "weak"}


def test_a_following_machine_never_pays_or_ends():
    env = started(Scripted(), COFFEE, reward="env")
    assert env.step(({"coffee"}, 0, False))[4]["machine_state"] == "good"
    _, reward, terminated, _, info = env.step(({"office"}, 0, False))
    assert (reward, terminated, info["machine_state"], info["surprise"]) == (
        0,
        False,
        "failed",
        False,
    )


def test_an_impossible_reward_moves_on_labels_alone():
    env = started(Scripted(), COFFEE, reward="env", observe="belief")
    observation, reward, *_, info = env.step((["coffee"], 3, False))
    assert (reward, info["surprise"]) == (3, True)
    assert observation[1:] == pytest.approx([0, 0.9, 0.1, 0, 0])


def test_the_ending_is_evidence():
    risky = PRM([Edge("s", "a", "over", p=0.8), Edge("s", "a", "alive", 0, p=0.2)], "s", ["over"])
    for terminated, state in ((True, "over"), (False, "alive")):
        info = started(Scripted(), risky, reward="env").step(({"a"}, 0, terminated))[4]
        assert info["machine_state"] == state


def test_the_picture_marks_the_current_state():
    env = started(gym.make("ProbOffice-v0", render_mode="rgb_array"))
    before, width = env.render(), env.unwrapped.render().shape[1]
    walk(env, "U")
    assert np.array_equal(env.render()[:, width:], before[:, width:])
    walk(env, TO_COFFEE[1:])
    assert env.render().shape == before.shape
    assert not np.array_equal(env.render()[:, width:], before[:, width:])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("coffee", "bare string"),
        (None, "set of proposition"),
        ({"coffee": False}, "set of"),
        ({1}, "strings"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(LabelError, match=message):
        started(Scripted(), COFFEE).step((labels, 0, False))


def test_bad_envs_and_options():
    with pytest.raises(LabelError, match=r"no labels.*LabelWrapper"):
        started(gym.make("CartPole-v1"), COFFEE).step(0)
    with pytest.raises(PRMGymError, match="no task of its own"):
        PRMWrapper(gym.make("CartPole-v1"))
    with pytest.raises(LabelError, match="did you mean 'coffee'"):
        PRMWrapper(gym.make("ProbOffice-v0"), COFFEE.renamed({"coffee": "cofee"}))
    with pytest.raises(PRMGymError, match="did you mean 'belief'"):
        PRMWrapper(gym.make("ProbOffice-v0"), observe="beleif")


def test_added_labels_join_the_envs_own():
    env = LabelWrapper(gym.make("ProbOffice-v0"), {"west": lambda before, _, after: after < before})
    machine = PRM([Edge("s", "a and west", "s", 1)], "s")
    assert [step[1] for step in walk(started(env, machine), "LLR")] == [1, 0, 0]
    with pytest.raises(LabelError, match="did you mean 'west'"):
        PRMWrapper(env, machine.renamed({"west": "wets"}))
    with pytest.raises(LabelError, match="bare string"):
        started(LabelWrapper(gym.make("CartPole-v1"), lambda *_: "up"), machine).step(0)


def test_tests_over_a_labelling_function_do_not_rule_out_its_names():
    env = LabelWrapper(LabelWrapper(Scripted(), lambda *_: {"a"}), {"b": lambda *_: True})
    assert started(env, VISIT_A).step((set(), 0, False))[1] == 2
