"""The probabilistic reward machine (Velasquez et al., Definition 2, with rewards on edges)."""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from prm_gym.errors import LabelError, MachineError, suggestion
from prm_gym.files import PathLike
from prm_gym.machine import edits, guards, matrix, validation
from prm_gym.machine.belief import conditioned, forecast_on
from prm_gym.machine.comparison import Difference, shortest_difference
from prm_gym.machine.determinisation import determinise
from prm_gym.machine.edges import Edge, Outcome, Rule
from prm_gym.machine.labels import as_labels
from prm_gym.machine.minimisation import minimise
from prm_gym.machine.tables import Tables
from prm_gym.machine.text import as_rules


@dataclass(frozen=True, init=False, repr=False, eq=False)
class PRM:
    """A finite machine that reads each step's labels and pays a reward, both by chance.

    A state's guards are tried in order, and the first that holds fires. If none holds, the
    machine stays and pays 0. A machine is an immutable value.

    Args:
        edges: The edges; their order is the order in which guards are tried.
        initial: The state at an episode's start.
        terminal: The states that end an episode.
        accepting: The states that count as success.
        states: Fixes the states' order, and so their indices. By default the initial state
            comes first, then the others as the edges name them.

    Example:
        >>> machine = PRM(
        ...     [
        ...         Edge("start", "coffee", "good", p=0.9),
        ...         Edge("start", "coffee", "weak", p=0.1),
        ...         Edge("good", "office", "delivered", reward=1),
        ...         Edge("weak", "office", "failed"),
        ...     ],
        ...     initial="start",
        ...     terminal=["delivered", "failed"],
        ...     accepting=["delivered"],
        ... )
        >>> machine.outcomes("good", {"office"})
        (Outcome(p=1.0, target='delivered', reward=1.0),)
        >>> machine.probability([{"coffee"}, {"office"}], [0, 1])
        0.9
        >>> machine.belief([({"coffee"}, 0)])
        {'good': 0.9, 'weak': 0.1}
    """

    edges: tuple[Edge, ...]
    initial: str
    terminal: frozenset[str]
    accepting: frozenset[str]
    states: tuple[str, ...]
    _rules: dict[str, tuple[Rule, ...]]

    def __init__(
        self,
        edges: Iterable[Edge],
        initial: str,
        terminal: Iterable[str] = (),
        accepting: Iterable[str] = (),
        states: Iterable[str] = (),
    ) -> None:
        edges = validation.checked_edges(edges)
        initial = validation.checked_name(initial, "initial")
        terminal = frozenset(validation.checked_names(terminal, "terminal"))
        accepting = frozenset(validation.checked_names(accepting, "accepting"))
        listed = validation.checked_names(states, "states")
        states = validation.checked_states(edges, initial, terminal, accepting, listed)
        vars(self).update(
            edges=edges,
            initial=initial,
            terminal=terminal,
            accepting=accepting,
            states=states,
            _rules=validation.checked_rules(edges, states),
        )

    @cached_property
    def propositions(self) -> frozenset[str]:
        """The names that the guards mention."""
        formulas = {rule.guard for rules in self._rules.values() for rule in rules}
        return frozenset(name for formula in formulas for name in guards.names(formula))

    @cached_property
    def tables(self) -> Tables:
        """The machine compiled for stepping, by state index."""
        return Tables(self)

    def rules(self, state: str) -> tuple[Rule, ...]:
        """A state's guards in the order in which they are tried, each with its edges."""
        self._check_state(state)
        return self._rules[state]

    def _check_state(self, state: str) -> None:
        if state not in self._rules:
            raise MachineError(f"unknown state {state!r}: {suggestion(state, self.states)}")

    def outcomes(self, state: str, labels: Iterable[str]) -> tuple[Outcome, ...]:
        """What can happen in `state` on a step with these labels; the `p` sum to 1."""
        self._check_state(state)
        branch = self.tables.branch(self.tables.index[state], as_labels(labels))
        return tuple(
            Outcome(p, self.states[target], reward)
            for p, (target, reward, _) in zip(branch.probabilities, branch.moves, strict=True)
        )

    def sample(
        self, labels: Iterable[Iterable[str]], seed: int | np.random.Generator
    ) -> list[tuple[str, float]]:
        """Run on a sequence of label sets: each step's new state and reward, until it ends."""
        rng, state, run = np.random.default_rng(seed), self.tables.initial, []
        for letter in labels:
            state, reward, ended = self.tables.step(state, as_labels(letter), rng)
            run.append((self.states[state], reward))
            if ended:
                break
        return run

    def probability(self, labels: Iterable[Iterable[str]], rewards: Iterable[float]) -> float:
        """The probability of a reward sequence given the labels. After its end a run pays 0."""
        labels, rewards = list(labels), list(rewards)
        if len(labels) != len(rewards):
            raise LabelError(f"there are {len(labels)} label sets but {len(rewards)} rewards")
        total, belief = 1.0, {self.tables.initial: 1.0}
        for letter, reward in zip(labels, rewards, strict=True):
            p, belief = conditioned(forecast_on(self.tables, belief, as_labels(letter)), reward)
            total *= p
        return total

    def belief(self, history: Iterable[tuple[Any, ...]]) -> dict[str, float]:
        """The distribution over states after `(labels, reward[, terminated])` steps."""
        belief = {self.tables.initial: 1.0}
        for step, (labels, *seen) in enumerate(history):
            _, belief = conditioned(forecast_on(self.tables, belief, as_labels(labels)), *seen)
            if not belief:
                raise MachineError(f"history[{step}] is impossible under this machine")
        return {self.states[state]: p for state, p in sorted(belief.items())}

    def minimised(self) -> PRM:
        """The machine without unreachable states, and with states that act alike merged.

        A reward-deterministic machine comes out as small as one can be.
        """
        return minimise(self)

    def reward_deterministic(self, max_states: int = 1_000) -> PRM:
        """An equivalent machine whose state follows from the labels, rewards and ending seen.

        Raises:
            MachineError: If none is found within `max_states`. A hidden coin that rewards
                never pin down has none.
        """
        return determinise(self, max_states)

    def difference(
        self,
        other: PRM,
        tolerance: float = 0.0,
        letters: Iterable[Iterable[str]] | None = None,
    ) -> Difference | None:
        """A shortest history after which two machines pay or end differently, or None.

        Args:
            other: The machine to compare with.
            tolerance: How far probabilities may differ. What is possible must always agree.
            letters: Only histories of these label sets count; by default, of any.
        """
        alphabet = None if letters is None else [as_labels(letter) for letter in letters]
        return shortest_difference(self.tables, other.tables, tolerance, alphabet)

    def renamed(self, names: Mapping[str, str]) -> PRM:
        """The machine with propositions renamed, such as `{"f": "coffee"}`.

        One table serves all the machines of an env: a name that this one lacks is passed over,
        unless it nearly spells a proposition that the table leaves out.
        """
        as_labels([*names, *names.values()])
        for name in sorted(set(names) - self.propositions):
            if near := difflib.get_close_matches(name, self.propositions - set(names), 1, 0.75):
                hint = suggestion(name, near)
                raise LabelError(f"the machine has no proposition {name!r}: {hint}")
        return self.replaced(
            edges=[
                edge._replace(
                    when=guards.written(guards.substituted(guards.parse(edge.when), names))
                )
                for edge in self.edges
            ]
        )

    with_state = edits.with_state
    with_edge = edits.with_edge
    without_edge = edits.without_edge
    redirected = edits.redirected
    with_reward = edits.with_reward
    with_probability = edits.with_probability
    forbidding = edits.forbidding

    def replaced(self, **changes: Any) -> PRM:
        """A new machine with some of the constructor's arguments changed."""
        return PRM(**(self._arguments() | changes))

    @staticmethod
    def load(path: PathLike) -> PRM:
        """Read a `.yaml`, `.json` or Toro Icarte `.txt` file. No code is ever run."""
        from prm_gym.machine import formats

        return formats.load(path)

    def save(self, path: PathLike) -> None:
        """Write a `.yaml` or `.json` file, atomically."""
        from prm_gym.machine import formats

        formats.save(self, path)

    def draw(self, path: PathLike, current: str | None = None) -> None:
        """Draw to a `.svg`, `.png`, `.pdf` or `.dot` file, with the state `current` marked."""
        from prm_gym.machine import drawing

        if current is not None:
            self._check_state(current)
        drawing.save(drawing.to_dot(self, current), path)

    transition_matrix = matrix.transition_matrix
    draw_matrix = matrix.draw_matrix

    def _repr_svg_(self) -> str | None:
        from prm_gym.machine import drawing

        dot = drawing.to_dot(self)
        return drawing.render(dot, "svg").decode() if drawing.fits(dot) else None

    def _arguments(self) -> dict[str, Any]:
        names = ("edges", "initial", "terminal", "accepting", "states")
        return {name: getattr(self, name) for name in names}

    @cached_property
    def _identity(self) -> Hashable:
        # How a guard is spelt, and how edges of different states interleave, do not count.
        rules = tuple(
            (state, guards.unordered(rule.guard), tuple(self.edges[i][2:] for i in rule.edges))
            for state in self.states
            for rule in self._rules[state]
        )
        return self.states, self.initial, self.terminal, self.accepting, rules

    def __eq__(self, other: object) -> bool:
        return self._identity == other._identity if isinstance(other, PRM) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Any, ...]:
        return PRM, tuple(self._arguments().values())

    def __deepcopy__(self, memo: dict[int, Any]) -> PRM:
        return self

    def __repr__(self) -> str:
        return f"<PRM: {len(self.states)} states, {len(self.edges)} edges, from {self.initial!r}>"

    def __str__(self) -> str:
        return as_rules(self)
