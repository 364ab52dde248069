import gymnasium as gym
import numpy as np
import pytest

from benchmarks.learning_judge import fault
from benchmarks.learning_point_world import point_world
from prm_gym import PRM, Edge, PRMGymError, QLearningTeacher, WordQuery, learn_machine
from prm_gym.learning.recorder import Recorder


def started(env, seed=0, **options):
    teacher, recorder = QLearningTeacher(**options), Recorder(env, 1_000_000, seed)
    teacher.start(recorder, np.random.default_rng(seed))
    return teacher, recorder


def share_produced(teacher, words):
    queries = [WordQuery([{name} for name in word]) for word in words]
    teacher.answer(iter(queries))
    return np.mean([query.produced for query in queries])


def test_it_takes_the_shortest_way():
    teacher, recorder = started(gym.make("ProbOffice-v0"), epsilon=0)
    before = recorder.steps
    assert share_produced(teacher, [["coffee"]]) == 1
    assert recorder.steps - before == 9


@pytest.mark.parametrize(("slip", "least"), [(0.0, 0.95), (0.1, 0.6)])
def test_one_set_of_tables_serves_all_words(slip, least):
    teacher, _ = started(gym.make("ProbOffice-v0", slip=slip, random_start=True, task=None))
    names = ["a", "b", "c", "d", "mail", "coffee", "office"]
    assert share_produced(teacher, [[x, y] for x in names for y in names] * 3) >= least


def test_it_goes_on_from_a_place_where_exploration_always_ended():
    steps = [Edge(f"s{n}", "a", f"s{n + 1}") for n in range(12)]  # Twelve in a row make b safe.
    steps += [
        Edge(f"s{n}", when, to) for n in range(12) for when, to in (("b", "end"), ("true", "s0"))
    ]
    task = PRM(steps, "s0", ["end"])
    teacher, _ = started(gym.make("LabelGrid-v0", layout="aA.b", task=task), epsilon=0)
    word = "a" * 12 + "ba"
    assert share_produced(teacher, [word] * 4) < 1
    assert share_produced(teacher, [word]) == 1


def test_a_letter_out_of_reach_costs_no_steps():
    teacher, recorder = started(gym.make("LabelGrid-v0", layout="aA#b", task=None))
    before = recorder.steps
    assert share_produced(teacher, ["b", "z"]) == 0
    assert recorder.steps == before


def test_it_teaches_the_default_method():
    env = gym.make("ProbOffice-v0")
    result = learn_machine(env, "merge", QLearningTeacher(), seed=0)
    assert result.converged
    assert fault(env, result.machine) is None


def test_it_refuses_continuous_spaces():
    with pytest.raises(PRMGymError, match="use an SB3Teacher"):
        started(point_world())


@pytest.mark.parametrize("options", [{"learning_rate": 0}, {"discount": 1}, {"epsilon": "0.1"}])
def test_bad_settings(options):
    with pytest.raises(PRMGymError, match=next(iter(options))):
        QLearningTeacher(**options)
