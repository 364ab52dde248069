import threading
from random import Random

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO

from benchmarks.explaining import (
    WATCHED,
    blind_office,
    figure_two,
    label_walks,
    letters_of,
    office_task,
)
from benchmarks.learning_judge import fault_on_letters
from benchmarks.learning_worlds import random_machine
from prm_gym import (
    ContinuousRewardError,
    LabelError,
    Planner,
    PRMGymError,
    Traces,
    explain_policy,
    learn_from_traces,
)
from prm_gym.learning import passive

COFFEE, PAID, UNPAID = ({"coffee"}, 0, False), ({"office"}, 1, True), ({"office"}, 0, True)


def test_figure_two():
    env = blind_office()
    explanation = explain_policy(env, Planner(env), 3000, WATCHED)
    paid = sum(episode[-1].reward for episode in explanation.traces)
    assert figure_two(explanation.machine) == pytest.approx(paid / 3000)
    assert paid / 3000 == pytest.approx(0.9, abs=0.02)
    assert explanation.steps == 15 * 3000
    assert explanation.converged
    assert {(state, *labels) for state, labels in explanation.unknown} == {
        ("q0", "office"),
        ("q0", "decoration"),
        ("q1", "coffee"),
        ("q1", "decoration"),
    }


def test_a_seed_fixes_the_explanation():
    env = blind_office()
    first, again, other = (str(explain_policy(env, Planner(env), 200, seed=s)) for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("name", ["coffee", "coffee_and_mail", "retry", "step_cost", "patrol"])
def test_varied_traces_give_the_true_machine(name):
    task, letters = office_task(name), letters_of(idle=name == "step_cost")
    explanation = learn_from_traces(label_walks(task, letters, 6000, seed=0))
    assert fault_on_letters(task, explanation.machine, letters) is None


def test_a_random_machine_from_a_sample_and_then_all_steps(monkeypatch):
    monkeypatch.setattr(passive, "SAMPLE_STEPS", 300)
    task, letters = random_machine(8, seed=0), [frozenset(name) for name in "abcde"]
    explanation = learn_from_traces(label_walks(task, letters, 2000, seed=0, limit=30))
    assert fault_on_letters(task, explanation.machine, letters) is None


def test_rewards_that_drift_fail_the_audit():
    random = Random(0)
    episodes = [[COFFEE, PAID if random.random() < n / 1000 else UNPAID] for n in range(1000)]
    explanation = learn_from_traces(episodes)
    assert not explanation.converged
    assert "The audit failed" in str(explanation)


class Counting:
    """A recurrent policy that walks right twice and then up, by counting its own steps."""

    def __init__(self):
        self.calls = 0

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        self.calls += 1
        taken = np.zeros((1, len(observation))) if state is None else state[0] * ~episode_start
        return np.where(taken[0] < 2, 1, 0), (taken + 1,)


def test_predictions_are_batched_and_memory_starts_anew():
    policy = Counting()
    explanation = explain_policy(gym.make("ProbOffice-v0"), policy, 1000)
    assert explanation.steps == 2000
    assert policy.calls < 50


@pytest.mark.parametrize(("algorithm", "kind"), [(PPO, "Mlp"), (RecurrentPPO, "MlpLstm")])
def test_a_batched_model_acts_as_it_does_alone(algorithm, kind):
    env = gym.make("ProbOffice-v0", max_episode_steps=12)
    model = algorithm(f"{kind}Policy", env, seed=3)
    (alone,) = explain_policy(env, model, 1).traces
    assert list(explain_policy(env, model, 7, copies=3).traces) == [alone] * 7


def test_an_env_that_cannot_be_copied_is_played_itself():
    env = gym.make("ProbOffice-v0")
    env.unwrapped.lock = threading.Lock()
    assert explain_policy(env, Counting(), 5).steps == 10


def test_ctrl_c_explains_the_finished_episodes():
    def stop(episodes):
        if episodes == 7:
            raise KeyboardInterrupt

    explanation = explain_policy(gym.make("ProbOffice-v0"), lambda cell: 1, progress=stop)
    assert (len(explanation.traces), explanation.stopped) == (7, "interrupted")


def test_lists_traces_and_files_agree(tmp_path):
    episodes = [[({"a"}, 0, False), COFFEE, PAID]] * 9 + [[], [(set(), 0, False), COFFEE, UNPAID]]
    Traces.from_episodes(episodes).save(path := tmp_path / "traces.csv")
    for source in iter(episodes), Traces.from_episodes(episodes), path, str(path):
        assert figure_two(learn_from_traces(source, WATCHED).machine) == pytest.approx(0.9)


def test_continuous_rewards_need_bins():
    random = Random(0)
    episodes = [[COFFEE, ({"office"}, random.gauss(1, 0.05), True)] for _ in range(300)]
    with pytest.raises(ContinuousRewardError):
        learn_from_traces(episodes)
    assert learn_from_traces(episodes, bins=1).machine.edges[-1].reward == 1


def test_the_report():
    explanation = learn_from_traces(
        [[COFFEE, COFFEE, PAID]] * 30 + [[COFFEE, PAID]] * 60 + [[COFFEE, UNPAID]] * 10
    )
    report = str(explanation)
    assert "if coffee: go to q1  [100 of 100, p in 0.963..1.000]" in report
    assert "[90 of 100, p in 0.826..0.945]" in report
    assert "Uncertain reward: office in q1 paid 1 in 90%, 0 in 10% of 100 times." in report
    assert "Did nothing in q1: coffee (30)" in report
    assert "Unknown, never seen in q0: office" in report
    assert "Seen too seldom to be sure: office in q1." in report
    assert [entry.taken for entry in explanation.uncertain] == [90, 10]
    assert explanation.thin == explanation.uncertain
    assert explanation.stopped == "unsure"


def test_labels_stay_text_in_the_report_and_the_picture(tmp_path):
    explanation = learn_from_traces([[({'<b>"\x1b[31m'}, 0, False), PAID]])
    explanation.draw(tmp_path / "machine.svg")
    picture = (tmp_path / "machine.svg").read_text()
    assert "\x1b" not in str(explanation) + picture
    assert "<b>" not in picture
    assert picture.count("unknown:") == 2
    assert "1 of 1" in picture


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"episodes": 0}, "episodes must be"),
        ({"episodes": 2.5}, "episodes must be"),
        ({"copies": 0}, "copies must be"),
        ({"propositions": ["cofee"]}, "did you mean 'coffee'"),
        ({"propositions": "coffee"}, "bare string"),
        ({"policy": 3}, "a policy is a function"),
        ({"env": "ProbOffice-v0"}, "single Gymnasium env"),
        ({"env": gym.make("CartPole-v1")}, "LabelWrapper"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(PRMGymError, match=message):
        explain_policy(**{"env": gym.make("ProbOffice-v0"), "policy": lambda _: 1} | arguments)


def test_bad_traces():
    for traces, message in [
        ([], "no steps"),
        ([[]], "no steps"),
        (None, "a list of episodes"),
        ([[PAID, PAID]], "episode 0, step 1"),
        ([[({f"p{n}"}, 0, False) for n in range(300)]], "propositions="),
    ]:
        with pytest.raises(PRMGymError, match=message):
            learn_from_traces(traces)
    with pytest.raises(LabelError, match="did you mean 'coffee'"):
        learn_from_traces([[COFFEE]], ["cofee"])
