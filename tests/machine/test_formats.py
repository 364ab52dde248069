import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from prm_gym import PRM, Edge, MachineError
from prm_gym.machine.formats import native
from prm_gym.machine.guards import written
from tests.reference import COFFEE, machines

YAML = """\
initial: start
terminal: [delivered, failed]
accepting: [delivered]
edges:
  - {from: start, when: coffee, to: good, p: 0.9}
  - {from: start, when: coffee, to: weak, p: 0.1}
  - {from: good, when: office, to: delivered, reward: 1}
  - {from: weak, when: office, to: failed}
"""
TXT = """\
0 # initial state
[2] # terminal states
(0,0,'!f&!n',ConstantRewardFunction(0))
(0,1,'f&!n',ConstantRewardFunction(0))
(1,1,'!g&!n',ConstantRewardFunction(0))
(1,2,'g&!n',ConstantRewardFunction(1))
"""


@pytest.fixture
def load(tmp_path):
    def read(text, suffix=".yaml"):
        path = tmp_path / f"machine{suffix}"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return PRM.load(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        "format: 1\n" + YAML,
        "\ufeff" + YAML.replace("\n", "\r\n\r\n"),
        "# A title\n---\n" + YAML + "...\n",
        YAML.replace("from", "From").replace("edges", "EDGES"),
        YAML.replace("0.9", "9e-1").replace("0.1", "1/10"),
        YAML.replace("[delivered, failed]", "delivered, failed").replace(
            "[delivered]", "delivered"
        ),
        YAML.replace("when: coffee", "when: &c coffee", 1).replace("when: coffee", "when: *c"),
    ],
)
def test_yaml_as_people_type_it(load, text):
    assert load(text) == COFFEE


def test_json_from_other_writers(load):
    document = yaml.safe_load(YAML.replace("good", "good😀"))
    assert load(json.dumps(document, indent="\t"), ".JSON").states[1] == "good😀"


@pytest.mark.parametrize("guard", ["!a", "! a", "!a and b", "!a&b", "a & !b", "not a"])
@pytest.mark.parametrize("edge", ["{{from: s, when: {}, to: t}}", "from: s\n  when: {}\n  to: t"])
def test_an_unquoted_negation_is_kept(load, edge, guard):
    assert load("initial: s\nedges:\n- " + edge.format(guard)) == PRM([Edge("s", guard, "t")], "s")


def test_yaml_does_not_retype_names(load):
    machine = load(
        "initial: on\nterminal: [1]\nedges:\n"
        "- {from: on, when: yes, to: no, p: 1e-3}\n- {from: on, when: yes, to: 1, p: 0.999}\n"
        "- {from: no, when: true, to: 010}"
    )
    assert machine.states == ("on", "no", "1", "010")
    assert machine.outcomes("on", {"yes"})[0].p == 0.001


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("p: 0.1", "p: 0.2", "line 5: .*sum to 1.1,"),
        ("p: 0.1", "p: .nan", "line 6: .*NaN"),
        ("p: 0.1", "p: 0,1", "line 6: .*decimal point"),
        ("reward: 1", "reward: one", "line 7: reward must be a number"),
        ("reward: 1", "rewrad: 1", "line 7: unknown key 'rewrad'.*did you mean 'reward'"),
        ("reward: 1", "to: weak", "line 7: the key 'to' is given twice"),
        ("accepting", "acepting", "line 3: unknown key"),
        ("from: weak", "from: failed", "line 8: an edge leaves the terminal state"),
        ("weak, when: office", "weak, when: office and", "line 8: cannot parse"),
        ("weak, when: office", "good, when: office and mail", "line 8: .*never fire"),
        ("weak, when: office", "weak, when: !a & b", "line 8: .*! needs quotes"),
        (", to: failed}", "}", "line 8: an edge needs the key 'to'"),
        ("to: failed}", "to: failed", "line 8: invalid syntax"),
        ("initial: start", "initial: strat", "line 1: .*did you mean 'start'"),
        ("initial: start", "format: 2\nclocks: []", "line 1: format 2 is newer"),
        ("initial: start", "Coffee task\ninitial: start", "line 2: .*a title"),
        ("initial: start", "initial: !!python/object/apply:os.getcwd []", "line 1: the YAML tag"),
        ("initial: start", "initial: " + "[" * 50, "line 1: nested deeper"),
        ("  - {from: weak", "\t- {from: weak", "line 8: .*not tabs"),
        (YAML, "", "line 1: the file is empty"),
    ],
    ids=lambda text: str(text)[:24],
)
def test_yaml_faults_name_their_line(load, old, new, message):
    with pytest.raises(MachineError, match="machine.yaml, " + message):
        load(YAML.replace(old, new))


def test_other_encodings_and_suffixes_are_named(load):
    with pytest.raises(MachineError, match="save the file as UTF-8"):
        load(YAML.encode("utf-16"))
    with pytest.raises(MachineError, match=r"ends in \.yaml"):
        load(YAML, ".csv")


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("to: failed", "to: FAILED", 8),
        ("to: good", "to: good.", 5),
        ("to: good", "to: ' good'", 5),
        ("to: good", "to: Good", 5),
        ("from: weak", "from: Start", 8),
    ],
)
def test_a_state_spelt_in_two_ways_is_named(load, old, new, line):
    with pytest.raises(MachineError, match=f"line {line}: .* are different states"):
        load(YAML.replace(old, new))


