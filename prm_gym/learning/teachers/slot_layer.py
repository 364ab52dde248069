"""The first layer of a teacher's network."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor

SHARPNESS = 6.0
"""The frequency of the waves that code a vector. A plain network on a few coordinates learns only
smooth policies at first, and those go straight through whatever is in the way."""


class LayerForEachSlot(BaseFeaturesExtractor):
    """A first layer with weights of its own for each wanted letter.

    The ways to two letters have little in common, and a plain network is slow to learn that
    the same place calls for different actions, and quick to forget one letter for another.
    """

    def __init__(self, space: spaces.Space, slots: int, width: int) -> None:
        super().__init__(space, width)
        self.slots = slots
        # Waves along an entry of unknown scale could be mere noise.
        self.waves = isinstance(space, spaces.Box) and bool(_bounded(space).all())
        self.parts = None
        if isinstance(space, spaces.Dict):
            self.parts = CombinedExtractor(
                spaces.Dict({key: part for key, part in space.items() if key != "machine"})
            )
        size = self.parts.features_dim if self.parts else get_flattened_obs_dim(space) - slots
        centre, radius = _bounds(space, size)
        self.register_buffer("centre", centre)
        self.register_buffer("radius", radius)
        if isinstance(space, spaces.MultiDiscrete):
            deviation = 0.1 / len(space.nvec) ** 0.5
        else:
            deviation = max(SHARPNESS / size, 1 / size**0.5)
        self.weights = torch.nn.Parameter(deviation * torch.randn(slots, size + 1, width))

    def forward(self, observations: Any) -> torch.Tensor:
        """The features of a batch, in which SB3 has made one-hots of all choices."""
        if self.parts is not None:
            inputs, slot = self.parts(observations), observations["machine"].flatten(1)
        else:
            inputs, slot = observations[:, : -self.slots], observations[:, -self.slots :]
        inputs = (inputs - self.centre) / self.radius
        used, chosen = slot.argmax(dim=1).unique(return_inverse=True)
        weights = self.weights[used]
        outputs = inputs @ weights[:, :-1] + weights[:, -1:]
        outputs = outputs[chosen, torch.arange(len(chosen))]
        return outputs.sin() if self.waves else torch.nn.functional.leaky_relu(outputs, 0.2)


def _bounded(space: spaces.Box) -> np.ndarray:
    return (space.low > -1e6) & (space.high < 1e6)


def _bounds(space: spaces.Space, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The centre and radius that scale a vector's bounded entries to between -1 and 1."""
    centre, radius = np.zeros(size), np.ones(size)
    if isinstance(space, spaces.Box):
        low, high = space.low[:size].astype(float), space.high[:size].astype(float)
        bounded = _bounded(space)[:size] & (low < high)
        centre[bounded] = (low[bounded] + high[bounded]) / 2
        radius[bounded] = (high[bounded] - low[bounded]) / 2
    return torch.tensor(centre, dtype=torch.float32), torch.tensor(radius, dtype=torch.float32)
