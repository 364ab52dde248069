import gymnasium as gym
import pytest

from benchmarks.learning_judge import fault
from prm_gym import PRM, Traces


def test_it_prints_and_saves_the_machine(prm_gym_command, tmp_path):
    printed = prm_gym_command("learn", "ProbOffice-v0")
    (folder,) = (tmp_path / "runs").iterdir()
    assert fault(gym.make("ProbOffice-v0"), PRM.load(folder / "machine.yaml")) is None
    assert printed.startswith((folder / "report.txt").read_text())
    assert f"Converged after {len(Traces.load(folder / 'traces.csv').steps):,} steps" in printed
    assert "coffee" in (folder / "machine.svg").read_text()


def test_a_run_that_is_cut_short_fails_and_can_go_on(prm_gym_command, tmp_path):
    short = "learn", "ProbOffice-v0", "--max-steps", 500, "--out", "run"
    assert prm_gym_command(*short, fails=True).startswith("3")
    assert "--force" in prm_gym_command(*short, "--traces", "run/traces.csv", fails=True)
    progress = prm_gym_command(*short, "--traces", "run/traces.csv", "--force", fails=True)
    assert "500" in progress and "states so far" in progress
    assert len(Traces.load(tmp_path / "run/traces.csv").steps) == 1_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ProbOffice-v0", "--method", "lstr"], "did you mean 'lstar'"),
        (["ProbOffice-v0", "--teacher", "dqm"], "did you mean 'dqn'"),
        (["ProbOffice-v0", "--bins", "fine"], "--bins takes a width"),
        (["ProbOffice-v0", "--propositions", "cofee"], "did you mean 'coffee'"),
        (["ProbOffice-v0", "--traces", "none.csv"], "none.csv: No such file"),
        (["FrozenLake-v1"], "the env has no labels"),
    ],
)
def test_bad_input_makes_no_folder(prm_gym_command, tmp_path, arguments, message):
    assert message in prm_gym_command("learn", *arguments, fails=True)
    assert not list(tmp_path.iterdir())


def test_an_env_without_a_task_is_pointed_out(prm_gym_command):
    assert "No step paid" in prm_gym_command("learn", "LabelGrid-v0", "--option", "layout=aAb")
