"""Every public function and command, at the usual size and at ten times that."""

import gc
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DQN

import prm_gym
from benchmarks.stepping import ring
from benchmarks.timing import (
    batch_stepper,
    duration,
    fastest,
    run_command,
    run_python,
    seconds,
    stepper,
    table,
)
from prm_gym import PRM, Planner, PRMWrapper
from prm_gym.wrappers import vector
from tests.oversized import refusals

GROWTH = ["What", "Size", "Time", "At ten times the size", "Growth"]


def product(env_id="ProbOffice-v0", machine=None, **options):
    return PRMWrapper(gym.make(env_id, **options), machine)


def growth(cases, rounds: int) -> str:
    """A case is a name, its usual size with the unit, and what makes the call for a size."""
    rows = []
    for name, size, unit, prepare in cases:
        usual = prepare(size)
        usual()  # Imports, and loads compiled code.
        large = prepare(10 * size)
        gc.freeze()  # Or the collector's walks over all that is loaded fall on the larger call.
        times = fastest({"usual": usual}, rounds)["usual"], seconds(large)
        rows.append(
            [name, f"{size:,} {unit}", *map(duration, times), f"{times[1] / times[0]:.1f}x"]
        )
    return table(GROWTH, rows)


def machines() -> str:
    """Machines: time against size.

    Each state has two edges, and there are four propositions. Growth of 10x is linear.
    """
    with tempfile.TemporaryDirectory() as folder:

        def on_ring(call):
            return lambda states: partial(call, ring(states, 4))

        def loading(suffix):
            def prepare(states):
                ring(states, 4).save(path := Path(folder, f"{states}{suffix}"))
                return partial(PRM.load, path)

            return prepare

        def names(count):
            return [f"p{number % 4}" for number in range(count)]

        def history(steps):
            return partial(ring(10, 4).probability, [{"p3"}] * steps, [0] * steps)

        methods = {
            "`PRM`": PRM.replaced,
            "`save`": lambda machine: machine.save(Path(folder, "saved.yaml")),
            "`str`": str,
            "`draw` to DOT": lambda machine: machine.draw(Path(folder, "machine.dot")),
            "`minimised`": PRM.minimised,
            "`reward_deterministic`": lambda machine: machine.reward_deterministic(100_000),
            "`difference`": lambda machine: machine.difference(machine.renamed({"p0": "p0"})),
            "`with_reward`": lambda machine: machine.with_reward("0", "p2", 5),
            "`forbidding`": lambda machine: machine.forbidding("lava"),
            "`together`": lambda machine: prm_gym.together(machine, prm_gym.never("lava")),
        }
        cases = [
            *((name, 1000, "states", on_ring(call)) for name, call in methods.items()),
            *((f"`load` {end}", 1000, "states", loading(end)) for end in (".yaml", ".json")),
            ("`probability`", 1000, "steps", history),
            ("`in_order`", 1000, "steps", lambda n: partial(prm_gym.in_order, *names(n))),
            ("`query_machine`", 100, "letters", lambda n: partial(prm_gym.query_machine, names(n))),
            ("`draw` to SVG", 5, "states", on_ring(lambda m: m.draw(Path(folder, "m.svg")))),
        ]
        return growth(cases, rounds=2)


def wrappers() -> str:
    """Wrappers: time against size.

    Random actions in the office, resets included.
    """
    with tempfile.TemporaryDirectory() as folder:
        office, files = partial(gym.make, "ProbOffice-v0"), map(str, range(2))
        singles = {
            "`PRMWrapper`": product,
            '`observe="belief"`': lambda: PRMWrapper(office(), observe="belief"),
            '`reward="env"`': lambda: PRMWrapper(office(), reward="env"),
            "`LabelWrapper`": lambda: prm_gym.LabelWrapper(office(), {"low": lambda *s: s[2] < 36}),
            "`NoveltyBonus`": lambda: prm_gym.NoveltyBonus(product()),
            "`PotentialShaping`": lambda: prm_gym.PotentialShaping(product(), 0.99),
            "`MembershipQueryWrapper`": lambda: prm_gym.MembershipQueryWrapper(office(), ["mail"]),
            "`RecordTraces`": lambda: prm_gym.RecordTraces(office(), Path(folder, next(files))),
            "`MiniGridLabels`, with MiniGrid's own step": lambda: prm_gym.MiniGridLabels(
                gym.make("minigrid:MiniGrid-DoorKey-5x5-v0")
            ),
        }
        vectors = {
            "Vector `PRMWrapper`": lambda envs: envs,
            "Vector `PotentialShaping`": partial(vector.PotentialShaping, gamma=0.99),
            "Vector `NoveltyBonus`": vector.NoveltyBonus,
            "`SB3VecEnv`": prm_gym.SB3VecEnv,
        }

        def copies(wrap, count):
            return batch_stepper(wrap(vector.PRMWrapper(gym.make_vec("ProbOffice-v0", count))), 100)

        def large(states):
            machine = ring(states, 4).renamed({f"p{n}": name for n, name in enumerate("abcd")})
            return stepper(product(machine=machine), 10_000)

        cases = [
            *((k, 1000, "steps", lambda n, f=f: stepper(f(), n)) for k, f in singles.items()),
            ("`PRMWrapper`, 10,000 steps", 1000, "states", large),
            *((f"{k}, 100 steps", 64, "envs", partial(copies, f)) for k, f in vectors.items()),
        ]
        return growth(cases, rounds=3)


