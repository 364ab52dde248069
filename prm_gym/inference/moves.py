"""The changes that the search tries on a structure."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, permutations, product
from random import Random

import numpy as np

from prm_gym.inference.evidence import BLANK
from prm_gym.inference.structure import GOAL, MAX_STAGES, MAX_STATES, TRAP, Structure

COSTS = (0.25, 0.35, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0)

Successors = Sequence[Sequence[float]]


class Draft:
    """A structure being changed. The methods that `_MOVES` lists are random moves.

    Args:
        structure: What to change.
        rng: Makes every choice.
        successors: For each letter, how often each other letter comes straight after it.
    """

    def __init__(self, structure: Structure, rng: Random, successors: Successors = ()) -> None:
        self.successors = successors
        self.rows: list[list[int]] = structure.table.tolist()
        self.costs: list[float] = structure.costs.tolist()
        self.locks = list(structure.locks)
        self.penalty = structure.penalty
        self.start = 0
        self.letters = len(self.rows[0])
        self.rng = rng

    def finished(self) -> Structure | None:
        """The tidied result, or None if it is out of bounds."""
        if self.start:
            swap = {0: self.start, self.start: 0}
            order = [swap.get(stage, stage) for stage in range(len(self.rows))]
            self.rows = [[swap.get(to, to) for to in self.rows[stage]] for stage in order]
            self.costs = [self.costs[stage] for stage in order]
        if any(row[BLANK] == GOAL for row in self.rows):
            return None
        table, costs = np.array(self.rows), np.array(self.costs)
        result = Structure(table, costs, tuple(self.locks), self.penalty).tidied()
        stages = len(result.table)
        fits = stages <= MAX_STAGES and stages << len(result.locks) <= MAX_STATES
        return result if fits else None

    def _stage(self) -> int:
        return self.rng.randrange(len(self.rows))

    def _letter(self) -> int:
        return self.rng.randrange(BLANK + 1, self.letters)

    def _target(self, stage: int) -> int:
        """Often where the stage can go already, since rules offer choices."""
        exits = [to for to in self.rows[stage] if to not in (stage, TRAP)] or [GOAL]
        return self.rng.choice([stage, TRAP, GOAL, self._stage(), *self.rng.choices(exits, k=2)])

    def _edges(self) -> list[tuple[int, int]]:
        """The entries that make progress."""
        return [
            (stage, letter)
            for stage, row in enumerate(self.rows)
            for letter, to in enumerate(row)
            if to != stage and to != TRAP
        ]

    def _edge(self) -> tuple[int, int]:
        return self.rng.choice(self._edges() or [(0, self._letter())])

    def _add(self, row: list[int], cost: float) -> int:
        self.rows.append(row)
        self.costs.append(cost)
        return len(self.rows) - 1

    def _add_subgoal(self, like: int, letter: int, to: int) -> int:
        """A stage that avoids what `like` avoids, and waits for a letter."""
        row = [TRAP if old == TRAP else len(self.rows) for old in self.rows[like]]
        row[letter] = to
        return self._add(row, self.costs[like])

    def reroute(self, old: int, new: int) -> None:
        """Send every way into one state to another."""
        for stage, row in enumerate(self.rows):
            if stage != old:
                row[:] = [new if to == old else to for to in row]
        if self.start == old and new >= 0:
            self.start = new

    def redirect(self) -> None:
        stage = self._stage()
        letter = BLANK if self.rng.random() < 0.05 else self._letter()
        self.rows[stage][letter] = self._target(stage)

    def redirect_letter(self) -> None:
        """The same meaning for a letter everywhere, or wherever it makes no progress."""
        letter, everywhere = self._letter(), self.rng.random() < 0.5
        to = self.rng.choice([None, None, TRAP, TRAP, TRAP, GOAL, self._stage()])
        for stage, row in enumerate(self.rows):
            if everywhere or row[letter] in (stage, TRAP):
                row[letter] = stage if to is None else to

    def swap_letters(self) -> None:
        stage, one = self._edge()
        other = self._letter()
        for row in self.rows if self.rng.random() < 0.3 else [self.rows[stage]]:
            row[one], row[other] = row[other], row[one]

    def insert_before(self) -> None:
        """A subgoal on every way into a state."""
        to = self.rng.choice([GOAL, *range(len(self.rows))])
        like = to if to >= 0 else self._stage()
        self.reroute(to, len(self.rows))
        new = self._add_subgoal(like, self._letter(), to)
        if self.rng.random() < 0.3:
            self.rows[new][self._letter()] = to

    def insert_on_edge(self) -> None:
        """A subgoal just after an edge, or just before it."""
        stage, letter = self._edge()
        row, other = self.rows[stage], self._letter()
        first, second = (letter, other) if self.rng.random() < 0.5 else (other, letter)
        to, row[letter] = row[letter], stage
        row[first] = self._add_subgoal(stage, second, to)

    def branch(self) -> None:
        """Another way on from a stage, by one or two new subgoals."""
        stage = self._stage()
        to = self.rng.choice([GOAL, self._stage()])
        for _ in range(self.rng.choice([1, 1, 2])):
            to = self._add_subgoal(stage, self._letter(), to)
        self.rows[stage][self._letter()] = to

    def either_order(self) -> None:
        """Let two steps that follow each other come the other way round too."""
        stage, first = self._edge()
        middle = self.rows[stage][first]
        if onward := [letter for source, letter in self._edges() if source == middle]:
            second = self.rng.choice(onward)
            to = self.rows[middle][second]
            twins = [at for at, row in enumerate(self.rows) if row[first] == to != at != stage]
            reuse = twins and self.rng.random() < 0.5
            new = self.rng.choice(twins) if reuse else self._add_subgoal(middle, first, to)
            self.rows[stage][second] = new

    def also_require(self) -> None:
        """A letter that must come at any time before some state, or before the goal."""
        letter, stages = self._letter(), len(self.rows)
        gate = self.rng.choice([GOAL, self._stage()])
        for stage in range(stages):
            row = [
                2 * stages if to == gate else to + stages if to >= 0 else to
                for to in self.rows[stage]
            ]
            row[letter] = stage
            self._add(row, self.costs[stage])
        waiting = self._add_subgoal(self._stage() % stages, letter, gate)
        self.start = waiting if gate == self.start else self.start + stages

    def clone(self) -> None:
        """Give one edge a copy of its target, and change the copy."""
        stage, letter = self._edge()
        old, new = self.rows[stage][letter], len(self.rows)
        if old >= 0:
            self._add([new if to == old else to for to in self.rows[old]], self.costs[old])
            self.rows[stage][letter] = new
            self.rows[new][self._letter()] = self._target(new)

    def merge(self) -> None:
        stage, letter = self._edge()
        to = self.rng.choice([self.rows[stage][letter], self._stage()])
        self.reroute(stage, to)

    def while_it_holds(self) -> None:
        """A stage that lasts as long as a letter does: at a cost of its own, or with few exits."""
        letter, home, new = self._letter(), self._stage(), len(self.rows)
        for row in self.rows:
            if row is self.rows[home] or row[BLANK] == home:
                row[letter] = new
        row = list(self.rows[home])
        if self.rng.random() < 0.5:
            exits = self.rng.choices(range(self.letters), self.successors[letter], k=2)
            row = [to if at in (letter, *exits) else TRAP for at, to in enumerate(row)]
        self._add(row, self.rng.choice([1.0, self.rng.choice(COSTS)]))

    def copy_row(self) -> None:
        """Let a stage do as another does, or fail, on every letter but those that keep it."""
        stage = self._stage()
        other = self.rng.choice([self.rows[self._stage()], [TRAP] * self.letters])
        spared = self._letter()
        for letter, to in enumerate(self.rows[stage]):
            if letter == BLANK or (to != stage and letter != spared):
                self.rows[stage][letter] = other[letter]

    def change_cost(self) -> None:
        self.costs[self._stage()] = self.rng.choice([1.0, self.rng.choice(COSTS)])

    def add_lock(self) -> None:
        door, key = self._letter(), self._letter()
        if door != key:
            self.locks.append((door, key))
            for stage, row in enumerate(self.rows):
                row[door] = stage if row[door] == TRAP else row[door]

    def change_lock(self) -> None:
        """Drop a lock, or give its door or its key another partner."""
        if self.locks:
            door, key = self.locks.pop(self.rng.randrange(len(self.locks)))
            other = self._letter()
            if other not in (door, key) and self.rng.random() < 0.7:
                self.locks.append(self.rng.choice([(door, other), (other, key)]))


_FREE_MOVES: dict[Callable[[Draft], None], float] = {
    Draft.redirect: 20,
    Draft.redirect_letter: 8,
    Draft.swap_letters: 6,
    Draft.insert_before: 14,
    Draft.insert_on_edge: 6,
    Draft.branch: 6,
    Draft.either_order: 3,
    Draft.also_require: 2,
    Draft.clone: 3,
    Draft.merge: 6,
    Draft.while_it_holds: 8,
    Draft.copy_row: 2,
    Draft.change_cost: 5,
}
_MOVES = _FREE_MOVES | {Draft.add_lock: 30, Draft.change_lock: 5}
_WHEELS = [(list(moves), list(accumulate(moves.values()))) for moves in (_FREE_MOVES, _MOVES)]


def proposal(
    structure: Structure, rng: Random, successors: Successors, locks: bool
) -> Structure | None:
    """The structure after one random move, or now and then two."""
    draft = Draft(structure, rng, successors)
    moves, weights = _WHEELS[locks]
    for move in rng.choices(moves, cum_weights=weights, k=1 + (rng.random() < 0.2)):
        move(draft)
    return draft.finished()


def rescaled(structure: Structure) -> Structure:
    """The structure with its costs in units of the first stage's."""
    distances = np.abs(np.log(np.outer(structure.costs / structure.costs[0], np.reciprocal(COSTS))))
    return structure._replace(costs=np.take(COSTS, distances.argmin(axis=1)))


