"""`prm-gym record`: store demonstrations from the planner, a model or the keyboard."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import gymnasium as gym
import typer

from prm_gym.cli.keyboard import InTerminal, Keyboard, Quit, keyboard_render_mode
from prm_gym.cli.options import (
    EnvId,
    EnvOptions,
    Force,
    MachineFile,
    OutFolder,
    Seed,
    Task,
    env_arguments,
    make_env,
    output_folder,
)
from prm_gym.cli.terminal import progress_bar, say
from prm_gym.errors import PRMGymError

if TYPE_CHECKING:
    from prm_gym.inference.demonstrations import Demonstration
    from prm_gym.planning.protocols import Policy

END_KEY, END = "e", -1


def record(
    env: EnvId,
    episodes: Annotated[int, typer.Option(min=1, max=10**6, help="How many to record.")] = 30,
    temperature: Annotated[
        float | None,
        typer.Option(help="Make the planner noisy. At 0.01 it often takes small detours."),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Let an SB3 model play. Loading one can run its code."),
    ] = None,
    keyboard: Annotated[
        bool, typer.Option("--keyboard", help="Play yourself. With --task none, E ends an episode.")
    ] = False,
    terminal: InTerminal = False,
    machine_file: MachineFile = None,
    task: Task = None,
    options: EnvOptions = None,
    seed: Seed = 0,
    out: OutFolder = None,
    force: Force = False,
) -> None:
    """Record demonstrations, by default the planner's, as a Minari dataset.

    Ctrl-C, or Q at the keyboard, stops early and keeps the episodes that are finished.
    """
    from prm_gym.inference.storage import FILES, check_storable, save_demos

    if keyboard + (model is not None) + (temperature is not None) > 1:
        raise PRMGymError("give only one of --temperature, --model and --keyboard")
    render_mode = keyboard_render_mode(terminal) if keyboard else None
    world = make_env(env, env_arguments(task, options), render_mode)
    check_storable(world)  # What would lose the work shows now, not after it.
    if out is not None:
        output_folder(out, env, FILES, force)
    if keyboard:
        source = _by_keyboard(world, machine_file, episodes, seed)
    else:
        source = _by_policy(*_player(world, machine_file, model, temperature, seed), episodes, seed)
    demos = []
    with closing(world), suppress(Quit, KeyboardInterrupt):
        for demo in source:
            demos.append(demo)
    if not demos:
        raise PRMGymError("no episode was finished, so nothing is saved")
    folder = output_folder(out, f"{env}-demos", FILES, force)
    save_demos(demos, folder, world, overwrite=force)
    steps, successes = sum(len(d.actions) for d in demos), sum(d.succeeded for d in demos)
    judged = f", {successes:,} of them successful," if _has_rule(world, machine_file) else ""
    say(f"Saved {len(demos):,} episodes{judged} with {steps:,} steps in {folder}")


def _has_rule(world: gym.Env, machine: Path | None) -> bool:
    return machine is not None or getattr(world.unwrapped, "task", None) is not None


def _player(
    world: gym.Env, machine: Path | None, model: Path | None, temperature: float | None, seed: int
) -> tuple[gym.Env, Policy]:
    """The env as the demonstrator sees it, and the demonstrator."""
    from prm_gym.agents.saved import as_trained, load_model
    from prm_gym.planning.expert import BoltzmannExpert
    from prm_gym.planning.planner import Planner
    from prm_gym.wrappers import PRMWrapper

    if model is not None:
        policy = load_model(model)
        return as_trained(world, machine, policy), policy
    product = PRMWrapper(world, machine)
    if temperature is None:
        return product, Planner(product)
    return product, BoltzmannExpert(product, temperature, seed=seed)


def _by_policy(env: gym.Env, policy: Policy, episodes: int, seed: int) -> Iterator[Demonstration]:
    from prm_gym.inference.demonstrations import recording

    with progress_bar() as bar:
        line = bar.add_task("Episodes", status="")
        yield from bar.track(recording(env, policy, episodes, seed), episodes, task_id=line)


def _by_keyboard(
    world: gym.Env, machine: Path | None, episodes: int, seed: int
) -> Iterator[Demonstration]:
    from prm_gym.wrappers import PRMWrapper

    env = PRMWrapper(world, machine, observe="none") if _has_rule(world, machine) else world
    with closing(Keyboard(env)) as keyboard:
        keyboard.actions[END_KEY] = END
        keyboard.help += f", {END_KEY.upper()} ends the episode"
        for number in range(episodes):
            keyboard.status = f"episode {number + 1} of {episodes}"
            yield _played(env, keyboard, None if number else seed)


def _played(env: gym.Env, keyboard: Keyboard, seed: int | None) -> Demonstration:
    """One episode, which the env or the person ends."""
    from prm_gym.inference.demonstrations import Demonstration

    observations, actions, rewards = [env.reset(seed=seed)[0]], [], []
    while True:
        if (action := keyboard(observations[-1])) != END:
            observation, reward, terminated, truncated, info = env.step(action)
            observations.append(observation)
            actions.append(action)
            rewards.append(float(reward))
            if terminated or truncated:
                succeeded = bool(info.get("is_success"))
                return Demonstration(observations, actions, rewards, terminated, succeeded)
        elif actions:
            return Demonstration(observations, actions, rewards, terminated=True)
