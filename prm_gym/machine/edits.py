"""Edits, which `PRM` has as methods. Each returns a new machine, and no state's index changes.

An edge is named by its source and its guard, which may also be one side of an `or`. Where the
guard has several outcomes, `target` picks one.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from numbers import Real
from typing import TYPE_CHECKING

from prm_gym.errors import MachineError, suggestion
from prm_gym.machine.choices import Choice, checked_guard, choices_of, edges_of, surely
from prm_gym.machine.edges import Outcome
from prm_gym.machine.guards import Formula, joined, unordered, written
from prm_gym.machine.validation import checked_names

if TYPE_CHECKING:
    from prm_gym.machine.prm import PRM

# A new way to fail costs as much as this many steps, or giving up would beat a long success.
STEPS_WORTH_OF_FAILURE = 200


def with_state(machine: PRM, name: str, terminal: bool = False, accepting: bool = False) -> PRM:
    """The machine with one more state, which comes last and has no edges yet."""
    if name in machine.states:
        raise MachineError(f"the machine has a state {name!r} already")
    return machine.replaced(
        states=[*machine.states, name],
        terminal=[*machine.terminal, *[name] * terminal],
        accepting=[*machine.accepting, *[name] * accepting],
    )


def with_edge(
    machine: PRM, source: str, when: str, target: str, reward: float | None = None, p: float = 1.0
) -> PRM:
    """The machine with an edge that is tried before the source's others; `true` goes last.

    Args:
        source: A state that is not terminal.
        when: The guard. If the source has it already, its outcomes keep `1 - p` between them.
            Otherwise the machine stays with that probability.
        target: A state of the machine; `with_state` adds one.
        reward: By default, what other edges pay for ending in a terminal target, or else what
            the source pays on a step without labels.
        p: The edge's probability.

    Example:
        >>> from prm_gym import in_order
        >>> print(in_order("key", "door").with_edge("step_1", "window", "done"))
        In step_1 (the start):
          if window: pay 1 and succeed (done)
          else if key: go to step_2
        In step_2:
          if door: pay 1 and succeed (done)
    """
    guard, choices = checked_guard(when), choices_of(machine, source)
    _check_probability(p)
    idle = _idle_reward(machine, source)
    if reward is None:
        reward = _ending_reward(machine, target, idle)
    place = _place(choices, guard)
    rest = [Outcome(1.0, source, idle)] if place is None else choices.pop(place).outcomes
    machine.rules(target)  # Refuses an unknown state.
    new = Choice(guard, [*_scaled(rest, 1 - p), Outcome(p, target, reward)])
    return _rebuilt(machine, {source: _led_by(new, choices)})


def without_edge(machine: PRM, source: str, when: str, target: str | None = None) -> PRM:
    """The machine without a guard of `source`, or without its outcomes that lead to `target`.

    Later guards then get their turn. Remaining outcomes share the probability in proportion.
    """
    choices, place = _found(machine, source, when)
    guard, outcomes = choices.pop(place)
    removed = _leading_to(outcomes, target)
    if kept := _scaled([each for at, each in enumerate(outcomes) if at not in removed], 1.0):
        choices.insert(place, Choice(guard, kept))
    return _rebuilt(machine, {source: choices})


def redirected(machine: PRM, source: str, when: str, to: str, target: str | None = None) -> PRM:
    """The machine with an edge that leads to the state `to` instead.

    The edge keeps its reward, unless `to` is terminal: then it pays what other edges into that
    state do, so that a way into the trap is punished like the others.
    """
    machine.rules(to)  # Refuses an unknown state.
    choices, place = _found(machine, source, when)
    guard, outcomes = choices[place]
    moved = _leading_to(outcomes, target)
    changed = [
        Outcome(each.p, to, _ending_reward(machine, to, each.reward)) if at in moved else each
        for at, each in enumerate(outcomes)
    ]
    choices[place] = Choice(guard, changed)
    return _rebuilt(machine, {source: choices})


def with_reward(
    machine: PRM, source: str, when: str, reward: float, target: str | None = None
) -> PRM:
    """The machine with another reward on a guard's outcomes, or on those that lead to `target`."""
    choices, place = _found(machine, source, when)
    guard, outcomes = choices[place]
    paid = _leading_to(outcomes, target)
    changed = [
        each._replace(reward=reward) if at in paid else each for at, each in enumerate(outcomes)
    ]
    choices[place] = Choice(guard, changed)
    return _rebuilt(machine, {source: choices})


def with_probability(
    machine: PRM, source: str, when: str, target: str, p: float, reward: float | None = None
) -> PRM:
    """The machine in which a guard leads to `target` with probability `p`.

    Its other outcomes share the rest in proportion; if it has none, the machine stays. `reward`
    picks among outcomes that have the same target.

    Example:
        >>> import gymnasium as gym
        >>> task = gym.make("ProbOffice-v0").unwrapped.task
        >>> task.with_probability("start", "coffee", "good", 0.5).belief([({"coffee"}, 0)])
        {'good': 0.5, 'weak': 0.5}
    """
    _check_probability(p)
    choices, place = _found(machine, source, when)
    guard, outcomes = choices[place]
    picked = [at for at in _leading_to(outcomes, target) if reward in (None, outcomes[at].reward)]
    if len(picked) != 1:
        paid = ", ".join(f"{each.reward:g}" for each in outcomes if each.target == target)
        raise MachineError(
            f"the outcomes that lead to {target!r} pay {paid}: pick one with reward="
        )
    others = [each for at, each in enumerate(outcomes) if at not in picked]
    changed = _scaled(others or [Outcome(1.0, source, _idle_reward(machine, source))], 1 - p)
    changed.insert(picked[0], outcomes[picked[0]]._replace(p=p))
    choices[place] = Choice(guard, changed)
    return _rebuilt(machine, {source: choices})


