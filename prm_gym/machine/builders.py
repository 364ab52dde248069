"""Machines for what people most often ask. Wherever a step is named, any guard will do."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from numbers import Real

from prm_gym.errors import MachineError
from prm_gym.machine.cases import cases, example
from prm_gym.machine.choices import Choice, checked_guard, choices_of, edges_of, surely
from prm_gym.machine.edges import Edge, Outcome
from prm_gym.machine.guards import Formula, joined, negated, written
from prm_gym.machine.prm import PRM
from prm_gym.machine.validation import MAX_EDGES

DONE, FAILED = "done", "failed"

# Steps may coincide, so n of them in any order take 3^n edges.
MAX_UNORDERED_STEPS = 8


def in_order(*steps: str, reward: float = 1.0, step_cost: float = 0.0) -> PRM:
    """The task of doing each step in turn. One done out of turn does no harm.

    Args:
        steps: Guards. An env step does at most one of them.
        reward: For success.
        step_cost: Taken on every env step.

    Example:
        >>> print(in_order("sandwich or burger", "lunchbox"))
        In step_1 (the start):
          if sandwich or burger: go to step_2
        In step_2:
          if lunchbox: pay 1 and succeed (done)
    """
    guards = _steps(steps)
    states = [f"step_{number}" for number in range(1, len(guards) + 1)]
    moves = zip(states, guards, [*states[1:], DONE], strict=True)
    return _task({state: [(guard, target)] for state, guard, target in moves}, reward, step_cost)


def in_any_order(*steps: str, reward: float = 1.0, step_cost: float = 0.0) -> PRM:
    """The task of doing each of up to 8 steps once, in any order or at the same time.

    >>> in_any_order("coffee", "mail").states
    ('need coffee, mail', 'need coffee', 'need mail', 'done')
    """
    guards = tuple(dict.fromkeys(_steps(steps)))
    if len(guards) > MAX_UNORDERED_STEPS:
        raise MachineError(f"at most {MAX_UNORDERED_STEPS} steps can be done in any order")

    def name(left: Iterable[Formula]) -> str:
        return f"need {listed}" if (listed := ", ".join(map(written, left))) else DONE

    moves = {
        name(left): [
            (joined("and", met), name(guard for guard in left if guard not in met))
            for met in _subsets(left)
        ]
        for left in _subsets(guards)
    }
    return _task(moves, reward, step_cost)


def never(forbidden: str, until: str | None = None, penalty: float = 1.0) -> PRM:
    """The rule that `forbidden` must not hold before `until` does, or ever.

    It asks for nothing to be done, so its working states accept. Put it `together` with a task.

    >>> print(never("door", until="key"))
    In barred (the start, a success):
      if key: go to allowed
      else if door: pay -1 and end (failed)
    In allowed (a success):
      always: stay
    """
    _check_numbers(penalty=penalty)
    lifting = [] if until is None else [surely(checked_guard(until), "allowed", 0.0)]
    edges = edges_of("barred", [*lifting, surely(checked_guard(forbidden), FAILED, -penalty)])
    return PRM(edges, "barred", [FAILED], accepting=["barred", *["allowed"] * len(lifting)])


def together(first: PRM, second: PRM, *others: PRM) -> PRM:
    """The machine that runs several side by side, and adds their rewards.

    It fails as soon as one of them ends without success, and then pays that one's reward alone
    (the lowest, if several do). One that has succeeded waits for the rest: the episode is `done`
    when one has ended and all accept. A machine with no accepting states is not waited for.

    >>> both = together(in_order("door"), never("door", until="key"))
    >>> both.sample([{"key"}, {"door"}], seed=0)
    [('step_1 + allowed', 0.0), ('done', 1.0)]
    >>> both.sample([{"door"}], seed=0)
    [('failed', -1.0)]
    """
    machines = first, second, *others
    for machine in machines:
        if not isinstance(machine, PRM):
            raise MachineError(f"together() takes machines, not {machine!r}")
    return _Together(machines).machine()


def _steps(steps: Sequence[str]) -> list[Formula]:
    if len(steps) == 1 and isinstance(steps[0], list | tuple):
        steps = steps[0]
    if not steps:
        raise MachineError("a task needs at least one step")
    return [checked_guard(step) for step in steps]


def _subsets(guards: Sequence[Formula]) -> list[tuple[Formula, ...]]:
    """All but the empty one, largest first: so the first that holds is all that hold."""
    return [part for size in range(len(guards), 0, -1) for part in combinations(guards, size)]


def _check_numbers(**numbers: float) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Real) or not 0 <= float(number) < math.inf:
            raise MachineError(f"{name} is a finite number from 0 up, not {number!r}")


def _task(moves: dict[str, list[tuple[Formula, str]]], reward: float, step_cost: float) -> PRM:
    _check_numbers(reward=reward, step_cost=step_cost)
    edges: list[Edge] = []
    for state, own in moves.items():
        own = [*own, (True, state)] if step_cost else own
        edges += edges_of(
            state, (surely(g, to, reward * (to == DONE) - step_cost) for g, to in own)
        )
    return PRM(edges, next(iter(moves)), [DONE], [DONE], states=[*moves, DONE])


class _Together:
    """Finds the tuples of states that can be reached, breadth first."""

    def __init__(self, machines: Sequence[PRM]) -> None:
        self.machines = machines
        self.names: dict[tuple[str, ...], str] = {}
        self.found: list[tuple[str, ...]] = []

    def machine(self) -> PRM:
        initial = self._name(tuple(machine.initial for machine in self.machines))
        edges: list[Edge] = []
        for states in self.found:
            edges += edges_of(self.names[states], self._choices(states))
            if len(edges) > MAX_EDGES:
                raise MachineError(f"together these machines have over {MAX_EDGES:,} edges")
        terminal = sorted({DONE, FAILED} & {edge.target for edge in edges})
        accepting = [name for states, name in self.names.items() if self._accept(states)]
        accepting += [DONE] * (DONE in terminal)
        return PRM(edges, initial, terminal, accepting, states=[*self.names.values(), *terminal])

    def _name(self, states: tuple[str, ...]) -> str:
        if states not in self.names:
            self.names[states] = " + ".join(states)
            self.found.append(states)
        return self.names[states]

    def _accept(self, states: tuple[str, ...]) -> bool:
        pairs = zip(self.machines, states, strict=True)
        verdicts = [state in machine.accepting for machine, state in pairs if machine.accepting]
        return bool(verdicts) and all(verdicts)

    def _choices(self, states: tuple[str, ...]) -> list[Choice]:
        """In lexicographic order, the first conjunction that holds is of the guards that fire."""
        own = [choices_of(m, state) for m, state in zip(self.machines, states, strict=True)]
        guards = tuple(tuple(choice.guard for choice in choices) for choices in own)
        for choices, state in zip(own, states, strict=True):
            choices.append(surely(True, state, 0.0))
        kept: list[Choice] = []
        for case in cases(guards):
            fired = [choices[place] for choices, place in zip(own, case.fired, strict=True)]
            new = Choice(joined("and", (each.guard for each in fired)), self._outcomes(fired))
            # A rule says nothing if the next one covers it and does the same.
            while (
                kept and kept[-1].outcomes == new.outcomes and _implies(kept[-1].guard, new.guard)
            ):
                kept.pop()
            kept.append(new)
        stays = kept[-1] == surely(True, self.names[states], 0.0)
        return kept[:-1] if stays else kept

    def _outcomes(self, fired: Sequence[Choice]) -> list[Outcome]:
        chances: dict[tuple[str, float], float] = defaultdict(float)
        for joint in product(*(choice.outcomes for choice in fired)):
            if p := math.prod(outcome.p for outcome in joint):
                chances[self._effect(joint)] += p
        return [Outcome(p, *effect) for effect, p in chances.items()]

    def _effect(self, joint: Sequence[Outcome]) -> tuple[str, float]:
        ended = [
            (m, o) for m, o in zip(self.machines, joint, strict=True) if o.target in m.terminal
        ]
        if failures := [o.reward for machine, o in ended if o.target not in machine.accepting]:
            return FAILED, min(failures)
        states = tuple(outcome.target for outcome in joint)
        reward = math.fsum(outcome.reward for outcome in joint)
        return DONE if ended and self._accept(states) else self._name(states), reward


def _implies(one: Formula, other: Formula) -> bool:
    return example(joined("and", [one, negated(other)])) is None