def test_states_that_look_alike_on_purpose_are_saved_and_read(tmp_path):
    machine = PRM([Edge("a", "x", "A")], "a")
    machine.save(tmp_path / "m.yaml")
    assert PRM.load(tmp_path / "m.yaml") == machine


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"```yaml\n{YAML}```\n", "Markdown"),
        (f"// Coffee\n{YAML}", "start comments with #"),
        (YAML.replace("  -", "\xa0\xa0-"), "no-break spaces"),
    ],
)
def test_text_pasted_from_elsewhere_is_named(load, text, cause):
    with pytest.raises(MachineError, match=cause):
        load(text)


@pytest.mark.parametrize("name", ["machine-format-1.yaml", "machine-format-1.json"])
def test_a_file_stored_by_an_earlier_release_opens_whole(name):
    machine = PRM.load(Path(__file__).parent.parent / "samples" / name)
    assert machine.states == ("on", "1", "spare", "咖啡 [hot]", "no", "lost")
    assert (machine.initial, machine.terminal, machine.accepting) == ("on", {"no", "lost"}, {"no"})
    assert machine.edges == (
        Edge("on", '!a & "wet floor"', "1", -0.01, 1 / 3),
        Edge("on", '!a & "wet floor"', "咖啡 [hot]", 0, 2 / 3),
        Edge("1", "a or b", "no", 1e-7),
        Edge("咖啡 [hot]", "true", "lost"),
    )


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
@given(machines(), st.lists(st.text(min_size=1), min_size=7, max_size=7, unique=True))
def test_save_then_load_is_the_identity_for_any_names(tmp_path, suffix, machine, names):
    name = dict(zip(machine.states, names, strict=False))
    machine = PRM(
        [e._replace(source=name[e.source], target=name[e.target]) for e in machine.edges],
        name[machine.initial],
        terminal=[name["won"], name["lost"]],
        accepting=[name["won"]],
        states=name.values(),
    ).renamed(dict(zip(sorted(machine.propositions), names[5:], strict=False)))
    machine.save(tmp_path / f"m{suffix}")
    assert PRM.load(tmp_path / f"m{suffix}") == machine


@pytest.mark.parametrize(
    "name", ["on", "~", "null", "a, b", "!x", "1e3", " x", "\\ud83d\\ude00", "\x85"]
)
@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_names_that_yaml_would_misread(tmp_path, name, suffix):
    machine = PRM([Edge("s", written(name), name, 1e-7)], "s", [name], [name])
    machine.save(tmp_path / f"m{suffix}")
    assert PRM.load(tmp_path / f"m{suffix}") == machine


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "m.yaml"
    path.write_text("mine")
    monkeypatch.setattr("os.fsync", lambda descriptor: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        COFFEE.save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("m.yaml", "mine")]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [(".yaml", YAML), (".json", native.to_json(COFFEE)), (".txt", TXT)],
    ids=range(3),
)
@settings(max_examples=150)
@given(data=st.data())
def test_a_mutated_file_gives_a_machine_or_our_error(load, suffix, text, data):
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 8))
    inserted = data.draw(st.text("[]{}()!&*|,:-#'\"\n\t\\ 019ae.?%\x00", max_size=4))
    try:
        assert load(text[:start] + inserted + text[end:], suffix).states
    except MachineError as error:
        assert ", line " in str(error)


def test_icarte_ends_with_nothing_where_no_edge_holds(load):
    machine = load(TXT, ".txt")
    assert (machine.initial, machine.accepting) == ("0", {"2"})
    assert machine.outcomes("1", {"g"}) == ((1, "2", 1),)
    ((_, target, reward),) = machine.outcomes("1", {"g", "n"})
    assert target in machine.terminal - machine.accepting
    assert reward == 0


def test_icarte_drops_edges_that_cannot_fire(load):
    machine = load(
        '\ufeff# title\r\n-3\r\n[]\r\n\r\n(-3, 1, "False", ConstantRewardFunction(9))\r\n'
        "(-3,-3,'a|b',ConstantRewardFunction(-0.5))\n(-3,1,'a',ConstantRewardFunction(9))\n"
        "(-3,-3,'True',ConstantRewardFunction(0))\n(1,1,'True',ConstantRewardFunction(0))",
        ".txt",
    )
    assert machine.edges[:2] == (Edge("-3", "a or b", "-3", -0.5), Edge("-3", "true", "-3"))
    assert (len(machine.edges), machine.terminal) == (3, set())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ConstantRewardFunction(1)", "RewardControl()", "line 6: .*RewardControl"),
        ("Function(1)", "Function(exit())", "line 6: the reward must be a number"),
        ("Function(1)", "Function(nan)", "line 6: .*NaN"),
        ("'g&!n'", "'g&'", "line 6: cannot parse"),
        ("'g&!n'", "'goal'", "line 6: .*single characters"),
        ("[2]", "2", "line 2: expected a list"),
        ("0 # initial", "start # initial", "line 1: expected the initial state"),
    ],
)
def test_icarte_faults_name_their_line(load, old, new, message):
    with pytest.raises(MachineError, match=message):
        load(TXT.replace(old, new), ".txt")


@pytest.mark.parametrize("name", ["m.yaml", "m.json"])
@pytest.mark.parametrize("edge", [Edge("s", "a", "t\ud800"), Edge("s", "'a\udcff'", "t")])
def test_a_name_that_is_not_unicode_is_not_saved(tmp_path, name, edge):
    with pytest.raises(MachineError, match="lone surrogate"):
        PRM([edge], "s").save(tmp_path / name)
    assert not list(tmp_path.iterdir())
