"""Probabilistic reward machines for Gymnasium and Stable-Baselines3.

Importing the package registers its envs. The public names, listed in `__init__.pyi`, load when
first used, so the import brings in none of torch, numba, scipy, pygame or matplotlib.
"""

import lazy_loader

from prm_gym.envs import register_envs

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_envs()
