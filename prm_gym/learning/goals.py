"""Goals, which are requests that a planner can reason about, and plans for them.

A plan is made by value iteration on the product of a goal and a model of moves.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.learning.statistics import Counts

DISCOUNT = 0.97
ACCURACY = 1e-3
MAX_SWEEPS = 2_000

DETOUR = 1e-4
"""What is left of a letter's worth if another is touched on the way to it."""

UNTRIED_CHANCE = 0.5
"""How far a plan trusts an edge that was never seen to leave the state as it is."""

TRUST = 0.8
"""How far a plan trusts any labelled step. A route past a letter would hide what it does."""


@dataclass(frozen=True, eq=False)
class Goal:
    """A machine that follows the episode and says which steps are wanted.

    Attributes:
        successors: The next state, by state and symbol.
        chances: By state and symbol, the chance that the symbol's letter has this outcome and
            the pursuit goes on.
        letter_of: Each symbol's letter.
        prizes: By state and letter, how much that step is wanted, from 0 to 1.
        sequel: The goal that will be asked for next, and its state. A prize is worth only as
            much as that can be achieved from where it is won.
    """

    successors: np.ndarray
    chances: np.ndarray
    letter_of: np.ndarray
    prizes: np.ndarray
    sequel: tuple[Goal, int] | None = None

    @staticmethod
    def of_letter(letter: int, letters: int) -> Goal:
        """Produce one letter, touching no other if that can be helped."""
        chances = np.full((1, letters), DETOUR)
        chances[0, 0] = 1
        every = np.arange(letters, dtype=np.int32)
        return Goal(np.zeros((1, letters), np.int32), chances, every, (every == letter)[None] * 1.0)


def trusted_chances(counts: Counts) -> np.ndarray:
    """A goal's `chances` on a hypothesis. An edge never seen acts as its letter does elsewhere."""
    traces = counts.traces
    totals = counts.outcomes.sum(axis=0, keepdims=True)
    anywhere = totals / np.maximum(counts.by_edge(totals)[:, traces.letter_of], 1)
    guess = anywhere * np.where(traces.letter_of > 0, UNTRIED_CHANCE, 1)
    known = counts.edges[:, traces.letter_of] > 0
    trust = np.where(traces.letter_of > 0, TRUST, 1) * ~traces.terminates
    return np.where(known, counts.probabilities, guess) * trust


class MoveModel(NamedTuple):
    """Where each action leads from each place, with which letter, and how likely that is.

    With `pair = place * actions + action`, its moves are rows `first[pair]:first[pair + 1]`.
    """

    actions: int
    first: np.ndarray
    destination: np.ndarray
    letter: np.ndarray
    chance: np.ndarray


def plan(
    goal: Goal, model: MoveModel, worth: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """By the goal's state and the place: the best action (-1 if none helps) and its value.

    `worth` scales each prize by the place at which it is won.
    """
    shape = len(goal.prizes), (len(model.first) - 1) // model.actions
    policy, values = np.full(shape, -1, dtype=np.int32), np.zeros(shape)
    outcomes = goal.letter_of.argsort(kind="stable")
    bounds = goal.letter_of[outcomes].searchsorted(np.arange(goal.prizes.shape[1] + 1))
    worth = np.ones(shape[1]) if worth is None else worth
    machine = goal.successors, goal.chances, goal.prizes, outcomes, bounds
    _iterate(*model, *machine, worth, policy, values)
    return policy, values


@compiled
def _iterate(
    actions: int,
    first: np.ndarray,
    destination: np.ndarray,
    letter: np.ndarray,
    chance: np.ndarray,
    successors: np.ndarray,
    chances: np.ndarray,
    prizes: np.ndarray,
    outcomes: np.ndarray,
    bounds: np.ndarray,
    worth: np.ndarray,
    policy: np.ndarray,
    values: np.ndarray,
) -> None:
    """Sweep in place, back and forth, until no value grows by a share of `ACCURACY`."""
    states, places = values.shape
    for sweep in range(MAX_SWEEPS):
        settled = True
        for row in range(states):
            state = row if sweep % 2 else states - 1 - row
            for column in range(places):
                place = column if sweep % 2 else places - 1 - column
                before = values[state, place]
                for action in range(actions):
                    pair, value = place * actions + action, 0.0
                    for move in range(first[pair], first[pair + 1]):
                        seen = letter[move]
                        if seen >= prizes.shape[1]:  # A letter that is newer than the goal.
                            continue
                        later = 0.0
                        for index in range(bounds[seen], bounds[seen + 1]):
                            symbol = outcomes[index]
                            after = successors[state, symbol]
                            later += chances[state, symbol] * values[after, destination[move]]
                        prize = prizes[state, seen]
                        won = prize * worth[destination[move]]
                        value += chance[move] * (won + (1 - prize) * DISCOUNT * later)
                    if value > values[state, place]:
                        values[state, place], policy[state, place] = value, action
                if values[state, place] > before * (1 + ACCURACY):
                    settled = False
        if settled:
            return
