import gymnasium as gym
import numpy as np
import pytest

from benchmarks.learning_judge import fault
from prm_gym import (
    PRM,
    Edge,
    LabelWrapper,
    Merge,
    PlanningTeacher,
    PRMGymError,
    WordQuery,
    in_order,
    learn_machine,
)
from prm_gym.learning import choices
from prm_gym.learning.goals import DISCOUNT, Goal, MoveModel, plan
from prm_gym.learning.recorder import Recorder
from prm_gym.learning.teachers import planning

QUICK = Merge(patience=50)


def started(env):
    recorder, teacher = Recorder(env, 100_000, seed=0), PlanningTeacher()
    teacher.start(recorder, np.random.default_rng(0))
    return recorder, teacher


def corridor(layout="a.A.b", task=None):
    return gym.make("LabelGrid-v0", layout=layout, task=task or in_order("a", "b"))


def test_a_word_takes_the_shortest_way_that_touches_nothing_else():
    recorder, teacher = started(corridor("A.b.a\n.....", in_order("b", "a")))
    teacher.answer(iter([query := WordQuery([{"a"}])]))
    assert query.produced
    assert [step.labels for step in recorder.traces()[-1]] == [set()] * 5 + [{"a"}]


def test_a_letter_that_cannot_be_had_costs_no_step():
    recorder, teacher = started(corridor())
    before = recorder.steps
    teacher.answer(iter([query := WordQuery([{"c"}])]))
    assert not query.produced and recorder.steps == before


def test_words_are_mostly_produced_under_slip():
    _, teacher = started(gym.make("ProbOffice-v0", slip=0.1))
    queries = [WordQuery([{"a"}, {"b"}, {"coffee"}]) for _ in range(50)]
    teacher.answer(iter(queries))
    assert sum(query.produced for query in queries) > len(queries) / 2


def test_values_are_those_worked_out_by_hand():
    # At place 0, action 0 stays and action 1 leads to place 1 half of the time. There, action 0
    # gives letter 1.
    first, chance = np.array([0, 1, 3, 4, 4]), np.array([1, 0.5, 0.5, 1])
    model = MoveModel(2, first, np.array([0, 0, 1, 1]), np.array([0, 0, 0, 1]), chance)
    policy, values = plan(Goal.of_letter(1, 2), model)
    assert policy.tolist() == [[1, 0]]
    assert values[0] == pytest.approx([DISCOUNT / 2 / (1 - DISCOUNT / 2), 1], rel=0.01)


def test_it_looks_behind_a_door_that_is_fatal_without_the_key():
    edges = [Edge("s", "k", "t"), Edge("s", "d", "end"), Edge("t", "g", "end", 1)]
    # The near door ends in a wall, and is the one that queries for `d` use.
    env = corridor("k.Ad#####\n#.#######\n#....d..g", PRM(edges, "s", ["end"]))
    result = learn_machine(env, QUICK, seed=0)
    assert result.converged
    assert fault(env, result.machine) is None


def seen_as(env, space, function):
    return gym.wrappers.TransformObservation(env, function, space)


@pytest.mark.parametrize(
    ("space", "function"),
    [
        (gym.spaces.Box(0, 1, (1,)), lambda cell: np.float32([cell / 7])),
        (gym.spaces.Box(0, 255, (5, 5), np.uint8), lambda cell: np.full((5, 5), cell, np.uint8)),
        (gym.spaces.Dict({"at": gym.spaces.Discrete(5)}), lambda cell: {"at": cell}),
        (gym.spaces.Discrete(1), lambda cell: 0),
    ],
    ids=["floats", "picture", "dict", "blind"],
)
def test_it_is_the_default_wherever_observations_repeat(space, function, monkeypatch):
    monkeypatch.delattr(choices, "_algorithm_for")
    result = learn_machine(seen_as(corridor(), space, function), QUICK, seed=0)
    assert fault(corridor(), result.machine) is None


def test_slip_is_not_taken_for_a_partial_view():
    slippery = gym.make("ProbOffice-v0", task=None, slip=0.3)
    column = seen_as(
        gym.make("ProbOffice-v0", task=None), gym.spaces.Discrete(12), lambda c: c % 12
    )
    for env, aliased in (slippery, False), (column, True):
        recorder, teacher = started(env)
        explorer = teacher._explorer
        while recorder.steps < 5_000:
            explorer.roam()
        assert explorer.aliasing.found == aliased


@pytest.mark.parametrize(
    ("name", "message", "algorithm"),
    [
        ("CartPole-v1", "observations that repeat", "dqn"),
        ("Pendulum-v1", "discrete actions", "sac"),
    ],
)
def test_other_envs_are_refused_and_by_default_go_to_sb3(name, message, algorithm, monkeypatch):
    monkeypatch.setattr(planning, "MAX_REPEATING", 200)
    env = LabelWrapper(gym.make(name), {})
    with pytest.raises(PRMGymError, match=message):
        started(env)

    class Chosen(Exception):
        pass

    def named(name):
        if name == "planning":
            return PlanningTeacher()
        raise Chosen(name)

    monkeypatch.setattr(choices, "_named", named)
    with pytest.raises(Chosen, match=algorithm):
        learn_machine(env, seed=0)
