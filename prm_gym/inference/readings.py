"""Each demonstration as the inferred rules see it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from prm_gym.inference.evidence import Evidence
from prm_gym.inference.posterior import letter_name, shown_as
from prm_gym.inference.variational import Component, SoftModel
from prm_gym.machine.labels import Labels
from prm_gym.machine.prm import PRM


@dataclass(frozen=True)
class Reading:
    """One demonstration, decoded.

    Attributes:
        labels: Those of each step.
        states: The likeliest automaton state at each observation, given the whole episode.
        log_likelihood: Of its actions and its end, in nats.
        oddity: What is odd about it under the inferred machine, or "" if nothing is.
    """

    labels: tuple[Labels, ...]
    states: tuple[str, ...]
    log_likelihood: float
    oddity: str

    @property
    def per_step(self) -> float:
        """The log likelihood of an average step, by which episodes of any length compare."""
        return self.log_likelihood / len(self.labels)

    @property
    def story(self) -> str:
        """Its states in turn, each with the step that leads to it."""
        moves = enumerate(pairwise(self.states))
        changes = (f"{new} at step {step}" for step, (old, new) in moves if new != old)
        return ", ".join([self.states[0], *changes])


def read_all(evidence: Evidence, component: Component, machine: PRM) -> list[Reading]:
    """Decode every demonstration with the component's mean matrix and median costs."""
    # Each is judged on its own, whatever the others repeat.
    steps = evidence.steps._replace(habit=np.zeros_like(evidence.steps.habit))
    model = SoftModel(evidence._replace(steps=steps), component.structure, component.who)
    matrix = component.concentration / component.concentration.sum(axis=2, keepdims=True)
    smoothed = model.smooth(matrix, np.exp(component.log_costs), np.arange(evidence.demos))
    place = shown_as(model, component.structure.flat_table()[0])
    readings = []
    for demo in range(evidence.demos):
        span = evidence.span(demo)
        labels = tuple(evidence.letters[letter] for letter in steps.letter[span])
        states = [0, *place[smoothed.states[span].argmax(axis=1)]]
        oddity = _breach(machine, labels, evidence.slippery)
        if smoothed.meant[demo] < 0.5:
            oddity = "its moves look random"
        names = tuple(machine.states[state] for state in states)
        readings.append(Reading(labels, names, float(smoothed.log_likelihood[demo]), oddity))
    return readings


def _breach(machine: PRM, labels: tuple[Labels, ...], slippery: bool) -> str:
    run = machine.sample(labels, seed=0)
    step, state = len(run) - 1, run[-1][0]
    if state not in machine.terminal:
        return f"it stops in {state}, with the task unfinished"
    if state in machine.accepting:
        return f"it goes on after succeeding at step {step}" if len(run) < len(labels) else ""
    if slippery and len(run) == len(labels):
        return ""  # Even the best policy slips into the trap now and then.
    return f"it breaks the rules at step {step}, on {letter_name(labels[step])}"
