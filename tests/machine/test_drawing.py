from xml.etree import ElementTree

import pytest
from PIL import Image

from prm_gym import PRM, Edge, PRMGymError
from prm_gym.errors import printable
from prm_gym.machine.drawing import CURRENT
from prm_gym.machine.guards import written
from tests.reference import COFFEE


def texts(svg):
    return [node.text.strip() for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_every_format(tmp_path):
    for suffix in ("svg", "png", "dot", "pdf"):
        COFFEE.draw(tmp_path / f"m.{suffix}", current="good")
    svg = (tmp_path / "m.svg").read_text()
    assert {*COFFEE.states, "coffee (p=0.9)", "office / +1"} <= set(texts(svg))
    assert svg.count(CURRENT) == 1
    assert Image.open(tmp_path / "m.png").width > 300
    assert (tmp_path / "m.dot").read_text().startswith("digraph")
    with pytest.raises(PRMGymError, match="picture format"):
        COFFEE.draw(tmp_path / "m.bmp")


@pytest.mark.parametrize(
    "name", ['"]; x [label="', "<b>bold</b>", "\\N\\", "&amp;", "two\nlines", "\x1b[2J", "咖啡"]
)
def test_names_stay_text(name):
    machine = PRM([Edge(name, written(name), "end")], name)
    assert texts(machine._repr_svg_()) == [printable(name), "end", printable(written(name))]
    assert [line.isprintable() for line in str(machine).split("\n")] == [True] * 4


def test_a_huge_machine_is_only_written_as_dot(tmp_path):
    machine = PRM([Edge(str(n), "a", str(n + 1)) for n in range(1000)], "0")
    assert machine._repr_svg_() is None
    with pytest.raises(PRMGymError, match="too many to lay out"):
        machine.draw(tmp_path / "m.svg")
    machine.draw(tmp_path / "m.dot")
    assert (tmp_path / "m.dot").read_text().count("->") == 1001
