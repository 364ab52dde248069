import gymnasium as gym
import pytest
from PIL import Image
from stable_baselines3 import A2C, DQN, PPO

from prm_gym import Planner, PRMWrapper, in_order


@pytest.mark.parametrize("algorithm", [PPO, DQN, A2C])
def test_the_saved_model_solves_the_office(prm_gym_command, tmp_path, algorithm):
    printed = prm_gym_command(
        "train", "ProbOffice-v0", "--algo", algorithm.__name__, "--out", "run"
    )
    assert "optimum of 0.7819" in printed
    planner = Planner(PRMWrapper(gym.make("ProbOffice-v0")))
    assert planner.evaluate(algorithm.load(tmp_path / "run/model.zip")) > 0.95 * 0.9 * 0.99**14
    assert Image.open(tmp_path / "run/episode.gif").n_frames > 10
    assert Image.open(tmp_path / "run/curve.png").width > 500


def test_a_rule_that_cannot_be_met_is_not_reported_as_solved(prm_gym_command):
    in_order("g").save("rule.yaml")
    arguments = "LabelGrid-v0", "--option", "layout=A#g", "--machine", "rule.yaml"
    assert "no path leads to 'done'" in prm_gym_command("train", *arguments, fails=True)


def test_a_run_is_not_replaced_unasked(prm_gym_command, tmp_path):
    (tmp_path / "model.zip").write_text("mine")
    assert "--force" in prm_gym_command("train", "ProbOffice-v0", "--out", ".", fails=True)
    assert (tmp_path / "model.zip").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ProbOfice-v0"], "ProbOffice"),
        (["ProbOffice-v0", "--algo", "pop"], "did you mean 'ppo'"),
        (["ProbOffice-v0", "--task", "patrl"], "did you mean 'patrol'"),
        (["ProbOffice-v0", "--option", "slipp=0.1"], "slipp"),
        (["ProbOffice-v0", "--option", "slip"], "KEY=VALUE"),
        (["ProbOffice-v0", "--machine", "none.yaml"], "none.yaml: No such file"),
        (["ProbOffice-v0", "--option", "max_episode_steps=0"], "max_episode_steps"),
        (["FrozenLake-v1", "--option", "map_name=5x5"], "KeyError: '5x5'"),
        (["a:b:Env-v0"], "cannot make a:b:Env-v0"),
        (["CartPole-v1"], "no task of its own"),
        (["no_such_module:Env-v0"], "no_such_module"),
    ],
)
def test_bad_input_makes_no_folder(prm_gym_command, tmp_path, arguments, message):
    assert message in prm_gym_command("train", *arguments, fails=True)
    assert not list(tmp_path.iterdir())
