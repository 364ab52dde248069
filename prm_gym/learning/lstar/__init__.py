"""The paper's L* (Velasquez et al., Algorithms 1 to 3), repaired as docs/lstar.md describes."""

from prm_gym.learning.lstar.method import LStar

__all__ = ["LStar"]
