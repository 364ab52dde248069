import subprocess
import sys

from prm_gym import in_order
from tests.reference import COFFEE


def test_show_draws_a_task_without_replacing_a_file(prm_gym_command, tmp_path):
    (tmp_path / "retry.svg").write_text("mine")
    assert "pay 0.5" in prm_gym_command("show", "ProbOffice-v0", "--task", "retry")
    assert "second_cup" in (tmp_path / "retry-2.svg").read_text()
    assert "exists" in prm_gym_command("show", "ProbOffice-v0", "-o", "retry.svg", fails=True)
    assert (tmp_path / "retry.svg").read_text() == "mine"


def test_show_and_check_a_file(prm_gym_command, tmp_path):
    COFFEE.renamed({"office": "ofice"}).save(tmp_path / "m.json")
    prm_gym_command("show", "m.json", "--out", "m.dot")
    assert "ofice" in (tmp_path / "m.dot").read_text()
    assert "5 states, 4 edges" in prm_gym_command("check", "m.json")
    complaint = prm_gym_command("check", "m.json", "--env", "ProbOffice-v0", fails=True)
    assert "did you mean 'office'" in complaint


def test_a_machine_too_large_to_lay_out_is_shown_as_dot(prm_gym_command, tmp_path):
    in_order(*"ab" * 250).save(tmp_path / "long.yaml")
    assert "in long.dot" in prm_gym_command("show", "long.yaml")
    assert "step_500" in (tmp_path / "long.dot").read_text()
    assert "400 arrows" in prm_gym_command("show", "long.yaml", "-o", "long.svg", fails=True)


def test_a_folder_is_no_place_for_one_file(prm_gym_command):
    for command in "show", "export":
        assert "is a folder" in prm_gym_command(command, "ProbOffice-v0", "-o", ".", fails=True)


def test_a_fault_is_one_line_without_a_traceback(tmp_path):
    (tmp_path / "m.yaml").write_text("initial: s\nedges:\n- {from: s, when: a, to: s, p: 0.5}")
    command = [sys.executable, "-m", "prm_gym.cli", "check", "m.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == (
        "error: m.yaml, line 3: in state 's', the guard 'a' has probabilities that sum to 0.5, "
        "not 1\n"
    )


def test_check_points_out_a_misspelt_state(prm_gym_command, tmp_path):
    edges = "[{from: start, when: key, to: haskey}, {from: has_key, when: door, to: won}]"
    (tmp_path / "m.yaml").write_text(f"initial: start\nterminal: won\nedges: {edges}")
    printed = prm_gym_command("check", "m.yaml")
    assert "no path leads to 'has_key', 'won'" in printed and "can happen, in 'haskey'" in printed
