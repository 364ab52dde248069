import copy
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_gym import PRM, Edge, LabelError, MachineError
from prm_gym.machine import tables
from tests.reference import COFFEE, behaviour, machines, outcomes, subsets

words = st.lists(st.sampled_from(subsets("ab")), max_size=4)


def test_parts():
    assert COFFEE.states == ("start", "good", "weak", "delivered", "failed")
    assert COFFEE.propositions == {"coffee", "office"}
    assert COFFEE.outcomes("start", {"coffee"}) == ((0.9, "good", 0), (0.1, "weak", 0))
    assert COFFEE.outcomes("start", ["office"]) == ((1, "start", 0),)


@given(machines())
def test_the_first_guard_that_holds_fires(machine):
    for state in machine.states:
        for labels in subsets("ab"):
            expected = Counter()
            for p, *move in outcomes(machine, state, labels):
                expected[tuple(move)] += p
            assert {(o.target, o.reward): o.p for o in machine.outcomes(state, labels)} == expected


def test_a_machine_is_an_immutable_value():
    assert pickle.loads(pickle.dumps(COFFEE)) == copy.deepcopy(COFFEE) == COFFEE
    one, other = (PRM([Edge("s", when, "t")], "s") for when in ("a & !b", "not b and a"))
    assert one == other
    assert len({one, other, COFFEE}) == 2
    assert COFFEE.replaced(accepting=[]) != COFFEE
    with pytest.raises(AttributeError):
        COFFEE.initial = "good"


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([("s", "a", "t", 0, 0.5), ("s", "a", "s", 0, 0.4)], {}, r"edges\[0\].*sum to 0.9,"),
        ([("s", "a", "t"), ("s", "a", "s")], {}, "sum to 2,"),
        ([("s", "a", "t", float("nan"))], {}, "reward.*NaN"),
        ([("s", "a", "t", 0, float("nan"))], {}, "probability.*NaN"),
        ([("s", "a", "t", 0, -0.5)], {}, "not between 0 and 1"),
        ([("s", "a", "t", "1")], {}, "must be a number"),
        ([("s", "a", 1)], {}, "name is a non-empty string"),
        (
            [("s", "a", "t"), ("t", "a", "s")],
            {"terminal": ["t"]},
            r"edges\[1\].*terminal state 't'",
        ),
        ([("s", "a &", "t")], {}, "cannot parse"),
        ([("s", "a & !a", "t")], {}, "never fire: it is always false"),
        ([("s", "a", "t"), ("s", "a & b", "s")], {}, r"edges\[1\].*never fire: an earlier"),
        ([("ss", "a", "t")], {}, "initial state 's'.*did you mean 'ss'"),
        ([("s", "a", "done")], {"terminal": ["don"]}, "did you mean 'done'"),
        ([("s", "a", "done")], {"accepting": ["Done"]}, "did you mean 'done'"),
        ([("s", "a", "t")], {"terminal": ["s"]}, "cannot be terminal"),
    ],
)
def test_invalid_machines_are_named(edges, options, message):
    with pytest.raises(MachineError, match=message):
        PRM([Edge(*edge) for edge in edges], "s", **options)


def test_bad_questions_are_named():
    with pytest.raises(LabelError, match="bare string"):
        COFFEE.outcomes("start", "coffee")
    with pytest.raises(MachineError, match="did you mean 'start'"):
        COFFEE.outcomes("strat", set())
    with pytest.raises(LabelError, match="did you mean 'coffee'"):
        COFFEE.renamed({"cofee": "tea"})


def test_one_table_of_names_serves_machines_that_use_only_some():
    names = {"f": "coffee", "g": "office", "key_a": "mail", "key_b": "a"}
    machine = PRM([Edge("s", "f and key_a", "t")], "s")
    assert machine.renamed(names).propositions == {"coffee", "mail"}
    assert COFFEE.renamed(names) == COFFEE
    with pytest.raises(LabelError, match="strings"):
        machine.renamed({"f": 3})


def test_renaming_swaps_at_once():
    swapped = COFFEE.renamed({"coffee": "office", "office": "front desk"})
    assert swapped.probability([{"office"}, {"front desk"}], [0, 1]) == 0.9


def test_target_and_reward_are_sampled_jointly():
    chances = {("s", 1): 0.2, ("s", 0): 0.1, ("t", 0): 0.7}
    machine = PRM([Edge("s", "a", *move, p) for move, p in chances.items()], "s")
    rng = np.random.default_rng(0)
    counts = Counter(machine.sample([{"a"}], rng)[0] for _ in range(10_000))
    assert {move: n / 10_000 for move, n in counts.items()} == pytest.approx(chances, abs=0.015)


@given(machines(), words)
def test_the_probability_of_rewards_is_the_sum_over_runs(machine, word):
    expected = Counter()
    for seen, p in behaviour(machine, word).items():
        expected[(*(reward for reward, _ in seen), *[0.0] * (len(word) - len(seen)))] += p
    for rewards, p in expected.items():
        assert machine.probability(word, rewards) == pytest.approx(p, abs=1e-8)
    assert not word or machine.probability(word, [7] * len(word)) == 0


def test_the_belief_follows_bayes_rule():
    machine = PRM(
        [
            Edge("start", "true", "rich", p=0.5),
            Edge("start", "true", "poor", p=0.5),
            Edge("rich", "pull", "rich", 0.1, p=0.8),
            Edge("rich", "pull", "rich", p=0.2),
            Edge("poor", "pull", "poor", 0.1, p=0.2),
            Edge("poor", "pull", "poor", p=0.4),
            Edge("poor", "pull", "over", p=0.4),
        ],
        "start",
        terminal=["over"],
    )
    paid = [(set(), 0), ({"pull"}, float(np.float32(0.1)))]
    assert machine.belief(paid) == pytest.approx({"rich": 0.8, "poor": 0.2})
    assert machine.belief([*paid, ({"pull"}, 0, False)]) == pytest.approx(
        {"rich": 2 / 3, "poor": 1 / 3}
    )
    with pytest.raises(MachineError, match=r"history\[2\] is impossible"):
        machine.belief([*paid, ({"pull"}, 5)])


def test_label_sets_that_never_repeat_do_not_fill_memory(monkeypatch):
    monkeypatch.setattr(tables, "MAX_REMEMBERED", 10)
    machine = PRM([Edge("s", "a", "s", 1)], "s")
    run = machine.sample([{"a", f"noise{number}"} for number in range(100)], seed=0)
    assert run == [("s", 1)] * 100
    assert len(machine.tables._fired[0]) <= 10
