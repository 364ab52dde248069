import numpy as np
import pytest

from prm_gym import ContinuousRewardError, PRMGymError, Traces

A, B = frozenset("a"), frozenset("b")
EPISODES = [[(A, 0, False), (A | B, 1, True)], [], [(frozenset(), -1, False)]]


def rewards(values, bins=None):
    return [s.reward for s in Traces.from_episodes([[(A, v, False) for v in values]], bins)[0]]


def test_episodes_come_back_as_they_went_in():
    traces = Traces.from_episodes(EPISODES)
    assert list(traces) == list(Traces.from_episodes(traces)) == EPISODES
    assert traces[-1] == EPISODES[-1]


def test_steps_and_propositions_can_be_left_out():
    traces = Traces.from_episodes(EPISODES)
    assert list(traces.filtered(np.array([False, True, True]))) == [EPISODES[0][1:], *EPISODES[1:]]
    assert traces.restricted(["b"])[0] == [(set(), 0, False), (B, 1, True)]


def test_float32_rounding_makes_no_new_reward():
    assert rewards([np.float32(0.1), 0.1, np.array([0.1]), 0.1001]) == [0.1, 0.1, 0.1, 0.1001]


def test_bins():
    assert rewards([0.26, -0.04, 0.71], bins=0.1) == [0.3, 0, 0.7]
    assert rewards([0.26, -4, 0.71], bins=[0, 1]) == [0, 0, 1]


def test_many_rewards_are_continuous_only_if_they_seldom_repeat():
    assert len(set(rewards([*range(60)] * 2))) == 60
    with pytest.raises(ContinuousRewardError, match=r"from 0 to 59.*bins=10 "):
        rewards(range(60))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (("a", 0, False), "step 1: labels must be a set"),
        ((A, float("nan"), False), "step 1: a reward must be a finite number"),
        ((A, 0), r"step 1: a step is \(labels, reward, terminated\)"),
    ],
)
def test_a_bad_step_is_named(step, message):
    with pytest.raises(PRMGymError, match=f"episode 1, {message}"):
        Traces.from_episodes([[], [(A, 0, False), step]])


def test_nothing_follows_an_ending():
    with pytest.raises(PRMGymError, match="already terminated"):
        Traces.from_episodes([[(A, 0, True), (A, 0, False)]])
