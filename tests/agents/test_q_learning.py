import pickle
from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from prm_gym import (
    PRM,
    Edge,
    LabelWrapper,
    NoveltyBonus,
    Planner,
    PotentialShaping,
    PRMGymError,
    PRMWrapper,
    QLearning,
)
from prm_gym.agents import q_learning_players, q_learning_table
from tests.reference import outcomes, random_machine, random_map

ROUND_TRIP = PRM(
    [Edge("out", "a", "back", reward=0.5), Edge("back", "b", "home", reward=1)],
    initial="out",
    terminal=["home"],
)
RANDOM = random_machine(np.random.default_rng(3))
LAKE_TASK = PRM(
    [
        Edge("start", "corner", "ready"),
        Edge("ready", "goal", "won", reward=1, p=0.8),
        Edge("ready", "goal", "lost", p=0.2),
    ],
    initial="start",
    terminal=["won", "lost"],
)


def office(task="coffee", **options):
    return PRMWrapper(gym.make("ProbOffice-v0", task=task, **options))


def grid(machine, layout="A.a\nb..", **options):
    return PRMWrapper(gym.make("LabelGrid-v0", layout=layout, task=None, **options), machine)


def lake(reward="machine", slippery=False):
    events = {"corner": lambda _, __, cell: cell == 3, "goal": lambda _, __, cell: cell == 15}
    labelled = LabelWrapper(gym.make("FrozenLake-v1", is_slippery=slippery), events)
    return PRMWrapper(labelled, LAKE_TASK, reward=reward)


def table_of(agent, env):
    """Q by [working machine state, world state, action]."""
    cells = range(env.observation_space.nvec[0])
    return np.array([[agent.action_values([s, f]) for s in cells] for f in env.product.working])


class Log(gym.Wrapper):
    only_watches = True

    def __init__(self, env):
        super().__init__(env)
        self.steps, self.resets = [], 0

    def reset(self, **options):
        self.last, info = self.env.reset(**options)
        self.resets += 1
        return self.last, info

    def step(self, action):
        observation, reward, terminated, _, info = step = self.env.step(action)
        self.steps.append((self.last, action, observation, reward, terminated, info))
        self.last = observation
        return step


@pytest.mark.parametrize("seed", range(6))
def test_the_values_are_the_planners(seed):
    rng = np.random.default_rng(seed)
    task = random_machine(rng, rewards=(0, 1, -1))
    # A task that ends at once would keep the agent from seeing the map.
    wait = [Edge("wait", "true", "wait", p=0.9), Edge("wait", "true", task.initial, p=0.1)]
    machine = PRM(
        [*wait, *task.edges], "wait", terminal=task.terminal, states=["wait", *task.states]
    )
    env = grid(machine, random_map(rng), slip=0.2 * (seed % 2))
    agent = QLearning(env, 0.8, epsilon=1, seed=seed, learning_rate=None if seed % 2 else 1)
    agent.learn(2_000_000 if seed % 2 else 200_000)
    solution = Planner(env, 0.8).solution()
    cells, working = solution.reachable().any(axis=0), env.product.working
    error = table_of(agent, env)[:, cells] - solution.action_values[working][:, cells]
    assert agent.compiled and np.abs(error).max() < (0.1 if seed % 2 else 1e-9)


@pytest.mark.parametrize("shaped", [False, True])
@pytest.mark.parametrize("make", [lambda: lake("sum", True), lambda: grid(RANDOM, slip=0.2)])
def test_counterfactual_updates_are_those_of_a_plain_reference(make, shaped):
    product = make()
    machine = product.machine
    potential = {name: shaped * (1 + number) for number, name in enumerate(machine.states)}
    env = Log(NoveltyBonus(PotentialShaping(product, 0.7, potential)) if shaped else product)
    agent = QLearning(env, 0.9, learning_rate=0.3, initial_value=2, seed=0).learn(1500)
    q = defaultdict(lambda: np.full(4, 2.0))
    for (cell, _), action, (there, _), _, _, info in env.steps:
        kept = info.get("novelty_bonus", 0) + info["env_reward"] * (product.reward_source == "sum")
        for state in (state for state in machine.states if state not in machine.terminal):
            mean = kept - potential[state]
            for p, target, reward in outcomes(machine, state, info["labels"]):
                goes_on = target not in machine.terminal and "env_terminated" not in info
                future = 0.9 * q[there, target].max() + 0.7 * potential[target]
                mean += p * (reward + goes_on * future)
            q[cell, state][action] += 0.3 * (mean - q[cell, state][action])
    for (cell, state), values in q.items():
        assert agent.action_values([cell, machine.states.index(state)]) == pytest.approx(values)


