import threading

import gymnasium as gym
import pytest

from benchmarks.learning_worlds import LetterEnv
from prm_gym import PRM, Edge, PRMGymError
from prm_gym.learning.recorder import OutOfSteps, Recorder

COIN = PRM([Edge("s", "a", "s", 1, 0.5), Edge("s", "a", "s", 0, 0.5)], "s")


def tosses(env, seed=None):
    env.reset(seed=seed)
    return [env.step(0)[1] for _ in range(30)]


def test_copies_share_the_budget_and_the_log_but_not_their_draws():
    recorder = Recorder(LetterEnv(COIN, ["a"]), max_steps=90, seed=0)
    paid = [tosses(env, seed=7) for env in (recorder.env, recorder.env, recorder.copy())]
    assert len(set(map(tuple, paid))) == 3
    with pytest.raises(OutOfSteps):
        tosses(recorder.copy())
    recorder.close()
    assert [[step.reward for step in episode] for episode in recorder.traces()] == paid
    assert recorder.steps == 90


def test_an_env_that_cannot_be_copied_can_be_made_and_only_made_envs_are_closed():
    closed = []

    def make():
        env = LetterEnv(COIN, ["a"])
        env.lock, env.close = threading.Lock(), lambda: closed.append(env)
        return env

    given, made = Recorder(make(), 10), Recorder(make, 10)
    with pytest.raises(PRMGymError, match="pass a function that makes the env"):
        given.copy()
    given.close()
    assert not closed
    made.copy()
    made.close()
    assert len(closed) == 2


def test_other_propositions_are_left_out():
    recorder = Recorder(LetterEnv(COIN, [{"a", "noise"}]), 10, propositions=["a", "b"])
    recorder.env.reset()
    assert recorder.env.step(0)[4]["labels"] == {"a"}
    assert recorder.unseen == ("b",)


def test_too_many_label_sets_are_refused():
    recorder = Recorder(LetterEnv(COIN, [{f"p{n}"} for n in range(300)]), 300)
    recorder.env.reset()
    for action in range(300):
        recorder.env.step(action)
    with pytest.raises(PRMGymError, match="propositions="):
        recorder.traces()


def test_a_step_after_the_end_is_refused():
    recorder = Recorder(LetterEnv(PRM([Edge("s", "a", "e")], "s", ["e"]), ["a"]), 10)
    recorder.env.reset()
    recorder.env.step(0)
    with pytest.raises(gym.error.ResetNeeded):
        recorder.env.step(0)
