"""Draws the envs and their machines into docs/images: `python docs/draw_pictures.py`."""

from pathlib import Path

import gymnasium as gym
from PIL import Image

from prm_gym import Planner, PRMWrapper, minigrid_machine
from prm_gym.agents.episodes import save_gif

IMAGES = Path(__file__).with_name("images")
ENVS = {
    "office": "ProbOffice-v0",
    "label_grid": "LabelGrid-v0",
    "sequence": "Sequence-v0",
    "lunchbox": "Lunchbox-v0",
    "dungeon": "Dungeon-v0",
    "driving": "Driving-v0",
}


def save_small(image: Image.Image, path: Path) -> None:
    """A palette makes the file a third of the size."""
    image.thumbnail((1300, 1900), Image.Resampling.LANCZOS)
    image.convert("RGB").quantize().save(path, optimize=True)


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    for name, env_id in ENVS.items():
        env = gym.make(env_id, render_mode="rgb_array")
        env.reset(seed=0)
        save_small(Image.fromarray(env.render()), IMAGES / f"{name}.png")
        task = env.unwrapped.task
        if name != "dungeon":  # Its graph has too many arrows to read.
            task.draw(IMAGES / f"{name}_machine.svg")
        if name in ("lunchbox", "dungeon"):
            task.draw_matrix(path := IMAGES / f"{name}_matrix.png")
            save_small(Image.open(path), path)
    minigrid_machine("DoorKey").draw(IMAGES / "door_key_machine.svg")
    product = PRMWrapper(gym.make("ProbOffice-v0", render_mode="rgb_array"))
    save_gif(product, Planner(product), IMAGES / "office_product.gif", seed=0)


if __name__ == "__main__":
    main()
