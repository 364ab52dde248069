"""The transition matrix and its picture."""

import numpy as np
import pytest
from hypothesis import given

from prm_gym import PRM, Edge, PRMGymError, in_order
from prm_gym.machine.matrix import matrix_figure, telling_letters
from tests.reference import COFFEE, machines


def test_the_coffee_matrix():
    matrix = COFFEE.transition_matrix()  # Its columns are coffee, office and nothing.
    assert matrix[0].tolist() == [[0, 0.9, 0.1, 0, 0], [1, 0, 0, 0, 0], [1, 0, 0, 0, 0]]
    assert matrix[1, 1, 3] == matrix[2, 1, 4] == 1


@given(machines())
def test_every_edge_shows(machine):
    matrix, index = machine.transition_matrix(), machine.tables.index
    assert np.allclose(matrix.sum(axis=2), 1)
    assert all(matrix[index[edge.source], :, index[edge.target]].any() for edge in machine.edges)
    assert len(set(telling_letters(machine))) == matrix.shape[1]


def test_a_soft_matrix_has_a_panel_a_working_state():
    matrix = np.array([[[0.2, 0.3, 0.5]], [[0, 0, 1]]])
    panels = matrix_figure(matrix, ["x", "y", "end"], [frozenset("a")], terminal=["end"]).axes
    assert [panel.get_title() for panel in panels] == ["in x", "in y"]
    assert [text.get_text() for text in panels[0].texts] == [".20", ".30", ".50"]


def test_names_stay_text(tmp_path):
    PRM([Edge("$\\x{$", "'$\\y$ <b>'", "b\x1b")], "$\\x{$").draw_matrix(tmp_path / "m.svg")
    assert "\x1b" not in (tmp_path / "m.svg").read_text()


def test_what_cannot_be_drawn(tmp_path):
    with pytest.raises(PRMGymError, match="too large to read"):
        in_order(*["a"] * 50).draw_matrix(tmp_path / "m.png")
    with pytest.raises(PRMGymError, match="picture format"):
        COFFEE.draw_matrix(tmp_path / "m.doc")
    assert not list(tmp_path.iterdir())
