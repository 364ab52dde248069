"""Undoing the merges for which traces give no evidence.

The smallest structure that fits a policy's traces says too much. If the policy always fetches
coffee before it goes to the office, "the office pays" fits, though nobody saw what it does
without coffee. So a state is split wherever its parts were never seen to do the same.

An *event* is a step that changes the state, ends the episode or pays something unusual. A *leg*
is the stretch of an episode up to and including its next event, and so lies in one state.
Three things are undone:

- Ways into a state stay merged only if the legs that follow them end in the same events.
- A *gate* is a letter that seems to do nothing, or a choice of such letters, without which some
  event never happened. A state is multiplied by the gates that the leg has passed.
- A *dead end* is a letter that seems to do nothing, but after which no leg reached a goal. It
  leads to a state of its own.
"""

from __future__ import annotations

import numpy as np

from prm_gym.learning.gates import CHANCE, Legs, progress_table
from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.statistics import Counts

MAX_WAYS = 32
"""The most parts into which the ways in split one state."""

NONE = -1


def unfolded(counts: Counts) -> Hypothesis:
    """A structure that tells apart all that the counted one does, and shows the order of events.

    >>> from prm_gym.machine.traces import Traces
    >>> traces = Traces.from_episodes([[({"coffee"}, 0, False), ({"office"}, 1, True)]])
    >>> unfolded(Counts.of(Hypothesis.trivial(), traces)).size
    2
    """
    traces, (states, symbols) = counts.traces, counts.successors.shape
    is_event, goal_of = _events(counts)
    legs, state_of_leg, way = _cut(counts, is_event, goal_of)
    part_of_way, state_of_part = _parts(way, state_of_leg, legs.goal, states * symbols + 1)
    part_of_leg = part_of_way[way]
    tables = [
        progress_table(legs.only(part_of_leg == part), len(traces.letters))[:, traces.letter_of]
        for part in range(len(state_of_part))
    ]
    firsts = np.cumsum([0, *map(len, tables)])
    entered = firsts[part_of_way[1:].reshape(states, symbols)]
    rows = [
        np.where(is_event[state], entered[state], first + table)
        for state, first, table in zip(state_of_part, firsts, tables, strict=False)
    ]
    return Hypothesis(np.concatenate(rows, dtype=np.int32))


def _events(counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """By state and symbol: whether it is an event, and the *goal* that it reaches, or `NONE`.

    A goal is a letter's most telling outcome in a state, which is its commonest event among
    those that pay, if any does. A bare ending, such as a fall, is the same in most states and
    says little about them, so it is a goal only where there is no other.
    """
    traces, seen = counts.traces, counts.outcomes
    rewards = np.array([symbol.reward for symbol in traces.symbols])
    labelled = traces.letter_of > 0
    going_on = seen.sum(axis=0) * ~traces.terminates
    idle = going_on * ~labelled
    usual = rewards[idle.argmax()] if idle.any() else min(rewards[going_on.argmax()], 0)
    pays = (rewards != 0) & (rewards != usual) & (labelled | traces.terminates)
    moves = (counts.successors != np.arange(len(seen))[:, None]) & ~traces.terminates
    is_event = (seen > 0) & (pays | moves | traces.terminates)

    telling = is_event & (pays | moves)
    telling = np.where(telling.any(axis=1, keepdims=True), telling, is_event)
    merit = telling * (seen + pays * seen.max()) * (len(rewards) + 1)
    merit = merit + telling * np.arange(len(rewards))  # Breaks ties.
    best = telling & (merit == counts.by_edge(merit, np.maximum)[:, traces.letter_of])
    return is_event, np.where(best, np.arange(len(rewards)), NONE)


def _cut(
    counts: Counts, is_event: np.ndarray, goal_of: np.ndarray
) -> tuple[Legs, np.ndarray, np.ndarray]:
    """All legs, with each one's state and way in: 0 at the start, else 1 + (state, symbol) flat."""
    traces, states = counts.traces, counts.states()
    eventful = is_event[states, traces.steps]
    events = np.flatnonzero(eventful)
    quiet = np.flatnonzero(~eventful & (traces.letter_of > 0)[traces.steps])
    leading_on = events[~traces.terminates[traces.steps[events]]]
    source, symbol = states[leading_on], traces.steps[leading_on]

    # A leg that follows an episode's last step is empty, and sorts before the next episode's.
    begins = np.concatenate([leading_on + 1, traces.starts[:-1]])
    order = np.argsort(begins, kind="stable")
    begins, fresh = begins[order], np.zeros(len(traces), dtype=np.int32)
    state = np.concatenate([counts.successors[source, symbol], fresh])[order]
    way = np.concatenate([1 + source * is_event.shape[1] + symbol, fresh])[order]
    last = np.full(len(begins), NONE, dtype=np.int32)
    last[np.searchsorted(begins, events, side="right") - 1] = traces.steps[events]
    leg_of = np.searchsorted(begins, quiet, side="right").astype(np.int32) - 1
    goal = np.where(last == NONE, NONE, goal_of[state, last])
    return Legs(goal, last != NONE, traces.letter_of[traces.steps[quiet]], leg_of), state, way


def _parts(
    way: np.ndarray, state: np.ndarray, goals: np.ndarray, ways: int
) -> tuple[np.ndarray, list[int]]:
    """Group the ways into each state. Gives each way's part, and each part's state."""
    used = np.flatnonzero(np.bincount(way))
    place = np.zeros(ways, dtype=np.int64)
    place[used] = np.arange(len(used))
    width = goals.max() + 2
    # The first column counts the legs that reached no goal.
    tallies = np.bincount(place[way] * width + goals + 1, minlength=len(used) * width)
    tallies = tallies.reshape(len(used), width)
    state_of_way, part_of_way = np.zeros((2, ways), dtype=np.int64)
    state_of_way[way] = state
    state_of_part: list[int] = []
    pooled: list[np.ndarray] = []
    for index in [0, *(1 + np.argsort(-tallies[1:].sum(axis=1), kind="stable"))]:
        tally, into = tallies[index], int(state_of_way[used[index]])
        rivals = [part for part, other in enumerate(state_of_part) if other == into]
        agreeing = [part for part in rivals if _agree(pooled[part], tally)]
        if agreeing or len(rivals) == MAX_WAYS:
            part = (agreeing or rivals)[0]
            pooled[part] = pooled[part] + tally
        else:
            part = len(pooled)
            pooled.append(tally)
            state_of_part.append(into)
        part_of_way[used[index]] = part
    return part_of_way, state_of_part


def _agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether two groups of legs reach the same goals, but for those that chance may hide."""
    if not np.any(ours[1:] * theirs[1:]) and ours[1:].any() and theirs[1:].any():
        # With no goal in common, only a group that is too small to count is let in.
        return bool(20 * theirs.sum() < ours.sum()) and _may_be_chance(ours, theirs)
    return _may_be_chance(ours, theirs) and _may_be_chance(theirs, ours)


def _may_be_chance(reached: np.ndarray, lacking: np.ndarray) -> bool:
    """Whether the legs of one group may have missed by chance the goals that only the other has."""
    missed = reached[1:][lacking[1:] == 0].sum()
    if missed == reached.sum():
        return False
    # Each is an upper bound on the p-value of Fisher's exact test.
    total = reached.sum() + lacking.sum()
    bounds = (1 - missed / total) ** lacking.sum(), (reached.sum() / total) ** missed
    return bool(min(bounds) > CHANCE)
