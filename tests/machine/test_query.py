import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_gym import PRM, LabelError, query_machine

letters = st.frozensets(st.sampled_from("abc"), max_size=2)


def by_definition(word, steps, strict):
    """Definition 8, and its strict form, up to the query's end."""
    produced, outcomes = 0, []
    for labels in steps:
        if labels == word[produced]:
            produced += 1
            outcomes.append((f"y{produced}", 1.0))
        else:
            outcomes.append(("failed" if strict and labels else f"y{produced}", 0.0))
        if produced == len(word) or outcomes[-1][0] == "failed":
            break
    return outcomes


@given(st.lists(letters, min_size=1, max_size=3), st.lists(letters, max_size=12), st.booleans())
def test_it_follows_the_definition(word, steps, strict):
    machine = query_machine(word, strict, propositions=["a", "b", "c"])
    for trace in (steps, word, [*steps[:2], *word]):
        expected = by_definition(word, trace, strict)
        assert machine.sample(trace[: len(expected)], seed=0) == expected


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("word", [["a"], [set()], ["a", set(), {"a", "b"}]])
def test_it_is_an_ordinary_machine(word, strict, tmp_path):
    machine = query_machine(word, strict)
    machine.save(tmp_path / "query.yaml")
    assert PRM.load(tmp_path / "query.yaml") == machine
    assert list(machine.accepting) == [f"y{len(word)}"]
    assert len(machine.states) == len(word) + 1 + strict


@pytest.mark.parametrize("word", ["coffee", {"coffee"}, 3, [], [3]])
def test_what_is_not_a_word(word):
    with pytest.raises(LabelError):
        query_machine(word)
