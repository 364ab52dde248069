import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Tuple
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3

from prm_gym import NoveltyBonus, PRMGymError, PRMWrapper
from tests.reference import COFFEE

PICTURE = Box(0, 255, (36, 36, 3), np.uint8)
SPACES = {
    "discrete": (Discrete(3), MultiDiscrete([3, 5])),
    "offset": (Discrete(3, start=-1), MultiDiscrete([3, 5])),
    "multi": (MultiDiscrete([[2, 3]], start=[[1, 1]]), MultiDiscrete([2, 3, 5])),
    "tuple": (Tuple([Discrete(2), Discrete(3)]), MultiDiscrete([2, 3, 5])),
    "binary": (MultiBinary(2), Box(0, 1, (7,))),
    "vector": (Box(0, 1, (2,)), Box(0, 1, (7,))),
    "matrix": (Box(0, 1, (2, 2), np.int64), Box(0, 1, (9,))),
    "tiny picture": (Box(0, 1, (7, 7, 3), np.uint8), Box(0, 1, (152,))),
    "picture": (PICTURE, Dict(observation=PICTURE, machine=Discrete(5))),
    "nested": (
        Dict(machine=Discrete(2, start=4), arm=Tuple([Box(0, 1, (2,))])),
        Dict({"inner_machine": Discrete(2), "arm_0": Box(0, 1, (2,)), "machine": Discrete(5)}),
    ),
}


class Noise(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(0)
        return self.step(None)[0], {}

    def step(self, action):
        self.last = self.observation_space.sample()
        return self.last, 0.0, False, False, {"labels": {"coffee"}}


@pytest.mark.parametrize("name", SPACES)
def test_the_state_is_joined_without_loss(name):
    space, expected = SPACES[name]
    env = PRMWrapper(Noise(space, Discrete(2)), COFFEE)
    assert env.observation_space == expected
    env.reset(seed=0)
    observation, *_, info = env.step(0)
    assert observation in expected
    own, state = env.split(observation)
    assert COFFEE.states[state] == info["machine_state"] != "start"
    flat = gym.spaces.flatten
    assert data_equivalence(flat(space, own), flat(space, env.unwrapped.last))


@pytest.mark.parametrize("name", SPACES)
def test_a_following_machine_shows_its_most_probable_state(name):
    env = PRMWrapper(Noise(SPACES[name][0], Discrete(2)), COFFEE, reward="env")
    env.reset(seed=0)
    observation = env.step(0)[0]
    assert data_equivalence(observation, env.join(env.unwrapped.last, COFFEE.states.index("good")))


@pytest.mark.parametrize("name", SPACES)
def test_the_belief_comes_last(name):
    env = PRMWrapper(Noise(SPACES[name][0], Discrete(2)), COFFEE, observe="belief")
    env.reset(seed=0)
    observation = env.step(0)[0]
    assert observation in env.observation_space
    belief = observation["machine"] if isinstance(observation, dict) else observation[-5:]
    assert belief.dtype == np.float32
    assert belief == pytest.approx([0, 0.9, 0.1, 0, 0])


@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN, SAC, TD3])
@pytest.mark.parametrize("observe", ["state", "belief"])
@pytest.mark.parametrize("name", ["offset", "tiny picture", "picture", "nested"])
def test_stock_algorithms_train_on_it(name, observe, algorithm):
    actions = Box(-1, 1, (1,)) if algorithm in (SAC, TD3) else Discrete(2)
    env = NoveltyBonus(PRMWrapper(Noise(SPACES[name][0], actions), COFFEE, observe=observe))
    settings = {
        PPO: {"n_steps": 4, "batch_size": 4, "n_epochs": 1},
        A2C: {"n_steps": 4},
    }.get(algorithm, {"buffer_size": 8, "learning_starts": 2, "batch_size": 2})
    policy = "MultiInputPolicy" if isinstance(env.observation_space, Dict) else "MlpPolicy"
    model = algorithm(policy, env, seed=0, policy_kwargs={"net_arch": [4]}, **settings).learn(4)
    assert model._n_updates > 0
    assert actions.contains(model.predict(env.reset()[0])[0])


def test_a_space_without_a_size_is_named():
    env = Noise(Dict(items=Sequence(Discrete(2))), Discrete(2))
    with pytest.raises(PRMGymError, match="'items' is a Sequence"):
        PRMWrapper(env, COFFEE)
    assert PRMWrapper(env, COFFEE, observe="none").observation_space == env.observation_space
