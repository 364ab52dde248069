"""The rule domains solved by Dijkstra's search, with no machine, model or planner.

The rules are written out again here, and the map is read from the env's text.
"""

import heapq
from copy import deepcopy

DONE, TRAP = "done", "trap"
MOVES = [(0, 1), (1, 0), (0, -1), (-1, 0)]
WAIT = 4


def steps_rule(*steps, forbidden=()):
    def rule(done, label):
        if label == "obstacle" or label in forbidden:
            return TRAP
        done += label in steps[done].split()
        return DONE if done == len(steps) else done

    return rule, 0


def dungeon_rule(keys, label):
    kind, _, letter = label.partition("_")
    if kind == "obstacle" or (kind == "door" and letter not in keys):
        return TRAP
    return DONE if kind == "goal" else "".join(sorted({*keys, letter})) if kind == "key" else keys


def driving_rule(state, label):
    if state == "waiting":
        return {"red": "waiting", "green": "cruising"}.get(label, TRAP)
    moves = {"": "cruising", "green": "cruising", "left_lane": "overtaking", "red": "waiting"}
    return DONE if label == "goal" else moves.get(label, TRAP)


RULES = {
    "Sequence-v0": steps_rule("a", "b", "c", "d"),
    "Lunchbox-v0": steps_rule("sandwich burger", "lunchbox", "banana", "lunchbox"),
    "Dungeon-v0": (dungeon_rule, ""),
    "Driving-v0": (driving_rule, "cruising"),
}
EDITED_LUNCHBOX = {
    "sandwich only": steps_rule("sandwich", "lunchbox", "banana", "lunchbox", forbidden=["burger"]),
    "burger only": steps_rule("burger", "lunchbox", "banana", "lunchbox", forbidden=["sandwich"]),
    "banana first": steps_rule("banana", "lunchbox", "sandwich burger", "lunchbox"),
}


def edited_lunchbox(rule):
    """The machines that should behave as `EDITED_LUNCHBOX` says."""
    return {
        "sandwich only": rule.forbidding("burger"),
        "burger only": rule.forbidding("sandwich"),
        "banana first": rule.redirected("pack_main", "lunchbox", "done")
        .redirected("pack_banana", "lunchbox", "get_main")
        .with_reward("pack_banana", "lunchbox", -0.01)
        .replaced(initial="get_banana"),
    }


def step_cost(state):
    return {"overtaking": 0.03, "waiting": 0.005}.get(state, 0.01)


def read_text(text):
    """Each cell's label ("" for none), and the agent's cell."""
    *rows, legend = text.splitlines()
    names = {"@": "", ".": ""} | dict(entry.split() for entry in legend.split(", "))
    cells = {(x, y): c for y, row in enumerate(rows[::-1]) for x, c in enumerate(row.split())}
    (agent,) = (cell for cell, symbol in cells.items() if symbol == "@")
    return {cell: names.get(symbol, symbol) for cell, symbol in cells.items()}, agent


def maps_over_time(env):
    """The map at each tick of its cycle, seen by waiting in a copy; and the start."""
    first, start = read_text(env.unwrapped.text())
    if env.action_space.n == WAIT:
        return [first], start
    maps, idler = [first], deepcopy(env.unwrapped)
    for _ in range(7):
        (under,) = idler.step(WAIT)[4]["labels"] or [""]
        maps.append(read_text(idler.text())[0])
    return [each | {start: under} for each in maps], start


def cheapest_cost(env, rule):
    """The least cost of success from the start that the env has just been reset to."""
    (follow, initial), (maps, start) = rule, maps_over_time(env)
    moves = [*MOVES, (0, 0)][: env.action_space.n]
    frontier, settled, pushed = [(0.0, 0, start, 0, initial)], set(), 0
    while frontier:
        cost, _, (x, y), tick, state = heapq.heappop(frontier)
        if state == DONE:
            return cost
        if state == TRAP or (x, y, tick, state) in settled:
            continue
        settled.add((x, y, tick, state))
        tick = (tick + 1) % len(maps)
        for dx, dy in moves:
            cell = (x + dx, y + dy) if (x + dx, y + dy) in maps[0] else (x, y)
            pushed += 1
            after = follow(state, maps[tick][cell])
            heapq.heappush(frontier, (cost + step_cost(state), pushed, cell, tick, after))
    return None


def judged_episode(env, agent, observation, rule):
    """Play on from a reset. Gives the rule's last state, the cost by the rule, and the return."""
    (follow, state), cost, total, over = rule, 0.0, 0.0, False
    while not over and state not in (DONE, TRAP):
        observation, reward, terminated, truncated, info = env.step(agent.predict(observation)[0])
        (label,) = info["labels"] or [""]
        state, cost = follow(state, label), cost + step_cost(state)
        total, over = total + reward, terminated or truncated
    return state, cost, total
