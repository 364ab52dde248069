"""A deterministic automaton as the search holds it, and its prior."""

from functools import lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.inference.evidence import BLANK, Steps

GOAL, TRAP = -2, -1
"""The terminal states. As indices, they are the two places after the working states."""
MAX_STAGES = 16
MAX_STATES = 64

# The prior, in nats and probabilities.
STAGE_NATS, COST_NATS, UNTAKEN_NATS, ANY_LOCK_NATS, LOCK_NATS = 2.0, 4.0, 2.0, 8.0, 2.0
STAY, FAIL, SUCCEED, MOVE = 0.5, 0.3, 0.05, 0.15
PASSING, AS_BY_DEFAULT, PASSING_START_NATS = 0.05, 0.8, 3.0

Locks = tuple[tuple[int, int], ...]


class Structure(NamedTuple):
    """Stages that letters lead between, times locks of the form "no door until its key".

    A state of the automaton is a stage and a set of open locks: `opened * stages + stage`, with
    a bit of `opened` for each lock. State 0 is the start.

    Attributes:
        table: The next stage, `GOAL` or `TRAP`, for each stage and letter.
        costs: What a step costs in each stage.
        locks: Pairs of letters, a door and its key. A locked door leads to the trap.
        penalty: What the trap weighs: a small risk p of it is as bad as a cost of p * penalty.
    """

    table: np.ndarray
    costs: np.ndarray
    locks: Locks
    penalty: float

    @property
    def size(self) -> int:
        """The number of working states that the automaton can reach."""
        return len(self.flat_table()[0])

    def identity(self) -> tuple[bytes, bytes, Locks, float]:
        """Equal for two tidied structures that are the same."""
        return self.table.tobytes(), self.costs.tobytes(), self.locks, self.penalty

    def tidied(self) -> "Structure":
        """The structure without unreachable stages, and the others in a fixed order."""
        order, table = renumbered(self.table)
        return Structure(table, self.costs[order], tuple(sorted(set(self.locks))), self.penalty)

    def automaton(self, letters: int | None = None) -> "Automaton":
        """The product of the stages and the locks. Columns past `letters` are for shut doors."""
        wiring = lock_wiring(self.locks, letters or self.table.shape[1])
        return multiplied(self.table, self.costs, self.penalty, *wiring)

    def flat_table(self) -> tuple[np.ndarray, np.ndarray]:
        """The automaton's reachable states, and a table like `table` over them."""
        target = self.automaton().target[:, :, 0]
        return renumbered(np.where(target < len(target), target, target - len(target) - 2))


class Automaton(NamedTuple):
    """The paper's transition matrix TM and rewards R, as compiled code reads them.

    From state `f` on `letter`, it goes to `target[f, letter, i]` with `chance[f, letter, i]`.
    The likeliest target comes first. The goal and the trap follow the working states.
    """

    target: np.ndarray
    chance: np.ndarray
    costs: np.ndarray
    penalty: float


@lru_cache(maxsize=4096)
def lock_wiring(locks: Locks, letters: int) -> tuple[np.ndarray, np.ndarray]:
    """For each set of open locks and letter: the column that is read, and the locks open after.

    A door is read as column `letters + lock` while that lock is shut.
    """
    opened = np.arange(2 ** len(locks))[:, None]
    column = np.zeros_like(opened) + np.arange(letters)
    after = opened + np.zeros_like(column)
    for lock, (door, key) in enumerate(locks):
        column[opened[:, 0] >> lock & 1 == 0, door] = letters + lock
        after[:, key] |= 1 << lock
    return column, after


@compiled
def multiplied(
    table: np.ndarray, costs: np.ndarray, penalty: float, column: np.ndarray, after: np.ndarray
) -> Automaton:
    """Stages times locks. A column that the table does not have leads to the trap."""
    stages, (sets, letters) = len(table), column.shape
    states = stages * sets
    target = np.empty((states, letters, 1), np.int64)
    cost = np.empty(states)
    for state in range(states):
        opened, stage = divmod(state, stages)
        cost[state] = costs[stage]
        for letter in range(letters):
            read = column[opened, letter]
            to = table[stage, read] if read < table.shape[1] else TRAP
            target[state, letter, 0] = to + (
                after[opened, letter] * stages if to >= 0 else states + 2
            )
    return Automaton(target, np.ones(target.shape), cost, penalty)


@compiled
def renumbered(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that row 0 leads to, breadth first, and the table over just those."""
    place = np.empty(len(table), np.int64)
    place[:] = -1
    order, new = np.empty_like(place), np.empty_like(table)
    order[0] = place[0] = 0
    found, done = 1, 0
    while done < found:
        for letter in range(table.shape[1]):
            to = table[order[done], letter]
            if to >= 0 and place[to] < 0:
                order[found], place[to] = to, found
                found += 1
            new[done, letter] = place[to] if to >= 0 else to
        done += 1
    return order[:found], new[:found]


def prior_nats(structure: Structure, steps: Steps, demos: np.ndarray) -> float:
    """Minus the log prior of a structure, with a surcharge on edges that these demos never take."""
    table = structure.table
    locks = len(structure.locks)
    nats = ANY_LOCK_NATS + locks * (LOCK_NATS + 2 * log(table.shape[1])) if locks else 0.0
    taken = taken_entries(table, steps.first, steps.letter, demos)
    return nats + _stage_nats(table, structure.costs, taken)


@compiled
def taken_entries(
    table: np.ndarray, first: np.ndarray, read: np.ndarray, demos: np.ndarray
) -> np.ndarray:
    """Which entries of a table some demonstrations use; `first` and `read` are from `Steps`."""
    taken = np.zeros(table.shape, np.bool_)
    for demo in demos:
        stage = 0
        for step in range(first[demo], first[demo + 1]):
            if stage >= 0:
                taken[stage, read[step]] = True
                stage = table[stage, read[step]]
    return taken


@compiled
def _stage_nats(table: np.ndarray, costs: np.ndarray, taken: np.ndarray) -> float:
    """Most stages last until a letter ends them, and a letter tends to act alike in all of them.

    That is a Pólya urn for each letter, so "avoid this" carries over between stages. A passing
    stage is one that a blank step ends; there a letter tends to do as it would after that step.
    """
    stages, letters = table.shape
    nats, urns, drawn = 0.0, np.zeros((letters, 3)), 0
    for stage in range(stages):
        nats += STAGE_NATS + COST_NATS * (costs[stage] != 1.0)
        idle = table[stage, BLANK]
        if idle != stage:
            nats += PASSING_START_NATS * (stage == 0) - log(PASSING / stages)
        for letter in range(BLANK + 1, letters):
            to = table[stage, letter]
            if idle == stage:
                nats -= log(_draw(urns[letter], to, stage, stages) / (1 + drawn))
            elif to == (table[idle, letter] if idle >= 0 else idle):
                nats -= log(AS_BY_DEFAULT)
                continue
            else:
                nats -= log((1 - AS_BY_DEFAULT) / (stages + 1))
            if to != stage and to != TRAP and not taken[stage, letter]:
                nats += UNTAKEN_NATS
        drawn += idle == stage
    return nats


@compiled
def _draw(urn: np.ndarray, to: int, stage: int, stages: int) -> float:
    """The weight of a target in a letter's urn, which then gains a ball of that kind."""
    if to == stage:
        kind, share = 0, STAY
    elif to == TRAP:
        kind, share = 1, FAIL
    elif to == GOAL:
        kind, share = 2, SUCCEED
    else:
        return MOVE / (stages - 1)
    urn[kind] += 1
    return share + urn[kind] - 1
