"""The observation table on traces made by hand, and the test that it rests on."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from prm_gym import Traces
from prm_gym.learning.hypothesis import UNKNOWN
from prm_gym.learning.lstar.hoeffding import Bounds
from prm_gym.learning.lstar.table import ObservationTable
from prm_gym.learning.lstar.words import Alphabet, Word

A, IDLE, PAID = ({"a"}, 0, False), (set(), 0, False), ({"a"}, 1, False)
samples = st.integers(1, 400).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@given(samples, samples, st.sampled_from([0.1, 0.01, 1e-9]))
def test_the_test_is_the_papers(one, other, alpha):
    (hits, n), (other_hits, m) = one, other
    bound = math.sqrt(math.log(2 / alpha) / 2) * (n**-0.5 + m**-0.5)
    first, second = (
        Bounds.of(np.array([hits]), n, alpha),
        Bounds.of(np.array([other_hits]), m, alpha),
    )
    assert first.apart(second)[0] == (abs(hits / n - other_hits / m) > bound)


def test_an_empty_cell_differs_from_nothing():
    assert not Bounds.of(np.array([0]), 0, 0.01).apart(Bounds.of(np.array([999]), 999, 0.01))[0]


def table_of(episodes, histories, experiments=()):
    """Symbol 0 is the first step of the first episode, and so on."""
    alphabet = Alphabet(Traces.from_episodes(episodes), keeps_idle=False)
    return ObservationTable(alphabet, histories, list(experiments), alpha=0.01)


def test_a_row_unlike_all_others_leaves_it_unclosed():
    episodes = [[A, PAID, A]] * 20
    assert table_of(episodes, [()]).unclosed() == (0,)
    closed = table_of(episodes, [(), (0,)])
    assert closed.unclosed() is None
    assert closed.hypothesis(n_check=20).successors.tolist() == [[1, UNKNOWN], [UNKNOWN, 0]]


def test_thin_data_lead_to_the_failure_state():
    table = table_of([[A, PAID, A]] * 20, [(), (0,)])
    assert table.hypothesis(n_check=21).successors[1, 1] == UNKNOWN


def test_too_few_samples_tell_nothing_apart():
    assert table_of([[A, PAID, A]] * 5, [()]).unclosed() is None


def test_an_inconsistency_gives_the_experiment_that_mends_it():
    episodes, histories = [[A, A, PAID] * 2] * 20, [(), (0,), (0, 0)]
    table = table_of(episodes, histories)
    assert table.classes == [[(), (0,)], [(0, 0)]]
    assert table.inconsistency() == Word((0,), letter=1)
    mended = table_of(episodes, histories, [table.inconsistency()])
    assert (len(mended.classes), mended.inconsistency(), mended.unclosed()) == (3, None, None)


def test_the_best_known_history_represents_its_class():
    b, paid_b = ({"b"}, 0, False), ({"b"}, 1, False)
    episodes = [[A, b, paid_b]] + [[b, paid_b]] * 30 + [[A, paid_b]] * 50
    table = table_of(episodes, [(), (1,), (0,)])
    assert table.classes == [[()], [(0,), (1,)]]
    assert table.representatives == [(), (0,)]


def test_unlabelled_steps_are_left_out_of_histories():
    table = table_of([[A, IDLE, IDLE, PAID]] * 10 + [[IDLE, A, PAID]] * 10, [(), (0,)])
    assert table.frequencies.samples(Word((0,), letter=1)) == 20
