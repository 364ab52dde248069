import numpy as np
import pytest
from scipy import stats

from prm_gym import Traces
from prm_gym.learning.hypothesis import UNKNOWN, Hypothesis
from prm_gym.learning.statistics import RISK, Counts, interval

A, B = ({"a"}, 0, False), ({"b"}, 0, False)


@pytest.mark.parametrize(("count", "total"), [(0, 5), (1, 1), (3, 10), (900, 1000)])
def test_intervals_are_scipys(count, total):
    expected = stats.binomtest(count, total).proportion_ci(method="wilson")
    assert interval(count, total) == pytest.approx(tuple(expected))


def test_counts_follow_the_hypothesis_and_stop_where_it_is_unknown():
    hypothesis = Hypothesis(np.array([[1, 0], [1, UNKNOWN]], dtype=np.int32))
    counts = Counts.of(hypothesis, Traces.from_episodes([[A, A, B, A], [B]]))
    assert counts.outcomes.tolist() == [[1, 1], [1, 1]]
    assert counts.states().tolist() == [0, 1, 1, UNKNOWN, 0]


def needed(paid, total):
    episodes = [[({"a"}, toss < paid, True)] for toss in range(total)]
    counts = Counts.of(Hypothesis.trivial(), Traces.from_episodes(episodes))
    return counts.samples_needed(0.05)[0, 1]


@pytest.mark.parametrize("paid", [5, 20, 50, 90])
def test_the_samples_needed_keep_a_probability_within_the_tolerance(paid):
    n, p = needed(paid, 100), paid / 100
    missed = 1 - np.diff(stats.binom.cdf([n * (p - 0.05), n * (p + 0.05)], n, p))[0]
    assert RISK / 100 < missed < RISK


def test_a_sure_edge_gets_enough_to_show_an_outcome_as_rare_as_the_tolerance():
    assert 0.95 ** needed(10, 10) <= 0.05 < 0.95 ** (needed(10, 10) - 1)
