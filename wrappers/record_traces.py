"""Writing an env's episodes to a trace file while an agent trains on it."""

from typing import Any

import gymnasium as gym

from prm_gym.files import PathLike
from prm_gym.machine.labels import labels_in
from prm_gym.machine.trace_csv import GrowingFile, step_cells


class RecordTraces(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds each episode to a CSV file as it ends, for `learn_from_traces` and `prm-gym explain`.

    Parallel copies, in one process or in several, share one path, and a killed run leaves its
    finished episodes readable. An episode that `reset` or `close` cuts short is kept as a
    truncated one. The rewards are those that this wrapper sees, so put bonuses outside it.

    Args:
        env: An env that puts a set of proposition names in `info["labels"]`.
        path: The file. Nothing that it holds is ever overwritten.
        append: Add to a file that already holds episodes. Without this such a file is refused,
            since the episodes of two runs would be explained as one.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "traces.csv")
        ...     env = RecordTraces(gym.make("ProbOffice-v0"), path)
        ...     _ = env.reset(seed=0), env.step(1), env.step(1)
        ...     print(path.read_text(), end="")
        episode,labels,reward,terminated
        0,,0.0,0
        0,decoration,0.0,1
    """

    only_watches = True

    def __init__(self, env: gym.Env, path: PathLike, append: bool = False) -> None:
        self._file = GrowingFile(path, append)
        # An env made again from this one's spec is one more copy in the same run.
        gym.utils.RecordConstructorArgs.__init__(self, path=str(self._file.path), append=True)
        gym.Wrapper.__init__(self, env)
        self._steps: list[bytes] | None = None

    def __getstate__(self) -> dict[str, Any]:
        # The episode under way is the original's to write: a copy would count its steps twice.
        return self.__dict__ | {"_steps": None}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Write the episode under way, and start another."""
        self._write()
        start = self.env.reset(seed=seed, options=options)
        self._steps = []
        return start

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Step the env, and write the episode if it is over."""
        _, reward, terminated, truncated, info = step = self.env.step(action)
        if self._steps is not None:
            labels = info.get("labels")
            if type(labels) is not frozenset:
                labels = labels_in(info)
            self._steps.append(step_cells(labels, float(reward), bool(terminated)))
            if terminated or truncated:
                self._write()
        return step

    def close(self) -> None:
        """Write the episode under way, and close the env."""
        self._write()
        super().close()

    def _write(self) -> None:
        steps, self._steps = self._steps, None
        if steps:
            self._file.add(steps)
