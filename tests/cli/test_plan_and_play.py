"""`prm-gym plan` and `prm-gym play`."""

import io
import re

import gymnasium as gym
import pygame
import pytest
from PIL import Image

from prm_gym import PRMGymError, in_order
from prm_gym.cli.keyboard import Keyboard, Quit
from prm_gym.cli.options import make_env


def test_plan_reports_and_films(prm_gym_command, tmp_path):
    in_order("g", step_cost=0.25).save("rule.yaml")
    arguments = "LabelGrid-v0", "--option", "layout=A..g", "--machine", "rule.yaml", "--gamma", 1
    printed = prm_gym_command("plan", *arguments, "--episodes", 3, "--out", "run")
    assert "Success: 3 of 3 episodes (100.0%)" in printed
    assert "Mean steps 3.0, cost 0.5000, return 0.2500" in printed
    with Image.open(tmp_path / "run/episode.gif") as film:
        assert film.n_frames == 4
    assert "exists" in prm_gym_command("plan", *arguments, "--out", "run", fails=True)


def test_plan_judges_another_rule_by_the_envs_own(prm_gym_command):
    in_order("banana").forbidding("obstacle").save("rule.yaml")
    printed = prm_gym_command("plan", "Lunchbox-v0", "--machine", "rule.yaml", "--episodes", 9)
    assert "Success: 9 of 9" in printed and "own task: 0 of 9" in printed


def test_plan_counts_starts_that_cannot_be_solved(prm_gym_command, tmp_path):
    in_order("g").save("rule.yaml")
    arguments = "plan", "LabelGrid-v0", "--machine", "rule.yaml", "--option", "layout=A#.g"
    assert "cannot be done from this start" in prm_gym_command(*arguments, fails=True)
    assert not (tmp_path / "runs").exists()
    printed = prm_gym_command(*arguments, "--option", "random_start=true", "--episodes", 40)
    solved, unsolvable = map(int, re.findall(r"(\d+) of 40", printed))
    assert solved + unsolvable == 40 and 10 < unsolvable < 30


def test_play_in_the_terminal(prm_gym_command, monkeypatch):
    in_order("k", "g").save("rule.yaml")
    monkeypatch.setattr("sys.stdin", io.StringIO("D?\x1b[C\n2\x1b[1;5Aaqd"))
    printed = prm_gym_command(
        "play", "LabelGrid-v0", "--option", "layout=Akg", "--machine", "rule.yaml"
    )
    assert ". @ g\nmachine: step_2\nstep 1, reward 0, return 0, labels: k" in printed
    assert printed.count("\nstep ") == 5  # Two of the first episode, and three of the second.
    assert printed.endswith("Episode 1: Success at step 2, return 1\n")


def test_play_ends_with_its_input(prm_gym_command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("  "))
    assert "step 2, " in prm_gym_command("play", "Driving-v0", "--task", "none")


def test_a_map_without_a_task_can_be_played(prm_gym_command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("d"))
    assert "labels: k" in prm_gym_command("play", "LabelGrid-v0", "--option", "layout=Ak")


@pytest.mark.parametrize(
    ("env_id", "actions"), [("Driving-v0", [0, 4]), ("MiniGrid-Empty-5x5-v0", [2, 5])]
)
def test_keys_in_a_window(env_id, actions):
    env = make_env(env_id, {}, "rgb_array")
    observation, _ = env.reset(seed=0)
    keyboard = Keyboard(env)
    keyboard.show()
    for key in pygame.K_F1, pygame.K_UP, pygame.K_SPACE:
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key))
    pygame.event.post(pygame.Event(pygame.QUIT))
    assert [keyboard(observation), keyboard(observation)] == actions
    with pytest.raises(Quit):
        keyboard(observation)
    keyboard.close()


def test_what_the_keyboard_cannot_steer():
    with pytest.raises(PRMGymError, match="up to 10 actions"):
        Keyboard(gym.make("Pendulum-v1", render_mode="rgb_array"))


def test_minigrid_ids_come_with_their_machines(prm_gym_command):
    assert "if picked_up_key" in prm_gym_command("show", "MiniGrid-DoorKey-5x5-v0")
    assert "no model" in prm_gym_command("plan", "MiniGrid-DoorKey-5x5-v0", fails=True)


def test_a_machine_with_chance_satisfies_the_same_task(prm_gym_command, tmp_path):
    gym.make("ProbOffice-v0", task="retry").unwrapped.task.save(tmp_path / "retry.yaml")
    arguments = "--task", "retry", "--machine", "retry.yaml", "--episodes", 50
    assert "own task: 50 of 50" in prm_gym_command("plan", "ProbOffice-v0", *arguments)
