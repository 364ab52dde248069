from collections import Counter

import gymnasium as gym
import pytest

from prm_gym import PRMGymError
from tests.reference import COFFEE

TO_COFFEE = "ULULUURUURRD"


def walk(env, moves):
    return [env.step("URDL".index(move)) for move in moves]


def test_the_map():
    env = gym.make("ProbOffice-v0", task=None, render_mode="ansi")
    assert env.reset(seed=0)[0] == 14
    assert env.render() == (
        ". . .|. . .|. . .|. . .\n"
        ". b . . D . . D . . c .\n"
        ". . .|C . .|. . .|. . .\n"
        "-   -+-   -+-   -+-   -\n"
        ". . .|. . .|. . .|. . .\n"
        ". D .|. o .|. m .|. D .\n"
        ". . .|. . .|. . .|. . .\n"
        "-   -+- - -+- - -+-   -\n"
        ". . .|. . .|. . C|. . .\n"
        ". a @ . D . . D . . d .\n"
        ". . .|. . .|. . .|. . .\n"
        "m mail, C coffee, o office, D decoration\n"
    )
    assert [step[0] for step in walk(env, "URU")] == [26, 26, 26]


def deliveries(task, moves, episodes=1):
    env = gym.make("ProbOffice-v0", task=task)
    env.reset(seed=0)
    for _ in range(episodes):
        yield walk(env, moves)
        env.reset()


def test_one_coffee_in_ten_is_weak():
    last = [steps[-1] for steps in deliveries("coffee", TO_COFFEE + "RDD", 3000)]
    assert all(step[2] and step[4]["is_success"] == (step[1] == 1) for step in last)
    assert sum(step[1] for step in last) / 3000 == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(("to_office", "reward"), [("RDD", 1), ("RDLLDR", 1), ("RDLLLDR", 0)])
def test_hot_coffee_pays_within_six_steps(to_office, reward):
    (steps,) = deliveries("hot_coffee", TO_COFFEE + to_office)
    assert steps[-1][1:3] == (reward, True)


def test_only_unlabelled_steps_cost():
    (steps,) = deliveries("step_cost", "LRRR")
    assert [step[1:3] for step in steps] == [(0, False), (-0.01, False), (-0.01, False), (0, True)]


def test_slip_goes_to_either_side():
    env = gym.make("ProbOffice-v0", slip=0.2)
    env.reset(seed=0)
    counts = Counter()
    for _ in range(5000):
        counts[env.step(0)[0]] += 1 / 5000
        env.reset()
    assert counts == pytest.approx({26: 0.8, 13: 0.1, 15: 0.1}, abs=0.02)


def test_random_starts_are_the_unlabelled_cells():
    env = gym.make("ProbOffice-v0", random_start=True)
    env.reset(seed=0)
    starts = {env.reset()[0] for _ in range(2000)}
    assert len(starts) == 108 - 14
    assert 13 not in starts


def test_a_task_may_be_a_machine_or_a_file(tmp_path):
    COFFEE.save(tmp_path / "m.yaml")
    for task in (COFFEE, tmp_path / "m.yaml", str(tmp_path / "m.yaml")):
        assert gym.make("ProbOffice-v0", task=task).unwrapped.task == COFFEE


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "cofee"}, "did you mean 'coffee'"),
        ({"task": COFFEE.renamed({"office": "ofice"})}, "'ofice': did you mean 'office'"),
        ({"random_start": "no"}, "True or False"),
        ({"slip": 1.5}, "slip is a probability"),
        ({"slip": float("nan")}, "slip is a probability"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(PRMGymError, match=message):
        gym.make("ProbOffice-v0", **options)
