"""Recording demonstrations, and refusing those that the env cannot have produced."""

import gymnasium as gym
import numpy as np
import pytest

from prm_gym import (
    DemonstrationError,
    Planner,
    PRMGymError,
    PRMWrapper,
    in_order,
    infer_rules,
    record_demos,
)

RIGHT = 1
GOOD = [0, 1, 2], [RIGHT, RIGHT]


def corridor():
    return gym.make("LabelGrid-v0", layout="A.g", task=in_order("g"))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: env,
        PRMWrapper,
        lambda env: PRMWrapper(env, observe="belief"),
        lambda env: gym.wrappers.FrameStackObservation(
            PRMWrapper(PRMWrapper(env), in_order("g")), 2
        ),
    ],
)
def test_the_bare_envs_observations_are_kept(wrap):
    env = corridor()
    demos = record_demos(wrap(env), lambda _: RIGHT, episodes=2)
    assert [(demo.observations, demo.actions, demo.succeeded) for demo in demos] == [
        (*GOOD, True)
    ] * 2
    assert "step" not in vars(env)


def test_the_seed_fixes_the_layouts():
    env = PRMWrapper(gym.make("Sequence-v0"))
    one, same, other = (record_demos(env, Planner(env), 2, seed) for seed in (1, 1, 2))
    assert np.array_equal(one[1].observations, same[1].observations)
    assert len({demo.observations[0].tobytes() for demo in [*one, *other]}) == 4


@pytest.mark.parametrize(
    ("demos", "message"),
    [
        ([], "there are no demonstrations"),
        (None, "a list of episodes or a Minari dataset, not None"),
        ([GOOD, 7], "episode 1 needs a list of observations"),
        ([GOOD, ([0], [])], "episode 1, step 0: the episode has no steps"),
        ([GOOD, ([0, 1], [1, 1])], "episode 1, step 2: there are 2 observations for 2 actions"),
        ([GOOD, ([0, 1, 0], [1, 1])], "episode 1, step 1: impossible move: action 1 never leads"),
        ([{"observations": [0, 1, 9], "actions": [1, 1]}], "episode 0, step 2: the observation 9"),
        ([([0, 1, 2], [1, 4])], "episode 0, step 1: the action 4 is not one of the env's"),
        ([([0, 1, 2], [1, "right"])], "episode 0, step 1: the action right is not"),
        ([([0, 1], [1])], "no demonstration meets a label"),
    ],
)
def test_faults_are_named_with_their_place(demos, message):
    with pytest.raises(DemonstrationError, match=message):
        infer_rules(corridor(), demos)


def test_demonstrations_from_another_env_or_layout():
    env = gym.make("Sequence-v0", task=None, max_episode_steps=3)
    one, other = record_demos(env, lambda _: RIGHT, episodes=2)
    with pytest.raises(DemonstrationError, match=r"episode 0, step 0: .* another env"):
        infer_rules(gym.make("Lunchbox-v0"), [one])
    as_json = np.array(one.observations).tolist(), [1.0] * 3
    spliced = [*one.observations[:2], *other.observations[2:]], one.actions
    with pytest.raises(DemonstrationError, match=r"episode 1, step 1: .* the layout changes"):
        infer_rules(env, [as_json, spliced])
    with pytest.raises(DemonstrationError, match=r"episode 0, step 0: .* shows no layout"):
        infer_rules(env, [(np.zeros_like(one.observations), one.actions)])


def test_bad_arguments():
    with pytest.raises(PRMGymError, match="episodes is a whole number"):
        record_demos(corridor(), lambda _: RIGHT, episodes=0)
    with pytest.raises(PRMGymError, match="seed is a whole number"):
        infer_rules(corridor(), [GOOD], seed=-1)
    with pytest.raises(PRMGymError, match="jobs is a number"):
        infer_rules(corridor(), [GOOD], jobs=0)
    with pytest.raises(PRMGymError, match="no model"):
        infer_rules(gym.make("CartPole-v1"), [GOOD])
