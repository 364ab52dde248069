"""Random maps, tasks and machines to learn, and an env whose actions are the letters."""

from itertools import combinations, pairwise
from random import Random

import gymnasium as gym
import networkx as nx

from benchmarks.learning_judge import smallest_size
from prm_gym import PRM, Edge

OFFICE_TASKS = ("coffee", "coffee_and_mail", "patrol", "retry", "step_cost", "hot_coffee")
GOALS = "abcde"
HAZARD = "h"


class LetterEnv(gym.Env):
    """A machine with no world around it: action `i` produces `letters[i]`."""

    def __init__(self, task: PRM, letters: list) -> None:
        self.task = task
        self.letters = [frozenset(letter) for letter in letters]
        self.observation_space = gym.spaces.Discrete(1)
        self.action_space = gym.spaces.Discrete(len(letters))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.task.tables.initial
        return 0, {}

    def step(self, action):
        labels = self.letters[action]
        self.state, reward, ended = self.task.tables.step(self.state, labels, self.np_random)
        return 0, reward, ended, False, {"labels": labels}


def random_machine(states: int, seed: int, letters: str = GOALS) -> PRM:
    """A connected, minimal machine that never ends.

    An edge pays 0 (half of them), pays 1 (a fifth), or pays 1 with probability 0.2, 0.5 or
    0.8. Each outcome has its own uniform target.
    """
    random, names = Random(seed), [f"s{state}" for state in range(states)]
    while True:
        edges = [
            Edge(source, letter, random.choice(names), reward, chance)
            for source in names
            for letter in letters
            for p in random.choices([0, 1, 0.2, 0.5, 0.8], [5, 2, 1, 1, 1])
            for reward, chance in ((1, p), (0, 1 - p))
            if chance
        ]
        machine = PRM(edges, names[0])
        graph = nx.DiGraph([(edge.source, edge.target) for edge in edges])
        if nx.is_strongly_connected(graph) and smallest_size(machine, list(letters)) == states:
            return machine


