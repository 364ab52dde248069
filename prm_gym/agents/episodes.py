"""Playing episodes with any policy, and filming one."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.files import PathLike, replacing
from prm_gym.planning.policies import act
from prm_gym.planning.protocols import Policy

# Ends the episodes of an env that has no time limit of its own.
MAX_EPISODE_STEPS = 10_000
MAX_FRAMES = 300


@dataclass
class Episode:
    """What happened in one episode. There is one observation more than there are steps."""

    observations: list[Any]
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    infos: list[dict[str, Any]] = field(default_factory=list)
    terminated: bool = False

    @property
    def succeeded(self) -> bool:
        """Whether the last step reported `is_success`."""
        return bool(self.infos[-1].get("is_success"))

    def discounted_return(self, gamma: float) -> float:
        """The sum of rewards, each discounted by the steps before it."""
        return float(np.dot(self.rewards, gamma ** np.arange(len(self.rewards))))


def play(
    env: gym.Env, policy: Policy, episodes: int, seed: int, copies: int = 1
) -> Iterator[Episode]:
    """Play greedy episodes, and yield each as it ends.

    Args:
        env: The env; with one copy it is stepped itself.
        policy: A function of the observation, or anything with SB3's `predict`.
        episodes: How many. All that are begun are finished, so long ones are not under-sampled.
        seed: Fixes the episodes, given the number of copies.
        copies: How many copies of the env to step side by side, so that a model predicts for all
            at once.

    Example:
        >>> [len(e.actions) for e in play(gym.make("ProbOffice-v0"), lambda cell: 1, 2, seed=0)]
        [2, 2]
    """
    envs = [env, *(deepcopy(env) for _ in range(min(copies, episodes) - 1))][:episodes]
    seeds = np.random.SeedSequence(seed).generate_state(len(envs)).tolist()
    running = [Episode([each.reset(seed=s)[0]]) for each, s in zip(envs, seeds, strict=True)]
    unbegun, memory = episodes - len(envs), None
    while running:
        starts = np.array([not episode.actions for episode in running])
        latest = [episode.observations[-1] for episode in running]
        actions, memory = act(policy, env.observation_space, latest, memory, starts)
        kept = []
        for place, (each, episode) in enumerate(zip(envs, running, strict=True)):
            if _step(each, episode, actions[place]):
                yield episode
                if not unbegun:
                    continue
                running[place], unbegun = Episode([each.reset()[0]]), unbegun - 1
            kept.append(place)
        if len(kept) < len(running):
            envs, running = [envs[place] for place in kept], [running[place] for place in kept]
            # SB3's recurrent state is a tuple of arrays indexed by (layer, env).
            memory = memory and tuple(part[:, kept] for part in memory)


def _step(env: gym.Env, episode: Episode, action: Any) -> bool:
    observation, reward, terminated, truncated, info = env.step(action)
    episode.observations.append(observation)
    episode.actions.append(action)
    episode.rewards.append(float(reward))
    episode.infos.append(info)
    episode.terminated = bool(terminated)
    return terminated or truncated or len(episode.actions) == MAX_EPISODE_STEPS


def save_gif(env: gym.Env, policy: Policy, path: PathLike, seed: int) -> Episode:
    """Film one episode, or its first 300 steps, of an env with `render_mode="rgb_array"`."""
    from PIL import Image

    camera: Any = gym.wrappers.RenderCollection(gym.wrappers.TimeLimit(env, MAX_FRAMES))
    (episode,) = play(camera, policy, 1, seed)
    frames = [Image.fromarray(frame) for frame in camera.render()]
    # One palette for all frames is quicker than one each, and keeps colours from flickering.
    palette = frames[0].quantize(method=Image.Quantize.MAXCOVERAGE)
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    pause = max(20, 1000 // env.metadata.get("render_fps", 10))
    with replacing(path) as scratch:
        durations = [pause] * (len(frames) - 1) + [1500]
        frames[0].save(
            scratch, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )
    return episode