def test_plain_updates_are_those_of_a_plain_reference():
    env = Log(gym.make("FrozenLake-v1", max_episode_steps=7))
    agent = QLearning(env, 0.9, learning_rate=0.3, seed=0).learn(1500)
    q = np.ones((16, 4))
    for cell, action, there, reward, terminated, _ in env.steps:
        q[cell, action] += 0.3 * (
            reward + 0.9 * q[there].max() * (1 - terminated) - q[cell, action]
        )
    assert np.array([agent.action_values(cell) for cell in range(16)]) == pytest.approx(q)
    assert not agent.counterfactual and not agent.compiled


@pytest.mark.parametrize("counterfactual", [False, True])
@pytest.mark.parametrize("layout", ["A.a\nb..", "A....a\nb....."])
def test_both_ways_agree_where_the_world_has_no_chance(layout, counterfactual, monkeypatch):
    monkeypatch.setattr(q_learning_players, "UPDATES_AT_A_TIME", 100)
    env = grid(ROUND_TRIP, layout, max_episode_steps=11)
    tables = [
        table_of(QLearning(env, counterfactual=counterfactual, compiled=c, seed=1).learn(900), env)
        for c in (True, False)
    ]
    assert np.array_equal(*tables) and len(np.unique(tables)) > 10


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (office, 30_000),
        (lambda: office("coffee_and_mail"), 200_000),
        (lambda: office("step_cost", random_start=True), 500_000),
        (lambda: office(slip=0.1), 1_000_000),
        (lake, 20_000),
        (lambda: lake("sum"), 20_000),
        (lambda: PRMWrapper(gym.make("Sequence-v0", layout_seed=0)), 300_000),
    ],
)
def test_the_defaults_find_a_good_policy(make, steps):
    agent, planner = QLearning(env := make(), seed=0).learn(steps), Planner(env)
    assert agent.compiled and planner.evaluate(agent) > 0.97 * planner.optimum()


def test_counterfactual_updates_need_fewer_steps():
    planner = Planner(env := office("patrol"))
    scores = [
        planner.evaluate(QLearning(env, counterfactual=each, seed=0).learn(100_000))
        for each in (True, False)
    ]
    assert scores[0] == pytest.approx(planner.optimum()) and scores[1] < scores[0] / 2


def test_sb3_evaluates_it_on_a_plain_env():
    env = gym.make("CliffWalking-v1", max_episode_steps=100)
    agent = QLearning(env, 1.0, seed=0).learn(50_000)
    assert agent.compiled and evaluate_policy(agent, Monitor(env), 2) == (-13, 0)


class Doors(gym.Env):
    """One step: the door to open is named by a nested observation, and doors count from 5."""

    action_space = gym.spaces.Discrete(3, start=5)

    def __init__(self, space, show):
        self.observation_space, self.show = space, show

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.door = int(self.np_random.integers(3))
        return self.show(self.door), {}

    def step(self, action):
        labels = ["a"] * (action == 5 + self.door)
        return self.show(self.door), float(len(labels)), True, False, {"labels": labels}


SPACES = [
    (gym.spaces.Discrete(3, start=-1), lambda n: n - 1),
    (gym.spaces.MultiBinary(3), lambda n: np.eye(3, dtype=np.int8)[n]),
    (gym.spaces.Box(0, 9, (2,), np.int64), lambda n: np.array([n, 7])),
    (gym.spaces.Tuple([gym.spaces.Discrete(3)] * 2), lambda n: (n, 0)),
    (gym.spaces.Dict(at=gym.spaces.Dict(n=gym.spaces.Discrete(3))), lambda n: {"at": {"n": n}}),
]


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(("space", "show"), SPACES)
def test_any_discrete_spaces(space, show, wrapped):
    env = Doors(space, show)
    env = PRMWrapper(env, ROUND_TRIP) if wrapped else env
    agent = QLearning(env, seed=0).learn(100)
    seen = [env.join(show(n), 0) if wrapped else show(n) for n in range(3)]
    assert [agent.predict(each)[0] for each in seen] == [5, 6, 7]
    assert agent.counterfactual == wrapped


