from itertools import product

import numpy as np
import pytest

from benchmarks.learning_judge import fault_on_letters
from benchmarks.learning_worlds import LetterEnv, open_coin, switching_coin
from prm_gym import Traces, learn_machine
from prm_gym.learning.audit import LEVEL, audit
from prm_gym.learning.hidden_coin import _coin_fit, _expect
from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.statistics import Counts


def audited(chance, seed=0, episodes=150):
    """Audit the one-state machine on tosses whose `chance(episode, steps so far)` may vary."""
    rng, traces = np.random.default_rng(seed), []
    for episode in range(episodes):
        traces.append(steps := [])
        for name in rng.choice(["toss", "toss", "rest"], 10).tolist():
            steps.append(({name}, name == "toss" and rng.random() < chance(episode, steps), False))
    return audit(Counts.of(Hypothesis.trivial(), Traces.from_episodes(traces)))


@pytest.mark.parametrize(
    ("chance", "clue"),
    [
        (lambda episode, _: 0.3 + episode / 400, "the time since the run began"),
        (
            lambda _, steps: 0.3 + 0.4 * any("rest" in step[0] for step in steps),
            "whether rest came",
        ),
        (lambda _, steps: 0.3 + 0.4 * bool(steps and steps[-1][1]), "random outcome"),
    ],
)
def test_it_names_what_the_outcomes_depend_on(chance, clue):
    verdict = audited(chance)
    assert not verdict.passed and clue in verdict.clue


@pytest.mark.parametrize("p", [0.02, 0.5])
def test_true_chance_has_honest_p_values(p):
    p_values = np.array([audited(lambda *_: p, seed, 40).p_value for seed in range(50)])
    assert p_values.min() > LEVEL and np.mean(p_values < 0.1) <= 0.16


@pytest.mark.parametrize("stay", [0.7, 0.9])
def test_a_switching_coin_never_converges(stay):
    result = learn_machine(LetterEnv(switching_coin("a", 0.9, stay), ["a", "b"]), seed=0)
    assert (result.converged, result.stopped, result.audit.passed) == (False, "audit", False)
    assert "The audit failed" in str(result)


def test_a_coin_that_rewards_do_pin_down_is_learnt():
    result = learn_machine(LetterEnv(open_coin(), ["a", "b"]), seed=0)
    assert result.converged
    assert fault_on_letters(open_coin(), result.machine, ["a", "b"]) is None


def test_the_expected_counts_are_those_of_summing_over_all_paths():
    outcomes, first = np.array([0, 1, 1, 0, 1, 0]), np.array([1, 0, 0, 0, 1, 0], dtype=bool)
    shown = np.array([[0.8, 0.2], [0.3, 0.7]])
    moved = np.array([[0.9, 0.1], [0.25, 0.75], [0.4, 0.6]])
    shows, moves, total = np.zeros((2, 2)), np.zeros((3, 2)), 0
    for sides in product([0, 1], repeat=6):
        origins = np.where(first, 2, np.roll(sides, 1))
        total += (weight := np.prod(moved[origins, sides] * shown[sides, outcomes]))
        np.add.at(shows, (sides, outcomes), weight)
        np.add.at(moves, (origins, sides), weight)
    found = np.zeros((2, 2)), np.zeros((3, 2))
    fit = _expect(outcomes, first, shown, moved, np.zeros((6, 2)), *found)
    assert fit == pytest.approx(np.log(total))
    assert found[0] == pytest.approx(shows / total) and found[1] == pytest.approx(moves / total)
    assert _coin_fit(np.zeros(2, dtype=int), outcomes, first, outcomes > 0) > fit
