"""The four rule domains: their layouts, observations and rules, and planning on them."""

import copy
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import chisquare

from prm_gym import Planner, PRMGymError, PRMWrapper, UnsolvableError, in_order
from tests.envs import cheapest_paths as reference
from tests.envs.cheapest_paths import DONE, RULES, WAIT

SIZES = {
    "Sequence-v0": [{"width": 3, "height": 3, "obstacles": 1}, {"width": 60, "height": 70}],
    "Lunchbox-v0": [{"width": 2, "height": 9, "obstacles": 0}, {"width": 9, "obstacles": 20}],
    "Dungeon-v0": [{"width": 5, "height": 7}, {"width": 100, "height": 10}],
    "Driving-v0": [{"length": 10}, {"length": 41}],
}
OTHER_SIZES = [(env_id, options) for env_id, sizes in SIZES.items() for options in sizes]


@pytest.fixture(params=RULES)
def env_id(request):
    return request.param


def layouts(env_id, count, **options):
    env = gym.make(env_id, **options).unwrapped
    for seed in range(count):
        env.reset(seed=seed)
        yield env.layout


def cells_of(layout, name):
    return sorted(cell for cell, label in layout.labels.items() if label == name)


def assert_plans_cheapest(env, rule, episodes):
    planner = Planner(env, gamma=1)
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        cheapest = reference.cheapest_cost(env, rule)
        assert planner.value(observation) == pytest.approx(1 - cheapest)
        state, cost, total = reference.judged_episode(env, planner, observation, rule)
        assert (state, cost, total) == (DONE, pytest.approx(cheapest), pytest.approx(1 - cheapest))


def test_the_planner_takes_a_cheapest_way(env_id):
    assert_plans_cheapest(PRMWrapper(gym.make(env_id)), RULES[env_id], episodes=100)


@pytest.mark.parametrize(("env_id", "options"), OTHER_SIZES)
def test_other_sizes_are_solved_within_the_step_limit(env_id, options):
    assert_plans_cheapest(PRMWrapper(gym.make(env_id, **options)), RULES[env_id], episodes=8)


def test_with_discounting_success_still_beats_the_trap(env_id):
    env = PRMWrapper(gym.make(env_id))
    planner = Planner(env, gamma=0.99)
    for seed in range(50):
        observation, _ = env.reset(seed=seed)
        assert reference.judged_episode(env, planner, observation, RULES[env_id])[0] == DONE


@pytest.mark.parametrize("edit", reference.EDITED_LUNCHBOX)
def test_an_edit_changes_the_behaviour(edit):
    env = gym.make("Lunchbox-v0")
    machine = reference.edited_lunchbox(env.unwrapped.task)[edit]
    assert_plans_cheapest(PRMWrapper(env, machine), reference.EDITED_LUNCHBOX[edit], episodes=40)


def test_the_shipped_rule_is_the_stated_one_on_every_history(env_id):
    env = gym.make(env_id).unwrapped
    follow, initial = RULES[env_id]
    pairs = [(initial, env.task.initial)]
    for stated, state in pairs:
        for label in ["", *env.propositions]:
            ((_, target, reward),) = env.task.outcomes(state, {label} - {""})
            after = follow(stated, label)
            bonus = {"done": 1, "trap": -5 if env_id == "Driving-v0" else -1}.get(after, 0)
            assert reward == pytest.approx(bonus - reference.step_cost(stated))
            if bonus or target in env.task.terminal:
                assert target == after
            elif (after, target) not in pairs:
                pairs.append((after, target))
    assert len(pairs) == len(env.task.states) - 2


def test_a_rule_that_cannot_be_met_is_reported():
    env = gym.make("Lunchbox-v0")
    product = PRMWrapper(env, env.unwrapped.task.forbidding("lunchbox"))
    with pytest.raises(UnsolvableError, match="cannot be done from this start"):
        Planner(product).predict(product.reset(seed=0)[0])