def test_continuous_observations_need_bins():
    env = Doors(gym.spaces.Box(0.0, 1.0, (1,)), lambda n: np.float32([n / 3 + 0.1]))
    with pytest.raises(PRMGymError, match="bins="):
        QLearning(env)
    actions, _ = QLearning(env, bins=3, seed=0).learn(100).predict(np.float32([[0], [0.5], [1]]))
    assert actions.tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Log(office()), "Log has to see each step"),
        (lambda: PRMWrapper(Log(gym.make("ProbOffice-v0"))), "Log has to see each step"),
        (lambda: gym.make("ProbOffice-v0"), "own task pays"),
        (lambda: PRMWrapper(gym.make("ProbOffice-v0"), reward="sum"), "own task pays"),
        (lambda: PRMWrapper(gym.make("ProbOffice-v0"), reward="env"), "only follows"),
        (lambda: PRMWrapper(gym.make("Sequence-v0")), "new layout"),
        (lambda: gym.make("Blackjack-v1"), "no model"),
    ],
)
def test_an_env_whose_tables_do_not_tell_all_is_stepped(make, reason):
    agent = QLearning(make(), seed=0).learn(20)
    assert not agent.compiled and agent.num_timesteps == 20
    with pytest.raises(PRMGymError, match=reason):
        QLearning(make(), compiled=True)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: gym.wrappers.TransformReward(office(), abs), "TransformReward"),
        (lambda: PRMWrapper(gym.make("ProbOffice-v0"), observe="none"), 'observe="state"'),
        (lambda: PRMWrapper(gym.make("ProbOffice-v0"), reward="env"), "a machine that pays"),
        (lambda: gym.make("FrozenLake-v1"), "wrapped in PRMWrapper"),
        (lambda: PRMWrapper(NoveltyBonus(gym.make("ProbOffice-v0"))), "NoveltyBonus outside"),
    ],
)
def test_counterfactual_updates_are_off_where_they_would_be_wrong(make, reason):
    assert not QLearning(make()).learn(20).counterfactual
    with pytest.raises(PRMGymError, match=reason):
        QLearning(make(), counterfactual=True)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_seed_fixes_the_run_however_it_is_cut_up_or_pickled(compiled):
    env = office(slip=0.2, random_start=True)
    whole, other = (QLearning(env, compiled=compiled, seed=s).learn(2000) for s in (0, 1))
    parts = QLearning(env, compiled=compiled, seed=0).learn(700)
    parts.predict([14, 0], deterministic=False)
    parts = pickle.loads(pickle.dumps(parts)).learn(1300, reset_num_timesteps=False)
    assert np.array_equal(table_of(whole, env), table_of(parts, env))
    assert not np.array_equal(table_of(whole, env), table_of(other, env))
    assert (parts.num_timesteps, parts.learn(5).num_timesteps) == (2000, 5)


def test_predict_explores_only_if_asked():
    agent, batch = QLearning(office(), epsilon=0.4, seed=0), [[14, 0]] * 2000
    assert not agent.predict(batch)[0].any()
    assert np.mean(agent.predict(batch, deterministic=False)[0] > 0) == pytest.approx(0.3, abs=0.04)


def test_faults(monkeypatch):
    wrong = {"gamma": 2, "learning_rate": 0, "epsilon": -1, "initial_value": np.inf, "bins": 0}
    for name, value in (wrong | {"seed": -1}).items():
        with pytest.raises(PRMGymError, match=name):
            QLearning(office(), **{name: value})
    for call, message in [
        (lambda: QLearning(gym.make("Pendulum-v1")), "Discrete actions"),
        (lambda: QLearning(gym.make_vec("ProbOffice-v0")), "a single Gymnasium env"),
        (lambda: QLearning(office()).learn(-1), "total_timesteps"),
        (lambda: QLearning(office()).predict(14), "not in the env's space"),
    ]:
        with pytest.raises(PRMGymError, match=message):
            call()
    monkeypatch.setattr(q_learning_table, "MAX_VALUES", 100)
    with pytest.raises(PRMGymError, match="over the limit of 100 values"):
        QLearning(office())
