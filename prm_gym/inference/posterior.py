"""What is known of the rules, and how well."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from prm_gym.errors import check_choice
from prm_gym.inference.evidence import Evidence
from prm_gym.inference.rules import STEP, TERMINAL, as_machine, state_names
from prm_gym.inference.structure import Structure
from prm_gym.inference.variational import Component, SoftModel, prior_concentration
from prm_gym.machine.labels import Labels, as_labels, check_propositions
from prm_gym.machine.prm import PRM

# The search's cost is kept where the posterior's logarithm is this near, or within two deviations.
SAME_COST = 0.2
SHORTEST_HORIZON = 200


class Interval(NamedTuple):
    """A median, and the ends of a 95% credible interval."""

    median: float
    low: float
    high: float


class Posterior:
    """The variational posterior over the number of states, the transition matrix and the rewards.

    All but `sizes` and `sample` describe the likeliest number of states.

    Attributes:
        sizes: The probability of each number of working states that was fitted.
        mode: The likeliest machine.
        states: Its states, which index the first and last axes of `mean` and `std`.
        letters: The label sets that occur in the env, which index their middle axis.
        mean: The transition matrix, as [working state, letter, next state].
        std: The standard deviation of each of its entries.
        step_rewards: What a step from each working state pays. Only their ratios are inferred.
    """

    def __init__(self, evidence: Evidence, components: Sequence[Component]) -> None:
        self._components = sorted(components, key=lambda component: -component.elbo)
        self._weights = softmax([component.elbo for component in self._components])
        self._horizon = max(SHORTEST_HORIZON, 3 * int(np.median(np.diff(evidence.steps.first))))
        sizes = (component.structure.size for component in self._components)
        self.sizes = dict(sorted(zip(sizes, self._weights.tolist(), strict=True)))
        self.letters = evidence.letters

        best = self._components[0]
        self.mode = self._machine(best.structure._replace(costs=_rounded_costs(best)))
        self.states = self.mode.states
        model = SoftModel(evidence, best.structure, best.who)
        shown = best.structure.flat_table()[0]
        self.mean, second = (_by_state(moment, model, shown) for moment in _moments(best))
        self.std = np.sqrt(np.maximum(second - self.mean**2, 0))
        bounds = _relative(best)[:, None] + np.outer(best.cost_spreads, [0, 1.96, -1.96])
        self.step_rewards = {
            name: Interval(*(-STEP * np.exp(bounds[stage])).tolist())
            for name, stage in zip(self.states, model.stage[shown], strict=False)
        }

    def _machine(self, structure: Structure) -> PRM:
        names = state_names(structure, self.letters)
        return as_machine(structure, self.letters, names, self._horizon)

    def _entry(self, state: str, labels: Iterable[str]) -> tuple[int, int]:
        check_choice("working state", state, self.states[: -len(TERMINAL)])
        letter = as_labels(labels)
        check_propositions(letter, frozenset().union(*self.letters))
        check_choice("label set", letter_name(letter), map(letter_name, self.letters))
        return self.states.index(state), self.letters.index(letter)

    def targets(self, state: str, labels: Iterable[str]) -> dict[str, float]:
        """The probability of each next state, the likeliest first."""
        row = self.mean[self._entry(state, labels)]
        return {self.states[to]: float(row[to]) for to in np.argsort(-row)}

    def uncertainty(self, state: str, labels: Iterable[str]) -> float:
        """The largest standard deviation in one row of the matrix: from 0, certain, to 0.5."""
        return float(self.std[self._entry(state, labels)].max())

    def open_questions(self, above: float = 0.2) -> list[tuple[str, Labels]]:
        """The states and label sets whose uncertainty is above a level, the most open first."""
        spread = self.std.max(axis=2)
        places = sorted(np.argwhere(spread > above).tolist(), key=lambda at: -spread[tuple(at)])
        return [(self.states[state], self.letters[letter]) for state, letter in places]

    def sample(self, seed: int | np.random.Generator) -> PRM:
        """A machine with its size, each entry's intended target and its costs drawn at random.

        Locks stay as they are in the mode for that size.
        """
        rng = np.random.default_rng(seed)
        drawn = self._components[rng.choice(len(self._weights), p=self._weights)]
        stages = len(drawn.structure.table)
        table = rng.multinomial(1, drawn.intended[:, : len(self.letters)]).argmax(axis=2)
        table[table >= stages] -= stages + 2
        costs = rng.lognormal(_relative(drawn), drawn.cost_spreads)
        return self._machine(drawn.structure._replace(table=table, costs=costs).tidied())


def letter_name(labels: Labels) -> str:
    """A label set in words."""
    return " and ".join(sorted(labels)) or "no label"


def _relative(component: Component) -> np.ndarray:
    """The mean log costs, without the factor common to all, which only says how noisy moves are."""
    start = np.log(component.structure.costs)
    shift = np.average(component.log_costs - start, weights=component.cost_spreads**-2)
    return component.log_costs - shift - start[0]


def _rounded_costs(component: Component) -> np.ndarray:
    found, fitted = component.structure.costs / component.structure.costs[0], _relative(component)
    same = np.abs(fitted - np.log(found)) < np.maximum(SAME_COST, 2 * component.cost_spreads)
    return np.array([float(f"{cost:.2g}") for cost in np.where(same, found, np.exp(fitted))])


def _moments(component: Component) -> list[np.ndarray]:
    """The mean and the mean square of each entry, a mixture of one Dirichlet for each target."""
    intended = component.intended
    is_mode = np.eye(intended.shape[2], dtype=bool)[intended.argmax(axis=2)]
    counts = np.where(
        is_mode[..., None],
        component.concentration[:, :, None],
        prior_concentration(len(intended)),
    )
    total = counts.sum(axis=3, keepdims=True)
    mean = counts / total
    return [
        np.einsum("sci,scit->sct", intended, part)
        for part in (mean, mean * (counts + 1) / (total + 1))
    ]


def shown_as(model: SoftModel, shown: np.ndarray) -> np.ndarray:
    """For each state of the automaton, its place among the mode's, which are `shown`.

    One that only unlikely edges lead to counts as the first shown state of the same stage.
    """
    place = (model.stage[:, None] == model.stage[shown]).argmax(axis=1)
    place[shown] = np.arange(len(shown))
    return np.append(place, [len(shown), len(shown) + 1])


def _by_state(by_stage: np.ndarray, model: SoftModel, shown: np.ndarray) -> np.ndarray:
    """Entries indexed as in `Component`, laid out over the mode's states."""
    entry, target = model.entry[shown], shown_as(model, shown)[model.target[shown]]
    matrix = np.zeros((*entry.shape[:2], len(shown) + 2))
    np.put_along_axis(matrix, target, by_stage.take(entry), axis=2)
    return matrix
