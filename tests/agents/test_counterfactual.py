from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from stable_baselines3 import DDPG, DQN, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from prm_gym import (
    PRM,
    CounterfactualReplayBuffer,
    Edge,
    NoveltyBonus,
    PotentialShaping,
    PRMGymError,
    PRMWrapper,
    SB3VecEnv,
)
from prm_gym.wrappers import vector
from tests.wrappers.test_observations import PICTURE, Noise

MACHINE = PRM(
    [
        Edge("first", "a", "second", 1),
        Edge("first", "b", "over", -1),
        Edge("second", "a", "over", 2),
        Edge("second", "b", "third"),
        Edge("third", "true", "first", 0.25),
    ],
    "first",
    terminal=["over"],
)
SPACES = {"discrete": Discrete(6), "box": Box(0, 5, (1,)), "dict": Dict(at=Discrete(6))}


class Ring(gym.Env):
    """Six cells; action 0 moves on one and action 1 two. Cell 4 ends the episode."""

    action_space = Discrete(2)

    def __init__(self, kind="discrete"):
        self.kind, self.observation_space = kind, SPACES[kind]

    def seen(self):
        forms = {"box": np.array([self.cell], np.float32), "dict": {"at": self.cell}}
        return forms.get(self.kind, self.cell)

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return self.seen(), {}

    def step(self, action):
        self.cell = (self.cell + 1 + int(action)) % 6
        labels = {1: {"a"}, 2: {"b"}, 3: {"a"}, 4: {"b"}}.get(self.cell, set())
        return self.seen(), 0.5 * self.cell, self.cell == 4, False, {"labels": labels}


def filled(envs, steps=240, algorithm=DQN, **settings):
    keyed = isinstance(envs.observation_space, Dict)
    model = algorithm(
        "MultiInputPolicy" if keyed else "MlpPolicy",
        envs,
        replay_buffer_class=CounterfactualReplayBuffer,
        seed=0,
        **{"buffer_size": 200, "learning_starts": 10**6} | settings,
    )
    return model.learn(steps)


def rows_of(batch):
    for row in range(len(batch.rewards)):

        def pick(seen, row=row):
            if isinstance(seen, dict):
                return {key: column[row, 0].numpy() for key, column in seen.items()}
            return seen[row].numpy()

        yield (
            pick(batch.observations),
            batch.actions[row].item(),
            pick(batch.next_observations),
            batch.rewards[row].item(),
            bool(batch.dones[row]),
        )


@pytest.mark.parametrize("reward", ["machine", "sum"])
@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("kind", SPACES)
def test_each_row_is_what_the_wrapper_would_have_given(kind, native, reward):
    def world():
        return gym.wrappers.TimeLimit(Ring(kind), 3)

    def make(machine=MACHINE):
        return PotentialShaping(PRMWrapper(world(), machine, reward), 0.9)

    if native:
        product = vector.PRMWrapper(gym.vector.SyncVectorEnv([world] * 3), MACHINE, reward)
        envs = SB3VecEnv(vector.PotentialShaping(product, 0.9))
    else:
        envs = DummyVecEnv([make] * 3)
    buffer = filled(envs).replay_buffer
    assert buffer.size() == 200 // 3
    split, cases = make().env.split, set()
    for observation, action, following, paid, done in rows_of(buffer.sample(300)):
        own, state = split(observation)
        env = make(MACHINE.replaced(initial=MACHINE.states[state]))
        env.reset(seed=0)
        env.unwrapped.cell = cell = int(np.ravel(own["at"] if kind == "dict" else own)[0])
        expected, expected_reward, terminated, *_ = env.step(action)
        flat = [
            gym.spaces.flatten(env.observation_space, x).tolist() for x in (expected, following)
        ]
        assert (flat[0], terminated) == (flat[1], done)
        assert paid == pytest.approx(expected_reward, abs=1e-6)
        cases.add((cell, action, MACHINE.states[state], done))
    # Really, "b" from the start always ends the episode; from "second" it would not have.
    assert {(0, 1, "first", True), (0, 1, "second", False), (2, 1, "third", True)} <= cases


def test_target_and_reward_are_drawn_jointly_and_afresh():
    chances = {("s", 1): 0.3, ("end", 0): 0.7}
    machine = PRM([Edge("s", "true", *move, p) for move, p in chances.items()], "s", ["end"])
    buffer = filled(PRMWrapper(Ring(), machine), steps=1, train_freq=1).replay_buffer
    assert buffer.size() == 1
    rows = Counter((machine.states[r[2][1]], r[3], r[4]) for r in rows_of(buffer.sample(3000)))
    assert set(rows) == {("s", 1, False), ("end", 0, True)}
    assert rows["s", 1, False] / 3000 == pytest.approx(0.3, abs=0.03)


def test_the_real_bonus_is_kept():
    machine = PRM([Edge("s", "z", "t", 1)], "s")
    buffer = filled(NoveltyBonus(PRMWrapper(Ring(), machine)), steps=1, train_freq=1).replay_buffer
    assert buffer.sample(20).rewards.ravel().tolist() == pytest.approx([0.1] * 20)


def test_saving_and_loading(tmp_path):
    envs = SubprocVecEnv([lambda: PRMWrapper(Ring(), MACHINE)] * 2, start_method="fork")
    model = filled(envs)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "buffer")
    loaded = DQN.load(tmp_path / "model", envs)
    loaded.load_replay_buffer(tmp_path / "buffer")
    for one, other in zip(
        model.replay_buffer.sample(50)[:5], loaded.replay_buffer.sample(50), strict=False
    ):
        assert torch.equal(one, other)
    assert loaded.learn(20).replay_buffer.full
    envs.close()


@pytest.mark.parametrize("algorithm", [DQN, SAC, TD3, DDPG])
@pytest.mark.parametrize("space", [Box(0, 1, (2,)), PICTURE], ids=["vector", "picture"])
def test_every_off_policy_algorithm_trains(algorithm, space):
    actions = Discrete(2) if algorithm is DQN else Box(-1, 1, (2,))
    envs = DummyVecEnv([lambda: PRMWrapper(Noise(space, actions), MACHINE)] * 2)
    envs = envs if space is PICTURE else VecNormalize(envs)
    small = {"learning_starts": 4, "batch_size": 4, "policy_kwargs": {"net_arch": [4]}}
    assert filled(envs, 16, algorithm, **small)._n_updates > 0


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda env: env, "wrapped in PRMWrapper"),
        (lambda env: PRMWrapper(env, MACHINE, observe="belief"), 'observe="state"'),
        (lambda env: PRMWrapper(env, MACHINE, observe="none"), 'observe="state"'),
        (lambda env: PRMWrapper(env, MACHINE, reward="env"), "a machine that pays"),
        (lambda env: gym.wrappers.FlattenObservation(PRMWrapper(env, MACHINE)), "own observations"),
        (lambda env: gym.wrappers.ClipReward(PRMWrapper(env, MACHINE), 0, 0.5), "changes rewards"),
    ],
)
def test_refusals(wrap, message):
    with pytest.raises(PRMGymError, match=message):
        filled(wrap(Ring()))
