from itertools import product

import pytest
from hypothesis import given

from prm_gym import PRM, Edge, MachineError
from prm_gym.envs.task_files import load_task
from tests.reference import COFFEE, behaviour, machines, subsets

LETTERS = subsets("ab")


def first_differing_length(one, other, longest=3):
    for length in range(1, longest + 1):
        if any(behaviour(one, w) != behaviour(other, w) for w in product(LETTERS, repeat=length)):
            return length
    return None


def chain(length, last_reward=1):
    edges = [Edge(str(n), "a", str(n + 1), last_reward * (n == length - 1)) for n in range(length)]
    return PRM(edges, "0", terminal=[str(length)])


def hidden_coin(switch):
    edges = [Edge("start", "true", coin, p=0.5) for coin in ("rich", "poor")]
    for coin, other, pays in (("rich", "poor", 0.9), ("poor", "rich", 0.1)):
        for target, moves in ((coin, 1 - switch), (other, switch)):
            edges += [
                Edge(coin, "a", target, 1, moves * pays),
                Edge(coin, "a", target, 0, moves * (1 - pays)),
            ]
    return PRM(edges, "start")


@given(machines(states=4))
def test_minimising_keeps_behaviour(machine):
    small = machine.minimised()
    assert first_differing_length(machine, small) is None
    assert machine.difference(small) is None
    assert len(small.minimised().states) == len(small.states) <= len(machine.states)


def test_states_that_spell_their_guards_differently_are_merged():
    machine = PRM(
        [
            Edge("start", "go", "x", p=0.5),
            Edge("start", "go", "y", p=0.5),
            Edge("x", "a or b", "end", 1),
            Edge("y", "b", "end", 1),
            Edge("y", "a", "end", 1),
            Edge("y", "c", "x"),
            Edge("lost", "a", "start"),
        ],
        "start",
        terminal=["end"],
    )
    assert machine.minimised().edges == (Edge("start", "go", "x"), Edge("x", "a or b", "end", 1))


def test_a_long_chain_is_minimal_and_differs_only_at_its_end():
    assert len(chain(3000).minimised().states) == 3001
    assert len(chain(3000).difference(chain(3000, last_reward=2)).history) == 3000


@pytest.mark.parametrize(
    ("task", "working"),
    [("coffee", 2), ("coffee_and_mail", 4), ("patrol", 4), ("retry", 4), ("hot_coffee", 8)],
)
def test_reward_deterministic_office_tasks(task, working):
    machine = load_task(task, "office")
    plain = machine.reward_deterministic()
    assert len(plain.states) - len(plain.terminal) == working
    assert plain.difference(machine) is None


@given(machines())
def test_a_reward_deterministic_machine_acts_alike_and_hides_nothing(machine):
    try:
        plain = machine.reward_deterministic(max_states=40)
    except MachineError as error:
        assert "within the limit of 40 states" in str(error)
        return
    assert first_differing_length(machine, plain) is None
    for state, labels in product(plain.states, LETTERS):
        seen = [(o.reward, o.target in plain.terminal) for o in plain.outcomes(state, labels)]
        assert len(seen) == len(set(seen))


@pytest.mark.parametrize("switch", [0, 0.2])
def test_a_hidden_coin_has_no_reward_deterministic_form(switch):
    with pytest.raises(MachineError, match="no reward-deterministic machine was found"):
        hidden_coin(switch).reward_deterministic()


@given(machines(states=2), machines(states=2))
def test_the_difference_is_a_shortest_one(one, other):
    found = one.difference(other)
    length = len(found.history) if found and len(found.history) <= 3 else None
    assert length == first_differing_length(one, other)
    if found:
        word, seen = [step[0] for step in found.history], tuple(step[1:] for step in found.history)
        assert behaviour(one, word).get(seen, 0) != behaviour(other, word).get(seen, 0)


def test_comparison_ends_where_beliefs_never_repeat():
    assert hidden_coin(0.2).difference(hidden_coin(0.2)) is None
    assert len(hidden_coin(0.2).difference(hidden_coin(0.3)).history) == 3


def test_tolerance_and_letters():
    edges = [edge._replace(p={0.9: 0.88, 0.1: 0.12, 1: 1}[edge.p]) for edge in COFFEE.edges]
    near = COFFEE.replaced(edges=edges)
    history, probabilities = COFFEE.difference(near)
    assert history == (({"coffee"}, 0, False), ({"office"}, 1, True))
    assert probabilities == pytest.approx((0.9, 0.88))
    assert COFFEE.difference(near, tolerance=0.05) is None
    assert COFFEE.difference(near, letters=[{"coffee"}, set()]) is None