def functions() -> str:
    """Planning, agents and learners: time against size.

    Planning is in a square, slippery, open map; the rest in the office or in `Sequence-v0`.
    """
    torch.set_num_threads(1)

    def field(cells):
        side = round(cells**0.5)
        rows = "A".ljust(side, "."), *["." * side] * (side - 2), "ab".rjust(side, ".")
        layout = "\n".join(rows)
        return product("LabelGrid-v0", prm_gym.in_order("a", "b"), layout=layout, slip=0.1)

    def on_field(call):
        return lambda cells: partial(call, field(cells))

    def demos(count, policy=Planner):
        return prm_gym.record_demos(env := product("Sequence-v0"), policy(env), count)

    def replay(rows):
        model = DQN("MlpPolicy", product(), replay_buffer_class=prm_gym.CounterfactualReplayBuffer)
        return partial(model.learn(96).replay_buffer.sample, rows)

    def explained(episodes):
        return prm_gym.explain_policy(env := product(), Planner(env), episodes)

    def learnt(precision):
        env = gym.make("ProbOffice-v0")
        return prm_gym.learn_machine(env, tolerance=precision**-0.5, seed=0)

    def stored(shown):
        with tempfile.TemporaryDirectory() as folder:
            prm_gym.save_demos(shown, Path(folder, "demos"), gym.make("Sequence-v0"))
            list(prm_gym.load_demos(Path(folder, "demos")))

    infer = partial(prm_gym.infer_rules, gym.make("Sequence-v0", task=None), jobs=1)
    noisy = partial(demos, policy=prm_gym.BoltzmannExpert)
    cases = [
        ("`Planner.optimum`", 1000, "cells", on_field(lambda env: Planner(env).optimum())),
        ("`Planner.evaluate`", 1000, "cells", on_field(lambda e: Planner(e).evaluate(lambda _: 1))),
        ("`to_prism`", 1000, "cells", on_field(prm_gym.to_prism)),
        ("`QLearning`", 10**5, "steps", lambda n: partial(prm_gym.QLearning(product()).learn, n)),
        ("`CounterfactualReplayBuffer.sample`", 256, "rows", replay),
        ("`train`", 2048, "steps", lambda n: partial(prm_gym.train, product, steps=n)),
        ("`learn_machine`", 400, "= 1 / tolerance²", lambda n: partial(learnt, n)),
        ("`explain_policy`", 1000, "episodes", lambda n: partial(explained, n)),
        (
            "`learn_from_traces`",
            1000,
            "episodes",
            lambda n: partial(prm_gym.learn_from_traces, explained(n).traces),
        ),
        ("`record_demos`", 30, "episodes", lambda n: partial(demos, n)),
        ("The same by `BoltzmannExpert`", 30, "episodes", lambda n: partial(noisy, n)),
        ("`save_demos` and `load_demos`", 30, "episodes", lambda n: partial(stored, demos(n))),
        ("`infer_rules`", 30, "episodes", lambda n: partial(infer, demos(n))),
    ]
    return growth(cases, rounds=1)


def commands() -> str:
    """Commands.

    Whole processes, imports included. *First* is with no compiled code cached but that of the
    rows above; after installing, that cost is paid once.
    """
    lines = [
        ("--help", None, 0.5),
        ("check {}.yaml", ("1000", "10000"), None),
        ("show {}.yaml", ("5", "50"), None),
        ("export LabelGrid-v0 --option layout={}.txt --task ab.yaml", ("1000", "10000"), None),
        ("learn ProbOffice-v0 --tolerance {0} --out {0}", ("0.05", "0.016"), 5),
        ("explain {}/traces.csv", ("0.05", "0.016"), None),
        ("plan Lunchbox-v0 --episodes {}", ("300", "3000"), None),
        ("train ProbOffice-v0 --task patrol --steps {}", ("6000", "60000"), None),
        ("record Sequence-v0 --episodes {0} --out {0}", ("30", "300"), None),
        ("infer Sequence-v0 {} --cores 1", ("30", "300"), None),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for size in 5, 50, 1000, 10_000:
            ring(size, 4).save(Path(folder, f"{size}.yaml"))
            Path(folder, f"{size}.txt").write_text("Aabcdefghi\n" + "..........\n" * (size // 10))
        prm_gym.in_order("a", "b").save(Path(folder, "ab.yaml"))
        run = partial(run_command, folder=folder, NUMBA_CACHE_DIR=f"{folder}/cache")
        for line, sizes, target in lines:
            usual, large = (line.format(size).split() for size in sizes or ("", ""))
            first = run(usual).seconds
            again = [*usual, "--force"] if "--out" in usual else usual
            warm = min(run(again).seconds for _ in range(3 if target else 1))
            goal = f" (target {target} s{', missed' * (warm > target)})" if target else ""
            larger = duration(run(large).seconds) if sizes else ""
            rows.append([f"`{' '.join(usual)}`", duration(first), duration(warm) + goal, larger])
    return table(["`prm-gym`", "First", "Later", "At ten times the size"], rows)


def importing() -> str:
    """What `import prm_gym` adds to `import gymnasium`.

    The median of nine new processes.
    """
    program = (
        "import gymnasium, time; began = time.process_time(); import prm_gym; "
        "print(time.process_time() - began)"
    )
    added = np.median([float(run_python(["-c", program]).output) for _ in range(9)])
    return f"{duration(added)} (target 100 ms)"


def limits() -> str:
    """Refusing what is too large.

    A file past each of the [limits](limits.md), read under a cap of 512 MB on memory.
    """
    with tempfile.TemporaryDirectory() as folder:
        found = refusals(Path(folder))
    rows = [[message.rpartition(": ")[2], duration(taken)] for taken, message in found.values()]
    return table(["Error", "Time (target 1 s)"], rows)


SECTIONS = [importing, commands, machines, wrappers, functions, limits]
