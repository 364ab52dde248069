"""Labels, observations and machines for MiniGrid."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from minigrid import wrappers
from minigrid.core.world_object import Ball, Box, Door, Goal, Key, Lava
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker
from stable_baselines3.common.logger import Logger

from prm_gym import LabelError, MiniGridLabels, PRMGymError, PRMWrapper, in_order, minigrid_machine

pytestmark = pytest.mark.filterwarnings("ignore:.*is different from the unwrapped")

LEFT, RIGHT, FORWARD, PICK_UP, DROP, TOGGLE = range(6)


def row_of(*things):
    """An empty room with these things in a row before the agent."""
    env = MiniGridLabels(gym.make("MiniGrid-Empty-8x8-v0"))
    env.reset(seed=0)
    for x, thing in enumerate(things, start=2):
        env.unwrapped.grid.set(x, 1, thing)
    return env


def finest(env, *actions):
    """Each step's labels, without those that a longer one implies."""
    steps = [env.step(action)[4]["labels"] for action in actions]
    assert all(labels <= set(env.propositions) for labels in steps)
    return [
        " ".join(sorted(x for x in s if x.count("_") > 1 + ("_up" in x) or x in ("goal", "lava")))
        for s in steps
    ]


def test_a_key_and_its_door():
    env = row_of(Key("red"), Door("red", is_locked=True), None, Goal())
    held = "carrying_red_key"
    assert finest(env, PICK_UP, FORWARD, TOGGLE, TOGGLE, TOGGLE, FORWARD, DROP, PICK_UP) == [
        f"{held} picked_up_red_key",
        held,
        f"{held} opened_red_door unlocked_red_door",
        f"{held} closed_red_door",
        f"{held} opened_red_door",
        held,
        "dropped_red_key",
        f"{held} picked_up_red_key",
    ]
    info = [env.step(FORWARD)[4] for _ in range(2)][-1]
    assert info["labels"] == {"goal", "carrying", "carrying_key", held} and info["is_success"]


def test_what_fails_to_happen_has_no_label():
    env = row_of(Door("blue", is_locked=True))
    assert finest(env, TOGGLE, PICK_UP, DROP, FORWARD) == [""] * 4


def test_boxes_balls_and_lava():
    env = row_of(Box("grey", Ball("green")), Lava())
    assert finest(env, TOGGLE, PICK_UP, DROP) == [
        "opened_grey_box",
        "carrying_green_ball picked_up_green_ball",
        "dropped_green_ball",
    ]
    assert finest(row_of(Box("red")), PICK_UP) == ["carrying_red_box picked_up_red_box"]
    assert row_of(Lava()).step(FORWARD)[4] == {"labels": {"lava"}, "is_success": False}


@pytest.mark.parametrize(
    "env_id", ["MiniGrid-Fetch-5x5-N2-v0", "MiniGrid-Dynamic-Obstacles-5x5-v0", "BabyAI-GoToObj-v0"]
)
def test_the_observation_loses_nothing(env_id):
    env, twin = MiniGridLabels(gym.make(env_id)), gym.make(env_id)
    pairs = set()
    for seed in range(20):
        steps = [(env.reset(seed=seed), twin.reset(seed=seed))]
        steps += [(env.step(action), twin.step(action)) for action in (RIGHT, RIGHT, LEFT)]
        for (bits, *_), (raw, *_) in steps:
            assert bits in env.observation_space
            wanted = tuple(raw["mission"].split()[-2:])
            pairs.add((bits.tobytes(), (raw["image"].tobytes(), raw["direction"], wanted)))
    assert len(pairs) == len(dict(pairs)) > 20


@pytest.mark.parametrize(
    "inner",
    [
        gym.Wrapper,
        wrappers.FullyObsWrapper,
        wrappers.ImgObsWrapper,
        wrappers.RGBImgPartialObsWrapper,
    ],
)
def test_stock_ppo_takes_it(inner):
    labelled = MiniGridLabels(inner(gym.make("MiniGrid-DoorKey-5x5-v0")))
    for env in labelled, PRMWrapper(labelled, minigrid_machine("DoorKey")):
        keyed = isinstance(env.observation_space, gym.spaces.Dict)
        policy = "MultiInputPolicy" if keyed else "MlpPolicy"
        model = PPO(policy, env, n_steps=8, batch_size=8, n_epochs=1, seed=0)
        model.set_logger(Logger(None, []))
        assert model.learn(8).predict(env.reset()[0])[0] in env.action_space


def test_checkers_and_copies():
    env = MiniGridLabels(gym.make("MiniGrid-DoorKey-5x5-v0"))
    check_env(env, skip_render_check=True)
    env_checker.check_env(env)
    env.reset(seed=0)
    for each in copy.deepcopy(env), pickle.loads(pickle.dumps(env)):
        assert "picked_up_key" in [each.step(a)[4]["labels"] for a in (RIGHT, PICK_UP)][-1]
    assert env.unwrapped.carrying is None
    assert isinstance(gym.make(env.spec), MiniGridLabels)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [("DoorKey-5x5", {}), ("LavaGapS5", {}), ("UnlockPickup", {"max_steps": 4000})],
)
def test_a_shipped_machine_succeeds_when_the_env_does(env_id, options):
    env_id = f"MiniGrid-{env_id}-v0"
    env = PRMWrapper(MiniGridLabels(gym.make(env_id, **options)), minigrid_machine(env_id))
    rng, successes = np.random.default_rng(0), 0
    env.reset(seed=0)
    while successes < 2:
        total, over = 0, False
        while not over:
            _, reward, terminated, truncated, info = env.step(rng.integers(6))
            total, over = total + reward, terminated or truncated
        assert info["is_success"] == (info["env_reward"] > 0) == (total == pytest.approx(1))
        successes += info["is_success"]
        env.reset()


def test_bad_input():
    with pytest.raises(PRMGymError, match="not a MiniGrid env"):
        MiniGridLabels(gym.make("CartPole-v1"))
    with pytest.raises(LabelError, match="did you mean 'picked_up_key'"):
        PRMWrapper(row_of(), in_order("pickup_key"))
    with pytest.raises(PRMGymError, match="no machine ships"):
        minigrid_machine("MiniGrid-BlockedUnlockPickup-v0")
    with pytest.raises(gym.error.ResetNeeded):
        MiniGridLabels(gym.make("MiniGrid-Empty-5x5-v0")).step(0)
