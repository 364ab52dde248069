"""Edits change what they name, and nothing else."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_gym import PRM, Edge, MachineError, Planner, PRMWrapper, in_order
from prm_gym.agents.episodes import play
from tests.reference import COFFEE, machines, subsets

LETTERS = subsets("abc")
LUNCH = gym.make("Lunchbox-v0").unwrapped.task


def effects(machine, state, labels):
    return {(to, reward): round(p, 9) for p, to, reward in machine.outcomes(state, labels)}


def assert_same_elsewhere(machine, edited, is_edited):
    assert edited.states[: len(machine.states)] == machine.states
    for state in machine.states:
        for labels in LETTERS:
            if not is_edited(state, labels):
                assert effects(edited, state, labels) == effects(machine, state, labels)


@given(machines(), st.sampled_from("abc"))
def test_a_new_edge_fires_first(machine, name):
    edited = machine.with_edge("s1", name, "s2", reward=7)
    assert all(effects(edited, "s1", x) == {("s2", 7): 1} for x in LETTERS if name in x)
    assert_same_elsewhere(machine, edited, lambda state, labels: state == "s1" and name in labels)


@given(machines())
def test_removing_undoes_adding(machine):
    assert machine.with_edge("s0", "c", "won").without_edge("s0", "c") == machine


@given(machines(), st.sampled_from("abc"))
def test_what_is_forbidden_fails_everywhere(machine, name):
    edited = machine.forbidding(name)
    for state in set(machine.states) - machine.terminal:
        for labels in (labels for labels in LETTERS if name in labels):
            ((_, target, reward),) = edited.outcomes(state, labels)
            assert target in edited.terminal - edited.accepting and reward <= 0
    assert_same_elsewhere(machine, edited, lambda state, labels: name in labels)


def test_true_goes_last():
    edited = COFFEE.with_edge("good", "true", "weak")
    assert effects(edited, "good", {"office"}) == {("delivered", 1): 1}
    assert effects(edited, "good", set()) == {("weak", 0): 1}


def test_a_new_edge_pays_as_its_like_do():
    for target, reward in {"pack_banana": -0.01, "trap": -1.01, "done": 0.99}.items():
        edited = LUNCH.with_edge("get_main", "banana", target)
        assert effects(edited, "get_main", {"banana"}) == {(target, reward): 1}


def test_an_uncertain_edge_shares_its_guard():
    spilt = COFFEE.with_edge("start", "coffee", "failed", p=0.5)
    expected = {("good", 0): 0.45, ("weak", 0): 0.05, ("failed", 0): 0.5}
    assert effects(spilt, "start", {"coffee"}) == expected
    assert spilt.without_edge("start", "coffee", target="failed") == COFFEE
    lucky = LUNCH.with_edge("get_main", "banana", "done", p=0.25)
    assert effects(lucky, "get_main", {"banana"}) == {
        ("done", 0.99): 0.25,
        ("get_main", -0.01): 0.75,
    }


def test_redirecting_keeps_the_reward_except_into_an_ending():
    again = COFFEE.redirected("good", "office", "start")
    assert effects(again, "good", {"office"}) == {("start", 1): 1}
    strict = LUNCH.redirected("get_main", "burger", "trap")
    assert effects(strict, "get_main", {"burger"}) == {("trap", -1.01): 1}
    retry = COFFEE.redirected("start", "coffee", "start", target="weak")
    assert effects(retry, "start", {"coffee"}) == {("good", 0): 0.9, ("start", 0): 0.1}
    assert retry.states == COFFEE.states


def test_rewards_and_probabilities():
    edited = COFFEE.with_reward("start", "coffee", 2, target="weak")
    edited = edited.with_probability("start", "coffee", "good", 0.7)
    assert [edge[2:] for edge in edited.edges[:2]] == [("good", 0, 0.7), ("weak", 2, 0.3)]
    sure = edited.with_probability("start", "coffee", "weak", 1)
    assert effects(sure, "start", {"coffee"}) == {("weak", 2): 1}
    assert effects(COFFEE, "start", {"coffee"}) == {("good", 0): 0.9, ("weak", 0): 0.1}


def test_outcomes_with_one_target_are_told_apart_by_reward():
    coin = PRM([Edge("s", "a", "s", 1, 0.5), Edge("s", "a", "s", 0, 0.5)], "s")
    with pytest.raises(MachineError, match="pay 1, 0: pick one"):
        coin.with_probability("s", "a", "s", 0.2)
    edited = coin.with_probability("s", "a", "s", 0.2, reward=1)
    assert effects(edited, "s", {"a"}) == {("s", 1): 0.2, ("s", 0): 0.8}


def test_one_side_of_an_or_can_be_edited():
    machine = in_order("a or b or c")
    assert machine.without_edge("step_1", "b") == in_order("c or a")
    edited = machine.with_reward("step_1", "c | a", 5)
    assert [edited.outcomes("step_1", {x})[0].reward for x in "abc"] == [5, 1, 5]


def test_a_new_state_comes_last():
    edited = COFFEE.with_state("tipped", terminal=True, accepting=True)
    edited = edited.with_edge("good", "boss", "tipped", reward=2)
    assert edited.states == (*COFFEE.states, "tipped")
    assert edited.sample([{"coffee"}, {"boss"}, {"office"}], seed=0)[-1] == ("tipped", 2)
    assert "tipped" in edited.accepting


def test_forbidding_in_some_states():
    edited = LUNCH.forbidding("banana", states="get_main")
    assert effects(edited, "get_main", {"banana"}) == {("trap", -1.01): 1}
    assert effects(edited, "get_banana", {"banana"}) == {("pack_banana", -0.01): 1}


def test_a_new_way_to_fail_is_never_a_short_cut():
    machine = in_order("a", "b", "c", "d", reward=0, step_cost=1).forbidding("obstacle")
    env = PRMWrapper(gym.make("Sequence-v0"), machine)
    assert np.all([episode.succeeded for episode in play(env, Planner(env, 1), 20, seed=0)])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.with_edge("strat", "a", "good"), "did you mean 'start'"),
        (lambda m: m.with_edge("start", "a", "god"), "did you mean 'good'"),
        (lambda m: m.with_edge("failed", "a", "good"), "terminal state 'failed'"),
        (lambda m: m.with_edge("start", "a and not a", "good"), "always false"),
        (lambda m: m.with_edge("start", {"a"}, "good"), "a guard is a string"),
        (lambda m: m.with_edge("start", "a", "good", p=1.5), "between 0 and 1"),
        (lambda m: m.without_edge("start", "cofee"), "no guard 'cofee': did you mean"),
        (lambda m: m.redirected("start", "coffee", "nowhere"), "unknown state"),
        (lambda m: m.with_reward("start", "coffee", 1, "failed"), "does not lead to 'failed'"),
        (lambda m: m.with_reward("start", "coffee", float("nan")), "^the reward must be"),
        (lambda m: m.with_probability("start", "coffee", "good", "half"), "between 0 and 1"),
        (lambda m: m.forbidding("a", states=["nowhere"]), "unknown state"),
        (lambda m: m.with_state("good"), "already"),
    ],
)
def test_bad_edits(edit, message):
    with pytest.raises(MachineError, match=message):
        edit(COFFEE)
