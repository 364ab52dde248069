"""MiniGrid's observations in forms that stock Stable-Baselines3 takes."""

import re
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from minigrid import wrappers
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

from prm_gym.planning.protocols import layers

DIRECTIONS = 4
MISSION_WORDS = [*COLOR_TO_IDX, "door", "key", "ball", "box"]
MISSION_SLOTS = 4

_KEEP_SYMBOLS = (wrappers.FullyObsWrapper, wrappers.ImgObsWrapper, wrappers.ViewSizeWrapper)


def view_for(env: gym.Env) -> "SymbolBits | WithoutMission":
    """How to show the observations of a MiniGrid env under its wrappers."""
    changing = (layer for layer in layers(env) if isinstance(layer, gym.ObservationWrapper))
    symbolic = all(isinstance(layer, _KEEP_SYMBOLS) for layer in changing)
    return (SymbolBits if symbolic else WithoutMission)(env.observation_space)


class SymbolBits:
    """One `MultiBinary` vector.

    It holds each cell's kind, colour and state as one-hots, all zero where the cell is unseen;
    the direction; and the first four colours and kinds that the mission names, in order.
    """

    def __init__(self, original: Any) -> None:
        self.is_dict = isinstance(original, spaces.Dict)
        rows, columns, _ = (original["image"] if self.is_dict else original).shape
        self.table = _bits_of_symbols()
        rest = DIRECTIONS + MISSION_SLOTS * len(MISSION_WORDS) if self.is_dict else 0
        self.space = spaces.MultiBinary(rows * columns * self.table.shape[-1] + rest)

    def __call__(self, observation: Any) -> np.ndarray:
        image = observation["image"] if self.is_dict else observation
        cells = self.table[image[..., 0], image[..., 1], image[..., 2]].ravel()
        if not self.is_dict:
            return cells
        return np.concatenate([cells, _rest(int(observation["direction"]), observation["mission"])])


def _bits_of_symbols() -> np.ndarray:
    """The bits of each (kind, colour, state). An agent's state is its direction."""
    kind, colour, state = np.indices((len(OBJECT_TO_IDX), len(COLOR_TO_IDX), DIRECTIONS))[..., None]
    is_thing = kind > OBJECT_TO_IDX["empty"]
    parts = [
        kind == np.arange(1, len(OBJECT_TO_IDX)),
        is_thing & (colour == np.arange(len(COLOR_TO_IDX))),
        state == np.arange(1, DIRECTIONS),
    ]
    return np.concatenate(parts, axis=-1, dtype=np.int8)


@lru_cache(maxsize=1024)
def _rest(direction: int, mission: str) -> np.ndarray:
    named = [word for word in re.findall(r"\w+", mission) if word in MISSION_WORDS]
    slots = np.zeros((MISSION_SLOTS, len(MISSION_WORDS)), np.int8)
    for slot, word in zip(slots, named, strict=False):
        slot[MISSION_WORDS.index(word)] = 1
    return np.concatenate([np.arange(DIRECTIONS) == direction, slots.ravel()], dtype=np.int8)


class WithoutMission:
    """An observation that another wrapper has made, such as pixels, less the mission's text."""

    def __init__(self, original: spaces.Space) -> None:
        self.space: Any = original
        if isinstance(original, spaces.Dict):
            self.space = spaces.Dict({k: part for k, part in original.items() if k != "mission"})

    def __call__(self, observation: Any) -> Any:
        if isinstance(self.space, spaces.Dict):
            return {key: observation[key] for key in self.space}
        return observation
