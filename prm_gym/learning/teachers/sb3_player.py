"""Playing queries with a trained SB3 agent, many at a time."""

from collections import defaultdict
from collections.abc import Iterator
from inspect import signature
from typing import Any

import numpy as np

from prm_gym.learning.queries import Query
from prm_gym.learning.teachers.lanes import Lane, Step
from prm_gym.learning.teachers.practice import Practice

DITHER_AFTER = 4
"""The steps without progress after which actions are sampled, since a greedy policy can loop."""


class Player:
    """Lets an agent play one query in each lane, and keeps score.

    Attributes:
        wasted: The steps spent on letters that were not produced, or only after a blunder.
    """

    def __init__(self, agent: Any, practice: Practice) -> None:
        self.agent, self.practice, self.lanes = agent, practice, practice.lanes
        self.wasted = 0
        self._maskable = "action_masks" in signature(agent.predict).parameters

    def play(self, queries: Iterator[Query]) -> list[list[bool]]:
        """Play each query in an episode of its own.

        Returns:
            For each letter that was pursued, whether each request for it was met without a blunder.
        """
        playing: dict[Lane, Query] = {}
        self._memory: Any = None
        self._results: defaultdict[int, list[bool]] = defaultdict(list)
        while True:
            for lane in self.lanes.all:
                if lane not in playing and (query := self._begin(lane, queries)):
                    playing[lane] = query
            if not playing:
                break
            lanes = list(playing)
            for lane, step in zip(lanes, self.lanes.step(lanes, self._actions(lanes)), strict=True):
                if not self._follow(lane, playing[lane], step):
                    del playing[lane]
        self.agent.set_env(self.practice)  # Its next lesson must begin with a reset.
        return list(self._results.values())

    def _begin(self, lane: Lane, queries: Iterator[Query]) -> Query | None:
        """Start the next query that can be played. The lane's last episode is handed in first."""
        lane.env.finish()
        for query in queries:
            if not query.over:
                self.lanes.reset(lane)
                if self._aim(lane, query):
                    return query
        return None

    def _aim(self, lane: Lane, query: Query) -> bool:
        """Aim at what the query wants, skipping what cannot be had; False if nothing is left."""
        numbers, slots = self.lanes.recorder.log.letters, self.lanes.encoding.states
        while not query.over:
            goal = numbers.get(query.wanted, slots) + 1
            if goal < slots and not self.lanes.chart.hopeless(goal, lane.place):
                lane.aim(goal)
                return True
            query.skip()
        return False

    def _follow(self, lane: Lane, query: Query, step: Step) -> bool:
        """Tell the query of a step; False if it is over."""
        wanted = query.wanted
        query.observe(step.labels, step.reward, step.terminated, step.truncated)
        lane.blundered |= step.blunder
        over = query.over or not lane.running
        unchanged = not (over or step.met) and query.wanted == wanted
        if unchanged and not lane.stuck:
            return True
        if step.met or lane.blundered or lane.stuck:
            self._score(lane, failed=lane.blundered or not step.met)
        if unchanged:
            query.skip()
        return not over and self._aim(lane, query)

    def _score(self, lane: Lane, failed: bool) -> None:
        self._results[lane.goal].append(not failed)
        self.wasted += failed * lane.spent
        self.practice.note(lane.goal, failed)

    def _actions(self, lanes: list[Lane]) -> np.ndarray:
        rows = [lane.number for lane in lanes]
        arguments = {
            "observation": self.lanes.seen_in(lanes),
            "state": self._memory and tuple(part[:, rows] for part in self._memory),
            "episode_start": np.array([not lane.spent for lane in lanes]),
        }
        if self._maskable:
            arguments["action_masks"] = np.array(self.lanes.masks(lanes))
        actions, memory = self.agent.predict(**arguments, deterministic=True)
        if dithering := [i for i, lane in enumerate(lanes) if lane.stalled >= DITHER_AFTER]:
            actions[dithering] = self.agent.predict(**arguments, deterministic=False)[0][dithering]
        if memory is not None:
            self._remember(rows, memory)
        return actions

    def _remember(self, rows: list[int], memory: tuple[np.ndarray, ...]) -> None:
        """Keep a recurrent policy's state, whose parts have the shape (layers, lanes, size)."""
        if self._memory is None:
            count = len(self.lanes.all)
            self._memory = tuple(
                np.zeros_like(p, shape=(len(p), count, p.shape[2])) for p in memory
            )
        for whole, part in zip(self._memory, memory, strict=True):
            whole[:, rows] = part
