import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import ARS, QRDQN, TQC, TRPO, CrossQ, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.torch_layers import FlattenExtractor

from benchmarks.learning_judge import fault_on_letters
from prm_gym import (
    PRM,
    Edge,
    LStar,
    MembershipQueryWrapper,
    Merge,
    PRMGymError,
    PRMWrapper,
    SB3Teacher,
    WordQuery,
    learn_machine,
)
from prm_gym.learning.recorder import Recorder

TASK = PRM(
    [Edge("s0", "a", "s1"), Edge("s1", "b", "end", 1, p=0.9), Edge("s1", "b", "end", 0, p=0.1)],
    initial="s0",
    terminal=["end"],
)
PICTURE = spaces.Box(0, 255, (36, 36, 3), np.uint8)
ACTIONS = {
    "discrete": (spaces.Discrete(2), lambda action: 2 * action - 1),
    "offset": (spaces.Discrete(3, start=-1), lambda action: action),
    "box": (spaces.Box(0, 4, (1,), np.float32), lambda action: 1 if action[0] > 2 else -1),
    "smooth": (spaces.Box(-1, 1, (1,), np.float32), lambda action: float(action[0])),
    "multi": (spaces.MultiDiscrete([2, 2]), lambda action: action[0] - action[1]),
}
OBSERVATIONS = {
    "discrete": (spaces.Discrete(7), int),
    "box": (spaces.Box(0, 6, (1,), np.float32), lambda x: np.array([x], np.float32)),
    "nested": (
        spaces.Dict(at=spaces.Tuple([spaces.Discrete(7), spaces.Discrete(2)])),
        lambda x: {"at": (int(x), 0)},
    ),
    "picture": (PICTURE, lambda x: np.full(PICTURE.shape, 40 * x, np.uint8)),
}


class Line(gym.Env):
    """From 0 to 6, with `a` at the left end and `b` at the right."""

    steps = 0

    def __init__(self, actions="discrete", observations="discrete"):
        self.action_space, self.shift = ACTIONS[actions]
        self.observation_space, self.seen = OBSERVATIONS[observations]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 3
        return self.seen(self.x), {}

    def step(self, action):
        Line.steps += 1
        self.x = min(max(self.x + self.shift(action), 0), 6)
        labels = {"a"} if self.x < 0.5 else {"b"} if self.x > 5.5 else set()
        return self.seen(self.x), 0.0, False, False, {"labels": labels}


def line(*kinds):
    return PRMWrapper(gym.wrappers.TimeLimit(Line(*kinds), 60), TASK, observe="none")


def trained(teacher, env, max_steps=40_000):
    recorder = Recorder(env, max_steps, seed=0)
    teacher.start(recorder, np.random.default_rng(0))
    return recorder


def produces(teacher, word="bab"):
    query = WordQuery([{name} for name in word])
    teacher.answer(iter([query]))
    return query.produced


def alone_produces(agent, teacher, env):
    """Whether the bare agent, with no teacher to help it, walks a word without a wasted step."""
    env = MembershipQueryWrapper(env, list("bab"), True, teacher.slots, teacher.letters)
    observation, memory = env.reset(seed=0)[0], None
    for _ in range(3 + 6 + 6):
        action, memory = agent.predict(observation, memory, deterministic=True)
        observation, produced, *_, info = env.step(action)
        memory = None if produced else memory  # To the agent, each letter is an episode.
    return info["is_success"]


