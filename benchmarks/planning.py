"""`Planner` beside Storm, and on machines of growing size."""

from benchmarks.planning_storm import CASES, planner_run, storm_runs
from benchmarks.timing import duration, in_new_process, missed, table

FASTER, MEGABYTES = 2, 500
SIZES = 1250, 2500, 5000, 10_000


def _beside_storm(names: list[str]) -> str:
    rows = []
    for name in names:
        ours = in_new_process(planner_run, CASES[name])
        alike, loose = in_new_process(storm_runs, CASES[name])
        ratios = [run["seconds"] / ours["seconds"] for run in (alike, loose)]
        rows.append(
            [
                name.replace("_", " "),
                duration(ours["seconds"]),
                duration(ours["policy_seconds"]),
                f"{ours['megabytes']:.0f} MB{missed(ours['megabytes'] < MEGABYTES)}",
                *(
                    f"{duration(run['seconds'])}, {ratio:.1f}x{missed(ratio >= FASTER)}"
                    for run, ratio in zip((alike, loose), ratios, strict=True)
                ),
                f"{abs(alike['optimum'] - ours['optimum']):.0e}",
            ]
        )
    memory, storm = f"Memory (target {MEGABYTES} MB)", f"(target {FASTER}x)"
    header = "Machine", "Planner", "Its policy", memory, f"Storm, 1e-13 {storm}"
    return table([*header, f"Storm, 1e-6 {storm}", "Optima differ by"], rows)


def beside_storm() -> str:
    """Planning beside Storm: a slippery 100x100 map and 100 machine states.

    A tenth of the map is wall, slip is 0.2 and gamma 0.99. The machine asks for one place after
    another; with *cycles* it also falls back to earlier states and never ends. The planner's time
    is that of `Planner(env).optimum()`, tables included, and its memory is a whole process's peak.
    Storm is handed the flat product as a sparse matrix, and only its solve is timed, in its
    quickest mode (topological value iteration, no soundness checks): at the planner's stopping
    rule, a relative change of 1e-13, and at its own default of 1e-6. Each time is the best of
    three, or of as many as begin within 5 s.
    """
    return _beside_storm(["chain", "cycles"])


def with_costs() -> str:
    """Planning beside Storm, where steps cost.

    The same map and chain with a cost of 0.01 a step, at gamma 0.99 and at gamma 1.
    """
    return _beside_storm(["step_costs", "undiscounted"])


def large_machines() -> str:
    """Planning with up to 10,000 machine states.

    The same machines on a slippery 10x10 map. The time for each machine state should stay level.
    """
    rows = [[f"{states:,}"] for states in SIZES]
    for name in "chain", "cycles":
        for row, states in zip(rows, SIZES, strict=True):
            case = CASES[name]._replace(side=10, states=states)
            taken = planner_run(case)["seconds"]
            row += [duration(taken), duration(taken / states)]
    return table(["Machine states", "Chain", "For each state", "Cycles", "For each state"], rows)


SECTIONS = [beside_storm, with_costs, large_machines]
