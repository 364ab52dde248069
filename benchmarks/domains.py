"""The rule domains: planning, edited rules, and PPO."""

import time
from statistics import median

import gymnasium as gym

from benchmarks.ppo_to_success import Run, success_rate, train_until
from benchmarks.timing import count, duration, table
from prm_gym import Planner, PRMWrapper
from prm_gym.agents.presets import preset_for
from prm_gym.agents.training import training_envs
from tests.envs import cheapest_paths as reference

LAYOUTS = 1000
SEEDS = range(3)
BUDGET = 1_000_000


def judge(env: gym.Env, rule) -> list[str]:
    """Successes and cheapest paths by the reference's rule, and the time to a first action."""
    agent = Planner(env, gamma=1)
    agent.predict(env.reset(seed=LAYOUTS)[0])  # Loads the compiled code.
    successes, cheapest, seconds = 0, 0, 0.0
    for seed in range(LAYOUTS):
        observation, _ = env.reset(seed=seed)
        began = time.process_time()
        agent.predict(observation)
        seconds += time.process_time() - began
        least = reference.cheapest_cost(env, rule)
        state, cost, _ = reference.judged_episode(env, agent, observation, rule)
        successes += state == reference.DONE
        cheapest += state == reference.DONE and abs(cost - least) < 1e-9
    return [count(successes, LAYOUTS), count(cheapest, LAYOUTS), duration(seconds / LAYOUTS)]


def planner() -> str:
    """`Planner` on the rule domains, and on edited rules.

    1,000 layouts each, at gamma 1. The tests' own statement of each rule judges the episodes,
    and their own shortest-path search gives the least cost. In Driving that cost includes the
    left lane's, and running a red light is a failure. The target is every layout.
    """
    rows = [
        [name, *judge(PRMWrapper(gym.make(name)), rule)] for name, rule in reference.RULES.items()
    ]
    machines = reference.edited_lunchbox(gym.make("Lunchbox-v0").unwrapped.task)
    rows += [
        [f"Lunchbox, {name}", *judge(PRMWrapper(gym.make("Lunchbox-v0"), machines[name]), rule)]
        for name, rule in reference.EDITED_LUNCHBOX.items()
    ]
    return table(["Rule", "Successes", "At the least cost", "A layout (target 2 ms)"], rows)


def train(env_id: str, seed: int) -> tuple[Run, float]:
    """One run, and its final success rate."""
    fixed = env_id != "Driving-v0"

    def make_product() -> gym.Env:
        return PRMWrapper(gym.make(env_id, layout_seed=seed if fixed else None))

    def test(model) -> float:
        # A margin, so that luck in one of many tests does not end the run.
        return success_rate(make_product(), model, 1 if fixed else 300, seed=1000 + seed) - 0.05

    preset = preset_for("ppo", make_product())
    envs = training_envs(make_product, preset)
    run = train_until(envs, test, preset.settings, BUDGET, seed, promising=0.3 if fixed else 0.8)
    return run, success_rate(make_product(), run.model, 1 if fixed else 1000, seed=2000 + seed)


def ppo() -> str:
    """PPO on the rule domains' products.

    With the settings of `prm-gym train`; seeds 0-2. Driving is trained on ever new layouts and
    scored on 1,000 more (target 90%). The others have the layout of the run's seed, in which
    nothing is random. A run stops once its greedy policy passes a test, or at a million steps.
    """
    rows = []
    for env_id in reference.RULES:
        runs, successes = zip(*(train(env_id, seed) for seed in SEEDS), strict=True)
        rows.append(
            [
                env_id,
                ", ".join(f"{rate:.1%}{' (missed)' * (rate < 0.9)}" for rate in successes),
                ", ".join(f"{run.steps:,}" for run in runs),
                duration(median(run.seconds for run in runs)),
            ]
        )
    return table(["Env", "Success, by seed", "Steps", "Median time"], rows)


SECTIONS = [planner, ppo]
