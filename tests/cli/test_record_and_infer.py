"""`prm-gym record` and `prm-gym infer`."""

import csv
import io
import sys

import gymnasium as gym
import pytest

from prm_gym import PRM, PRMWrapper, in_order, load_demos

LAYOUT = "k.A.g"
ENV = "LabelGrid-v0", "--option", f"layout={LAYOUT}"


@pytest.fixture
def record(prm_gym_command):
    in_order("k", "g").save("rule.yaml")
    return lambda *more, **how: prm_gym_command("record", *ENV, "--out", "demos", *more, **how)


def actions():
    return [list(demo.actions) for demo in load_demos("demos")]


def test_record_infer_and_plan(prm_gym_command, record, tmp_path):
    printed = record("--task", "rule.yaml", "--episodes", 4)
    assert "Saved 4 episodes, 4 of them successful, with 24 steps in demos" in printed
    assert "exists" in record("--task", "rule.yaml", fails=True)

    arguments = "infer", *ENV, "demos", "--cores", 1, "--out", "rules"
    printed = prm_gym_command(*arguments)
    assert "The rules explain 4 of 4" in printed and "only one route" in printed
    assert PRM.load("rules/machine.yaml").states == ("start", "after_k", "done", "trap")
    saved = {path.name for path in (tmp_path / "rules").iterdir()}
    assert saved >= {"machine.svg", "report.txt", "matrix.png", "elbo.png"}
    rows = list(csv.DictReader((tmp_path / "rules/decoded.csv").read_text().splitlines()))
    assert [row["states"] for row in rows] == ["start, after_k at step 1, done at step 5"] * 4
    assert "exists" in prm_gym_command(*arguments, fails=True)


def test_infer_names_faults_and_leaves_nothing(prm_gym_command, record, tmp_path):
    record("--machine", "rule.yaml", "--episodes", 1)
    assert "episode 0, step 0" in prm_gym_command("infer", "Lunchbox-v0", "demos", fails=True)
    assert "no Minari dataset" in prm_gym_command("infer", *ENV, "elsewhere", fails=True)
    assert not (tmp_path / "runs").exists()


def test_a_noisy_planner(record):
    record("--task", "rule.yaml", "--temperature", 0.01, "--episodes", 5)
    assert len(set(map(tuple, actions()))) > 1


def test_a_model_that_sees_the_machines_state(record):
    from stable_baselines3 import DQN

    env = PRMWrapper(gym.make("LabelGrid-v0", layout=LAYOUT), "rule.yaml")
    model = DQN("MlpPolicy", env, buffer_size=1, seed=0)
    model.save("model.zip")
    limit = "--option", "max_episode_steps=3"
    record("--machine", "rule.yaml", "--model", "model.zip", "--episodes", 1, *limit)
    (demo,) = load_demos("demos")
    assert demo.observations.shape == (4,) and not demo.terminated
    assert demo.actions[0] == model.predict(env.reset()[0], deterministic=True)[0]


def test_the_keyboard_keeps_finished_episodes(record, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("aadddd" + "aq"))
    assert "Saved 1 episodes, 1 of" in record("--keyboard", "--terminal", "--task", "rule.yaml")
    assert actions() == [[3, 3, 1, 1, 1, 1]]
    monkeypatch.setattr("sys.stdin", io.StringIO("eaae\nde"))  # No rule: E ends each.
    record("--keyboard", "--terminal", "--episodes", 2, "--force")
    assert actions() == [[3, 3], [1]]
    assert "nothing is saved" in record("--keyboard", "--terminal", "--force", fails=True)
    assert len(actions()) == 2


def test_what_would_lose_the_work_is_refused_first(record, monkeypatch):
    assert "only one of" in record("--keyboard", "--temperature", 1, fails=True)
    monkeypatch.setitem(sys.modules, "minari", None)
    assert 'pip install "prm-gym[minari]"' in record("--keyboard", fails=True)
