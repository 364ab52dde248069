"""Demonstrations on disk, as Minari datasets. This needs the extra `minari`."""

import os
import re
import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.errors import PRMGymError
from prm_gym.files import PathLike, replacing
from prm_gym.inference.demonstrations import (
    Demonstration,
    DemonstrationError,
    as_demonstrations,
    bare,
)

EPISODES, METADATA = FILES = "data/main_data.hdf5", "data/metadata.json"
"""A dataset's files, in the order in which they are written."""
_DATASET_ID = re.compile(r"([-\w]+/)*[-\w]+-v\d+")


@contextmanager
def needing_minari() -> Iterator[None]:
    """Turn a failure to import Minari, or what its format needs, into advice."""
    try:
        yield
    except ImportError as error:
        raise PRMGymError(
            f'stored demonstrations need Minari: pip install "prm-gym[minari]" ({error})'
        ) from None


def check_storable(env: gym.Env) -> None:
    """Refuse if demonstrations in this env could not be saved."""
    with needing_minari():
        import_module("minari")
        import_module("h5py")
    for space in (env.observation_space, env.action_space):
        if space.shape is None:
            raise PRMGymError(f"only numbers and arrays can be stored, not those of {space!s:.80}")


def save_demos(
    demos: Iterable[Demonstration], folder: PathLike, env: gym.Env, overwrite: bool = False
) -> None:
    """Store demonstrations as a Minari dataset.

    Args:
        demos: From `record_demos`.
        folder: Where. `minari.load_dataset` finds one named NAME-v0 in Minari's own folder.
        env: The env that they were recorded in.
        overwrite: Replace a dataset that is there.
    """
    demos, folder, env = list(demos), Path(folder), bare(env)
    check_storable(env)
    checked = as_demonstrations(demos, env.observation_space)
    if not overwrite and any((folder / file).exists() for file in FILES):
        raise PRMGymError(f"{folder} holds a dataset already: pass overwrite=True to replace it")
    name = re.sub(r"[^-\w]|-v\d+$", "", folder.name) or "demos"
    with TemporaryDirectory() as scratch, warnings.catch_warnings():
        import minari
        from minari.dataset.minari_storage import MinariStorage

        # An env whose task is a PRM has no spec in JSON, and a dataset is whole without one.
        warnings.filterwarnings("ignore", "env_spec is not serializable")
        spaces = env.observation_space, env.action_space
        storage = MinariStorage.new(Path(scratch, "data"), *spaces, env.spec, jpeg_encoding=False)
        storage.update_metadata({"dataset_id": f"{name}-v0", "minari_version": minari.__version__})
        storage.update_episodes(map(_buffer, checked, demos))
        for file in FILES:
            with replacing(folder / file) as target:
                shutil.copyfile(Path(scratch, file), target)


def _buffer(demo: Demonstration, given: Any) -> Any:
    from minari.data_collector import EpisodeBuffer

    rewards, terminated = getattr(given, "rewards", None), getattr(given, "terminated", False)
    earlier = [False] * (len(demo.actions) - 1)
    return EpisodeBuffer(
        observations=list(np.array(demo.observations)),
        actions=list(np.array(demo.actions)),
        rewards=[0.0] * len(demo.actions) if rewards is None else list(rewards),
        terminations=[*earlier, terminated],
        truncations=[*earlier, not terminated],
        infos={},
    )


class StoredDemos(list[Demonstration]):
    """The episodes of a dataset, with the space in which they were observed."""

    observation_space: gym.Space


def load_demos(source: PathLike) -> StoredDemos:
    """Read a Minari dataset from its folder, or by its id from Minari's own. No code is run.

    Raises:
        DemonstrationError: If there is none, or it is damaged.
    """
    with needing_minari():
        from minari import MinariDataset
        from minari.dataset.minari_storage import MinariStorage

        data = _data_folder(source)
        try:
            metadata = MinariStorage.read_raw_metadata(data)
            # Minari would otherwise make the env that the file names, which runs its code.
            if not {"observation_space", "action_space"} <= set(metadata):
                raise ValueError("its metadata.json lacks observation_space or action_space")
            dataset = MinariDataset(data)
            demos = StoredDemos(map(_demonstration, dataset))
        except ImportError:
            raise
        except Exception as error:  # Minari reports damage in many ways, assertions among them.
            cause = f"{type(error).__name__}: {error}"
            raise DemonstrationError(f"{source}: cannot read the dataset ({cause})") from None
    demos.observation_space = dataset.observation_space
    return demos


def _demonstration(episode: Any) -> Demonstration:
    ended = bool(episode.terminations[-1:].any())
    return Demonstration(episode.observations, episode.actions, episode.rewards, ended)


def _data_folder(source: PathLike) -> Path:
    from minari.storage.datasets_root_dir import get_dataset_path

    folder = Path(source)
    if not folder.exists() and _DATASET_ID.fullmatch(os.fspath(source)):
        folder = get_dataset_path(os.fspath(source))
    for metadata in (folder / METADATA, folder / Path(METADATA).name):
        if metadata.is_file():
            return metadata.parent
    raise DemonstrationError(
        f"{source} is no Minari dataset: expected a folder with {METADATA}, or the id of a "
        "local dataset"
    )
