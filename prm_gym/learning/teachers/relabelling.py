"""A replay buffer in which every move teaches about every letter."""

from operator import getitem
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.preprocessing import maybe_transpose
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples

from prm_gym.learning.teachers.chart import EXPLORE
from prm_gym.learning.teachers.lanes import Lanes

EXPLORING_SHARE = 0.2


class RelabellingBuffer(BaseBuffer):
    """Replays the chart's moves, each with a goal drawn afresh and that goal's present reward.

    Every place and action is drawn equally often, however seldom the agent has been there.
    """

    def __init__(self, agent: BaseAlgorithm, lanes: Lanes, seed: int) -> None:
        super().__init__(0, agent.observation_space, agent.action_space, agent.device)
        self._lanes, self._rng = lanes, np.random.default_rng(seed)

    def add(self, *args: Any, **kwargs: Any) -> None:
        """Nothing to do: the chart has the move already."""

    def sample(self, batch_size: int, env: Any = None) -> Any:
        """A batch of relabelled moves."""
        return self._get_samples(self._rng.integers(len(self._lanes.chart.kept), size=batch_size))

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        lanes, chart, size = self._lanes, self._lanes.chart, len(batch_inds)
        pairs = np.fromiter(chart.kept, np.int64)[batch_inds]
        kept = [chart.kept[pair] for pair in pairs.tolist()]
        draws = self._rng.integers(list(map(len, kept))).tolist()
        moves, destinations = zip(*map(getitem, kept, draws), strict=True)
        before, actions, after, letters, terminated = zip(*moves, strict=True)
        goals = self._rng.integers(1, min(chart.goals, lanes.encoding.states), size=size)
        goals[: int(EXPLORING_SHARE * size)] = EXPLORE
        rewards, met, blunders = chart.judge(
            goals, pairs, np.array(destinations), np.array(letters)
        )
        ended = np.array(terminated) | blunders | (met & (goals != EXPLORE))
        columns = (
            lanes.shown(before, goals.tolist()),
            self._as_the_agent_acts(np.array(actions)).reshape(size, -1),
            lanes.shown(after, goals.tolist()),
            ended.astype(np.float32)[:, None],
            rewards[:, None],
        )
        keyed = isinstance(self.observation_space, spaces.Dict)
        samples: Any = DictReplayBufferSamples if keyed else ReplayBufferSamples
        return samples(*map(self._tensors, columns))

    def _as_the_agent_acts(self, actions: np.ndarray) -> np.ndarray:
        space = self.action_space
        if isinstance(space, spaces.Box):
            return (2 * (actions - space.low) / (space.high - space.low) - 1).astype(np.float32)
        return actions - self._lanes.first_action

    def _tensors(self, column: Any) -> torch.Tensor | dict[str, torch.Tensor]:
        if isinstance(column, dict):
            space: Any = self.observation_space  # The agent has pictures with channels first.
            return {
                key: self.to_torch(maybe_transpose(part, space[key]), copy=False)
                for key, part in column.items()
            }
        return self.to_torch(column, copy=False)
