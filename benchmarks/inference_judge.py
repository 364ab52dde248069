"""Demonstrations for the inference benchmark, and judges of what is inferred from them."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym import (
    PRM,
    BoltzmannExpert,
    Edge,
    Planner,
    PRMWrapper,
    UnsolvableError,
    in_order,
    record_demos,
)

LAYOUTS = 1000
FIRST_UNSEEN_SEED = 10**6
STEP_COST = 0.01
EDITED_LUNCHBOX = {
    name: in_order(first, "lunchbox", second, "lunchbox").forbidding(forbidden)
    for name, first, second, forbidden in [
        ("sandwich only", "sandwich", "banana", "obstacle or burger"),
        ("burger only", "burger", "banana", "obstacle or sandwich"),
        ("banana first", "banana", "sandwich or burger", "obstacle"),
    ]
}


def demonstrate(env: gym.Env, expert: str, episodes: int, seed: int) -> list[Any]:
    """Episodes of the `optimal` or the `noisy` expert for the env's own task."""
    product = PRMWrapper(env)
    policy = Planner(product) if expert == "optimal" else BoltzmannExpert(product, seed=seed)
    return record_demos(product, policy, episodes, seed)


def with_random_walks(demos: list[Any], env: gym.Env, bare: gym.Env, seed: int) -> list[Any]:
    """Every tenth replaced: in turn by a walk that the task ends, and one of the full 200 steps."""
    rng, demos = np.random.default_rng(seed), list(demos)
    for turn, place in enumerate(range(0, len(demos), 10)):
        (demos[place],) = record_demos(
            (env, bare)[turn % 2],
            lambda _: rng.integers(env.action_space.n),
            episodes=1,
            seed=int(rng.integers(FIRST_UNSEEN_SEED)),
        )
    return demos


@cache
def judged(env_id: str, slip: float, machine: PRM, truth: PRM, layouts: int = LAYOUTS) -> Counter:
    """Plan with a machine in the real env on unseen layouts, and count the true rule's verdicts.

    The keys are `success`, and `trapped in STATE` for the true rule's last working state.
    """
    env = PRMWrapper(gym.make(env_id, task=None, **({"slip": slip} if slip else {})), machine)
    planner, verdicts = Planner(env), Counter()
    for seed in range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + layouts):
        observation, state, over = env.reset(seed=seed)[0], truth.initial, False
        while not over and state not in truth.terminal:
            try:
                action = planner.predict(observation)[0]
            except UnsolvableError:
                break
            observation, _, terminated, truncated, info = env.step(action)
            before, state = state, truth.outcomes(state, info["labels"])[0].target
            over = terminated or truncated
        if state in truth.terminal:
            verdicts["success" if state in truth.accepting else f"trapped in {before}"] += 1
    return verdicts


def same_language(one: PRM, other: PRM, propositions: Iterable[str]) -> bool:
    """Whether two machines accept, trap and go on alike after any steps of one label or none."""

    def verdicts_only(machine: PRM) -> PRM:
        return machine.replaced(
            edges=[
                edge._replace(reward=float(edge.target in machine.accepting))
                for edge in machine.edges
            ]
        )

    letters = [set(), *({name} for name in propositions)]
    return verdicts_only(one).difference(verdicts_only(other), letters=letters) is None


def edited_lunchbox(machine: PRM) -> dict[str, PRM]:
    """The edits after which a lunchbox rule, whatever its names, should obey `EDITED_LUNCHBOX`."""
    run = machine.sample([{"sandwich"}, {"lunchbox"}, {"banana"}, {"lunchbox"}], seed=0)
    pack_main, get_banana, pack_banana, done = (state for state, _ in run)
    return {
        "sandwich only": machine.forbidding("burger"),
        "burger only": machine.forbidding("sandwich"),
        "banana first": machine.redirected(pack_main, "lunchbox", done)
        .redirected(pack_banana, "lunchbox", machine.initial)
        .with_reward(pack_banana, "lunchbox", -STEP_COST)
        .replaced(initial=get_banana),
    }


def red_light_runner(law: PRM) -> PRM:
    """The traffic rules of a driver to whom a red light is as any other stretch of road."""
    return law.without_edge("cruising", "red").without_edge("overtaking", "red")


def random_rule(seed: int) -> PRM:
    """A rule for Sequence-v0 with 2 to 6 working states, and obstacles fatal.

    Each state waits for a letter that did not lead into it. With probability 0.3 each, a second
    letter will do as well, one leads two states on, and one is fatal.
    """
    rng = np.random.default_rng(seed)
    states = [*(f"step_{number}" for number in range(2 + seed % 5)), "done", "done"]
    edges: list[Edge] = []
    for place, state in enumerate(states[:-2]):
        entered_on = {edge.when for edge in edges if edge.target == state}
        letters = sorted(rng.permutation(list("abcd")).tolist(), key=entered_on.__contains__)
        extras = [to for to in (*states[place + 1 : place + 3], "trap") if rng.random() < 0.3]
        free = max(1, 4 - len(entered_on))
        moves = zip(letters[:free], [states[place + 1], *extras], strict=False)
        for when, to in (("obstacle", "trap"), *moves, ("true", state)):
            edges.append(Edge(state, when, to, {"done": 1, "trap": -1}.get(to, 0) - STEP_COST))
    return PRM(edges, states[0], terminal=["done", "trap"], accepting=["done"])
