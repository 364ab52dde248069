"""The compiled search, against plain versions of what it computes."""

from collections import Counter

import numpy as np
import pytest
from scipy import special

from benchmarks.learning_judge import fault_on_letters
from benchmarks.learning_worlds import LetterEnv, random_machine, random_task
from prm_gym import PRM, Edge, Traces
from prm_gym.learning.estimate import estimate
from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.merge import polishing
from prm_gym.learning.merge.fitting import Fit
from prm_gym.learning.merge.red_blue import merged
from prm_gym.learning.merge.score import SURE, Alphabet, parse
from prm_gym.learning.merge.tree import prefix_tree
from prm_gym.learning.statistics import Counts


def walks(machine, letters, episodes, length=8):
    env, rng, traces = LetterEnv(machine, letters), np.random.default_rng(0), []
    env.reset(seed=0)
    for _ in range(episodes):
        env.reset()
        traces.append(steps := [])
        for action in rng.integers(len(letters), size=length).tolist():
            _, reward, ended, _, info = env.step(action)
            steps.append((info["labels"], reward, ended))
            if ended:
                break
    return Traces.from_episodes(traces)


@pytest.fixture(scope="module")
def small():
    traces = walks(random_machine(3, seed=1, letters="abc"), "abc", episodes=12)
    table = np.random.default_rng(0).integers(3, size=(3, len(traces.symbols)), dtype=np.int32)
    return traces, prefix_tree(traces), Alphabet.of(traces), table


def test_the_tree_counts_every_prefix(small):
    traces, tree, *_ = small
    words = [()]
    for node in range(1, len(tree.parent)):
        words.append((*words[tree.parent[node]], traces.symbols[tree.symbol[node]]))
    prefixes = Counter(tuple(episode[:n]) for episode in traces for n in range(len(episode) + 1))
    assert dict(zip(words, tree.weight, strict=True)) == prefixes
    for node, word in enumerate(words):
        below = [other for other, longer in enumerate(words) if longer[: len(word)] == word]
        assert below == list(range(node, tree.end[node]))


def test_the_fit_is_the_marginal_likelihood(small):
    traces, tree, alphabet, table = small
    counts = np.zeros(table.shape)
    for episode in traces:
        state = 0
        for symbol in map(traces.symbols.index, episode):
            counts[state, symbol] += 1
            state = table[state, symbol]
    expected = 0
    for row in counts:
        for letter in set(traces.letter_of):
            if (seen := row[traces.letter_of == letter]).any():
                rising = special.poch(0.5, seen).prod() / special.poch(len(seen) / 2, seen.sum())
                sure = (np.count_nonzero(seen) == 1) / len(seen)
                expected += np.log(SURE * sure + (1 - SURE) * rising)
    assert parse(table, tree, alphabet).fits.sum() == pytest.approx(expected)


def test_weighing_a_change_gives_what_scoring_it_in_full_does(small):
    _, tree, alphabet, table = small
    before = parse(table, tree, alphabet)
    changes = np.concatenate(
        [polishing._simplifications(before, alphabet), polishing.splits(before, alphabet)]
    )
    gains = polishing.weighed(before, changes, tree, alphabet).sum(axis=1)
    weighed = np.isfinite(gains)
    assert set(changes[weighed, 0]) == {0, 1, 2, 3}
    for change, gain in zip(changes[weighed], gains[weighed], strict=True):
        changed = np.concatenate([table, table[:1]])
        polishing._apply(changed, before.counts, change)
        assert parse(changed, tree, alphabet).score - before.score == pytest.approx(gain)


def test_merging_alone_finds_a_sure_machine():
    every_third = PRM([Edge("0", "a", "1"), Edge("1", "a", "2"), Edge("2", "a", "0", 1)], "0")
    traces = walks(every_third, "ab", episodes=300)
    table = merged(prefix_tree(traces), Alphabet.of(traces), max_states=50)
    learnt = estimate(Counts.of(Hypothesis(table), traces)).machine
    assert fault_on_letters(every_third, learnt, "ab") is None


@pytest.mark.parametrize("family", ["deadline", "count"])
def test_counters_are_found_in_plain_walks(family):
    task = random_task(0, family)
    letters = [*({name} for name in sorted(task.propositions - {"h"})), *[set()] * 6]
    traces = walks(task, letters, episodes=2_500, length=30)
    learnt = estimate(Counts.of(Fit(traces).hypothesis, traces)).machine
    assert fault_on_letters(task, learnt, letters, tolerance=0.1) is None
