import gymnasium as gym
import pytest

from benchmarks.learning_judge import fault, fault_on_letters
from benchmarks.learning_worlds import LetterEnv
from prm_gym import PRM, Edge, LStar, PRMGymError, WordQuery, learn_machine

QUICK = LStar(n_stop=100)


def corridor(task):
    return gym.make("LabelGrid-v0", layout="a.A.b", task=task, max_episode_steps=60)


def gamble(source, letter, p, lost="end"):
    return [Edge(source, letter, "end", 1, p), Edge(source, letter, lost, 0, 1 - p)]


def machine(*edges):
    return PRM(edges, "s0", ["end"])


FETCH = machine(Edge("s0", "a", "s1"), *gamble("s1", "b", 0.9))
RETRY = machine(
    Edge("s0", "a", "s1"),
    *gamble("s1", "b", 0.7, lost="back"),
    Edge("back", "a", "last"),
    Edge("last", "b", "end", 0.5),
)
COUNT = machine(
    Edge("s0", "a", "s1"), Edge("s1", "a", "s2"), Edge("s2", "a", "s3"), Edge("s3", "b", "end", 1)
)
ODDS = machine(Edge("s0", "a", "s1"), *gamble("s0", "b", 0.3), *gamble("s1", "b", 0.6))
CLOCK = machine(
    Edge("s0", "a", "hot"),
    Edge("s0", "b", "end"),
    Edge("hot", "b", "end", 1),
    Edge("hot", "not a", "warm"),
    Edge("warm", "b", "end", 1),
    Edge("warm", "a", "hot"),
    Edge("warm", "true", "s0"),
)


@pytest.mark.parametrize("teacher", ["q-learning", "planning"])
def test_it_learns_the_papers_office(teacher):
    env = gym.make("ProbOffice-v0")
    result = learn_machine(env, QUICK, teacher, seed=0)
    assert result.converged
    assert fault(env, result.machine) is None


@pytest.mark.parametrize("task", [RETRY, COUNT, ODDS], ids=["retry", "count", "odds"])
def test_states_that_show_in_rewards_in_long_words_or_in_odds_alone(task):
    result = learn_machine(corridor(task), QUICK, "q-learning", seed=0)
    assert result.converged
    assert fault(corridor(task), result.machine) is None


def test_the_papers_alpha():
    result = learn_machine(corridor(FETCH), LStar(n_stop=100, alpha="paper"), seed=0)
    assert result.converged
    assert fault(corridor(FETCH), result.machine) is None


def test_unlabelled_steps_become_letters_where_they_count_and_can_be_chosen():
    letters = [set(), {"a"}, {"b"}]
    result = learn_machine(LetterEnv(CLOCK, letters), QUICK, "q-learning", seed=0)
    assert result.converged
    assert fault_on_letters(CLOCK, result.machine, letters) is None


def test_a_clock_that_it_cannot_learn_is_not_passed_off():
    env = gym.make("LabelGrid-v0", layout="A.a.b", task=CLOCK, max_episode_steps=60)
    result = learn_machine(env, QUICK, "q-learning", seed=0)
    assert fault(env, result.machine) is not None
    assert result.stopped in ("audit", "unsure")


class StopsAtB:
    """A teacher for `LetterEnv` that never takes a step after a `b`."""

    def start(self, recorder, rng):
        self.env = recorder.env
        self.answer(WordQuery([{name}]) for name in "ab")

    def answer(self, queries):
        for query in queries:
            self.env.reset()
            while not query.over:
                _, reward, *ended, info = self.env.step(int(query.wanted == {"b"}))
                query.observe(info["labels"], reward, *ended)
                query.over |= info["labels"] == {"b"}
        self.env.finish()


def test_a_row_that_the_teacher_leaves_empty_is_not_taken_for_a_match():
    result = learn_machine(LetterEnv(RETRY, [{"a"}, {"b"}]), QUICK, StopsAtB(), seed=0)
    assert result.stopped == "unsure"
    assert "never took a step after [['b']]" in result.reason


def test_the_budget_and_the_seed_hold():
    first, again = (learn_machine(corridor(RETRY), "lstar", seed=3, max_steps=3_000) for _ in "12")
    assert (first.stopped, first.steps) == ("budget", 3_000)
    assert first.machine == again.machine


@pytest.mark.parametrize(
    "options", [{"n_check": 0}, {"n_query": 1.5}, {"n_stop": None}, {"alpha": 1}, {"alpha": "x"}]
)
def test_bad_settings(options):
    with pytest.raises(PRMGymError, match=next(iter(options))):
        LStar(**options)
