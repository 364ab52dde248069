"""`learn_machine` from end to end. The judge searches every history, and shares no code with it."""

import gymnasium as gym
import numpy as np
import pytest

from benchmarks import learning_gymnasium
from benchmarks.learning_judge import fault, fault_on_letters
from benchmarks.learning_worlds import OFFICE_TASKS, LetterEnv, random_grid, random_machine
from prm_gym import (
    PRM,
    ContinuousRewardError,
    Edge,
    LabelError,
    Merge,
    PRMGymError,
    PRMWrapper,
    Traces,
    learn_machine,
)

A_THEN_B = PRM(
    [Edge("s", "a", "t"), Edge("t", "b", "end", 1, 0.7), Edge("t", "b", "end", 0, 0.3)],
    "s",
    ["end"],
)
QUICK = Merge(patience=100)


def office(**options):
    return gym.make("ProbOffice-v0", **options)


def corridor(task=A_THEN_B, layout="a.A.b", **options):
    return gym.make("LabelGrid-v0", layout=layout, task=task, **options)


class Watched(gym.Wrapper):
    """Counts the steps of all its copies, and can press Ctrl-C."""

    def __init__(self, env, interrupt_at=None):
        super().__init__(env)
        self.interrupt_at, Watched.steps = interrupt_at, 0

    def step(self, action):
        Watched.steps += 1
        if Watched.steps == self.interrupt_at:
            raise KeyboardInterrupt
        return self.env.step(action)


@pytest.mark.parametrize("task", OFFICE_TASKS)
def test_each_office_task(task):
    result = learn_machine(env := office(task=task), seed=0)
    assert result.converged
    assert fault(env, result.machine) is None


def test_slippery_moves_from_random_starts():
    result = learn_machine(env := office(slip=0.1, random_start=True), seed=0)
    assert result.converged
    assert fault(env, result.machine) is None


@pytest.mark.parametrize("family", ["count", "setback", "hidden_flaw"])
def test_random_maps(family):
    result = learn_machine(env := random_grid(0, family=family), QUICK, seed=0)
    assert result.converged
    assert fault(env, result.machine) is None


def test_a_letter_off_the_way_that_only_shifts_a_later_chance():
    edges = [Edge("s", "c", "charm"), Edge("s", "a", "t"), Edge("charm", "a", "lucky")]
    edges.append(Edge("t", "c", "lucky"))
    for state, p in ("t", 0.7), ("lucky", 0.9):
        edges += [Edge(state, "b", "end", 1, p), Edge(state, "b", "end", 0, 1 - p)]
    env = corridor(PRM(edges, "s", ["end"]), "c..A.a.b\n.d.e.f..")
    result = learn_machine(env, QUICK, seed=0)
    assert result.converged
    assert fault(env, result.machine) is None


def test_a_task_that_never_ends_in_an_env_without_a_time_limit():
    env = LetterEnv(random_machine(6, seed=0), [{name} for name in "abcde"])
    result = learn_machine(env, seed=0)
    assert result.converged and not result.machine.terminal
    assert fault_on_letters(env.task, result.machine, env.letters) is None


def test_several_propositions_at_once_get_short_guards():
    task = PRM([Edge("s", "a and not b", "t"), Edge("t", "a and b", "end", 1)], "s", ["end"])
    env = LetterEnv(task, [set(), {"a"}, {"b"}, {"a", "b"}, {"a", "c"}, {"a", "b", "c"}])
    result = learn_machine(env, QUICK, seed=0)
    assert result.converged
    assert [edge.when for edge in result.machine.edges] == ["a and not b", "a and b"]
    assert fault_on_letters(task, result.machine, env.letters) is None


def test_a_time_limit_is_not_an_ending_of_the_task():
    result = learn_machine(env := corridor(max_episode_steps=7), QUICK, seed=0)
    assert sum(len(episode) == 7 and not episode[-1].terminated for episode in result.traces) > 50
    assert result.converged
    assert fault(env, result.machine) is None


def test_float32_rewards_are_the_rewards_meant():
    task = PRM([Edge("s", "a", "t", 0.1), Edge("t", "b", "end", 0.3)], "s", ["end"])
    env = gym.wrappers.TransformReward(corridor(task), np.float32)
    assert [edge.reward for edge in learn_machine(env, QUICK, seed=0).machine.edges] == [0.1, 0.3]


