"""What inference returns."""

import csv
from collections.abc import Sequence

from prm_gym.errors import printable
from prm_gym.files import PathLike, replacing
from prm_gym.inference.evidence import Evidence
from prm_gym.inference.posterior import Posterior, letter_name
from prm_gym.inference.readings import read_all
from prm_gym.inference.rules import TERMINAL
from prm_gym.inference.variational import Component
from prm_gym.machine.matrix import matrix_figure, save_figure

MOST_LISTED = 8
ONE_ROUTE = "There is only one route among them, which many rules explain: vary the start."


class Inference:
    """Inferred rules, how sure they are, and how each demonstration fits them.

    Attributes:
        machine: The posterior's mode, an ordinary `PRM`.
        posterior: The distribution over sizes, transitions and rewards.
        demos: A `Reading` of each demonstration: its decoded states and likelihood.
        elbo: For each number of working states fitted, the ELBO at each step of its optimisation.
    """

    def __init__(self, evidence: Evidence, components: Sequence[Component]) -> None:
        ranked = sorted(components, key=lambda component: -component.elbo)
        self.posterior = Posterior(evidence, ranked)
        self.machine = self.posterior.mode
        self.demos = read_all(evidence, ranked[0], self.machine)
        self.elbo = {component.structure.size: component.trace for component in ranked}
        self._one_route = evidence.routes == 1

    @property
    def odd(self) -> list[int]:
        """The demonstrations that the rules do not explain, the least likely first."""
        numbers = (number for number, demo in enumerate(self.demos) if demo.oddity)
        return sorted(numbers, key=lambda number: self.demos[number].per_step)

    def plot_matrix(self, path: PathLike) -> None:
        """Draw the posterior mean of the transition matrix, as `.png`, `.svg` or `.pdf`."""
        known = self.posterior
        save_figure(matrix_figure(known.mean, known.states, known.letters, TERMINAL), path)

    def plot_elbo(self, path: PathLike) -> None:
        """Draw the ELBO as it was optimised, for each number of states."""
        from prm_gym.inference.plots import elbo_figure

        save_figure(elbo_figure(self.elbo, self.posterior.sizes), path)

    def save_decoded(self, path: PathLike) -> None:
        """Write a CSV with each demonstration's likelihood, and the steps that change its state."""
        with replacing(path) as scratch, open(scratch, "w", encoding="utf-8", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["episode", "steps", "log_likelihood", "per_step", "oddity", "states"])
            for number, demo in enumerate(self.demos):
                scores = f"{demo.log_likelihood:.3f}", f"{demo.per_step:.3f}"
                rows.writerow([number, len(demo.labels), *scores, demo.oddity, demo.story])

    def __repr__(self) -> str:
        return f"<Inference from {len(self.demos)} demonstrations: {self.machine!r}>"

    def __str__(self) -> str:
        sizes = sorted(self.posterior.sizes.items(), key=lambda size: -size[1])
        questions = [self._question(*place) for place in self.posterior.open_questions()]
        odd = [f"episode {number}: {self.demos[number].oddity}" for number in self.odd]
        lines = [
            "Working states: " + ", ".join(f"{size} ({p:.1%})" for size, p in sizes),
            *_listed("Left open by the demonstrations:", questions),
            f"The rules explain {len(self.demos) - len(odd)} of {len(self.demos)} demonstrations.",
            *_listed("The others:", odd),
            *[ONE_ROUTE] * self._one_route,
        ]
        return "\n".join([str(self.machine), "", *map(printable, lines)])

    def _question(self, state: str, labels: frozenset[str]) -> str:
        likeliest = list(self.posterior.targets(state, labels).items())[:2]
        options = (f"{'stay' if to == state else to} {p:.0%}" for to, p in likeliest)
        return f"in {state}, on {letter_name(labels)}: {', '.join(options)}"


def _listed(title: str, items: list[str]) -> list[str]:
    more = [f"and {len(items) - MOST_LISTED} more"] if len(items) > MOST_LISTED else []
    return [title, *(f"  {item}" for item in items[:MOST_LISTED] + more)] if items else []
