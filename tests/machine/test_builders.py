"""Built machines against what their rules say, word by word."""

from collections import Counter
from itertools import product

import gymnasium as gym
import pytest
from hypothesis import given

from prm_gym import MachineError, in_any_order, in_order, never, together
from tests.reference import machines, subsets

WORDS = list(product(subsets("abc"), repeat=3))


def ending(machine, word):
    """The step at which a run ends, whether it succeeds there, and its return."""
    run = machine.sample(word, seed=0)
    ended = len(run) if run[-1][0] in machine.terminal else None
    return ended, run[-1][0] in machine.accepting, sum(reward for _, reward in run)


def test_in_order():
    machine = in_order("a", "b or c", reward=5, step_cost=1)
    for word in WORDS:
        ends = [j + 1 for j in range(3) for i in range(j) if "a" in word[i] and word[j] - {"a"}]
        assert ending(machine, word) == (
            (ends[0], True, 5 - ends[0]) if ends else (None, False, -3)
        )


def test_in_any_order_counts_steps_that_coincide():
    machine = in_any_order(["a", "b", "c", "a"])
    assert len(machine.states) == 8
    for word in WORDS:
        ends = [n for n in (1, 2, 3) if len(frozenset().union(*word[:n])) == 3]
        assert ending(machine, word) == ((ends[0], True, 1) if ends else (None, False, 0))


def test_steps_may_exclude_each_other():
    assert ending(in_any_order("a", "not a"), [{"a"}, {"a"}, set()]) == (3, True, 1)


def test_never_until():
    for word in WORDS:
        early = [
            n + 1 for n in range(3) if "a" in word[n] and all("b" not in x for x in word[: n + 1])
        ]
        expected = (early[0], False, -2) if early else (None, True, 0)
        assert ending(never("a", until="b", penalty=2), word) == expected
        assert ending(never("a"), word)[1] == all("a" not in labels for labels in word)


def test_two_tasks_together_wait_for_each_other():
    both = together(in_order("a", reward=0.5), in_order("b", reward=0.5))
    for word in WORDS:
        assert ending(both, word)[:2] == ending(in_any_order("a", "b"), word)[:2]
    assert both.sample([{"b"}, {"b"}, {"a"}], 0) == [
        ("step_1 + done", 0.5),
        ("step_1 + done", 0),
        ("done", 0.5),
    ]


def test_breaking_a_rule_on_the_last_step_earns_nothing():
    assert ending(together(in_order("a", reward=9), never("b")), [{"a", "b"}]) == (1, False, -1)


def test_the_dungeons_rule_can_be_built():
    doors = [never(f"door_{x}", until=f"key_{x}", penalty=1.01) for x in "abcd"]
    built = together(in_order("goal", step_cost=0.01), never("obstacle", penalty=1.01), *doors)
    env = gym.make("Dungeon-v0").unwrapped
    assert len(built.states) == 18
    assert built.difference(env.task, letters=env.domain.letters) is None


@given(machines(), machines(states=2))
def test_together_is_the_product_of_independent_draws(one, other):
    one, other = one.replaced(accepting=["won"]), other.replaced(accepting=["won"])
    both = together(one, other)
    for state in set(both.states) - both.terminal:
        first, second = state.split(" + ")
        for labels in subsets("ab"):
            expected = Counter()
            for x, y in product(one.outcomes(first, labels), other.outcomes(second, labels)):
                target = "done" if x.target == y.target == "won" else f"{x.target} + {y.target}"
                lost = [each.reward for each in (x, y) if each.target == "lost"]
                expected[("failed", min(lost)) if lost else (target, x.reward + y.reward)] += (
                    x.p * y.p
                )
            found = {(to, reward): p for p, to, reward in both.outcomes(state, labels)}
            assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (in_order, "at least one step"),
        (lambda: in_order("a", 3), "a guard is a string"),
        (lambda: in_order("a and"), "cannot parse"),
        (lambda: in_order("a", step_cost=-1), "step_cost is a finite number from 0 up"),
        (lambda: in_any_order(*"abcdefghi"), "at most 8"),
        (lambda: never("false"), "always false"),
        (lambda: together(in_order("a"), "b"), "takes machines"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(MachineError, match=message):
        build()
