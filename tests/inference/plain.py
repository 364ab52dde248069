"""The paper's model written out plainly: dense value iteration, and a sum over every hidden path.

A matrix is indexed [working state, letter, next state], with the goal and the trap last.
"""

from itertools import product

import numpy as np


def action_values(model, letters, matrix, costs, penalty):
    """Q before the step's discount, as [working state, world state, action], by plain sweeps."""
    letter = np.array([letters.index(labels) for labels in model.letters])[model.letter]
    values = np.zeros((len(costs) + 2, len(model.start)))
    values[-2] = 1
    while True:
        ahead = values[:, model.next_state]
        q = np.einsum("sak,fsakg,gsak->fsa", model.probability, matrix[:, letter], ahead)
        new = np.exp(-costs / penalty)[:, None] * q.max(axis=2)
        if np.abs(new - values[:-2]).max() < 1e-14:
            return q
        values[:-2] = new


def policy(q, penalty, who, habit):
    if q.max() == 0:
        return np.full(len(q), 1 / len(q))
    to_go, regrets = -penalty * np.log(q.max()), penalty * (1 - q / q.max())
    weights = np.exp(-who.sharpness * np.exp(-who.fading * to_go) * regrets)
    return (1 - who.lapse) * weights / (1 if habit else weights.sum()) + who.lapse / len(q)


def path_weights(q, matrix, penalty, who, steps):
    """The joint probability of the actions and each sequence of automaton states."""
    working, actions, weights = len(matrix), q.shape[2], {}
    policies = [[policy(row[s], penalty, who, habit)[a] for row in q] for s, a, _, habit in steps]
    for path in product(range(working + 2), repeat=len(steps)):
        weight = 1.0
        for t, (f, to) in enumerate(zip((0, *path), path, strict=False)):
            if f >= working:
                weight *= (to == f) / actions
            else:
                ends_on_time = (to >= working) == (t == len(steps) - 1)
                weight *= policies[t][f] * matrix[f, steps[t][2], to]
                weight *= 1 if ends_on_time else np.exp(-5)
        weights[path] = weight
    return weights


def explained(env, evidence, matrix, costs, penalty, who):
    """Each demonstration's log likelihood, and the distribution of the state after each step."""
    q = action_values(env.unwrapped.model, evidence.letters, matrix, costs, penalty)
    log_likelihoods, states = [], []
    for demo in range(evidence.demos):
        steps = list(zip(*(part[evidence.span(demo)] for part in evidence.steps[2:]), strict=True))
        weights = path_weights(q, matrix, penalty, who, steps)
        total, at_random = sum(weights.values()), np.exp(-2) / q.shape[2] ** len(steps)
        log_likelihoods.append(np.log(0.95 * total + 0.05 * at_random))
        for column in np.array(list(weights)).T:
            states.append(np.bincount(column, list(weights.values())) / total)
    return np.array(log_likelihoods), np.array(states)
