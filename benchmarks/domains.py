"""The rule domains: `python -m benchmarks.domains [planner] [edits] [speed]`.

planner: 1,000 layouts a domain at gamma 1, beside the tests' own shortest-path search.
edits: the same on Lunchbox under three edited rules.
speed: steps a second under a random policy, resets included, beside MiniGrid.
"""

import sys
import time

import gymnasium as gym
import numpy as np

from prm_gym import Planner, PRMWrapper
from tests.envs import cheapest_paths as reference

LAYOUTS = 1000
PEER = "MiniGrid-DoorKey-8x8-v0"


def judge(env: gym.Env, rule, layouts: int = LAYOUTS) -> dict[str, float]:
    """Successes and cheapest paths by the reference's rule, and the time to a first action."""
    agent = Planner(env, gamma=1)
    agent.predict(env.reset(seed=layouts)[0])  # Loads the compiled code.
    successes, cheapest, seconds = 0, 0, 0.0
    for seed in range(layouts):
        observation, _ = env.reset(seed=seed)
        began = time.process_time()
        agent.predict(observation)
        seconds += time.process_time() - began
        least = reference.cheapest_cost(env, rule)
        state, cost, _ = reference.judged_episode(env, agent, observation, rule)
        successes += state == reference.DONE
        cheapest += state == reference.DONE and abs(cost - least) < 1e-9
    return {"successes": successes, "cheapest": cheapest, "ms a layout": 1000 * seconds / layouts}


def planner() -> dict[str, dict[str, float]]:
    return {name: judge(PRMWrapper(gym.make(name)), rule) for name, rule in reference.RULES.items()}


def edits() -> dict[str, dict[str, float]]:
    machines = reference.edited_lunchbox(gym.make("Lunchbox-v0").unwrapped.task)
    return {
        name: judge(PRMWrapper(gym.make("Lunchbox-v0"), machines[name]), rule)
        for name, rule in reference.EDITED_LUNCHBOX.items()
    }


def steps_a_second(env: gym.Env, steps: int) -> float:
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps)
    env.reset(seed=0)
    began = time.process_time()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return steps / (time.process_time() - began)


def speed() -> dict[str, dict[str, float]]:
    rates = {PEER: steps_a_second(gym.make(f"minigrid:{PEER}"), 30_000)}
    rates |= {name: steps_a_second(gym.make(name), 200_000) for name in reference.RULES}
    return {
        name: {"steps/s": rate, "x MiniGrid": rate / rates[PEER]} for name, rate in rates.items()
    }


if __name__ == "__main__":
    parts = {"planner": planner, "edits": edits, "speed": speed}
    for part in sys.argv[1:] or parts:
        for name, figures in parts[part]().items():
            print(f"{name}: " + ", ".join(f"{round(v, 2):,} {k}" for k, v in figures.items()))
