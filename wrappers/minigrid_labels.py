"""Propositions for any MiniGrid env, and the machines that ship for some."""

import re
from functools import cache
from typing import Any, SupportsFloat

import gymnasium as gym

from prm_gym.envs.task_files import load_task, shipped_tasks
from prm_gym.errors import MachineError, PRMGymError, suggestion
from prm_gym.machine.labels import NO_LABELS, Labels, as_labels
from prm_gym.machine.prm import PRM
from prm_gym.wrappers.label import declared_propositions

PORTABLE = ("key", "ball", "box")
KINDS_OF_EVENT = {
    "picked_up": PORTABLE,
    "carrying": PORTABLE,
    "dropped": PORTABLE,
    "opened": ("door", "box"),
    "closed": ("door",),
    "unlocked": ("door",),
}
GROUND = ("goal", "lava")


@cache
def _names(event: str, colour: str, kind: str) -> Labels:
    return frozenset([event, f"{event}_{kind}", f"{event}_{colour}_{kind}"])


def _event(event: str, thing: Any) -> Labels:
    return NO_LABELS if thing is None else _names(event, thing.color, thing.type)


class MiniGridLabels(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Labels what a MiniGrid agent does, and makes its observation one that SB3 takes.

    Each event is labelled by itself, by kind, and by colour and kind: `picked_up`,
    `picked_up_key` and `picked_up_yellow_key`. Keys, balls and boxes are `picked_up` and
    `dropped`, with `carrying` on every step that ends with one in hand. Doors are `unlocked`,
    `opened` and `closed`, and boxes `opened`. `goal` and `lava` hold on those cells.

    The observation is a vector of bits (see `SymbolBits`). `info["is_success"]` says whether
    the step ended the episode with a reward.

    Example:
        >>> env = MiniGridLabels(gym.make("minigrid:MiniGrid-DoorKey-5x5-v0"))
        >>> _ = env.reset(seed=0)
        >>> _ = env.step(env.unwrapped.actions.right)
        >>> sorted(env.step(env.unwrapped.actions.pickup)[4]["labels"])[-3:]
        ['picked_up', 'picked_up_key', 'picked_up_yellow_key']
    """

    def __init__(self, env: gym.Env) -> None:
        from minigrid.core.constants import COLOR_NAMES
        from minigrid.minigrid_env import MiniGridEnv

        from prm_gym.wrappers.minigrid_view import view_for

        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        if not isinstance(env.unwrapped, MiniGridEnv):
            raise PRMGymError(
                f"{type(env.unwrapped).__name__} is not a MiniGrid env: LabelWrapper labels others"
            )
        self._world: Any = env.unwrapped
        self._view = view_for(env)
        self.observation_space = self._view.space
        names = {*GROUND, *(declared_propositions(env) or ())}
        for event, kinds in KINDS_OF_EVENT.items():
            names.update(*(_names(event, colour, kind) for colour in COLOR_NAMES for kind in kinds))
        self.propositions = tuple(sorted(names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env. Nothing is labelled until the first step."""
        observation, info = self.env.reset(seed=seed, options=options)
        return self._view(observation), {**info, "labels": NO_LABELS}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env, and label what changed in the agent's hands and in front of it."""
        # Changes are watched, not actions, since wrappers and envs may number those otherwise.
        world = self._world
        if world.agent_pos is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        held, front = world.carrying, world.front_pos.tolist()
        faced = self._thing_at(*front)
        was_open, was_locked = getattr(faced, "is_open", None), getattr(faced, "is_locked", None)
        observation, reward, terminated, truncated, info = self.env.step(action)

        labels = _event("carrying", world.carrying)
        if world.carrying is not held:
            labels |= _event("picked_up", world.carrying) | _event("dropped", held)
        elif faced is not None and faced.type == "box" and self._thing_at(*front) is not faced:
            labels |= _event("opened", faced)
        elif was_open is not None and faced.is_open != was_open:
            labels |= _event("closed" if was_open else "opened", faced)
            if was_locked:
                labels |= _event("unlocked", faced)
        below = self._thing_at(*world.agent_pos)
        if below is not None and below.type in GROUND:
            labels |= {below.type}
        if "labels" in info:
            labels |= as_labels(info["labels"])
        info = {"is_success": bool(terminated and float(reward) > 0), **info, "labels": labels}
        return self._view(observation), reward, terminated, truncated, info

    def _thing_at(self, x: int, y: int) -> Any:
        return self._world.grid.get(x, y)


def minigrid_machine(name: str) -> PRM:
    """The machine for `DoorKey`, `UnlockPickup` or `LavaGap`, by that name or an env's id.

    >>> minigrid_machine("MiniGrid-DoorKey-8x8-v0").states
    ('no_key', 'has_key', 'unlocked', 'done')
    """
    shipped = shipped_tasks("minigrid")
    family = re.fullmatch(r"(?:minigrid:)?(?:minigrid-)?(.*?)(?:s\d+)?(?:-.*)?", name.lower(), re.S)
    for known in shipped:
        if family and known.replace("_", "") == family[1].replace("_", ""):
            machine = load_task(known, "minigrid")
            assert machine is not None
            return machine
    raise MachineError(f"no machine ships for {name!r}: {suggestion(name, shipped)}")
