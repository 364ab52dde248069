import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prm_gym import MapError
from prm_gym.envs.map_file import read_map

MAP = "XXXXX\nXA aX\nX.#bX\nXXXXX\n"


def test_moves_and_labels():
    env = gym.make("LabelGrid-v0", layout=MAP)
    assert env.reset(seed=0)[0] == 11
    steps = [env.step(action) for action in (0, 1, 2, 1, 2)]
    assert [step[0] for step in steps] == [11, 12, 12, 13, 8]
    assert [set(step[4]["labels"]) for step in steps] == [set(), set(), set(), {"a"}, {"b"}]
    assert env.unwrapped.task is None


@pytest.mark.parametrize(
    "text",
    [
        MAP.rstrip(),
        "\ufeff" + MAP.replace("\n", "\r\n"),
        "\n\n" + MAP.replace("\n", "\n\n"),
        MAP.replace("\n", "  \n", 2),
        MAP.replace("\n", " \n") + "        \n",
        "    " + MAP.replace("\n", "\n    "),
    ],
    ids=repr,
)
def test_maps_as_people_save_them(tmp_path, text):
    (tmp_path / "map.txt").write_bytes(text.encode())
    assert read_map(text) == read_map(tmp_path / "map.txt") == read_map(MAP)


def test_spaces_at_the_edge_of_an_open_map_are_cells():
    assert read_map(" A \n   \n a ") == read_map(".A.\n...\n.a.")
    assert read_map("\n    A.\n    .a\n    ") == read_map("A.\n.a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("XXX\nXA\nXXX", "line 2: the map is ragged"),
        ("A..\n...\n....", "line 3: the map is ragged"),
        ("...\n.a.", "no start"),
        ("A..\n.A.", "line 2, column 2: a second start"),
        ("A..\n.?.", r"line 2, column 2: unknown character '\?'"),
        ("\n \n", "empty"),
        ("A" + "." * 1_000_000, "larger than the limit"),
    ],
    ids=lambda text: repr(text[:16]),
)
def test_faults_are_named(text, message):
    with pytest.raises(MapError, match=message):
        read_map(text)


def test_a_missing_file_is_not_read_as_a_map():
    with pytest.raises(FileNotFoundError):
        read_map("Arena.txt")


@settings(max_examples=300)
@given(st.text("AXa. \n\r\t\x0c\xa0", max_size=14))
def test_any_text_is_a_map_or_our_error(text):
    try:
        layout = read_map(text)
    except MapError:
        return
    assert len(layout.labels) == text.count("a")
    assert len(layout.blocked) == text.count("X")
