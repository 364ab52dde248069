"""`infer_rules` from end to end, and what its result says."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.inference_judge import demonstrate, judged, same_language
from prm_gym import PRM, Demonstration, in_order, infer_rules, record_demos

# Nobody can reach z, so no demonstration says anything about it.
MAP = """
a..x..b#z
.x....x##
...A...##
c..x..d##
"""
RULE = in_order("a or c", "b", "d", step_cost=0.01).forbidding("x")


def grid(**options):
    return gym.make("LabelGrid-v0", layout=MAP, random_start=True, **options)


@pytest.fixture(scope="module")
def demos():
    return demonstrate(grid(task=RULE), "noisy", 40, seed=0)


@pytest.fixture(scope="module")
def result(demos):
    return infer_rules(grid(), demos, jobs=1)


def verdict(machine, letters):
    state = machine.sample([{letter} for letter in letters], seed=0)[-1][0]
    return "done" if state in machine.accepting else "trap" if state in machine.terminal else "on"


def test_the_mode_is_the_rule_as_an_ordinary_machine(result, tmp_path):
    machine = result.machine
    assert machine.states == ("start", "after_a_or_c", "after_b", "done", "trap")
    for letters in "abd", "cbd", "ab", "ad", "x", "ax", "cbx":
        assert verdict(machine, letters) == verdict(RULE, letters)
    assert "else if a or c: pay -0.01 and go to after_a_or_c" in str(result)
    machine.save(tmp_path / "rule.yaml")
    assert PRM.load(tmp_path / "rule.yaml") == machine == pickle.loads(pickle.dumps(result)).machine


def test_the_posterior_is_a_distribution_that_the_elbo_chose(result):
    posterior = result.posterior
    assert len(posterior.sizes) > 1 and sum(posterior.sizes.values()) == pytest.approx(1)
    assert posterior.sizes[3] > 0.9
    assert result.elbo[3][-10:].mean() > result.elbo[3][:5].mean()
    np.testing.assert_allclose(posterior.mean.sum(axis=2), 1)
    modes = result.machine.transition_matrix(posterior.letters)[:3].argmax(axis=2)
    assert (posterior.mean.argmax(axis=2) == modes).all()
    assert all(low < -0.01 < high < 0 for _, low, high in posterior.step_rewards.values())


def test_uncertainty_shrinks_but_not_where_nothing_was_shown(demos, result):
    few, many = infer_rules(grid(), demos[:3], jobs=1).posterior, result.posterior
    assert set(many.open_questions()) < set(few.open_questions())
    assert np.ptp(many.step_rewards["start"]) < np.ptp(few.step_rewards["start"])
    assert many.uncertainty("start", {"x"}) < 0.01 < 0.2 < many.uncertainty("start", {"z"})
    assert ("start", {"z"}) in many.open_questions()
    drawn = [many.sample(seed) for seed in range(30)]
    assert len({verdict(machine, "z") for machine in drawn}) > 1
    assert {verdict(machine, "abd") for machine in drawn} == {"done"}


def test_decoded_states_are_the_demonstrators(result):
    names = dict(zip(RULE.states, result.machine.states, strict=True))
    for demo in result.demos:
        run = RULE.sample(demo.labels, seed=0)
        assert demo.states == ("start", *(names[state] for state, _ in run))
    assert result.odd == []


def test_odd_demonstrations_stand_out_and_do_no_harm(demos):
    rng = np.random.default_rng(0)
    walk = record_demos(grid(max_episode_steps=40), lambda _: rng.integers(4), episodes=1)
    unfinished = Demonstration(demos[0].observations[:-2], demos[0].actions[:-2])
    found = infer_rules(grid(), [*demos[:20], *walk, unfinished], jobs=1)
    assert found.odd == [20, 21]
    assert found.demos[20].per_step == min(demo.per_step for demo in found.demos)
    assert "episode 20: its moves look random\n  episode 21: it stops in after_b" in str(found)
    assert verdict(found.machine, "cbd") == "done" and verdict(found.machine, "cx") == "trap"


def test_plots(result, tmp_path):
    result.plot_matrix(tmp_path / "matrix.svg")
    result.plot_elbo(tmp_path / "elbo.png")
    assert "in after_a_or_c" in (tmp_path / "matrix.svg").read_text()
    with Image.open(tmp_path / "elbo.png") as picture:
        assert len(picture.getcolors(10**6)) > 10


def test_the_seed_alone_fixes_the_result(demos):
    """Not the env's task, the number of jobs or torch's own generator, which is left as it was."""
    from joblib import parallel_config

    before, told = torch.random.get_rng_state(), []
    one = infer_rules(grid(), demos[:3], seed=3, jobs=1)
    with parallel_config("threading"):  # Starting processes would take longer than the fits.
        two = infer_rules(grid(task=in_order("d")), demos[:3], 3, jobs=2, progress=told.append)
    assert one.machine == two.machine and one.posterior.sizes == two.posterior.sizes
    assert torch.equal(before, torch.random.get_rng_state())
    assert told[0] == "search: restart 1" and told[-1].startswith("posterior")


def test_slippery_moves():
    demos = demonstrate(grid(task=RULE, slip=0.1), "optimal", 25, seed=0)
    assert not all(demo.succeeded for demo in demos)
    machine = infer_rules(grid(slip=0.1), demos, jobs=1).machine
    assert [verdict(machine, letters) for letters in ("abd", "cbd", "x")] == [
        "done",
        "done",
        "trap",
    ]


@pytest.mark.parametrize(("env_id", "size"), [("Dungeon-v0", 16), ("Driving-v0", 3)])
def test_locks_and_passing_states_carry_over_to_unseen_layouts(env_id, size):
    env = gym.make(env_id)
    demos = demonstrate(env, "optimal", 8, seed=0)
    machine = infer_rules(gym.make(env_id, task=None), demos, jobs=1).machine
    assert len(machine.states) == size + 2
    assert judged(env_id, 0.0, machine, env.unwrapped.task, layouts=30) == {"success": 30}


def test_the_benchmarks_judges_can_fail_a_machine():
    truth = gym.make("Sequence-v0").unwrapped.task
    right = in_order("a", "b", "c", "d").forbidding("obstacle")
    careless = in_order("a", "b", "c", "d")
    assert same_language(right, truth, ["obstacle", *"abcd"])
    assert not same_language(careless, truth, ["obstacle", *"abcd"])
    assert judged("Sequence-v0", 0.0, careless, truth, layouts=10)["success"] < 5
