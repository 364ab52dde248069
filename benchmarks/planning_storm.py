"""Large slippery products, and their solution by `Planner` and by Storm."""

import time
from collections.abc import Callable
from functools import partial
from string import ascii_lowercase
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from benchmarks.timing import peak_megabytes, seconds
from prm_gym import PRM, Edge, Planner, PRMWrapper
from prm_gym.machine.labels import NO_LABELS
from prm_gym.planning.product import solving_order
from prm_gym.planning.solution import TOLERANCE

PLACES = ascii_lowercase[:8]
STORM_DEFAULT = 1e-6


class Case(NamedTuple):
    """A square map with a tenth of walls, and a machine that asks for one place after another.

    Attributes:
        back: The chance that a visit sends the machine to some earlier state, which makes cycles.
        endless: Whether the last state leads to the first, not to the episode's end.
    """

    side: int = 100
    states: int = 100
    back: float = 0.0
    endless: bool = False
    step_cost: float = 0.0
    gamma: float = 0.99
    slip: float = 0.2


CASES = {
    "chain": Case(),
    "cycles": Case(back=0.1, endless=True),
    "step_costs": Case(step_cost=0.01),
    "undiscounted": Case(step_cost=0.01, gamma=1),
}


def product(case: Case, seed: int = 0) -> PRMWrapper:
    """The case's env. Each visit pays 1, and one in ten has to be made again."""
    rng = np.random.default_rng(seed)
    cells = rng.choice([".", "X"], case.side**2, p=[0.9, 0.1])
    cells[rng.choice(len(cells), 1 + len(PLACES), replace=False)] = ["A", *PLACES]
    layout = "\n".join(map("".join, cells.reshape(case.side, -1)))
    edges = []
    for state in range(case.states):
        here, place = str(state), str(rng.choice(list(PLACES)))
        onward = str((state + 1) % case.states if case.endless else state + 1)
        edges += [Edge(here, place, onward, 1, 0.9 - case.back), Edge(here, place, here, 0, 0.1)]
        if case.back:
            edges.append(Edge(here, place, str(rng.integers(state + 1)), 0, case.back))
        if case.step_cost:
            edges.append(Edge(here, "true", here, -case.step_cost))
    last = [] if case.endless else [str(case.states)]
    machine = PRM(edges, "0", terminal=last, accepting=last)
    return PRMWrapper(gym.make("LabelGrid-v0", layout=layout, slip=case.slip), machine)


def _quickest(solve: Callable[[], Any]) -> tuple[Any, float]:
    """The answer and the best of three times; of fewer, where they are long."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        began = time.process_time()
        answer = solve()
        times.append(time.process_time() - began)
    return answer, min(times)


def planner_run(case: Case) -> dict[str, float]:
    """The optimum, seconds to it and then to the policy, and the process's peak megabytes."""
    warm = product(case._replace(side=5, states=2))  # Loads the compiled code.
    Planner(warm, case.gamma).predict(warm.reset(seed=0)[0])
    env = product(case)

    def solved() -> Planner:
        env.machine.tables.dense([NO_LABELS])  # Drops the tables that the last round left.
        solving_order.cache_clear()
        (planner := Planner(env, case.gamma)).optimum()
        return planner

    planner, taken = _quickest(solved)
    return {
        "optimum": planner.optimum(),
        "seconds": taken,
        "policy_seconds": seconds(lambda: planner.predict(env.reset(seed=0)[0])),
        "megabytes": peak_megabytes(),
    }


def flat_product(env: PRMWrapper, gamma: float):
    """The reachable product as a Storm MDP, and its start. Discounting is a chance to stop."""
    import stormpy
    from scipy import sparse

    model, machine = env.unwrapped.model, env.machine
    tables = machine.tables.dense(model.letters)
    _, actions, outcomes = model.probability.shape
    reached = Planner(env, gamma).solution().reachable()
    end = int(reached.sum())
    number = np.where(reached, np.cumsum(reached).reshape(reached.shape) - 1, end)
    f, s = np.nonzero(reached)

    # One entry for each (state, action, outcome of the world, move of the machine).
    branch = tables.branch[f[:, None, None], model.letter[s]].ravel()
    counts = np.diff(tables.first)[branch]
    outcome = np.repeat(np.arange(len(branch)), counts)
    move = tables.first[branch][outcome] + np.arange(len(outcome))
    move -= (np.cumsum(counts) - counts)[outcome]
    p = model.probability[s].ravel()[outcome] * tables.probability[move]
    row, column = (
        outcome // outcomes,
        number[tables.target[move], model.next_state[s].ravel()[outcome]],
    )

    choices = end * actions + 1
    stops = np.append(np.full(choices - 1, 1 - gamma), 1.0)
    entries = (
        np.append(gamma * p, stops),
        (
            np.append(row, np.arange(choices)),
            np.append(column, np.full(choices, end)),
        ),
    )
    matrix = sparse.csr_array(entries)
    matrix.eliminate_zeros()
    matrix = matrix.tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder[float](
        choices, end + 1, matrix.nnz, has_custom_row_grouping=True, row_groups=end + 1
    )
    groups = list(range(0, choices, actions))
    builder.add_next_values(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), groups)

    start = int(number[machine.tables.initial, model.start.argmax()])
    labels = stormpy.models.StateLabeling(end + 1)
    for name, state in ("init", start), ("end", end):
        labels.add_label(name)
        labels.add_label_to_state(name, state)
    paid = np.bincount(row, p * tables.reward[move], choices)
    # Without discount, Storm takes only least costs: a greatest return would be infinite to it.
    rewards = stormpy.models.SparseRewardModel[float](
        None, (-paid if gamma == 1 else paid).tolist()
    )
    parts = stormpy.models.SparseModelComponents[float](builder.build(), labels, {"": rewards})
    return stormpy.models.SparseMdp[float](parts), start


def storm_runs(case: Case, precisions=(TOLERANCE, STORM_DEFAULT)) -> list[dict[str, float]]:
    """Storm's optimum and the seconds of its solve, at each relative precision."""
    import stormpy

    mdp, start = flat_product(product(case), case.gamma)
    sign, direction = (-1, "min") if case.gamma == 1 else (1, "max")
    (question,) = stormpy.parse_properties(f'R{direction}=? [ F "end" ]')
    runs = []
    for precision in precisions:
        settings = stormpy.Environment()
        settings.solver().min_max().precision = stormpy.Rational(precision)
        answers, taken = _quickest(
            partial(stormpy.model_checking, mdp, question, environment=settings)
        )
        runs.append({"optimum": sign * answers.get_value(start), "seconds": taken})
    return runs