def test_what_cannot_be_reached_is_reported():
    # Only `a` leads to `b`, and `c` is walled in.
    task = PRM([Edge("s", "a", "t", 0.5), Edge("t", "b", "end", 1)], "s", ["end"])
    result = learn_machine(env := corridor(task, "A.a.b#c"), QUICK, seed=0)
    assert result.converged
    assert fault(env, result.machine) is None
    assert result.unknown == [("q0", frozenset("b"))]
    assert result.machine.outcomes("q0", {"b"}) == ((1, "q0", 0),)
    assert result.unseen == ("c",)
    assert "Never seen in q0: {b}\nNever seen at all: c" in str(result)


def noisy(env):
    rng = np.random.default_rng(0)
    return gym.wrappers.TransformReward(env, lambda reward: reward + rng.normal(0, 0.05))


def test_continuous_rewards_are_refused_early_and_can_be_binned():
    with pytest.raises(ContinuousRewardError, match="bins="):
        learn_machine(Watched(noisy(office())), seed=0)
    assert Watched.steps < 300
    for bins in (1, [0, 1]):
        result = learn_machine(noisy(corridor()), QUICK, seed=0, bins=bins)
        assert fault(corridor(), result.machine) is None


@pytest.mark.parametrize(
    "make", [lambda: learning_gymnasium.frozen_lake(slippery=False), learning_gymnasium.taxi]
)
def test_gymnasium_envs_under_a_hidden_machine(make):
    trial = make()
    result = learn_machine(trial.env, seed=0)
    assert result.converged
    assert trial.fault(result.machine) is None


def test_key_then_door_then_goal_from_a_partial_view():
    trial = learning_gymnasium.door_key(episodes=10)
    result = learn_machine(trial.env, seed=0, max_steps=12_000)
    assert [edge.reward for edge in result.machine.edges] == [0.25, 0.25, 0.5]
    assert trial.fault(result.machine) is None


def test_an_observation_that_shows_the_outcome_does_not_hide_it():
    result = learn_machine(PRMWrapper(corridor(task := retrying())), QUICK, seed=0)
    assert result.converged and not result.own_endings
    assert fault(corridor(task), result.machine) is None


def retrying():
    edges = [Edge("s", "a", "t"), Edge("t", "b", "end", 1, 0.7), Edge("t", "b", "s", 0, 0.3)]
    return PRM(edges, "s", ["end"])


def test_the_evidence_is_what_the_traces_hold():
    result = learn_machine(corridor(), QUICK, seed=0)
    endings = [episode[-1].reward for episode in result.traces if episode[-1].terminated]
    (paid,) = (entry for entry in result.evidence if entry.edge.reward)
    assert (paid.taken, paid.total) == (sum(endings), len(endings))
    assert paid.edge.p == pytest.approx(np.mean(endings))
    assert paid.interval[0] < 0.7 < paid.interval[1]
    assert [entry.edge for entry in result.evidence] == list(result.machine.edges)
    assert sum(result.visits.values()) == sum(map(len, result.traces)) == result.steps


def test_a_finer_tolerance_finds_a_rare_outcome():
    task = PRM([Edge("s", "a", "end", 1, 0.99), Edge("s", "a", "end", 0, 0.01)], "s", ["end"])
    result = learn_machine(LetterEnv(task, ["a"]), Merge(patience=0), seed=0, tolerance=0.004)
    assert fault_on_letters(task, result.machine, ["a"], tolerance=0.004) is None


def test_a_seed_repeats_the_run():
    one, same, other = (learn_machine(corridor(slip=0.1), QUICK, seed=seed) for seed in (1, 1, 2))
    assert (one.machine, one.steps) == (same.machine, same.steps)
    assert one.machine != other.machine


@pytest.mark.parametrize("budget", [1, 40, 700])
def test_the_budget_bounds_all_steps(budget):
    result = learn_machine(Watched(corridor()), seed=0, max_steps=budget)
    assert result.steps == Watched.steps == budget
    assert (result.converged, result.stopped) == (False, "budget")
    assert str(result).count("Not converged") == 1


