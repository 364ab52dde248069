"""States are merged only on evidence. A route is a string: a letter a step, `.` for no label."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_gym import learn_from_traces


def steps_of(route):
    """A digit after a letter is its reward, and `!` ends the episode."""
    return [
        (set(letter) - {"."}, int(reward or 0), bool(end))
        for letter, reward, end in re.findall(r"([a-z.])(\d?)(!?)", route)
    ]


def explained(routes):
    return learn_from_traces([steps_of(r) for r, count in routes.items() for _ in range(count)])


def edges_of(routes):
    edges = explained(routes).machine.edges
    return {f"{e.source[1:]} {e.when} {e.target.lstrip('q')}" for e in edges}


def vouches_for(explanation, route):
    """Whether the machine can do this, using nothing that it marks as unknown."""
    machine, state = explanation.machine, "q0"
    for labels, reward, ends in steps_of(route):
        targets = [
            outcome.target
            for outcome in machine.outcomes(state, labels)
            if outcome.reward == reward and (outcome.target in machine.terminal) == ends
        ]
        if not targets or (state, labels) in explanation.unknown:
            return False
        (state,) = targets
    return True


@pytest.mark.parametrize("episodes", [1, 5, 2000])
def test_one_route_is_a_chain(episodes):
    assert edges_of({"..a.b..c.o1!": episodes}) == {"0 a 1", "1 b 2", "2 c 3", "3 o end"}


CASES = {
    "a shared hazard is no evidence": (
        {"c.o1!": 80, "h!": 10, "c.h!": 10},
        {"0 c 1", "0 h end", "1 h end", "1 o end"},
    ),
    "a letter that may be left out does nothing": (
        {"aco1!": 80, "co1!": 20},
        {"0 c 1", "1 o end"},
    ),
    "so does the coffee, if the office pays without it": ({"co1!": 80, "o1!": 20}, {"0 o end"}),
    "both in either order": (
        {"cmo1!": 50, "mco1!": 50},
        {"0 c 1", "0 m 2", "1 m 3", "2 c 3", "3 o end"},
    ),
    "one or the other": ({"co1!": 50, "to1!": 50}, {"0 c or t 1", "1 o end"}),
    "a letter that comes twice": ({"abao1!": 50}, {"0 a 1", "1 b 2", "2 a 3", "3 o end"}),
    "a letter that lingers": (
        {"ccco1!": 10, "cccco1!": 30, "ccccco1!": 10},
        {"0 c 1", "1 o end"},
    ),
    "rounds close a loop": ({"c.o1." * 10: 20}, {"0 c 1", "1 o 0"}),
    "nothing is claimed after the only round": ({"c.o1..": 20}, {"0 c 1", "1 o 2"}),
    "each stage pays": ({"a1b1c1!": 20}, {"0 a 1", "1 b 2", "2 c end"}),
    "rare success": (
        {"h!": 2000, "ah!": 2000, "aco1!": 4},
        {"0 c 1", "0 h end", "1 o end"},
    ),
    "a letter after which nothing was paid": (
        {"co1!": 80, "cx..": 10, "cxh!": 10},
        {"0 c 1", "1 o end", "1 x 2", "2 h end"},
    ),
    "unless that may be chance": ({"co1!": 50, "c..": 50, "cx..": 2}, {"0 c 1", "1 o end"}),
    "a second try": (
        {"c.o1!": 70, "c.o.c.o2!": 30},
        {"0 c 1", "1 o end", "1 o 2", "2 c 3", "3 o end"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_what_is_merged(name):
    routes, expected = CASES[name]
    assert edges_of(routes) == expected


@given(
    st.permutations("abcdef"),
    st.lists(
        st.tuples(st.sampled_from(["", "", "1", "2"]), st.integers(0, 3)), min_size=1, max_size=5
    ),
    st.sampled_from([1, 30]),
)
def test_no_event_of_a_route_is_said_to_be_needless(letters, stages, episodes):
    events = [x + reward + "." * idle for x, (reward, idle) in zip(letters, stages, strict=False)]
    route = "".join(events)
    explanation = explained({route + "o1!": 9 * episodes, route + "o!": episodes})
    assert vouches_for(explanation, route + "o1!")
    for left_out in events:
        assert not vouches_for(explanation, route.replace(left_out, "") + "o1!")
