"""The window of `render_mode="human"`."""

import os
import sys
from typing import Any

import numpy as np

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


def has_screen() -> bool:
    """Whether a window would be seen by anyone."""
    if os.environ.get("SDL_VIDEODRIVER") in ("dummy", "offscreen"):
        return False
    return sys.platform != "linux" or any(map(os.environ.get, ["DISPLAY", "WAYLAND_DISPLAY"]))


class Window:
    """Shows images at a steady rate. It opens with the first, and a copy starts closed."""

    def __init__(self, frames_per_second: int) -> None:
        self.frames_per_second = frames_per_second
        self._clock: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Window, (self.frames_per_second,)

    def show(self, image: np.ndarray, caption: str = "prm_gym") -> None:
        """Show an RGB image, and wait until the next is due."""
        import pygame

        frame = pygame.surfarray.make_surface(image.swapaxes(0, 1))
        pygame.display.init()
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != frame.get_size():
            screen = pygame.display.set_mode(frame.get_size())
        pygame.display.set_caption(caption)
        screen.blit(frame, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock = self._clock or pygame.time.Clock()
        self._clock.tick(self.frames_per_second)

    def next_key(self) -> str:
        """Wait for a key, and give its name. Closing the window counts as `escape`."""
        import pygame

        while True:
            event = pygame.event.wait(100)  # Wakes now and then, so that Ctrl-C is heard.
            if event.type == pygame.QUIT:
                return "escape"
            if event.type == pygame.KEYDOWN:
                return pygame.key.name(event.key)
            if event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()

    def close(self) -> None:
        """Close the window, if it is open."""
        if self._clock is not None:
            import pygame

            pygame.display.quit()
            self._clock = None