def test_ctrl_c_returns_what_is_known_and_a_run_goes_on_from_it(tmp_path):
    first = learn_machine(Watched(corridor(), interrupt_at=3_000), seed=0)
    assert (first.converged, first.stopped) == (False, "interrupted")
    assert first.machine.states == ("q0", "q1", "end")
    first.traces.save(tmp_path / "traces.csv")
    second = learn_machine(corridor(), QUICK, seed=0, traces=tmp_path / "traces.csv")
    assert second.converged
    assert list(second.traces)[: len(first.traces)] == list(first.traces)
    assert len(second.traces.steps) == len(first.traces.steps) + second.steps
    assert second.steps < learn_machine(corridor(), QUICK, seed=0).steps
    assert fault(corridor(), second.machine) is None


def test_progress_is_reported_even_before_the_first_round():
    class Dawdler:
        def start(self, recorder, rng):
            recorder.env.reset()
            while True:
                recorder.env.step(0)

        def answer(self, queries): ...

    seen = []
    env = LetterEnv(A_THEN_B, ["a"])
    learn_machine(env, teacher=Dawdler(), max_steps=11_000, progress=seen.append)
    assert [(now.steps, now.states) for now in seen] == [(4_999, 1), (9_999, 1)]


class RandomTeacher:
    """A user's teacher that pays no heed to what is wanted, and may give up early."""

    def __init__(self, most_steps=1_000):
        self.most_steps = most_steps

    def start(self, recorder, rng):
        self.env, self.rng = recorder.env, rng

    def answer(self, queries):
        for query in queries:
            self.env.reset()
            for action in self.rng.integers(self.env.action_space.n, size=self.most_steps):
                if query.over:
                    break
                _, reward, terminated, truncated, info = self.env.step(action)
                query.observe(info["labels"], reward, terminated, truncated)
        self.env.finish()


def test_a_teacher_of_ones_own():
    env = LetterEnv(A_THEN_B, [set(), {"a"}, {"b"}])
    result = learn_machine(env, QUICK, RandomTeacher(), seed=0)
    assert result.converged
    assert fault_on_letters(A_THEN_B, result.machine, env.letters) is None


@pytest.mark.parametrize(
    ("letters", "steps", "reason"),
    [("ab", 0, "turned down every query"), ("abcdefghij", 1, "met only")],
)
def test_a_teacher_too_weak_to_show_the_rule_does_not_converge(letters, steps, reason):
    env = LetterEnv(A_THEN_B, list(letters))
    result = learn_machine(env, Merge(patience=5), RandomTeacher(steps), seed=0)
    assert result.stopped == "unsure" and reason in result.reason


def test_an_edge_seen_too_seldom_does_not_converge():
    once = [[({"a"}, 0, False), ({"c"}, 5, True)]]
    result = learn_machine(corridor(), QUICK, seed=0, traces=Traces.from_episodes(once))
    assert result.stopped == "unsure" and "too seldom" in result.reason


def test_a_run_that_meets_no_labels_does_not_converge():
    result = learn_machine(corridor(layout="A.#ab"), Merge(patience=5), seed=0)
    assert result.stopped == "unsure" and "no step had any labels" in result.reason


def test_rewards_that_lack_a_label_are_named_as_the_cause():
    result = learn_machine(learning_gymnasium.taxi().env.env, seed=0, max_steps=20_000)
    assert result.stopped in ("unsure", "audit")
    assert "an unlabelled step pays follows from the observation and the action" in result.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "merg"}, "did you mean 'merge'"),
        ({"teacher": "planing"}, "did you mean 'planning'"),
        ({"teacher": RandomTeacher}, "a teacher is a name, or an object"),
        ({"max_steps": 0}, "max_steps"),
        ({"tolerance": 1}, "tolerance"),
        ({"bins": -1}, "bins"),
        ({"propositions": ["cofee"]}, "did you mean 'coffee'"),
        ({"traces": [[({"a"}, 0)]]}, "episode 0, step 0"),
        ({"traces": 3}, "traces"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(PRMGymError, match=message):
        learn_machine(office(), **options)


def test_bad_envs():
    with pytest.raises(LabelError, match="LabelWrapper"):
        learn_machine(gym.make("FrozenLake-v1"))
    for env in ("ProbOffice-v0", gym.make_vec("ProbOffice-v0", 2)):
        with pytest.raises(PRMGymError, match="single Gymnasium env"):
            learn_machine(env)
    with pytest.raises(PRMGymError, match="patience"):
        Merge(patience=-1)