def neighbours(structure: Structure, slippery: bool, free: np.ndarray) -> Iterator[Structure]:
    """The structures that are one small change away, the simplifications first.

    Entries that are `free` may lead anywhere. The others only stay or lead to the trap.
    """
    table, costs, locks, penalty = structure
    stages, letters = table.shape
    if locks and structure.size <= MAX_STAGES:
        states, flat = structure.flat_table()
        yield Structure(flat, costs[states % stages], (), penalty)
    for lock in locks:
        yield structure._replace(locks=tuple(other for other in locks if other != lock))
    for old, new in permutations(range(stages), 2):
        draft = Draft(structure, Random(0))
        draft.reroute(old, new)
        yield draft.finished() or structure
    if (start := table[0, BLANK]) > 0:  # The first step says little about where it began.
        draft = Draft(structure, Random(0))
        draft.start = start
        yield rescaled(draft.finished() or structure)
    idle = np.arange(stages)[:, None]
    for letter, column in product(range(BLANK + 1, letters), (idle, np.full_like(idle, TRAP))):
        chosen = (np.arange(letters) == letter) & ((table == idle) | (table == TRAP))
        yield structure._replace(table=np.where(chosen, column, table))
    for stage, letter, to in product(range(stages), range(letters), range(GOAL, stages)):
        allowed = free[stage, letter] or to in (stage, TRAP)
        if allowed and to != table[stage, letter] and (letter, to) != (BLANK, GOAL):
            changed = table.copy()
            changed[stage, letter] = to
            yield structure._replace(table=changed)
    for stage, cost in product(range(stages), COSTS):
        yield structure._replace(costs=np.where(np.arange(stages) == stage, cost, costs))
    if slippery:
        yield from (structure._replace(penalty=penalty * scale) for scale in (0.5, 2.0))