@pytest.mark.parametrize(("env_id", "options"), [(each, {}) for each in RULES] + OTHER_SIZES)
def test_any_observation_locates_its_model_and_state(env_id, options):
    env, other = (gym.make(env_id, task=None, **options).unwrapped for _ in range(2))
    for seed in range(10):
        observation, _ = env.reset(seed=seed)
        model = env.model
        assert model.start[env.state] == 1
        for action in np.random.default_rng(seed).integers(env.action_space.n, size=40):
            at = env.state, action, 0
            assert other.locate(observation.tolist()) == (model, env.state)
            observation, reward, terminated, _, info = env.step(action)
            assert (env.state, reward, terminated) == (model.next_state[at], 0, False)
            assert info["labels"] == model.letters[model.letter[at]]
        assert copy.deepcopy(env).model is pickle.loads(pickle.dumps(env)).model is model


def test_what_is_no_observation_is_refused(env_id):
    env = gym.make(env_id).unwrapped
    observation, _ = env.reset(seed=0)
    with pytest.raises(PRMGymError, match="have shape"):
        env.locate(observation[1:])
    env.observation_space.seed(0)
    samples = [env.observation_space.sample() for _ in range(50)]
    for junk in [0 * observation, np.nan * observation, 9 * observation, *samples]:
        with pytest.raises(PRMGymError, match="no layout"):
            env.locate(junk)


def test_layouts_are_new_unless_a_seed_fixes_one(env_id):
    env = gym.make(env_id)
    env.reset(seed=0)
    assert len({env.reset()[0].tobytes() for _ in range(30)}) >= 29
    observation, _ = env.reset()
    fixed = gym.make(env_id, layout_seed=env.unwrapped.layout_seed)
    assert all(np.array_equal(fixed.reset(seed=seed)[0], observation) for seed in (1, 2, None))


@pytest.mark.parametrize(
    ("env_id", "size", "obstacles"), [("Sequence-v0", (8, 8), 10), ("Lunchbox-v0", (18, 7), 15)]
)
def test_things_are_scattered_evenly(env_id, size, obstacles):
    drawn = list(layouts(env_id, 1500))
    objects = set(gym.make(env_id).unwrapped.propositions) - {"obstacle"}
    for layout in drawn:
        assert (layout.width, layout.height) == size
        assert Counter(layout.labels.values()) == dict.fromkeys(objects, 1) | {
            "obstacle": obstacles
        }
        assert layout.starts[0] not in layout.labels
    for name in objects:
        places = Counter(cells_of(layout, name)[0] for layout in drawn)
        assert len(places) == size[0] * size[1]
        assert chisquare(list(places.values())).pvalue > 1e-4


def test_dungeons_have_four_walled_rooms_and_chains_of_every_length():
    depths = Counter()
    for layout in layouts("Dungeon-v0", 400):
        place = {name: cell for cell, name in layout.labels.items()}
        walls = {(x, y) for x in range(12) for y in (2, 6)} | {(6, y) for y in (0, 1, 7, 8)}
        doors = {(x > 6, y > 4): key for key in "abcd" for x, y in [place[f"door_{key}"]]}
        assert len(doors) == 4
        assert {c for c, name in layout.labels.items() if name[0] in "od"} == walls
        assert len(layout.labels) == len(walls) + 5
        assert 3 <= layout.starts[0][1] <= 5
        (x, y), depth = place["goal"], 0
        while not 3 <= y <= 5 and depth < 5:
            (x, y), depth = place[f"key_{doors[x > 6, y > 4]}"], depth + 1
        depths[depth] += 1
    assert set(depths) == {1, 2, 3, 4}
    assert chisquare(list(depths.values())).pvalue > 1e-4


