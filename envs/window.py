"""The window of `render_mode="human"`."""

import os
from typing import Any

import numpy as np

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


class Window:
    """Shows images at a steady rate. It opens with the first, and a copy starts closed."""

    def __init__(self, frames_per_second: int) -> None:
        self.frames_per_second = frames_per_second
        self._clock: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Window, (self.frames_per_second,)

    def show(self, image: np.ndarray) -> None:
        """Show an RGB image, and wait until the next is due."""
        import pygame

        frame = pygame.surfarray.make_surface(image.swapaxes(0, 1))
        pygame.display.init()
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != frame.get_size():
            pygame.display.set_caption("prm_gym")
            screen = pygame.display.set_mode(frame.get_size())
        screen.blit(frame, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock = self._clock or pygame.time.Clock()
        self._clock.tick(self.frames_per_second)

    def close(self) -> None:
        """Close the window, if it is open."""
        if self._clock is not None:
            import pygame

            pygame.display.quit()
            self._clock = None
