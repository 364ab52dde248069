import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_gym import MachineError
from prm_gym.machine.cases import dead_guards, example
from prm_gym.machine.guards import holds, parse, written
from tests.reference import subsets

texts = st.recursive(
    st.sampled_from(["a", "b", "c", "True", "False"]),
    lambda inner: st.one_of(
        inner.map("not {}".format),
        inner.map("({})".format),
        st.tuples(inner, st.sampled_from(["and", "or"]), inner).map(" ".join),
    ),
    max_leaves=8,
)
LETTERS = subsets("abc")


def python_says(text, labels):
    return eval(text, {name: name in labels for name in "abc"})


@given(texts)
def test_guards_mean_what_python_means(text):
    symbols = text.replace("not ", "!").replace("and", "&").replace("or", "|")
    for spelling in (text, symbols, written(parse(text))):
        assert [holds(parse(spelling), x) for x in LETTERS] == [
            python_says(text, x) for x in LETTERS
        ]


@given(st.lists(texts, max_size=5))
def test_dead_guards_are_those_that_no_label_set_fires(guards):
    fired = {next((i for i, g in enumerate(guards) if python_says(g, x)), None) for x in LETTERS}
    assert set(dead_guards(tuple(map(parse, guards)))) == set(range(len(guards))) - fired


@given(st.text())
def test_any_name_can_be_written(name):
    assert parse(written(name)) == name


@given(st.text(alphabet="ab!&|() '\"\\nota", max_size=12))
def test_any_text_parses_or_is_refused(text):
    try:
        formula = parse(text)
    except MachineError as error:
        assert "cannot parse" in str(error)
    else:
        assert parse(written(formula)) == formula


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a proposition, but it ends"),
        ("a and", "expected a proposition, but it ends"),
        ("a b", "column 3 has 'b'"),
        ("(a", r"expected '\)'"),
        ("a, b", "column 2 has ','"),
        ("__import__('os').system('ls')", "cannot parse"),
        ("(" * 5000 + "a" + ")" * 5000, "nested deeper"),
        ("!" * 5000 + "a", "nested deeper"),
        ("a|" * 60_000 + "a", "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_guards_are_named(text, message):
    with pytest.raises(MachineError, match=message):
        parse(text)


def test_64_propositions_are_not_enumerated():
    names = [f"p{number}" for number in range(64)]
    assert example(parse(" & ".join(names))) == set(names)
    assert dead_guards((*names, parse(" | ".join(names)))) == (64,)


def test_a_pigeonhole_formula_is_refused_rather_than_searched_for_ever():
    holes, pigeons = range(11), range(12)
    housed = ["(" + "|".join(f"p{p}_{h}" for h in holes) + ")" for p in pigeons]
    alone = [f"!(p{p}_{h}&p{q}_{h})" for h in holes for p in pigeons for q in range(p)]
    with pytest.raises(MachineError, match="too intricate"):
        example(parse("&".join(housed + alone)))