def test_roads_and_their_lights():
    env, kinds = gym.make("Driving-v0"), set()
    for seed in range(100):
        env.reset(seed=seed)
        maps, start = reference.maps_over_time(env)
        zones = [cell for cell, name in maps[0].items() if name == "work_zone"]
        lights = [x for x in range(14) if maps[0][x, 1] in ("red", "green")]
        columns = [x for x, _ in zones] + lights
        assert len(set(columns) & {2, 4, 6, 8, 10, 12}) == len(columns)
        assert maps[0][13, 1] == "goal" and {y for _, y in zones} == {1}
        assert {maps[0][x, y] for x in range(14) for y in (0, 3)} == {"obstacle"}
        for x in lights:
            assert all(each[x, 1] == each[x, 2] for each in maps)
            assert "rrrrrggg" in 2 * "".join(each[x, 1][0] for each in maps)
        kinds.add((len(zones), len(lights), start))
    assert kinds == {(z, n, (0, y)) for z in (1, 2) for n in (1, 2) for y in (1, 2)}


def test_a_view_shows_the_cells_ahead_and_nothing_else():
    env = gym.make("Driving-v0", view=2, task=None)
    for seed in range(10):
        env.reset(seed=seed)
        for action in [WAIT, *[1] * 13]:
            observation = env.step(action)[0]
            (x, y), labels = env.unwrapped.cell, env.unwrapped.layout.labels
            ahead = [labels.get((x + step, 1)) for step in range(3)]
            flags = [
                seen == name for seen in ahead for name in ("work_zone", "red", "green", "goal")
            ]
            assert observation.tolist() == [row == y for row in range(4)] + flags
    product = PRMWrapper(gym.make("Driving-v0", view=2))
    with pytest.raises(PRMGymError, match="view=2"):
        Planner(product).predict(product.reset(seed=0)[0])


def test_slip_turns_moves_sideways():
    env = gym.make("Sequence-v0", slip=0.3, layout_seed=3, task=in_order("a")).unwrapped
    env.reset(seed=0)
    (x, y), moves = env.cell, Counter()
    assert 0 < x < 7 and y < 7
    for _ in range(2000):
        env.reset()
        env.step(0)
        moves[env.cell] += 1
    seen = [moves[x, y + 1], moves[x - 1, y], moves[x + 1, y]]
    assert chisquare(seen, [1400, 300, 300]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        ("Sequence-v0", {"width": 3, "height": 3}, "3x3 map is too small for the start, 4 objects"),
        ("Sequence-v0", {"obstacles": 55}, "hardly any layout"),
        ("Sequence-v0", {"width": 10**9}, "width is an integer from 2 to 100"),
        ("Sequence-v0", {"obstacles": -1}, "obstacles is an integer"),
        ("Sequence-v0", {"slip": 2}, "slip is a probability"),
        ("Lunchbox-v0", {"height": 1}, "too small"),
        ("Lunchbox-v0", {"height": 7.5}, "height is an integer"),
        ("Lunchbox-v0", {"layout_seed": "7"}, "layout_seed is an integer"),
        ("Lunchbox-v0", {"task": in_order("apple")}, "no proposition 'apple'"),
        ("Dungeon-v0", {"height": 6}, "too small for rooms"),
        ("Dungeon-v0", {"width": 4}, "too small for two rooms"),
        ("Driving-v0", {"length": 9}, "too small for two work zones"),
        ("Driving-v0", {"view": 0}, "view is an integer"),
    ],
)
def test_bad_options_are_refused_at_once(env_id, options, message):
    with pytest.raises(PRMGymError, match=message):
        gym.make(env_id, **options)


def test_every_proposition_has_its_own_picture(env_id):
    from pygame.image import tobytes

    from prm_gym.envs.grid_picture import icon

    env = gym.make(env_id).unwrapped
    names = [*env.propositions, "agent"]
    assert len({tobytes(icon(name, 32, env.name), "RGBA") for name in names}) == len(names)


def test_the_largest_map_is_drawn():
    env = gym.make("Dungeon-v0", width=100, height=100, render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render().shape == (1220, 1220, 3)
