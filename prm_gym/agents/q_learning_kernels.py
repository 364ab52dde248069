"""Q-learning's choice and updates, and the loop that plays a tabular model, compiled.

`values[place, machine state, action]` is Q. A *place* is one of the env's own observations.
"""

from typing import Any, NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.envs.dice import roll
from prm_gym.envs.vector.kernels import outcome_at, row_at, uniform
from prm_gym.planning.product import ProductTables
from prm_gym.wrappers.shaping import shaping

BETWEEN_EPISODES = -1

_shaping = compiled(shaping)


class Settings(NamedTuple):
    """The agent's numbers, and the discount of any `PotentialShaping` around the env.

    An update's rate is `learning_rate / (1 + slowing * the action's earlier tries)`.
    """

    gamma: float
    learning_rate: float
    slowing: float
    epsilon: float
    shaping_gamma: float


class Moves(NamedTuple):
    """The arrays of a machine's `DenseTables` that no label set changes, and its potentials."""

    first: np.ndarray
    chance: np.ndarray
    target: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    potentials: np.ndarray


@compiled(inline="always")
def _best(values: np.ndarray, place: int, state: Any) -> float:
    here, now = np.uint32(place), np.uint32(state)
    best = values[here, now, 0]
    for action in range(1, values.shape[2]):
        best = max(best, values[here, now, action])
    return best


@compiled(inline="always")
def _rate(tries: np.ndarray, place: int, state: int, action: int, settings: Settings) -> float:
    earlier = tries[place, state, action]
    tries[place, state, action] = earlier + 1
    return settings.learning_rate / (1.0 + settings.slowing * earlier)


@compiled(inline="always")
def choose(values: np.ndarray, place: int, state: int, epsilon: float, dice: np.ndarray) -> int:
    """A random action with probability `epsilon`; else one of the best, at random."""
    actions = values.shape[2]
    if uniform(dice) < epsilon:
        return roll(dice, actions)
    best, chosen, ties = _best(values, place, state), 0, 0
    for action in range(actions):
        if values[place, state, action] == best:
            ties += 1
            if ties == 1 or roll(dice, ties) == 0:
                chosen = action
    return chosen


@compiled(inline="always")
def update_one(
    values: np.ndarray,
    tries: np.ndarray,
    settings: Settings,
    place: int,
    state: int,
    action: int,
    next_place: int,
    next_state: int,
    reward: float,
    terminated: bool,
) -> None:
    """Watkins's update, for the step as it happened."""
    if not terminated:
        reward += settings.gamma * _best(values, next_place, next_state)
    rate = _rate(tries, place, state, action, settings)
    values[place, state, action] += rate * (reward - values[place, state, action])


@compiled(inline="always")
def update_all(
    values: np.ndarray,
    tries: np.ndarray,
    settings: Settings,
    moves: Moves,
    fired: np.ndarray,
    place: int,
    action: int,
    next_place: int,
    kept_reward: float,
    env_ended: bool,
) -> None:
    """The counterfactual update (Toro Icarte et al.): the step from every working machine state.

    `fired` has each state's branch on the step's labels. The machine's chances are known, so
    the mean over its moves takes the place of a sample.
    """
    first, chance, target, reward, terminal, potentials = moves
    rate = _rate(tries, place, 0, action, settings)
    for state in range(len(terminal)):
        if terminal[state]:
            continue
        mean, branch = kept_reward, np.uint32(fired[state])
        for row in range(first[branch], first[branch + np.uint32(1)]):
            move = np.uint32(row)
            onward = np.uint32(target[move])
            ends = env_ended | terminal[onward]
            worth = reward[move]
            worth += _shaping(settings.shaping_gamma, potentials[state], potentials[onward], ends)
            if not ends:
                worth += settings.gamma * _best(values, next_place, onward)
            mean += chance[move] * worth
        values[place, state, action] += rate * (mean - values[place, state, action])


@compiled
def play(
    values: np.ndarray,
    tries: np.ndarray,
    settings: Settings,
    moves: Moves,
    counterfactual: bool,
    product: ProductTables,
    places: np.ndarray,
    starts: np.ndarray,
    initial: int,
    limit: int,
    position: np.ndarray,
    agent_dice: np.ndarray,
    world_dice: np.ndarray,
    steps: int,
) -> None:
    """Act and learn in a model for so many steps.

    `places` has each world state's place, and `starts` the cumulative chances of starting there.
    `position` is the world's state, the machine's and the episode's steps, and is kept up.
    """
    probability, next_state, letters, world_reward, world_ends, branches = product[:6]
    first, chance, target, reward, terminal, _ = moves
    cell, state, elapsed = position
    for _ in range(steps):
        if elapsed == BETWEEN_EPISODES:
            cell = np.searchsorted(starts, uniform(world_dice) * starts[-1], side="right")
            state, elapsed = initial, 0
        place = places[cell]
        action = choose(values, place, state, settings.epsilon, agent_dice)
        outcome = 0
        if probability.shape[2] > 1:
            outcome = outcome_at(probability, cell, action, uniform(world_dice))
        at = cell, action, outcome
        cell, letter, paid, ended = next_state[at], letters[at], world_reward[at], world_ends[at]
        branch = branches[state, letter]
        move, last = np.uint32(first[branch]), np.uint32(first[branch + 1] - 1)
        if move < last:
            move = row_at(chance, move, last, uniform(world_dice))
        onward, next_place = target[move], places[cell]
        over = ended or terminal[onward]
        if counterfactual:
            fired = branches[:, letter]
            update_all(
                values, tries, settings, moves, fired, place, action, next_place, paid, ended
            )
        else:
            paid += reward[move]
            update_one(
                values, tries, settings, place, state, action, next_place, onward, paid, over
            )
        state, elapsed = onward, BETWEEN_EPISODES if over or elapsed + 1 == limit else elapsed + 1
    position[0], position[1], position[2] = cell, state, elapsed