def forbidding(
    machine: PRM, when: str, states: Iterable[str] | None = None, reward: float | None = None
) -> PRM:
    """The machine that fails as soon as a proposition, or any guard, holds.

    Args:
        when: What is forbidden.
        states: Where; by default, everywhere.
        reward: By default, what the machine's worst way to fail pays. If it has none, it gets
            the terminal state `failed`, which costs as much as 200 steps without labels.
    """
    guard = checked_guard(when)
    working = [state for state in machine.states if state not in machine.terminal]
    endings = {s: _rewards_into(machine, s) for s in machine.terminal - machine.accepting}
    # A learnt machine has no accepting states, and may end in a state that pays.
    failures = [(min(paid), state) for state, paid in endings.items() if paid and max(paid) <= 0]
    if failures:
        usual, trap = min(failures)
    else:
        usual = STEPS_WORTH_OF_FAILURE * min(0, *(_idle_reward(machine, s) for s in working))
        names = chain(["failed"], (f"failed_{number}" for number in count(2)))
        trap = next(name for name in names if name not in machine.states)
        machine = with_state(machine, trap, terminal=True)
    fail = surely(guard, trap, usual if reward is None else reward)
    chosen = working if states is None else checked_names(states, "states")
    return _rebuilt(machine, {state: [fail, *choices_of(machine, state)] for state in chosen})


def _led_by(new: Choice, choices: list[Choice]) -> list[Choice]:
    return [*choices, new] if new.guard is True else [new, *choices]


def _place(choices: Sequence[Choice], guard: Formula) -> int | None:
    keys = [unordered(choice.guard) for choice in choices]
    return keys.index(unordered(guard)) if unordered(guard) in keys else None


def _sides(guard: Formula) -> list[Formula]:
    return list(guard[1:]) if isinstance(guard, tuple) and guard[0] == "or" else [guard]


def _found(machine: PRM, source: str, when: str) -> tuple[list[Choice], int]:
    """A state's rules, and the place of one guard, which is split from its `or` if need be."""
    wanted, choices = checked_guard(when), choices_of(machine, source)
    if (place := _place(choices, wanted)) is not None:
        return choices, place
    parts = set(map(unordered, _sides(wanted)))
    for place, (guard, outcomes) in enumerate(choices):
        rest = [side for side in _sides(guard) if unordered(side) not in parts]
        if len(rest) + len(parts) == len(_sides(guard)):
            choices[place : place + 1] = (
                Choice(joined("or", rest), outcomes),
                Choice(wanted, outcomes),
            )
            return choices, place + 1
    hint = suggestion(when, [written(choice.guard) for choice in choices])
    raise MachineError(f"the state {source!r} has no guard {when!r}: {hint}")


def _leading_to(outcomes: Sequence[Outcome], target: str | None) -> list[int]:
    places = [at for at, outcome in enumerate(outcomes) if target in (None, outcome.target)]
    if not places:
        hint = suggestion(target, [outcome.target for outcome in outcomes])
        raise MachineError(f"that guard does not lead to {target!r}: {hint}")
    return places


def _scaled(outcomes: Sequence[Outcome], total: float) -> list[Outcome]:
    """The outcomes with probabilities that sum to `total`; none if that is 0."""
    weight = sum(each.p for each in outcomes)
    shares = (each.p / weight if weight else 1 / len(outcomes) for each in outcomes)
    # Rounded, so that a saved file says 0.3 and not 0.30000000000000004.
    scaled = (float(f"{total * share:.14g}") for share in shares)
    return [each._replace(p=p) for each, p in zip(outcomes, scaled, strict=True)] if total else []


def _check_probability(p: float) -> None:
    if not isinstance(p, Real) or not 0 <= p <= 1:
        raise MachineError(f"the probability {p!r} is not between 0 and 1")


def _idle_reward(machine: PRM, state: str) -> float:
    """What a state pays on a step without labels that does not end the episode: its step cost."""
    outcomes = machine.outcomes(state, ())
    return sum(each.p * each.reward for each in outcomes if each.target not in machine.terminal)


def _rewards_into(machine: PRM, state: str) -> list[float]:
    return [edge.reward for edge in machine.edges if edge.target == state]


def _ending_reward(machine: PRM, target: str, otherwise: float) -> float:
    if target not in machine.terminal:
        return otherwise
    return max(_rewards_into(machine, target), key=abs, default=otherwise)


def _rebuilt(machine: PRM, changed: Mapping[str, Sequence[Choice]]) -> PRM:
    if ended := sorted(machine.terminal.intersection(changed)):
        raise MachineError(f"no edge can leave the terminal state {ended[0]!r}")
    by_source = {state: edges_of(state, choices) for state, choices in changed.items()}
    kept = (edge for edge in machine.edges if edge.source not in changed)
    edges = sorted(chain(kept, *by_source.values()), key=lambda e: machine.tables.index[e.source])
    try:
        return machine.replaced(edges=edges)
    except MachineError as error:  # The number of an edge means nothing to whoever edits.
        raise MachineError(error.cause) from None
