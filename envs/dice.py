"""Random numbers for compiled code that draws layouts.

Seeding one of numpy's generators takes longer than drawing a whole layout. This is SplitMix64
(Steele, Lea and Flood, 2014), whose state is the seed itself.
"""

import numpy as np

from prm_gym.compiled import compiled


@compiled
def new_dice(seed: int) -> np.ndarray:
    """The generator's state."""
    return np.full(1, seed, np.uint64)


@compiled
def roll(dice: np.ndarray, sides: int) -> int:
    """A number from 0 to `sides - 1`."""
    dice[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = dice[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) % np.uint64(sides)))


@compiled
def deal(dice: np.ndarray, deck: np.ndarray, count: int) -> np.ndarray:
    """`count` different entries of the deck, which is shuffled that far in place."""
    for place in range(count):
        other = place + roll(dice, len(deck) - place)
        deck[place], deck[other] = deck[other], deck[place]
    return deck[:count]
