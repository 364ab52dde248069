"""The wrappers for Gymnasium vector envs. They take the same options as the single ones."""

from prm_gym.wrappers.vector.novelty import NoveltyBonus
from prm_gym.wrappers.vector.product import PRMWrapper
from prm_gym.wrappers.vector.shaping import PotentialShaping

__all__ = ["NoveltyBonus", "PRMWrapper", "PotentialShaping"]
