"""Whether a learnt machine is correct. It shares no code with the learners.

Correct means: on every history that the env can produce, the learnt machine allows the same
(reward, terminated) outcomes as the true one, with probabilities within a tolerance, and has
no more working states than a reward-deterministic machine needs.
"""

from collections import defaultdict, deque
from functools import cache

import gymnasium as gym
import numpy as np

from prm_gym import PRM

MAX_BELIEFS = 5_000


def fault(env: gym.Env, learnt: PRM, tolerance: float = 0.05) -> str | None:
    """What is wrong with a machine for one of this library's envs; None if it is correct."""
    world = env.unwrapped
    limit = env.spec.max_episode_steps if env.spec else None
    model = world.model
    moves = [
        {
            (int(model.next_state[place][at]), model.letters[model.letter[place][at]])
            for at in zip(*np.nonzero(model.probability[place]), strict=True)
        }
        for place in range(len(model.start))
    ]
    starts = np.flatnonzero(model.start).tolist()
    return fault_on_moves(world.task, learnt, moves, starts, limit, tolerance)


def fault_on_letters(true: PRM, learnt: PRM, letters: list, tolerance: float = 0.05) -> str | None:
    """The same, where any of `letters` can come at any time."""
    moves = [{(0, frozenset(letter)) for letter in letters}]
    return fault_on_moves(true, learnt, moves, [0], None, tolerance)


def fault_on_moves(true, learnt, moves, starts, limit=None, tolerance=0.05) -> str | None:
    """The same, where `moves[place]` holds the (destination, letter) pairs that can come next.

    It searches places and pairs of beliefs breadth first.
    """
    true_step, learnt_step = _stepper(true), _stepper(learnt)
    queue = deque((0, place, _start(true), _start(learnt)) for place in starts)
    seen = {node[1:] for node in queue}
    while queue:
        depth, place, ours, theirs = queue.popleft()
        for destination, letter in moves[place]:
            expected, got = true_step(ours, letter), learnt_step(theirs, letter)
            if expected.keys() != got.keys() or any(
                abs(expected[signal][0] - got[signal][0]) > tolerance for signal in got
            ):
                expected, got = ({s: round(o[0], 3) for s, o in d.items()} for d in (expected, got))
                return f"in {ours} on {set(letter)}: expected {expected}, got {got}"
            for signal in got:
                node = destination, expected[signal][1], got[signal][1]
                if not signal[1] and node not in seen and depth + 1 != limit:
                    seen.add(node)
                    queue.append((depth + 1, *node))
    letters = list({letter for place in moves for _, letter in place})
    block = _blocks(true, letters)
    needed = len({block[belief] for _, belief, _ in seen})
    size = len(learnt.states) - len(learnt.terminal)
    return f"{size} working states where {needed} are enough" if size > needed else None


def smallest_size(machine: PRM, letters: list) -> int:
    """The working states of the smallest reward-deterministic machine that acts alike."""
    return len(set(_blocks(machine, [frozenset(letter) for letter in letters]).values()))


def _start(machine):
    return ((machine.initial, 1.0),)


def _stepper(machine):
    """For a belief and a letter: by (reward, terminated), its probability and the next belief."""

    @cache
    def step(belief, letter):
        joint = defaultdict(lambda: defaultdict(float))
        for state, weight in belief:
            for p, target, reward in machine.outcomes(state, letter):
                joint[round(reward, 6), target in machine.terminal][target] += weight * p
        totals = {signal: sum(targets.values()) for signal, targets in joint.items()}
        return {
            signal: (p, tuple((s, round(w / p, 9)) for s, w in sorted(joint[signal].items())))
            for signal, p in totals.items()
        }

    return step


def _blocks(machine, letters):
    """Moore's refinement of the beliefs that can be reached: a block number for each."""
    step, beliefs, block = _stepper(machine), [_start(machine)], {_start(machine): 0}
    for belief in beliefs:
        for letter in letters:
            for (_, ended), (_, after) in step(belief, letter).items():
                if not ended and after not in block:
                    block[after] = 0
                    beliefs.append(after)
        if len(beliefs) > MAX_BELIEFS:
            raise ValueError("no finite reward-deterministic machine acts like this one")
    while True:
        numbers = {}
        finer = {
            belief: numbers.setdefault(
                frozenset(
                    (letter, signal, round(p, 6), None if signal[1] else block[after])
                    for letter in letters
                    for signal, (p, after) in step(belief, letter).items()
                ),
                len(numbers),
            )
            for belief in beliefs
        }
        if len(numbers) == len(set(block.values())):
            return finer
        block = finer
