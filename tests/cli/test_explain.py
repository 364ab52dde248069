import io
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO

from prm_gym import PRM, PRMWrapper, explain_policy

TRACES = "episode,labels,reward,terminated\n" + "".join(
    f"{n},a,0,0\n{n},coffee,0,0\n{n},office,{int(n > 0)},1\n" for n in range(10)
)


def test_a_trace_file(prm_gym_command):
    Path("log.csv").write_text(TRACES + "10,cof")
    printed = prm_gym_command("explain", "log.csv", "--propositions", "coffee,office")
    assert "Note: log.csv ends in the middle of a row" in printed
    assert "office in q1 paid 1 in 90%" in printed
    folder = Path("runs/log-explained")
    assert PRM.load(folder / "machine.yaml").states == ("q0", "q1", "end")
    assert "9 of 10" in (folder / "machine.svg").read_text()
    assert (folder / "report.txt").read_text() in printed


def test_a_name_that_the_terminal_cannot_show(prm_gym_command, monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    prm_gym_command("explain", Path(__file__).parent.parent / "samples/traces.csv", "--out", ".")
    terminal.seek(0)
    assert r"caf\xe9" in terminal.read() and "café" in Path("report.txt").read_text("utf-8")


def test_files_are_replaced_only_if_asked(prm_gym_command):
    Path("log.csv").write_text(TRACES)
    Path("report.txt").write_text("mine")
    assert "--force" in prm_gym_command("explain", "log.csv", "--out", ".", fails=True)
    assert Path("report.txt").read_text() == "mine"
    prm_gym_command("explain", "log.csv", "--out", ".", "--force")
    assert "Seen in 10 episodes" in Path("report.txt").read_text()


@pytest.mark.parametrize(
    ("algorithm", "policy", "observe"),
    [
        (PPO, "MlpPolicy", "belief"),
        (A2C, "MlpPolicy", "state"),
        (DQN, "MlpPolicy", "state"),
        (RecurrentPPO, "MlpLstmPolicy", "none"),
    ],
)
def test_the_algorithm_and_the_wrapper_are_found(prm_gym_command, algorithm, policy, observe):
    env = PRMWrapper(gym.make("ProbOffice-v0", max_episode_steps=10), observe=observe)
    (model := algorithm(policy, env, seed=3)).save("model.zip")
    arguments = "--model", "model.zip", "--episodes", 3, "--option", "max_episode_steps=10"
    printed = prm_gym_command("explain", "ProbOffice-v0", *arguments)
    assert str(explain_policy(env, model, 3)) in printed


def test_faults(prm_gym_command):
    Path("log.csv").write_text(TRACES + "10,office,lots,1\n")
    PPO("MlpPolicy", "CartPole-v1").save("pole.zip")
    for arguments, message in [
        (["log.csv"], "log.csv, line 32: the reward"),
        (["missing.csv"], "missing.csv: No such file"),
        (["ProbOffice-v0"], "--model FILE"),
        (["ProbOffice-v0", "--model", "log.csv"], "not a model saved by Stable-Baselines3"),
        (["ProbOffice-v0", "--model", "missing.zip"], "missing.zip: No such file"),
        (["ProbOffice-v0", "--model", "pole.zip"], "that it was trained with"),
        (["CartPole-v1", "--model", "pole.zip"], "LabelWrapper"),
    ]:
        assert message in prm_gym_command("explain", *arguments, fails=True)
    assert not Path("runs").exists()
