"""The library's envs. They are registered by name, and imported only when made."""

import gymnasium as gym

ENVS = {
    "ProbOffice-v0": ("office:ProbOfficeEnv", 200),
    "LabelGrid-v0": ("label_grid:LabelGridEnv", 1000),
    "Sequence-v0": ("sequence:SequenceEnv", 200),
    "Lunchbox-v0": ("lunchbox:LunchboxEnv", 200),
    "Dungeon-v0": ("dungeon:DungeonEnv", 200),
    "Driving-v0": ("driving:DrivingEnv", 200),
}


def register_envs() -> None:
    """Register every id with its step limit."""
    for env_id, (entry_point, limit) in ENVS.items():
        # The envs check their own actions and call order, at less cost than two more wrappers.
        gym.register(
            env_id,
            f"prm_gym.envs.{entry_point}",
            vector_entry_point=f"prm_gym.envs.vector:{env_id}",
            max_episode_steps=limit,
            order_enforce=False,
            disable_env_checker=True,
        )
