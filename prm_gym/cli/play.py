"""`prm-gym play`: steer the agent by keyboard, and watch the machine follow."""

from contextlib import closing, suppress

import gymnasium as gym

from prm_gym.cli.keyboard import InTerminal, Keyboard, Quit, keyboard_render_mode
from prm_gym.cli.options import EnvId, EnvOptions, MachineFile, Seed, Task, env_arguments, make_env
from prm_gym.cli.terminal import say


def play(
    env: EnvId,
    machine_file: MachineFile = None,
    task: Task = None,
    options: EnvOptions = None,
    terminal: InTerminal = False,
    seed: Seed = 0,
) -> None:
    """Play by keyboard, with the machine's state shown."""
    from prm_gym.wrappers import PRMWrapper

    played = make_env(env, env_arguments(task, options), keyboard_render_mode(terminal))
    if machine_file is not None or getattr(played.unwrapped, "task", None) is not None:
        played = PRMWrapper(played, machine_file)
    results: list[str] = []
    with closing(played), closing(Keyboard(played)) as keyboard, suppress(Quit):
        while True:
            results.append(_episode(played, keyboard, None if results else seed))
            keyboard.status = f"{results[-1]}. Press a key for the next episode"
            keyboard.show()
            keyboard.next_key()
    for number, result in enumerate(results, start=1):
        say(f"Episode {number}: {result}")


def _episode(env: gym.Env, keyboard: Keyboard, seed: int | None) -> str:
    observation, info = env.reset(seed=seed)
    steps, total, reward, terminated, truncated = 0, 0.0, 0.0, False, False
    while not (terminated or truncated):
        labels = ", ".join(sorted(info.get("labels", ()))) or "none"
        keyboard.status = f"step {steps}, reward {reward:g}, return {total:.4g}, labels: {labels}"
        observation, paid, terminated, truncated, info = env.step(keyboard(observation))
        steps, reward = steps + 1, float(paid)
        total += reward
    ending = "Success" if info.get("is_success") else "Ended" if terminated else "Out of time"
    return f"{ending} at step {steps}, return {total:.4g}"
