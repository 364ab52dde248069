"""A layout as a picture.

A proposition is drawn as `icons/THEME/NAME.svg` or `icons/NAME.svg`. One such as `key_a` is
drawn as `key.svg` in the letter's colour, and any other as a badge with its initial.
"""

import io
from functools import lru_cache
from pathlib import Path

import numpy as np
import pygame

from prm_gym.envs.layout import Cell, Layout

ICONS = Path(__file__).with_name("icons")
LARGEST_CELL, LARGEST_PICTURE, MARGIN = 56, 1200, 10

PAPER, FLOOR, GRID_LINE, WALL, SOLID = "#ffffff", "#faf8f3", "#e4e0d6", "#2b3440", "#4a5565"
BADGES = ("#3b75af", "#d1702b", "#3f8f5b", "#8d69b8", "#b8475a", "#2a8f9c", "#8a7a2e")


def grid_picture(layout: Layout, agent: Cell, theme: str = "") -> np.ndarray:
    """An RGB image of the layout, with the agent in a cell."""
    size = max(2, min(LARGEST_CELL, LARGEST_PICTURE // max(layout.width, layout.height) // 2 * 2))
    floor = pygame.Rect(MARGIN, MARGIN, layout.width * size, layout.height * size)
    canvas = pygame.Surface(floor.inflate(2 * MARGIN, 2 * MARGIN).size)

    def box(cell: Cell) -> pygame.Rect:
        return pygame.Rect(
            floor.left + cell[0] * size, floor.bottom - (cell[1] + 1) * size, size, size
        )

    canvas.fill(PAPER)
    canvas.fill(FLOOR, floor)
    if size >= 8:
        for x in range(floor.left, floor.right, size):
            pygame.draw.line(canvas, GRID_LINE, (x, floor.top), (x, floor.bottom))
        for y in range(floor.top, floor.bottom, size):
            pygame.draw.line(canvas, GRID_LINE, (floor.left, y), (floor.right, y))
    paved = _drawing("floor", theme) is not None
    for index in range(layout.width * layout.height if paved else 0):
        canvas.blit(icon("floor", size, theme), box(layout.cell(index)))
    for cell in layout.blocked:
        canvas.fill(SOLID, box(cell))
    for cell, name in layout.labels.items():
        canvas.blit(icon(name, size, theme), box(cell))
    half = max(1, size // 20)
    for one, other in layout.walls:
        canvas.fill(WALL, _grown(box(one), half).clip(_grown(box(other), half)))
    pygame.draw.rect(canvas, WALL, _grown(floor, half), width=2 * half)
    # On a labelled cell the agent steps aside, so that both can be seen. A road's labels are paint.
    figure = icon("agent", size * 3 // 4 if agent in layout.labels and not paved else size, theme)
    canvas.blit(figure, figure.get_rect(bottomright=box(agent).bottomright))
    pixels = np.frombuffer(pygame.image.tobytes(canvas, "RGB"), dtype=np.uint8)
    return pixels.reshape(canvas.height, canvas.width, 3).copy()


def _grown(box: pygame.Rect, by: int) -> pygame.Rect:
    return box.inflate(2 * by, 2 * by)


def _drawing(name: str, theme: str) -> Path | None:
    paths = (folder / f"{name}.svg" for folder in (ICONS / theme, ICONS))
    return next((path for path in paths if path.exists()), None)


def _colour(name: str) -> str:
    return BADGES[(sum(map(ord, name)) - ord("a")) % len(BADGES)]


@lru_cache(maxsize=256)
def icon(name: str, size: int, theme: str = "") -> pygame.Surface:
    """The square picture of a proposition."""
    if path := _drawing(name, theme):
        return pygame.image.load_sized_svg(path, (size, size))
    kind, _, letter = name.rpartition("_")
    if path := _drawing(kind, theme):
        coloured = path.read_bytes().replace(b"currentColor", _colour(letter).encode())
        picture = pygame.image.load_sized_svg(io.BytesIO(coloured), (size, size))
        picture.blit(_badge(letter, size // 2, WALL), (size // 2, 0))
        return picture
    return _badge(name, size, _colour(name))


def _badge(name: str, size: int, colour: str) -> pygame.Surface:
    large = 192  # Drawn large and scaled down, for smooth edges.
    badge = pygame.Surface((large, large), pygame.SRCALPHA)
    badge.fill(f"{FLOOR}00")
    pygame.draw.circle(badge, colour, badge.get_rect().center, large * 0.36)
    pygame.font.init()
    letter = pygame.font.Font(None, large * 3 // 4).render(name[0], True, PAPER)
    letter = letter.subsurface(letter.get_bounding_rect())
    badge.blit(letter, letter.get_rect(center=badge.get_rect().center))
    return pygame.transform.smoothscale(badge, (size, size))
