import re

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_gym import PRM, Edge, LabelWrapper, Planner, PRMWrapper, to_prism
from tests.reference import random_machine, random_map

stormpy = pytest.importorskip("stormpy")


@pytest.fixture
def storm(tmp_path):
    """Storm's answer to a property of a PRISM text; by default, to the one that it suggests."""

    def check(text, question=None):
        path = tmp_path / "checked.prism"
        path.write_text(text, encoding="ascii")
        program = stormpy.parse_prism_program(str(path))
        question = question or re.search(r"R\{.*\]", text).group()
        (asked,) = stormpy.parse_properties(question, program)
        model = stormpy.build_model(program, [asked])
        assert model.labeling.get_states("deadlock").empty()
        sound = stormpy.environments.sound()
        sound.solver().min_max().precision = stormpy.Rational(1e-9)
        answers = stormpy.model_checking(model, asked, environment=sound)
        return answers.get_value(model.initial_states[0])

    return check


def random_product(seed, rewards):
    rng = np.random.default_rng(seed)
    machine = random_machine(rng, states=int(rng.integers(2, 6)), rewards=rewards)
    env = gym.make(
        "LabelGrid-v0",
        layout=random_map(rng, *rng.integers(3, 7, size=2)),
        slip=rng.uniform(0.05, 0.6),
        random_start=bool(rng.integers(2)),
    )
    return env, machine


@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 0.9, 0.99]), st.sampled_from([0, -1]))
def test_storm_and_the_planner_agree_on_returns(storm, seed, gamma, cost):
    env = PRMWrapper(*random_product(seed, rewards=(0, 0, 1, 2.5, 1e-05, cost, cost / 7)))
    assert storm(to_prism(env, gamma)) == pytest.approx(Planner(env, gamma).optimum(), abs=1e-6)


@given(st.integers(0, 10**6))
def test_storm_and_the_planner_agree_on_the_chance_of_success(storm, seed):
    world, machine = random_product(seed, rewards=(0,))
    paying = [edge._replace(reward=float(edge.target == "won")) for edge in machine.edges]
    env = PRMWrapper(world, machine.replaced(edges=paying, accepting=["won"]))
    chance, text = Planner(env, gamma=1).optimum(), to_prism(env)
    assert storm(text, 'Pmax=? [ F "accepting" ]') == pytest.approx(chance, abs=1e-6)
    assert storm(text) == pytest.approx(chance, abs=1e-6)


def test_step_costs_without_discount(storm):
    env = PRMWrapper(gym.make("ProbOffice-v0", task="step_cost", slip=0.2))
    assert storm(to_prism(env)) == pytest.approx(Planner(env, gamma=1).optimum(), abs=1e-6)


def test_labels_of_states_and_propositions(storm):
    text = to_prism(PRMWrapper(gym.make("ProbOffice-v0")))
    assert storm(text, 'Pmax=? [ F "in_weak" ]') == pytest.approx(0.1)
    assert storm(text, 'Pmax=? [ !"on_coffee" U "accepting" ]') == 0
    assert storm(text, 'Pmax=? [ !"on_mail" U "accepting" ]') == pytest.approx(0.9)


def test_a_world_that_pays_and_ends(storm):
    lake = LabelWrapper(gym.make("FrozenLake-v1"), {"goal": lambda _, __, cell: cell == 15})
    env = PRMWrapper(lake, PRM([Edge("s", "goal", "s", 2)], "s"), reward="sum")
    assert storm(to_prism(env)) == pytest.approx(3 * 14 / 17)


def test_any_names_stay_text(storm):
    states = ['x";\nendmodule', "x__endmodule", "x___endmodule", "été", "üté", "init", "a\\"]
    names = ["wet floor", "wet_floor", "module\r// \u2028", "true"]
    tests = {name: lambda _, __, cell, at=at: cell == at for at, name in enumerate(names)}
    world = LabelWrapper(gym.make("LabelGrid-v0", layout="....A", slip=0.2), tests)
    guards = ["'wet floor'", "'true'", "wet_floor", '"module\\r// \\u2028"', "'true'", "wet_floor"]
    edges = map(Edge, states, guards, states[1:], range(6))
    env = PRMWrapper(world, PRM(edges, states[0]))
    text = to_prism(env, 0.9)
    assert storm(text) == pytest.approx(Planner(env, 0.9).optimum(), abs=1e-6)
    assert 'label "on_wet_floor" = on_wet_floor; // "wet_floor"' in text
    assert all(line.isprintable() for line in text.split("\n"))


def test_the_size_is_world_plus_machine():
    def lines(cells, states):
        world = gym.make("LabelGrid-v0", layout="Aa" + "." * cells)
        machine = PRM([Edge(f"{n}", "a", f"{n + 1}", 1) for n in range(states)], "0")
        return to_prism(PRMWrapper(world, machine)).count("\n")

    assert lines(200, 300) - lines(200, 1) == lines(1, 300) - lines(1, 1)


def test_the_command(prm_gym_command, storm, tmp_path):
    assert "product.prism" in prm_gym_command("export", "ProbOffice-v0", "--gamma", 0.9)
    assert storm((tmp_path / "product.prism").read_text()) == pytest.approx(0.9 * 0.9**14)
    assert "exists" in prm_gym_command("export", "ProbOffice-v0", "-o", "product.prism", fails=True)
    assert "product-2.prism" in prm_gym_command(
        "export", "Sequence-v0", "--gamma", 0.9, "--seed", 3
    )
    env = PRMWrapper(gym.make("Sequence-v0"))
    env.reset(seed=3)
    expected = Planner(env, 0.9).optimum()
    assert storm((tmp_path / "product-2.prism").read_text()) == pytest.approx(expected, abs=1e-6)
