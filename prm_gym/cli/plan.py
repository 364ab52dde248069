"""`prm-gym plan`: run the exact planner, and report how it does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, NamedTuple

import gymnasium as gym
import numpy as np
import typer

from prm_gym.cli.options import (
    EnvId,
    EnvOptions,
    Force,
    MachineFile,
    OutFolder,
    Seed,
    Task,
    check_free,
    env_arguments,
    make_env,
    output_folder,
)
from prm_gym.cli.terminal import progress_bar, say
from prm_gym.errors import UnsolvableError

if TYPE_CHECKING:
    from prm_gym.planning.planner import Planner

FILM = "episode.gif"


class _Score(NamedTuple):
    seed: int
    succeeded: bool
    satisfies_task: bool
    steps: int
    cost: float
    discounted_return: float


def plan(
    env: EnvId,
    machine_file: MachineFile = None,
    task: Task = None,
    options: EnvOptions = None,
    episodes: Annotated[int, typer.Option(min=1, max=10**7, help="How many to run.")] = 1000,
    gamma: Annotated[float, typer.Option(min=0, max=1, help="The planner's discount.")] = 0.99,
    seed: Seed = 0,
    out: OutFolder = None,
    force: Force = False,
) -> None:
    """Plan exactly for each layout; print the success rate and the cost, and save a GIF."""
    from prm_gym.agents.episodes import save_gif
    from prm_gym.planning.planner import Planner
    from prm_gym.wrappers import PRMWrapper

    arguments = env_arguments(task, options)
    product = PRMWrapper(make_env(env, arguments), machine_file)
    planner = Planner(product, gamma)
    if out is not None:
        check_free([out / FILM], force)
    own_task = getattr(product.unwrapped, "task", None) if machine_file else None
    judged = None
    if own_task is not None and own_task.accepting:
        # The env's task pays and tosses its own coins, and the machine follows what it sees.
        judged = PRMWrapper(make_env(env, arguments), product.machine, reward="env")
    scores = _run(product, planner, judged, episodes, seed)

    if product.machine.accepting:
        say(f"Success: {_share(sum(score.succeeded for score in scores), episodes)}")
    if unsolvable := episodes - len(scores):
        say(f"Starts from which the rule cannot be met: {_share(unsolvable, episodes)}")
    if judged is not None:
        satisfied = sum(score.satisfies_task for score in scores)
        say(f"Success under the env's own task: {_share(satisfied, episodes)}")
    steps, cost, value = np.mean([(s.steps, s.cost, s.discounted_return) for s in scores], axis=0)
    say(f"Mean steps {steps:.1f}, cost {cost:.4f}, return {value:.4f} (gamma {gamma:g})")
    if "rgb_array" in product.metadata["render_modes"]:
        path = output_folder(out, f"{env}-plan", [FILM], force) / FILM
        filmed = PRMWrapper(make_env(env, arguments, "rgb_array"), product.machine)
        save_gif(filmed, Planner(filmed, gamma), path, scores[0].seed)
        say(f"Saved {path}")


def _run(
    env: gym.Env, planner: Planner, judged: gym.Env | None, episodes: int, seed: int
) -> list[_Score]:
    """The scores of the episodes that can be solved. If none can, that is an error."""
    from prm_gym.agents.episodes import play

    scores, fault = [], UnsolvableError()
    seeds = np.random.SeedSequence(seed).generate_state(episodes).tolist()
    with progress_bar() as bar:
        for each in bar.track(seeds, task_id=bar.add_task("Planning", status="")):
            try:
                (episode,) = play(env, planner, 1, each)
            except UnsolvableError as error:
                fault = error
                continue
            satisfied = judged is not None and next(play(judged, planner, 1, each)).succeeded
            cost = sum(-reward for reward in episode.rewards if reward < 0)
            value = episode.discounted_return(planner.gamma)
            scores.append(
                _Score(each, episode.succeeded, satisfied, len(episode.actions), cost, value)
            )
    if not scores:
        raise fault
    return scores


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} episodes ({part / whole:.1%})"
