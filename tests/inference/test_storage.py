"""Demonstrations as Minari datasets."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer

from prm_gym import (
    DemonstrationError,
    Planner,
    PRMGymError,
    PRMWrapper,
    in_order,
    load_demos,
    record_demos,
    save_demos,
)
from prm_gym.inference.demonstrations import as_demonstrations

SAMPLE = Path(__file__).parent.parent / "samples" / "demos-v0"


@pytest.fixture(autouse=True)
def minaris_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def test_a_dataset_of_the_first_release_opens():
    (demo,) = load_demos(SAMPLE)
    assert (list(demo.observations), list(demo.actions)) == ([0, 1, 2, 1], [1, 1, 3])
    assert list(demo.rewards) == [0, 0, 1] and demo.terminated


def test_what_is_saved_comes_back_here_and_in_minari(tmp_path):
    env = PRMWrapper(gym.make("Sequence-v0"))
    demos = record_demos(env, Planner(env), episodes=2)
    save_demos(demos, tmp_path / "walks-v0", env)
    for stored in load_demos("walks-v0"), minari.load_dataset("walks-v0"):
        for before, after in zip(demos, stored, strict=True):
            for part in "observations", "actions", "rewards":
                assert np.array_equal(getattr(before, part), getattr(after, part))
    with pytest.raises(PRMGymError, match="holds a dataset already"):
        save_demos(demos[:1], tmp_path / "walks-v0", env)
    save_demos(demos[:1], tmp_path / "walks-v0", env, overwrite=True)
    assert len(load_demos(tmp_path / "walks-v0")) == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("wrap", [lambda env: env, PRMWrapper], ids=["bare", "with the state"])
def test_a_dataset_made_by_minari_is_taken_as_it_comes(wrap):
    env = gym.make("LabelGrid-v0", layout="A.g", task=in_order("g"))
    shown = wrap(env)
    episode = EpisodeBuffer(
        observations=[shown.reset(seed=0)[0], shown.step(1)[0], shown.step(1)[0]],
        actions=[1, 1],
        rewards=[0.0, 1.0],
        terminations=[False, True],
        truncations=[False, False],
    )
    spaces = {"observation_space": shown.observation_space, "action_space": shown.action_space}
    made = minari.create_dataset_from_buffers("made-v0", [episode], **spaces)
    for dataset in made, load_demos("made-v0"):
        (demo,) = as_demonstrations(dataset, env.observation_space)
        assert (demo.observations, demo.actions) == ([0, 1, 2], [1, 1])


def test_missing_and_damaged_datasets(tmp_path):
    with pytest.raises(DemonstrationError, match="is no Minari dataset"):
        load_demos(tmp_path / "nothing")
    data = shutil.copytree(SAMPLE, tmp_path / "copy") / "data"
    (data / "main_data.hdf5").write_bytes(b"cut short")
    with pytest.raises(DemonstrationError, match="copy: cannot read the dataset"):
        load_demos(data.parent)
    metadata = json.loads((data / "metadata.json").read_text())
    del metadata["action_space"]
    (data / "metadata.json").write_text(json.dumps(metadata))
    with pytest.raises(DemonstrationError, match="lacks observation_space or action_space"):
        load_demos(data.parent)
