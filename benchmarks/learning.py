"""The default learner: how often it is right, what that costs, and AALpy beside it."""

import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from statistics import median

import gymnasium as gym

from benchmarks import learning_aalpy, learning_gymnasium
from benchmarks.learning_gymnasium import Trial
from benchmarks.learning_judge import fault
from benchmarks.learning_worlds import (
    GOALS,
    OFFICE_TASKS,
    LetterEnv,
    open_coin,
    random_grid,
    random_machine,
    random_map,
    random_rules,
    switching_coin,
)
from benchmarks.timing import duration, run_command, run_python, table
from prm_gym import learn_machine

SEEDS = range(20)
HEADER = ["Env", "Converged and correct", "Converged but wrong", "Median steps", "Median time"]


def _marked(target: str, met: bool) -> str:
    return target if met else f"{target} (missed)"


def _own(env: gym.Env) -> Trial:
    return Trial(env, partial(fault, env))


def _office(task, seed: int, **options) -> Trial:
    return _own(gym.make("ProbOffice-v0", task=task, **options))


def _warm_up() -> None:
    """Load the compiled code, so that no run is charged for it."""
    learn_machine(_office("hot_coffee", 0).env, seed=0, max_steps=10_000)


def _row(name: str, make: Callable[[int], Trial], target=None, seeds: Iterable[int] = SEEDS):
    """A target is the least number correct, and the most steps and seconds."""
    right, wrong, steps, seconds = 0, 0, [], []
    for seed in seeds:
        trial, began = make(seed), time.process_time()
        result = learn_machine(trial.env, seed=seed)
        seconds.append(time.process_time() - began)
        steps.append(result.steps)
        correct = trial.fault(result.machine) is None
        right += result.converged and correct
        wrong += result.converged and not correct
    row = [name, f"{right} of {len(steps)}", wrong, f"{median(steps):,.0f}"]
    row.append(duration(median(seconds)))
    if target is None:
        return row
    least, most_steps, most_seconds = target
    text = f"{least} correct, {most_steps:,} steps" + (
        f", {most_seconds} s" if most_seconds else ""
    )
    fast = not most_seconds or median(seconds) <= most_seconds
    return [*row, _marked(text, right >= least and median(steps) <= most_steps and fast)]


PLAIN, SLIPPERY = (19, 60_000, 3), (18, 150_000, None)


def office() -> str:
    """The default learner in the office.

    `learn_machine(env, seed=seed)` runs to its own stop, and all env steps count. A machine is
    correct if, on every history that the env can produce, it allows the same rewards and endings
    as the true one, with probabilities within 0.05, and has no more states than that needs.
    Times are processor time.
    """
    _warm_up()
    rows = [_row(f"`{task}`", partial(_office, task), PLAIN) for task in OFFICE_TASKS]
    for task in "coffee", "patrol", "retry":
        rows.append(_row(f"`{task}`, slip 0.1", partial(_office, task, slip=0.1), SLIPPERY))
    return table([*HEADER, "Target"], rows)


def random_worlds() -> str:
    """The default learner on random maps and tasks.

    Each seed has its own map of 7 to 13 cells a side, and its own task. *Patterns* are nine
    kinds of task, such as sequences, counts and deadlines. *Rules* are 2 to 6 states with edges
    drawn at random. The learner was tuned on seeds from 100 up.
    """

    def rules(seed: int, slip: float) -> gym.Env:
        options = {"layout": random_map(seed), "task": random_rules(seed), "slip": slip}
        return gym.make("LabelGrid-v0", max_episode_steps=200, **options)

    _warm_up()
    rows = [
        _row(f"{name}, slip {slip}", lambda seed, m=make, s=slip: _own(m(seed, s)), target)
        for name, make in (("Patterns", random_grid), ("Rules", rules))
        for slip, target in ((0, PLAIN), (0.1, SLIPPERY))
    ]
    return table([*HEADER, "Target"], rows)


def other_envs() -> str:
    """The default learner on Gymnasium and MiniGrid envs.

    A hidden machine is laid over each with `PRMWrapper(env, machine, observe="none")`.
    DoorKey's pays for the key, then the door, then the goal, and is judged on 100 fresh episodes.
    The others are judged on every history.
    """
    _warm_up()
    cases = {
        "FrozenLake": (partial(learning_gymnasium.frozen_lake, slippery=False), 10),
        "FrozenLake, slippery": (learning_gymnasium.frozen_lake, 10),
        "Taxi": (learning_gymnasium.taxi, 10),
        "MiniGrid DoorKey-5x5": (learning_gymnasium.door_key, 5),
    }
    rows = [_row(name, lambda _, m=make: m(), seeds=range(n)) for name, (make, n) in cases.items()]
    return table(HEADER, rows)


