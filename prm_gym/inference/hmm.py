"""A rollout as a hidden Markov model over the automaton's state.

The hidden state moves by the transition matrix on each step's letter, and emits the action that
the planner's policy gives in it. The forward pass is the likelihood. The backward pass gives the
state at each step and, through logical value iteration, the likelihood's derivative.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from prm_gym.compiled import compiled
from prm_gym.inference.evidence import Layouts, Steps
from prm_gym.inference.likelihood import (
    AIMLESS,
    WRONG_END_NATS,
    Demonstrator,
    action_probability,
    find_regrets,
    or_stray,
    sharpness_at,
    softmax_share,
)
from prm_gym.inference.structure import Automaton
from prm_gym.inference.values import (
    Slopes,
    pull_back,
    solve,
    through_fixed_point,
    workspace,
)

WRONG_END = exp(-WRONG_END_NATS)


class Smoothed(NamedTuple):
    """What the two passes give. Entries of demonstrations that were not asked for are 0.

    Attributes:
        log_likelihood: Of each demonstration.
        meant: The probability that each is not random.
        states: The distribution over the automaton's state after each step.
        slopes: The derivatives of the total log likelihood.
    """

    log_likelihood: np.ndarray
    meant: np.ndarray
    states: np.ndarray
    slopes: Slopes


@compiled
def smooth(
    layouts: Layouts,
    steps: Steps,
    demos: np.ndarray,
    automaton: Automaton,
    who: Demonstrator,
    tolerance: float,
) -> Smoothed:
    """Plan on each layout, and run both passes over each of `demos`, which are sorted by layout."""
    room, layout, solved = workspace(layouts, automaton), -1, 0
    slopes = Slopes(
        np.zeros(automaton.chance.shape),
        np.zeros(len(automaton.costs)),
        np.zeros(room.values.shape),
    )
    states = np.zeros((len(steps.state), len(room.values)))
    result = Smoothed(np.zeros(len(steps.layout)), np.zeros(len(steps.layout)), states, slopes)
    for place, demo in enumerate(demos):
        if steps.layout[demo] != layout:
            layout = steps.layout[demo]
            solved = solve(layouts, layout, automaton, room, tolerance)
        before, emitted, nats = _forward(layouts, steps, demo, automaton, who, room.values)
        nats, result.meant[demo] = or_stray(nats, len(emitted), layouts.probability.shape[1])
        result.log_likelihood[demo] = -nats
        _backward(layouts, steps, demo, automaton, who, room.values, before, emitted, result)
        if place + 1 == len(demos) or steps.layout[demos[place + 1]] != layout:
            through_fixed_point(layouts, layout, automaton, room, solved, slopes, tolerance)
    return result


@compiled(inline="always")
def _ending(to: int, states: int, last: bool) -> float:
    """The weight of a move to `to`: an episode ends when the automaton does, as a rule."""
    return 1.0 if (to >= states) == last else WRONG_END


@compiled
def _forward(
    layouts: Layouts,
    steps: Steps,
    demo: int,
    automaton: Automaton,
    who: Demonstrator,
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The filtered state before each step, each action's scaled probability, and the score."""
    first, length = steps.first[demo], steps.first[demo + 1] - steps.first[demo]
    states, base = len(automaton.costs), layouts.first[steps.layout[demo]]
    q = np.empty(layouts.probability.shape[1])
    before, emitted = np.zeros((length + 1, states + 2)), np.zeros((length, states + 2))
    before[0, 0], nats = 1.0, 0.0
    for t in range(length):
        step, total = first + t, 0.0
        for f in range(states + 2):
            emitted[t, f] = 1 / len(q)
            if f >= states:
                before[t + 1, f] += before[t, f] * emitted[t, f]
            elif before[t, f] > 0:
                to_go = find_regrets(layouts, base + steps.state[step], automaton, f, values, q)
                emitted[t, f] = action_probability(
                    q, to_go, steps.action[step], steps.habit[step], who
                )
                for i in range(automaton.target.shape[2]):
                    to = automaton.target[f, steps.letter[step], i]
                    p = automaton.chance[f, steps.letter[step], i] * emitted[t, f]
                    before[t + 1, to] += before[t, f] * p * _ending(to, states, t + 1 == length)
        for f in range(states + 2):
            total += before[t + 1, f]
        for f in range(states + 2):
            before[t + 1, f] /= total
            emitted[t, f] /= total
        nats -= log(total)
    return before, emitted, nats


@compiled
def _backward(
    layouts: Layouts,
    steps: Steps,
    demo: int,
    automaton: Automaton,
    who: Demonstrator,
    values: np.ndarray,
    before: np.ndarray,
    emitted: np.ndarray,
    result: Smoothed,
) -> None:
    """Add one demonstration's states and derivatives to `result`."""
    first, length, states = steps.first[demo], len(emitted), len(automaton.costs)
    base, meant = layouts.first[steps.layout[demo]], result.meant[demo]
    q, future = np.empty(layouts.probability.shape[1]), np.ones(before.shape)
    by_action = np.empty(len(q))
    for t in range(length - 1, -1, -1):
        step = first + t
        letter, row = steps.letter[step], base + steps.state[step]
        for f in range(states + 2):
            result.states[step, f] = before[t + 1, f] * future[t + 1, f]
            future[t, f] = emitted[t, f] * future[t + 1, f] if f >= states else 0.0
            if f >= states or before[t, f] == 0:
                continue
            for i in range(automaton.target.shape[2]):
                to = automaton.target[f, letter, i]
                onward = emitted[t, f] * _ending(to, states, t + 1 == length) * future[t + 1, to]
                future[t, f] += automaton.chance[f, letter, i] * onward
                result.slopes.chance[f, letter, i] += meant * before[t, f] * onward
            weight = meant * before[t, f] * future[t, f]
            to_go = find_regrets(layouts, row, automaton, f, values, q)
            if weight > 1e-12 and to_go != AIMLESS:
                taken, habit = steps.action[step], steps.habit[step]
                _policy_slopes(q, to_go, taken, habit, who, automaton.penalty, by_action)
                for action in range(len(q)):
                    slope = weight * by_action[action]
                    pull_back(layouts, row, action, automaton, f, values, slope, result.slopes)


@compiled
def _policy_slopes(
    regrets: np.ndarray,
    to_go: float,
    taken: int,
    habit: bool,
    who: Demonstrator,
    penalty: float,
    slopes: np.ndarray,
) -> None:
    """Put in `slopes` the derivative of the log policy of `taken` by each action's value.

    A regret is penalty * (1 - value / best), and the sharpness a power of the best value.
    """
    sharpness, best = sharpness_at(to_go, who), exp(-to_go / penalty)
    deliberate = (1 - who.lapse) * softmax_share(regrets, taken, habit, sharpness)
    scale = sharpness * deliberate / action_probability(regrets, to_go, taken, habit, who)
    by_best = 0.0
    for action, regret in enumerate(regrets):
        rival = 0.0 if habit else softmax_share(regrets, action, habit, sharpness)
        by_regret = scale * (rival - (action == taken))
        slopes[action] = -by_regret * penalty / best
        by_best += by_regret * (penalty - regret + regret * who.fading * penalty) / best
    slopes[regrets.argmin()] += by_best
