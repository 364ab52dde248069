"""How a demonstrator acts, and how well a deterministic automaton explains demonstrations.

Scores are in nats: minus the log likelihood, so less is better.
"""

from math import exp, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.inference.evidence import Layouts, Steps
from prm_gym.inference.structure import Automaton
from prm_gym.inference.values import action_values, solve, workspace

WRONG_END_NATS = 5.0
"""For a demonstration that stops before the automaton does, or goes on after it."""
STRAY, STRAY_END_NATS = 0.05, 2.0
"""The prior probability that a whole demonstration is random, and the score of its end."""
AIMLESS = -1.0


class Demonstrator(NamedTuple):
    """Takes softmax(`sharpness` * Q), but with probability `lapse` any action.

    Q is in units of cost. Care may fade far from the goal: the sharpness falls by the factor
    exp(-`fading`) with each unit of the cost still to pay.
    """

    sharpness: float
    lapse: float
    fading: float


class Fit(NamedTuple):
    """An automaton's account of the demonstrations.

    Attributes:
        nats: Each one's score.
        wrong_end: Whether each ends elsewhere than the automaton does.
        to_go: The cost left after each step; `AIMLESS` where the automaton has ended or cannot
            succeed.
        regrets: For each step and action, what it costs more than the best.
    """

    nats: np.ndarray
    wrong_end: np.ndarray
    to_go: np.ndarray
    regrets: np.ndarray


def empty_fit(layouts: Layouts, steps: Steps) -> Fit:
    """Room for a fit."""
    demos, shape = len(steps.layout), (len(steps.state), layouts.probability.shape[1])
    return Fit(np.zeros(demos), np.zeros(demos, bool), np.zeros(shape[0]), np.zeros(shape))


@compiled(inline="always")
def find_regrets(
    layouts: Layouts, row: int, automaton: Automaton, f: int, values: np.ndarray, q: np.ndarray
) -> float:
    """Put each action's regret in `q`; the cost to go, or `AIMLESS` if there is no hope."""
    best = action_values(layouts, row, automaton, f, values, q)
    if best == 0:
        return AIMLESS
    for action in range(len(q)):
        q[action] = automaton.penalty * (1 - q[action] / best)
    return -automaton.penalty * log(best)


@compiled(inline="always")
def sharpness_at(to_go: float, who: Demonstrator) -> float:
    """The sharpness with this much left to pay."""
    return who.sharpness * exp(-who.fading * to_go)


@compiled(inline="always")
def softmax_share(regrets: np.ndarray, action: int, habit: bool, sharpness: float) -> float:
    """An action's probability but for lapses. A habit need only be as good as any other action."""
    total = 1.0
    if not habit:
        total = 0.0
        for regret in regrets:
            total += exp(-sharpness * regret) if regret else 1.0
    return (exp(-sharpness * regrets[action]) if regrets[action] else 1.0) / total


@compiled(inline="always")
def action_probability(
    regrets: np.ndarray, to_go: float, action: int, habit: bool, who: Demonstrator
) -> float:
    """The demonstrator's policy."""
    if to_go == AIMLESS:
        return 1 / len(regrets)
    share = softmax_share(regrets, action, habit, sharpness_at(to_go, who))
    return (1 - who.lapse) * share + who.lapse / len(regrets)


@compiled
def or_stray(nats: float, length: int, actions: int) -> tuple[float, float]:
    """A score that allows for a random demonstration, and the probability that it is not one."""
    meant = nats - log(1 - STRAY)
    stray = length * log(actions) + STRAY_END_NATS - log(STRAY)
    either = min(meant, stray) - log1p(exp(-abs(meant - stray)))
    return either, exp(either - meant)


@compiled
def _demo_nats(steps: Steps, demo: int, fit: Fit, who: Demonstrator) -> float:
    actions = fit.regrets.shape[1]
    nats, p = WRONG_END_NATS * fit.wrong_end[demo], 1.0
    for step in range(steps.first[demo], steps.first[demo + 1]):
        p *= action_probability(
            fit.regrets[step], fit.to_go[step], steps.action[step], steps.habit[step], who
        )
        if p < 1e-200:
            nats, p = nats - log(p), 1.0
    return or_stray(nats - log(p), steps.first[demo + 1] - steps.first[demo], actions)[0]


@compiled
def rescore(steps: Steps, demos: np.ndarray, fit: Fit, who: Demonstrator) -> float:
    """Score a fit again for another demonstrator, which needs no planning; the total."""
    total = 0.0
    for demo in demos:
        fit.nats[demo] = _demo_nats(steps, demo, fit, who)
        total += fit.nats[demo]
    return total


@compiled
def compare(
    layouts: Layouts,
    steps: Steps,
    demos: np.ndarray,
    automaton: Automaton,
    who: Demonstrator,
    rival: np.ndarray,
    allowed: float,
    patience: float,
    tolerance: float,
    fit: Fit,
) -> tuple[float, bool]:
    """Fill in `fit`, unless it looks like ending more than `allowed` nats behind `rival`.

    It is given up when it trails its share of the allowance by more than its wins so far and
    `patience` could make up.

    Returns:
        The nats by which it trails, extrapolated if it was given up; and whether it is complete.
    """
    room, solved = workspace(layouts, automaton), -1
    behind, wins = 0.0, 0.0
    for done in range(1, len(demos) + 1):
        demo = demos[done - 1]
        if steps.layout[demo] != solved:
            solved = steps.layout[demo]
            solve(layouts, solved, automaton, room, tolerance)
        _follow(layouts, steps, demo, automaton, room.values, fit)
        fit.nats[demo] = _demo_nats(steps, demo, fit, who)
        loss = fit.nats[demo] - rival[demo]
        behind, wins = behind + loss, wins + min(loss, 0.0) ** 2
        part = done / len(demos)
        if part < 1 and behind > allowed * part + 2 * sqrt(wins * (1 - part)) + patience / done:
            return behind / part, False
    return behind, True


@compiled
def _follow(
    layouts: Layouts, steps: Steps, demo: int, automaton: Automaton, values: np.ndarray, fit: Fit
) -> None:
    """Run the automaton along a demonstration, and note each action's regret."""
    states, base, f = len(automaton.costs), layouts.first[steps.layout[demo]], 0
    overran = False
    for step in range(steps.first[demo], steps.first[demo + 1]):
        if f >= states:
            fit.to_go[step], overran = AIMLESS, True
            continue
        row = base + steps.state[step]
        fit.to_go[step] = find_regrets(layouts, row, automaton, f, values, fit.regrets[step])
        f = automaton.target[f, steps.letter[step], 0]
    fit.wrong_end[demo] = overran or f < states
