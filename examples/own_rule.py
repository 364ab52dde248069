"""Write a map and a rule, demonstrate the rule, infer it from the moves alone, and edit it."""

import gymnasium as gym

from prm_gym import BoltzmannExpert, Planner, PRMWrapper, in_order, infer_rules, record_demos

# A garden: a well and a pond, a flower bed, the shed, and nettles.
GARDEN = """
w...#...p
..n.#.n..
.........
.##.A.nn.
s..n....f
"""
rule = in_order("w or p", "f", "s", step_cost=0.01).forbidding("n")


def garden(**options):
    return gym.make("LabelGrid-v0", layout=GARDEN, **options)


def route(machine):
    """The labels that the planner meets on its way from A, if it follows a machine."""
    env = PRMWrapper(garden(), machine)
    agent, met, over = Planner(env), [], False
    observation, _ = env.reset(seed=0)
    while not over:
        observation, _, terminated, truncated, info = env.step(agent.predict(observation)[0])
        met += info["labels"]
        over = terminated or truncated
    return met


# Demonstrate. Starting all over the map shows that either source of water will do.
shown = PRMWrapper(garden(random_start=True), rule)
demos = record_demos(shown, BoltzmannExpert(shown, seed=0), episodes=30, seed=0)

# Infer. This garden has no task, and the demonstrations hold no states of the rule.
result = infer_rules(garden(), demos, seed=0, jobs=1)
print(result)
print("\nFollowing the inferred rule:", *route(result.machine))
assert route(result.machine) == route(rule) == ["p", "f", "s"]

# Edit. The pond has dried up, and nothing needs to be demonstrated or trained again.
edited = result.machine.without_edge("start", "p")
print("Without the pond:", *route(edited))
assert route(edited) == ["w", "f", "s"]
