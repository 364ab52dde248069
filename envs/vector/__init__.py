"""Many copies of an env stepped at once by compiled code: what `gym.make_vec` gives."""

from functools import partial
from typing import Any

from prm_gym.envs import ENVS


def __getattr__(env_id: str) -> Any:
    """Each id's vector entry point, which must be a name if specs are to stay JSON."""
    if env_id not in ENVS:
        raise AttributeError(env_id)
    from prm_gym.envs.vector.tabular import make

    return partial(make, f"prm_gym.envs.{ENVS[env_id][0]}")
