"""An env's rendering with a machine beside it."""

import io
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.errors import printable
from prm_gym.machine import drawing
from prm_gym.machine.prm import PRM

SMALLEST_HEIGHT = 320
# A machine with more edges cannot be read at the size of a frame, so only its state is named.
MAX_EDGES = 80


def with_machine(frame: Any, machine: PRM, current: str) -> Any:
    """Add the machine to an image, or its state to a text. Other renderings pass through."""
    if isinstance(frame, str):
        return f"{frame.rstrip()}\nmachine: {printable(current)}\n"
    if not isinstance(frame, np.ndarray) or frame.shape[2:] != (3,):
        return frame
    panel = _panel(machine, current, max(len(frame), SMALLEST_HEIGHT))
    spare = len(panel) - len(frame)
    margins = (spare // 2, spare - spare // 2), (0, 0), (0, 0)
    return np.hstack([np.pad(frame, margins, constant_values=255), panel])


@lru_cache(maxsize=64)
def _panel(machine: PRM, current: str, height: int) -> np.ndarray:
    """The machine, as high as the frame. Its width does not depend on the state."""
    from PIL import Image, ImageOps

    drawn = machine if len(machine.edges) <= MAX_EDGES else PRM([], current)
    dot = drawing.to_dot(drawn, current, direction="TB")
    image = Image.open(io.BytesIO(drawing.render(dot, "png", "-Gdpi=200"))).convert("RGB")
    shape = min(image.width / image.height, 1.6) if drawn is machine else 0.5
    size = max(2, round(height * shape / 2) * 2), height
    return np.asarray(ImageOps.pad(image, size, Image.Resampling.LANCZOS, color="white"))


class OffScreen(gym.Wrapper):
    """Keeps one of our envs from showing its own frames, since those with the machine follow."""

    def reset(self, **keywords: Any) -> Any:
        return self._unseen(self.env.reset, **keywords)

    def step(self, action: Any) -> Any:
        return self._unseen(self.env.step, action)

    def _unseen(self, call: Any, *arguments: Any, **keywords: Any) -> Any:
        base: Any = self.unwrapped
        shown, base.on_screen = base.on_screen, False
        try:
            return call(*arguments, **keywords)
        finally:
            base.on_screen = shown
