"""From demonstrations to rules: the one entry point."""

import os
from collections.abc import Callable
from itertools import count
from numbers import Integral
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from prm_gym.errors import PRMGymError
from prm_gym.inference.demonstrations import as_demonstrations, bare
from prm_gym.inference.storage import load_demos

if TYPE_CHECKING:
    from prm_gym.inference.result import Inference

# Variational inference starts from the best few sizes. Of those that are too far behind to win,
# only a runner-up is fitted, and briefly, to show by how much.
MOST_SIZES, OUT_OF_REACH_NATS, BRIEF_STEPS = 4, 10.0, 12


def infer_rules(
    env: gym.Env,
    demos: Any,
    seed: int = 0,
    jobs: int = -1,
    progress: Callable[[str], None] | None = None,
) -> "Inference":
    """Infer the rules that a demonstrator follows, from observations and actions alone.

    Args:
        env: Gives the dynamics and the labels, as for `Planner`. Its task is never read.
        demos: What `record_demos` returns, any episodes with `observations` and `actions`, a
            Minari dataset, or the folder or id of one.
        seed: Fixes the result, whatever the number of jobs.
        jobs: How many processes the search's restarts use; -1 for one a core.
        progress: Is told of each piece of work that is finished.

    Raises:
        DemonstrationError: If there are none, or the env cannot have produced one.

    Example:
        >>> from prm_gym import Planner, PRMWrapper, record_demos
        >>> world = PRMWrapper(gym.make("Sequence-v0"))
        >>> demos = record_demos(world, Planner(world), episodes=20)
        >>> infer_rules(gym.make("Sequence-v0", task=None), demos, jobs=1).machine.states
        ('start', 'after_a', 'after_b', 'after_c', 'done', 'trap')
    """
    from prm_gym.inference.evidence import gather
    from prm_gym.inference.search import search

    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
        raise PRMGymError(f"seed is a whole number, 0 or more, not {seed!r}")
    if not isinstance(jobs, Integral) or jobs == 0:
        raise PRMGymError(f"jobs is a number of processes, or -1 for all cores, not {jobs!r}")
    tell, restarts, env = progress or (lambda _: None), count(1), bare(env)
    if isinstance(demos, str | os.PathLike):
        demos = load_demos(demos)
    evidence = gather(env, as_demonstrations(demos, env.observation_space))
    found = search(evidence, int(seed), jobs, lambda: tell(f"search: restart {next(restarts)}"))

    # These bring in torch, which a fault in the input should not have to wait for.
    from prm_gym.inference.result import Inference
    from prm_gym.inference.variational import STEPS, fit_component

    components = []
    for place, candidate in enumerate(found[:MOST_SIZES]):
        in_reach = candidate.nats < found[0].nats + OUT_OF_REACH_NATS
        if in_reach or place == 1:
            steps = STEPS if in_reach else BRIEF_STEPS
            components.append(fit_component(evidence, candidate, int(seed), steps))
            tell(f"posterior: {candidate.structure.size} states")
    return Inference(evidence, components)
