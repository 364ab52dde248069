"""Give Taxi a task with an order and a coin in it, learn the task back, and train on it."""

import gymnasium as gym

from prm_gym import PRM, Edge, LabelWrapper, Planner, PRMWrapper, QLearning, learn_machine

STANDS = {(0, 0): "red", (0, 4): "green", (4, 0): "yellow", (4, 3): "blue"}


def stand(observation, action, next_observation):
    """The stand that the taxi is at, if any. An observation's leading digits are its place."""
    place = divmod(next_observation // 20, 5)
    return {STANDS[place]} if place in STANDS else set()


def town():
    return LabelWrapper(gym.make("Taxi-v4"), stand)


# Fetch a parcel at red and take it to blue. Three times in ten it is refused, and goes to green.
errand = PRM(
    [
        Edge("empty", "red", "loaded"),
        Edge("loaded", "blue", "delivered", reward=1, p=0.7),
        Edge("loaded", "blue", "refused", p=0.3),
        Edge("refused", "green", "delivered", reward=0.5),
    ],
    initial="empty",
    terminal=["delivered"],
)

# Learn it back. With observe="none" the errand pays, but its state is hidden.
result = learn_machine(PRMWrapper(town(), errand, observe="none"), seed=0)
print(result)
stands = [set(), *({name} for name in STANDS.values())]
assert result.converged
assert result.machine.difference(errand, tolerance=0.05, letters=stands) is None

# Train on the learnt machine. Taxi publishes its moves, so the agent can be scored exactly.
env = PRMWrapper(town(), result.machine)
agent, planner = QLearning(env, seed=0).learn(2_000_000), Planner(env)
print(f"\nReturn {planner.evaluate(agent):.3f}, beside an optimum of {planner.optimum():.3f}")
assert planner.evaluate(agent) > 0.95 * planner.optimum()