def random_map(seed: int, sides: tuple[int, int] = (7, 13)) -> str:
    """A map for `LabelGrid-v0` with walls, one or two cells of each goal, and some hazards.

    Every cell can be reached without touching a hazard, though not always without a goal.
    """
    random = Random(seed)
    while True:
        width, height = random.randint(*sides), random.randint(*sides)
        graph = nx.grid_2d_graph(width, height)
        cells = random.sample(sorted(graph), len(graph))
        marks = ["A", *GOALS, *random.sample(GOALS, 2), *HAZARD * random.randint(2, 5)]
        content = dict(zip(cells, marks + ["#"] * (len(cells) // 5), strict=False))
        graph.remove_nodes_from(cell for cell in content if content[cell] in "#" + HAZARD)
        if nx.is_connected(graph):
            rows = ([content.get((x, y), ".") for x in range(width)] for y in range(height))
            return "\n".join(map("".join, rows))


def random_task(seed: int, family: str | None = None) -> PRM:
    """A task over the goals of `random_map`, of one of `FAMILIES`, perhaps with a step cost."""
    random = Random(seed)
    chosen = FAMILIES[family or random.choice(list(FAMILIES))]
    edges = chosen(random.sample(GOALS, len(GOALS)), random.choice([0.5, 0.7, 0.8, 0.9]), random)
    states = list(dict.fromkeys(edge.source for edge in edges))
    edges = [Edge(state, HAZARD, "end") for state in states] + edges
    if random.random() < 0.2 and all(edge.when != "true" for edge in edges):
        edges += [Edge(s, f"not ({' or '.join(GOALS)})", s, -0.01) for s in states]
    return PRM(edges, states[0], terminal=["end"])


def _gamble(source, letter, p, won="end", lost="end", reward=1):
    return [Edge(source, letter, won, reward, p), Edge(source, letter, lost, 0, 1 - p)]


def _chain(word, prefix="s"):
    return [Edge(f"{prefix}{i}", letter, f"{prefix}{i + 1}") for i, letter in enumerate(word)]


def _sequence(goals, p, random):
    steps = random.randint(1, 3)
    return _chain(goals[:steps]) + _gamble(f"s{steps}", goals[steps], p)


def _any_order(goals, p, random):
    items = sorted(goals[: random.randint(2, 3)])
    held = ["".join(s) for size in range(len(items)) for s in combinations(items, size)]
    edges = [
        Edge(f"has_{have}", item, "has_" + "".join(sorted(have + item)))
        for have in held
        for item in items
        if item not in have
    ]
    return edges + _gamble("has_" + "".join(items), goals[-1], p)


def _second_chance(goals, p, random):
    again = [Edge("back", goals[random.choice([0, 2])], "last"), Edge("last", goals[1], "end", 0.5)]
    return _chain(goals[:1]) + _gamble("s1", goals[1], p, lost="back") + again


def _two_ways(goals, p, random):
    edges = [Edge("s0", goals[0], "safe"), Edge("s0", goals[1], "bold")]
    return [*edges, Edge("safe", goals[2], "end", 0.5), *_gamble("bold", goals[2], p, reward=2)]


def _setback(goals, p, random):
    spoilt = [Edge(state, goals[3], "s0") for state in ("s1", "s2")]
    return _chain(goals[:2]) + _gamble("s2", goals[2], p) + spoilt


def _rounds(goals, p, random):
    steps = random.randint(1, 2)
    return _chain(goals[:steps]) + _gamble(f"s{steps}", goals[steps], p, "s0", "s0")


def _hidden_flaw(goals, p, random):
    edges = [Edge("s0", goals[0], "good", 0, p), Edge("s0", goals[0], "bad", 0, 1 - p)]
    edges += [Edge("good", goals[1], "ready"), Edge("bad", goals[1], "flawed")]
    return [*edges, Edge("ready", goals[2], "end", 1), Edge("flawed", goals[2], "end")]


def _count(goals, p, random):
    times = random.randint(2, 4)
    return _chain(goals[0] * times) + _gamble(f"s{times}", goals[1], p)


def _deadline(goals, p, random):
    steps = random.randint(4, 9)
    edges = [Edge("cold", goals[0], f"t{steps}"), Edge("cold", goals[1], "end")]
    for left in range(steps, 0, -1):
        state, later = f"t{left}", f"t{left - 1}" if left > 1 else "cold"
        edges += [Edge(state, goals[0], f"t{steps}"), Edge(state, goals[1], "end", 1)]
        edges.append(Edge(state, "true", later))
    return edges


FAMILIES = {
    family.__name__.lstrip("_"): family
    for family in (
        *(_sequence, _any_order, _second_chance, _two_ways, _setback),
        *(_rounds, _hidden_flaw, _count, _deadline),
    )
}


def random_rules(seed: int) -> PRM:
    """A task over the goals of `random_map` that follows no pattern.

    One letter leads from each of 2 to 6 states to the next, and from the last to a reward. Up to
    two more lead anywhere. Three edges in ten are random, and most states end at a hazard.
    """
    random = Random(seed)
    states = [*(f"s{number}" for number in range(random.randint(2, 6))), "end"]
    edges = []
    for state, following in pairwise(states):
        if random.random() < 0.8:
            edges.append(Edge(state, HAZARD, "end", random.choice([0, 0, -1])))
        for place, letter in enumerate(random.sample(GOALS, random.randint(1, 3))):
            target, reward = random.choice(states), random.choice([0, 0, 0, 0, 0.5, 1])
            if not place:
                target, reward = following, 1 if following == "end" else reward
            p = random.choice([0.1, 0.3, 0.5, 0.7, 0.8, 0.9]) if random.random() < 0.3 else 1
            edges.append(Edge(state, letter, target, reward, p))
            if p < 1:
                edges.append(Edge(state, letter, random.choice(states), 0 if reward else 2, 1 - p))
    return PRM(edges, states[0], terminal=["end"])


def random_grid(seed: int, slip: float = 0.0, family: str | None = None) -> gym.Env:
    """A random task on a random map, with episodes of at most 200 steps."""
    options = {"layout": random_map(seed), "task": random_task(seed, family), "slip": slip}
    return gym.make("prm_gym:LabelGrid-v0", max_episode_steps=200, **options)


def switching_coin(letter: str = "coffee", bias: float = 0.8, stay: float = 0.9) -> PRM:
    """A hidden coin that pays on `letter`, and now and then turns its bias round.

    No rewards ever pin its state down, so no finite reward-deterministic machine is right.
    """
    edges = [
        Edge(source, letter, target, reward, chance * move)
        for source, other, p in (("lucky", "unlucky", bias), ("unlucky", "lucky", 1 - bias))
        for reward, chance in ((1, p), (0, 1 - p))
        for target, move in ((source, stay), (other, 1 - stay))
    ]
    return PRM(edges, "lucky")


def open_coin(bias: float = 0.8) -> PRM:
    """A coin that turns its bias round whenever it pays on `a`. Rewards do pin its state down."""
    sides = ("lucky", "unlucky", bias), ("unlucky", "lucky", 1 - bias)
    edges = [edge for side, other, p in sides for edge in _gamble(side, "a", p, other, side)]
    return PRM(edges, "lucky")
