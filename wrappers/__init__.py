"""Gymnasium wrappers, one a file."""

from prm_gym.wrappers import vector
from prm_gym.wrappers.label import LabelWrapper
from prm_gym.wrappers.membership_query import MembershipQueryWrapper
from prm_gym.wrappers.minigrid_labels import MiniGridLabels, minigrid_machine
from prm_gym.wrappers.novelty import NoveltyBonus
from prm_gym.wrappers.product import PRMWrapper
from prm_gym.wrappers.record_traces import RecordTraces
from prm_gym.wrappers.shaping import PotentialShaping
from prm_gym.wrappers.visits import SharedCounts

__all__ = [
    "LabelWrapper",
    "MembershipQueryWrapper",
    "MiniGridLabels",
    "NoveltyBonus",
    "PRMWrapper",
    "PotentialShaping",
    "RecordTraces",
    "SharedCounts",
    "minigrid_machine",
    "vector",
]
