import gymnasium as gym
import numpy as np
import pytest

from prm_gym import PRM, Edge, LabelWrapper, Merge, PRMWrapper, learn_machine
from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.recorder import Recorder
from prm_gym.learning.statistics import Counts

QUICK = Merge(patience=50)
GOAL = {"goal": lambda _, __, cell: cell == 15}


def lake(labels, **options):
    return LabelWrapper(gym.make("FrozenLake-v1", **{"is_slippery": False} | options), labels)


class Falls(gym.Wrapper):
    count = 0

    def step(self, action):
        step = self.env.step(action)
        self.count += step[0] in (5, 7, 11, 12)
        return step


def test_holes_count_as_truncations_and_the_labelled_goal_as_an_edge():
    result = learn_machine(env := Falls(lake(GOAL)), QUICK, seed=0)
    assert result.converged
    assert result.machine.edges == (Edge("q0", "goal", "end", 1),)
    assert result.own_endings == env.count > 0
    assert len(result.traces.steps) == result.steps - env.count
    assert f"The env itself ended {env.count} episodes" in str(result)


def test_holes_under_a_label_that_also_covers_safe_ground():
    labels = GOAL | {"west": lambda _, __, cell: cell % 4 < 2}
    result = learn_machine(env := Falls(lake(labels, is_slippery=True)), QUICK, seed=0)
    assert result.converged
    assert result.machine.edges == (Edge("q0", "goal", "end", 1),)
    assert result.own_endings == env.count


def test_an_ending_that_pays_and_has_no_label_is_not_passed_over():
    result = learn_machine(lake({"corner": lambda _, __, cell: cell == 3}), QUICK, seed=0)
    assert result.stopped == "unsure" and "a reward of 1 on a step without labels" in result.reason


def test_an_unlabelled_ending_that_the_observation_does_not_explain_is_the_tasks():
    edges = [Edge("s", "a", "fuse"), Edge("fuse", "true", "last"), Edge("last", "true", "end", -1)]
    env = gym.make("LabelGrid-v0", layout="A..a..", task=PRM(edges, "s", ["end"]))
    result = learn_machine(env, QUICK, seed=0)
    assert result.machine.sample([{"a"}, set(), set()], 0)[-1] == ("end", -1)


@pytest.mark.parametrize("by_chance", [False, True])
def test_a_fallen_pole_is_the_envs_own_ending_and_a_tossed_coin_is_not(by_chance):
    env = LabelWrapper(gym.make("CartPole-v1"), {})
    if by_chance:
        env = PRMWrapper(
            env, PRM([Edge("s", "true", t, p=0.5) for t in "se"], "s", ["e"]), observe="none"
        )
    recorder, rng = Recorder(env, 10_000, seed=0), np.random.default_rng(0)
    for _ in range(60):
        recorder.env.reset()
        while not recorder.env.step(rng.integers(2))[2]:
            pass
    recorder.endings.review(Counts.of(Hypothesis.trivial(), recorder.log.traces()))
    assert sum(episode[-1].terminated for episode in recorder.traces()) == 60 * by_chance
