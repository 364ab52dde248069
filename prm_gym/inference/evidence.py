"""Demonstrations traced through the env's model, and packed into arrays for compiled code."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.inference.demonstrations import Demonstration, DemonstrationError
from prm_gym.machine.labels import NO_LABELS, Labels
from prm_gym.planning.model import TabularModel
from prm_gym.planning.protocols import World
from prm_gym.planning.worlds import NoModelError, world_of

BLANK = 0
"""The letter of a step with no labels."""
MAX_LETTERS = 64
MAX_WORLD_STATES = 50_000
# A demonstration is habitual if this share of its decisions agrees with the others' in that spot.
AGREEMENT = 0.95


class Layouts(NamedTuple):
    """The models of all layouts, end to end. Letters are numbered alike in all of them.

    A layout's states are rows `first[layout]:first[layout + 1]`, and name each other by their
    place among those. Its last state is a sink, which stands for the world's own endings.

    Attributes:
        probability: Of each (row, action, outcome), as are `next_state` and `letter`.
        arrival: The one letter on which a row is entered; -1 if there are several, or if an
            episode starts there.
        first_source: The steps into a row are `sources[first_source[row]:first_source[row + 1]]`,
            each a state and a letter, with the action and outcome by which that is likeliest. The
            sink lists every labelled step of its layout instead.
    """

    first: np.ndarray
    probability: np.ndarray
    next_state: np.ndarray
    letter: np.ndarray
    arrival: np.ndarray
    first_source: np.ndarray
    sources: np.ndarray


class Steps(NamedTuple):
    """All demonstrations, end to end: one's steps are `first[demo]:first[demo + 1]`.

    Attributes:
        layout: Of each demonstration.
        state: Where each step was taken, by which `action`, and with what `letter`.
        habit: Whether the step only repeats a decision that was seen before.
    """

    first: np.ndarray
    layout: np.ndarray
    state: np.ndarray
    action: np.ndarray
    letter: np.ndarray
    habit: np.ndarray


class Evidence(NamedTuple):
    """Everything that inference reads. `letters[BLANK]` is the empty label set."""

    layouts: Layouts
    steps: Steps
    letters: tuple[Labels, ...]

    @property
    def demos(self) -> int:
        """The number of demonstrations."""
        return len(self.steps.layout)

    @property
    def slippery(self) -> bool:
        """Whether an action can have several outcomes."""
        return self.layouts.probability.shape[2] > 1

    @property
    def routes(self) -> int:
        """The number of different demonstrations."""
        visited = (self.steps.state[self.span(demo)].tobytes() for demo in range(self.demos))
        return len(set(zip(self.steps.layout, visited, strict=True)))

    def successors(self) -> list[list[float]]:
        """For each letter, a weight for each other that grows as it comes straight after it."""
        counts, read = np.full((len(self.letters),) * 2, 0.01), self.steps.letter
        within = np.setdiff1d(np.arange(1, len(read)), self.steps.first)
        np.add.at(counts, (read[within - 1], read[within]), 1)
        np.fill_diagonal(counts, 0)
        return counts.tolist()

    def span(self, demo: int) -> slice:
        """Where a demonstration lies in the arrays of `steps`."""
        return slice(*self.steps.first[demo : demo + 2])


class _Path(NamedTuple):
    model: TabularModel
    states: list[int]
    actions: list[int]
    labels: list[Labels]


def gather(env: gym.Env, demos: Sequence[Demonstration]) -> Evidence:
    """Check demonstrations against an env's dynamics, and pack both.

    Raises:
        DemonstrationError: For one that this env cannot have produced.
    """
    world = world_of(env)
    paths = [_trace(env, world, demo, number) for number, demo in enumerate(demos)]
    if not any(any(path.labels) for path in paths):
        raise DemonstrationError("no demonstration meets a label, so there is no rule to infer")
    models = {model: place for place, model in enumerate(dict.fromkeys(p.model for p in paths))}
    labelled = {labels for model in models for labels in model.letters if labels}
    letters = (NO_LABELS, *sorted(labelled, key=sorted))
    _check_limits(len(labelled), max(len(model.start) for model in models))
    starts = defaultdict(list)
    for path in paths:
        starts[path.model].append(path.states[0])
    steps = Steps(
        first=np.cumsum([0, *(len(path.actions) for path in paths)]),
        layout=np.array([models[path.model] for path in paths]),
        state=np.concatenate([path.states for path in paths]),
        action=np.concatenate([path.actions for path in paths]),
        letter=np.array([letters.index(labels) for path in paths for labels in path.labels]),
        habit=_habits(paths),
    )
    return Evidence(_packed(starts, letters), steps, letters)


def _check_limits(letters: int, states: int) -> None:
    for count, limit, what in (
        (letters, MAX_LETTERS, "different label sets"),
        (states, MAX_WORLD_STATES, "states"),
    ):
        if count > limit:
            raise PRMGymError(f"the env has {count:,} {what}: inference takes up to {limit:,}")


def _trace(env: gym.Env, world: World, demo: Demonstration, number: int) -> _Path:
    """A demonstration as states of one model, with the labels that its moves had."""
    model, state = _located(env, world, demo.observations[0], f"episode {number}, step 0")
    path = _Path(model, [], [], [])
    for step, given in enumerate(demo.actions):
        place = f"episode {number}, step {step}"
        action = _checked_action(given, model.probability.shape[1], place)
        later = f"episode {number}, step {step + 1}"
        now, there = _located(env, world, demo.observations[step + 1], later)
        if now is not model:
            raise DemonstrationError(f"{place}: impossible move: the layout changes")
        chances = model.probability[state, action] * (model.next_state[state, action] == there)
        if not chances.any():
            raise DemonstrationError(
                f"{place}: impossible move: action {action} never leads from state {state} to "
                f"state {there}. Was it recorded in this env, with the same map and slip?"
            )
        path.states.append(state)
        path.actions.append(action)
        path.labels.append(model.letters[model.letter[state, action, chances.argmax()]])
        state = there
    return path


def _located(env: gym.Env, world: World, seen: Any, place: str) -> tuple[TabularModel, int]:
    space = env.observation_space
    if isinstance(space, gym.spaces.Box):
        with suppress(TypeError, ValueError):  # As from JSON, or in double precision.
            seen = np.asarray(seen, space.dtype)
    if not space.contains(seen):
        shown = f"of shape {seen.shape}" if getattr(seen, "ndim", 0) else f"{seen!s:.60}"
        own = f"a Box of shape {space.shape}" if isinstance(space, gym.spaces.Box) else space
        raise DemonstrationError(
            f"{place}: the observation {shown} is not in the env's space, {own}. "
            "Was it recorded in another env, or with a machine's state in it?"
        )
    try:
        return world.locate(seen)
    except NoModelError:
        raise
    except PRMGymError as error:
        raise DemonstrationError(f"{place}: {error}") from None


def _checked_action(action: Any, actions: int, place: str) -> int:
    given = np.asarray(action)
    if given.size != 1 or given.dtype.kind not in "iuf" or given.item() not in range(actions):
        raise DemonstrationError(
            f"{place}: the action {action!s:.60} is not one of the env's, 0 to {actions - 1}"
        )
    return int(given.item())


def _habits(paths: list[_Path]) -> np.ndarray:
    """The steps at which a demonstrator who never varies repeats a decision.

    Such a demonstrator breaks a tie between two routes the same way every time. Counted as
    fresh evidence, that would soon justify a rule to explain it.
    """
    histories: dict[Any, int] = {}
    decisions = []
    for path in paths:
        history, last, made = histories.setdefault(path.model, len(histories)), NO_LABELS, []
        for state, action, labels in zip(path.states, path.actions, path.labels, strict=True):
            made.append(((history, state), action))
            if labels and labels != last:
                history, last = histories.setdefault((history, labels), len(histories)), labels
        decisions.append(made)
    votes = Counter(decision for made in decisions for decision in made)
    visits = Counter(spot for made in decisions for spot, _ in made)
    habit, seen = [], set()
    for made in decisions:
        agreed = [2 * votes[spot, a] > visits[spot] for spot, a in made if visits[spot] > 1]
        for decision in made:
            habit.append(decision in seen and sum(agreed) >= AGREEMENT * len(agreed))
            seen.add(decision)
    return np.array(habit)


def _packed(starts: dict[TabularModel, list[int]], letters: tuple[Labels, ...]) -> Layouts:
    outcomes = max(model.probability.shape[2] for model in starts)
    parts = [_tables(model, states, letters, outcomes) for model, states in starts.items()]
    probability, next_state, letter, arrival, counts, sources = map(
        np.concatenate, zip(*parts, strict=True)
    )
    return Layouts(
        np.cumsum([0, *(len(part[0]) for part in parts)]),
        probability,
        next_state.astype(np.uint32),
        letter.astype(np.uint8),
        arrival,
        np.cumsum([0, *counts]).astype(np.uint32),
        sources.astype(np.uint32),
    )


def _tables(
    model: TabularModel, starts: list[int], letters: tuple[Labels, ...], outcomes: int
) -> tuple[np.ndarray, ...]:
    """One layout's part of `Layouts`, with the number of each row's sources."""
    sink = len(model.start)
    padding = (0, 1), (0, 0), (0, outcomes - model.probability.shape[2])
    renumbered = np.array([letters.index(labels) for labels in model.letters])
    probability = np.pad(model.probability.astype(float), padding)
    next_state = np.pad(np.where(model.ends, sink, model.next_state), padding)
    letter = np.pad(renumbered[model.letter], padding)
    probability[sink, :, 0], next_state[sink] = 1.0, sink

    # The likeliest first, so that those are the ones that `unique` keeps.
    places = np.argwhere(probability > 0)
    places = places[np.argsort(-probability[tuple(places.T)], kind="stable")]
    here, there, read = places[:, 0], next_state[tuple(places.T)], letter[tuple(places.T)]
    lowest, highest = np.full(sink + 1, len(letters)), np.full(sink + 1, -1)
    np.minimum.at(lowest, there, read)
    np.maximum.at(highest, there, read)
    arrival = np.where(lowest == highest, lowest, -1)
    arrival[starts] = -1

    steps = np.column_stack([there, here, read, places[:, 1:]])
    labelled = steps[read != BLANK]
    labelled[:, 0] = sink
    steps = np.concatenate([steps[there != sink], labelled])
    keys = np.ravel_multi_index(tuple(steps.T[:3]), (sink + 1, sink + 1, len(letters)))
    steps = steps[np.unique(keys, return_index=True)[1]]
    counts = np.bincount(steps[:, 0], minlength=sink + 1)
    return probability, next_state, letter, arrival, counts, steps[:, 1:]