def _beside_aalpy(name, make, seeds, limit, reset, steps_target=None, time_target=None):
    ours = [learning_aalpy.ours(make(seed), seed, limit) for seed in seeds]
    theirs = [learning_aalpy.aalpy(make(seed), seed, limit, reset) for seed in seeds]
    cells, medians = [name], []
    for costs in ours, theirs:
        steps, seconds = (median(column) for column in zip(*costs, strict=True))
        reached = sum(cost.steps < learning_aalpy.NEVER for cost in costs)
        typical = f"over {limit} s"
        if steps < learning_aalpy.NEVER:
            typical = f"{steps:,.0f} steps, {duration(seconds)}"
        cells.append(f"{typical} ({reached} of {len(costs)})")
        medians.append((steps, seconds))
    for our, their, target in zip(*medians, (steps_target, time_target), strict=True):
        ratio = their / our
        shown = f"{ratio:.1f}x" if 0 < ratio < learning_aalpy.NEVER else "-"
        cells.append(
            f"{shown}, " + _marked(f"target {target}x", ratio >= target) if target else shown
        )
    return cells


PEER_HEADER = ["Machine", "prm_gym", "AALpy", "Fewer steps", "Less time"]


def aalpy_office() -> str:
    """Beside AALpy, on the office's tasks.

    AALpy cannot steer through a grid, so both get an env whose actions are the labels. Figures
    are medians up to the first correct machine, and in brackets the runs that reached one within
    3 s. AALpy 2.0 runs `run_stochastic_Lstar` with `smm`, `chi2`, `longest_prefix` and `bfs`,
    and a random-walk oracle with the reset probability that did best in trials on each task.
    """

    def letters(task: str, seed: int) -> LetterEnv:
        world = gym.make("ProbOffice-v0", task=task).unwrapped
        return LetterEnv(world.task, [{name} for name in sorted(world.propositions)])

    _warm_up()
    resets = {"coffee": 0.25, "coffee_and_mail": 0.09, "patrol": 0.09, "retry": 0.05}
    rows = [
        _beside_aalpy(f"`{task}`", partial(letters, task), SEEDS, 3, reset, steps_target=5)
        for task, reset in resets.items()
    ]
    return table(PEER_HEADER, rows)


def _random_letters(states: int, seed: int) -> LetterEnv:
    return LetterEnv(random_machine(states, seed), [{name} for name in GOALS])


def aalpy_random() -> str:
    """Beside AALpy, on random machines.

    The same comparison on connected, minimal machines with five labels, three in ten of whose
    edges are random. Runs are cut at 3 s and 10 s.
    """
    _warm_up()
    rows = [
        _beside_aalpy(f"{n} states", partial(_random_letters, n), SEEDS, cut, 0.05, 2, 2)
        for n, cut in ((10, 3), (20, 10))
    ]
    return table(PEER_HEADER, rows)


def aalpy_large() -> str:
    """Beside AALpy, on random machines of 50 states.

    The same again, on three machines. Runs are cut at 45 s.
    """
    _warm_up()
    row = _beside_aalpy("50 states", partial(_random_letters, 50), range(3), 45, 0.05)
    return table(PEER_HEADER, [row])


def audit() -> str:
    """The audit.

    A hidden coin pays with probability 0.8 or 0.2, and turns over after one toss in ten. No
    finite machine is right for it. The learnable machines are random ones of 3 to 6 states,
    which have several random edges each, and two states that differ only in their chances.
    """

    def flagged(make: Callable[[int], gym.Env]) -> int:
        return sum(not learn_machine(make(seed), seed=seed).audit.passed for seed in SEEDS)

    def tossed(stay: float) -> LetterEnv:
        return LetterEnv(switching_coin("a", stay=stay), [{"a"}, {"b"}])

    coins = {
        "Coin at the office's coffee": lambda _: gym.make("ProbOffice-v0", task=switching_coin()),
        "Coin, labels as actions": lambda _: tossed(0.9),
    }
    learnable = {
        "Random machines": lambda seed: _random_letters(3 + seed % 4, seed),
        "A coin that turns over when it pays": lambda _: LetterEnv(open_coin(), [{"a"}, {"b"}]),
    }
    rows = []
    for name, make in (coins | learnable).items():
        count = flagged(make)
        target = ("at least 19", count >= 19) if name in coins else ("at most 1", count <= 1)
        rows.append([name, f"{count} of {len(SEEDS)}", _marked(*target)])
    return table(["Hidden machine", "Flagged", "Target"], rows)


LONG_RUN = """
import gymnasium as gym, prm_gym
from benchmarks.timing import peak_megabytes
env, endless = gym.make("ProbOffice-v0", task="retry", slip=0.1), prm_gym.Merge(patience=10**9)
assert prm_gym.learn_machine(env, endless, max_steps=10**7, seed=0).steps == 10**7
print(peak_megabytes())
"""


def resources() -> str:
    """Learning: time of the command, and memory of a long run.

    The command is timed whole, as the median of five runs with numba's cache warm. The long run
    is `retry` with slip 0.1, and a patience that never ends.
    """
    with tempfile.TemporaryDirectory() as folder:
        seconds = median(run_command(["learn", "ProbOffice-v0"], folder).seconds for _ in range(5))
    megabytes = float(run_python(["-c", LONG_RUN]).output)
    rows = [
        ["`prm-gym learn ProbOffice-v0`", duration(seconds), _marked("5 s", seconds < 5)],
        ["Peak memory at 10M steps", f"{megabytes:.0f} MB", _marked("1 GB", megabytes < 1e3)],
    ]
    return table(["What", "Measured", "Target"], rows)


SECTIONS = [
    office,
    random_worlds,
    other_envs,
    aalpy_office,
    aalpy_random,
    aalpy_large,
    audit,
    resources,
]