@pytest.mark.parametrize(
    ("algorithm", "actions"),
    [
        *((each, "discrete") for each in (DQN, QRDQN, PPO, A2C, TRPO, RecurrentPPO)),
        *((each, "box") for each in (SAC, TD3, DDPG, TQC, CrossQ, PPO)),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_the_agent_of_any_algorithm_learns_to_produce_words(algorithm, actions):
    teacher = SB3Teacher(algorithm)
    trained(teacher, line(actions))
    assert produces(teacher)
    assert alone_produces(teacher.agent, teacher, line(actions))


def test_an_algorithm_that_is_neither_on_policy_nor_off():
    teacher = SB3Teacher(ARS, n_envs=1)
    result = learn_machine(line(), teacher=teacher, seed=0, max_steps=1_500)
    assert result.steps == 1_500
    assert teacher.agent.weights.any()


@pytest.mark.parametrize(
    ("algorithm", "kinds"),
    [(DQN, ("offset", "nested")), (PPO, ("multi", "box")), (SAC, ("smooth", "box"))],
    ids=str,
)
def test_other_spaces(algorithm, kinds):
    teacher = SB3Teacher(algorithm)
    trained(teacher, line(*kinds), max_steps=8_000)
    assert produces(teacher)


def test_pictures_reach_the_agent_from_the_buffer():
    teacher = SB3Teacher(DQN, n_envs=2, batch_size=4, learning_starts=16)
    learn_machine(line("discrete", "picture"), teacher=teacher, seed=0, max_steps=80)
    assert teacher.agent.policy.optimizer.state, "the agent has been updated"


@pytest.mark.parametrize("method", [Merge(patience=200), LStar(n_stop=50)], ids=["merge", "lstar"])
@pytest.mark.parametrize("algorithm", [DQN, A2C])
def test_both_methods_learn_with_it_and_every_step_counts(algorithm, method):
    Line.steps = 0
    result = learn_machine(line(), method, SB3Teacher(algorithm), seed=0, tolerance=0.1)
    assert result.converged
    assert fault_on_letters(TASK, result.machine, [set(), {"a"}, {"b"}], tolerance=0.1) is None
    assert result.steps == Line.steps


@pytest.mark.parametrize("algorithm", [DQN, PPO])
def test_the_budget_bounds_training_and_a_seed_fixes_it(algorithm):
    Line.steps, threads = 0, torch.get_num_threads()
    first, again = (
        learn_machine(line(), teacher=SB3Teacher(algorithm), seed=1, max_steps=777) for _ in "12"
    )
    assert (first.stopped, first.steps, Line.steps) == ("budget", 777, 2 * 777)
    assert np.array_equal(first.traces.steps, again.traces.steps)
    assert torch.get_num_threads() == threads


def test_the_agent_chooses_the_actions():
    teacher = SB3Teacher(DQN)
    trained(teacher, line())
    teacher.agent.predict = lambda observation, **_: (np.zeros(len(observation), int), None)
    assert produces(teacher, "a")
    assert not produces(teacher, "b")


def test_the_agent_can_be_saved_and_used_alone(tmp_path):
    teacher = SB3Teacher(DQN)
    trained(teacher, line())
    teacher.agent.save(tmp_path / "agent.zip")
    assert alone_produces(DQN.load(tmp_path / "agent.zip"), teacher, line())


def test_more_letters_than_slots(monkeypatch):
    monkeypatch.setattr("prm_gym.learning.teachers.lanes.SLOTS", 2)
    teacher = SB3Teacher(DQN)
    trained(teacher, line())
    assert teacher.slots > len(teacher.letters) == 3
    assert alone_produces(teacher.agent, teacher, line())


def test_an_agent_that_fails_queries_practises_again():
    teacher = SB3Teacher(DQN)
    trained(teacher, line())
    last_layer = teacher.agent.q_net.q_net[-1]
    last_layer.weight.data[:], last_layer.bias.data[:] = 0, 0
    assert not alone_produces(teacher.agent, teacher, line())
    for _ in range(8):
        teacher.answer(WordQuery([{"b"}, {"a"}]) for _ in range(64))
    assert alone_produces(teacher.agent, teacher, line())


class Masked(Line):
    def action_masks(self):
        return np.array([self.x > 0, self.x < 6])

    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


def test_a_maskable_agent_keeps_to_the_envs_masks():
    teacher = SB3Teacher(MaskablePPO)
    trained(teacher, gym.wrappers.TimeLimit(Masked(), 60))
    assert produces(teacher)


def test_the_users_settings_override_ours():
    network = {"features_extractor_class": FlattenExtractor, "net_arch": [5]}
    teacher = SB3Teacher(DQN, 3, gamma=0.5, policy_kwargs=network, replay_buffer_class=ReplayBuffer)
    learn_machine(line(), teacher=teacher, seed=0, max_steps=300)
    agent = teacher.agent
    assert (agent.n_envs, agent.gamma, agent.policy.net_arch) == (3, 0.5, [5])
    assert agent.replay_buffer.size() > 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SB3Teacher("DQN"), "algorithm's class"),
        (lambda: SB3Teacher(DQN, n_envs=0), "n_envs"),
        (lambda: trained(SB3Teacher(SAC), line()), "SAC cannot teach here"),
        (lambda: trained(SB3Teacher(DQN, colour=1), line()), "colour"),
        (lambda: trained(SB3Teacher(DQN, policy="Nonsense"), line()), "Nonsense"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(PRMGymError, match=message):
        make()
