"""The exact filter over a machine's hidden state."""

import math
from collections.abc import Iterable

from prm_gym.machine.labels import Labels
from prm_gym.machine.tables import Branch, Tables

Belief = dict[int, float]
"""The probability of each state that has any, by index."""

Signal = tuple[float, bool]
"""What an observer sees of a move: the reward, and whether the machine ended."""

FLOAT32_ROUNDING = 2.0**-22


def same_reward(one: float, other: float) -> bool:
    """Whether two rewards are equal but for float32 rounding, which vector envs bring."""
    return math.isclose(one, other, rel_tol=FLOAT32_ROUNDING)


def forecast(weighted: Iterable[tuple[float, Branch]]) -> dict[Signal, Belief]:
    """For a mixture of branches, the joint probability of each signal and next state."""
    joint: dict[Signal, Belief] = {}
    for weight, branch in weighted:
        for p, (target, reward, ended) in zip(branch.probabilities, branch.moves, strict=True):
            if weight * p > 0:
                targets = joint.setdefault((reward, ended), {})
                targets[target] = targets.get(target, 0.0) + weight * p
    return joint


def forecast_on(tables: Tables, belief: Belief, labels: Labels) -> dict[Signal, Belief]:
    """The forecast of one step from `belief`."""
    return forecast((weight, tables.branch(state, labels)) for state, weight in belief.items())


def conditioned(
    joint: dict[Signal, Belief], reward: float | None = None, ended: bool | None = None
) -> tuple[float, Belief]:
    """The probability of what was seen, and the belief after it; None stands for unseen.

    The belief is empty if what was seen is impossible.
    """
    kept: Belief = {}
    for (paid, ends), targets in joint.items():
        if (ended is None or ends == ended) and (reward is None or same_reward(paid, reward)):
            for target, weight in targets.items():
                kept[target] = kept.get(target, 0.0) + weight
    return normalised(kept)


def normalised(weights: Belief) -> tuple[float, Belief]:
    """The weights' sum, and the weights divided by it."""
    total = math.fsum(weights.values())
    return total, {state: weight / total for state, weight in weights.items()}


def followed(
    tables: Tables, belief: Belief, labels: Labels, reward: float, ended: bool
) -> tuple[Belief, bool]:
    """The next belief of a machine that watches an episode, and whether the reward surprised it.

    An episode may end for reasons of the env's own, so an ending that the machine cannot
    explain is ignored. A reward that it cannot explain is ignored too, and is a surprise.
    """
    if len(belief) == 1 and (sure := tables.branch(next(iter(belief)), labels).sure):
        return {sure[0]: 1.0}, not same_reward(sure[1], reward)
    joint = forecast_on(tables, belief, labels)
    explained = conditioned(joint, reward, ended)[1] or conditioned(joint, reward)[1]
    return explained or conditioned(joint)[1], not explained


def fingerprint(belief: Belief) -> tuple[tuple[int, str], ...]:
    """A key that is equal for beliefs that differ only by rounding, however small an entry."""
    return tuple((state, f"{weight:.9e}") for state, weight in sorted(belief.items()))
