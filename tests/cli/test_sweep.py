import csv
import json
import os
import socket
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import typer
from PIL import Image
from scipy import stats

from prm_gym import PRM, PRMGymError, in_order
from prm_gym.cli.sweep import summary, workers
from prm_gym.cli.sweep.job import Score
from prm_gym.cli.sweep.options import planned
from prm_gym.cli.sweep.run import sweep
from tests.cli.sweep_work import work

OUT = Path("out")


@pytest.fixture(autouse=True)
def quick_and_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(summary, "save_plot", lambda path, *_: path.write_text("a plot"))


def run(seeds=3, jobs=None, cluster=None, out=OUT, force=False, notes=None, **arguments):
    plan = planned(0, seeds, jobs, cluster, out, force)
    settings = {"arguments": arguments, "notes": notes}
    files = "out.txt", "run.txt"
    return sweep(plan, work, settings, files=files, name="a:b", title="", axes=("x", "y"))


def runs(folder=OUT):
    """For each finished seed, a text that no other run of it would write."""
    results = sorted(folder.glob("*/result.json"))
    return {int(path.parent.name[5:]): path.with_name("run.txt").read_text() for path in results}


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_summary(capsys):
    run(5)
    low, high = stats.ttest_1samp([0, 1, 4, 9, 16], 0).confidence_interval()
    wanted = f"3 of 5 even, 2 of 5 odd.\nMean square: 6 (95% interval {low:.4g} to {high:.4g})"
    assert wanted in capsys.readouterr().out
    rows = list(csv.reader((OUT / "summary.csv").read_text().splitlines()))
    assert rows[::4] == [["seed", "verdict", "square"], ["3", "odd", "9"]]


def test_a_curve_that_stops_early_stays_where_it_is():
    scores = {0: Score("", {}, [(0, 1), (10, 2)]), 1: Score("", {}, [(0, 3), (5, 4), (20, 5)])}
    grid, curves = summary.aligned(scores)
    assert grid.tolist() == [0, 5, 10, 20, 21]
    assert curves.tolist() == [[1, 1, 2, 2, 2], [3, 4, 4, 5, 5]]


def test_a_rerun_skips_finished_seeds_and_redoes_half_finished_ones():
    run(4)
    before = runs()
    (OUT / "seed-1/result.json").unlink()
    (OUT / "seed-2/out.txt").unlink()
    (OUT / "seed-3/result.json").write_text('{"settings": ')
    (OUT / "seed-1/mine.txt").write_text("mine")
    assert len(run(5, force=False)) == 5
    assert [seed for seed, text in runs().items() if before.get(seed) != text] == [1, 2, 3, 4]
    assert (OUT / "seed-1/mine.txt").read_text() == "mine"
    before = runs()
    assert len(run(2, force=True)) == 2 and runs() == before


@pytest.mark.parametrize("change", ["option", "notes.txt", "map.txt", "other.xml"])
def test_other_settings_are_never_taken_for_the_same(change):
    for name in "notes.txt", "map.txt", "other.xml":
        Path(name).write_text("old")
    settings = {"notes": Path("notes.txt"), "layout": "map.txt", "body": "other.xml", "slip": 0}
    run(**settings)
    if change == "option":
        settings["slip"] = 0.1
    else:
        Path(change).write_text("new")
    before, earlier = everything(), runs()
    with pytest.raises(PRMGymError, match=r"other settings \(.* was .*--force"):
        run(**settings)
    assert everything() == before
    run(2, force=True, **settings)
    assert [seed for seed, text in runs().items() if earlier[seed] != text] == [0, 1]
    with pytest.raises(PRMGymError, match=r"seed-2.out\.txt exists"):
        run(3, **settings)


def test_the_default_folder_is_the_one_with_these_settings():
    run(2, out=None), run(2, out=None, slip=0.1)
    before = runs(Path("runs/a-b-2"))
    run(3, out=None, slip=0.1)
    assert sorted(os.listdir("runs")) == ["a-b", "a-b-2"]
    assert before.items() < runs(Path("runs/a-b-2")).items()


@pytest.mark.parametrize("name", ["summary.csv", "sweep.json", "seed-1/out.txt"])
def test_a_users_file_is_replaced_only_if_asked(name):
    (OUT / "seed-1").mkdir(parents=True)
    (OUT / name).write_text("mine")
    with pytest.raises(PRMGymError, match=r"exists: .*--force"):
        run()
    assert everything() == {OUT / name: b"mine"}
    run(force=True)
    assert (OUT / name).read_text() != "mine"


@pytest.mark.parametrize(("trouble", "cause"), [("input", "oops"), ("bug", "KeyError: 'oops'")])
def test_one_failure_does_not_stop_the_others(monkeypatch, capsys, trouble, cause):
    monkeypatch.setenv("SWEEP_TROUBLE", f"1:{trouble}")
    with pytest.raises(PRMGymError, match=f"seed 1 failed: {cause}. 2 of 3 seeds are saved"):
        run()
    assert ("Traceback" in capsys.readouterr().out) == (trouble == "bug")
    assert list(runs()) == [0, 2] and not (OUT / "summary.csv").exists()


def test_a_sweep_that_gives_nothing_leaves_nothing(monkeypatch):
    monkeypatch.setenv("SWEEP_TROUBLE", "0:input")
    with pytest.raises(PRMGymError, match=r"seed 0 failed: oops$"):
        run(1)
    assert not OUT.exists()


def test_ctrl_c_keeps_the_finished_seeds(monkeypatch):
    monkeypatch.setenv("SWEEP_TROUBLE", "2:ctrl-c")
    with pytest.raises(typer.Exit) as stop:
        run(4)
    assert stop.value.exit_code == 130 and list(runs()) == [0, 1]


def test_finished_seeds_survive_a_process_that_is_killed(monkeypatch):
    monkeypatch.setenv("SWEEP_TROUBLE", "7:crash")
    with pytest.raises(PRMGymError, match=r"a worker process died.* seeds are saved"):
        run(8, jobs=2)
    before = runs()
    assert before and not any(text.startswith(f"{os.getpid()} ") for text in before.values())
    monkeypatch.delenv("SWEEP_TROUBLE")
    assert [score.figures["square"] for score in run(8)] == [seed**2 for seed in range(8)]
    assert before.items() < runs().items()


def test_a_cluster_whose_worker_does_not_see_our_folder(tmp_path_factory, monkeypatch):
    from distributed import LocalCluster

    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path_factory.mktemp("worker"))
        elsewhere.setenv("SWEEP_TROUBLE", "3:input")
        local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": os.getcwd()}
        cluster = LocalCluster(n_workers=1, threads_per_worker=1, **local)
    with cluster:
        Path("notes.txt").write_text("notes"), Path("map.txt").write_text("map")
        settings = {"notes": Path("notes.txt"), "layout": "map.txt"}
        with pytest.raises(PRMGymError, match=r"seed 3 failed: oops\. 3 of 4"):
            run(4, cluster=cluster.scheduler_address, **settings)
    before = runs()
    assert not any(text.startswith(f"{os.getpid()} ") for text in before.values())
    assert (OUT / "seed-2/out.txt").read_text() == "2 notes map"
    assert len(run(4, **settings)) == 4 and before.items() < runs().items()


def test_an_address_at_which_no_scheduler_listens(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_TO_CONNECT", 0.1)
    with socket.socket() as deaf, pytest.raises(PRMGymError, match="no Dask scheduler answers"):
        deaf.bind(("127.0.0.1", 0))
        run(cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert not OUT.exists()


def test_a_cluster_needs_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PRMGymError, match=r"prm-gym\[dask\]"):
        run(cluster="never used")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--jobs", 2], "--seeds N"),
        (["--seeds", 2, "--jobs", 0], "not 0"),
        (["--seeds", 2, "--cluster", " "], "is empty"),
        (["--seeds", 2, "--jobs", 2, "--cluster", "never used"], "leave out --jobs"),
        (["--seeds", 2, "--seed", 2**32 - 1], "the last seed"),
        (["--seeds", 2, "--task", "patrl"], "did you mean 'patrol'"),
    ],
)
def test_bad_options(prm_gym_command, arguments, message):
    assert message in prm_gym_command("train", "ProbOffice-v0", *arguments, fails=True)
    assert not os.listdir()


def summary_of(folder):
    assert Image.open(folder / "summary.png").width > 1000
    return list(csv.DictReader((folder / "summary.csv").read_text().splitlines()))


@pytest.fixture
def command(monkeypatch, request, tmp_path):
    """The real command, with real plots."""
    monkeypatch.undo()
    return request.getfixturevalue("prm_gym_command")


def test_train_gives_each_seed_what_a_single_run_gives(command):
    from stable_baselines3 import A2C

    train = "train", "ProbOffice-v0", "--algo", "a2c", "--steps", 300
    train += "--option", "max_episode_steps=3"
    assert "2 of 2 used all their steps" in command(*train, "--seed", 4, "--seeds", 2, "--out", OUT)
    command(*train, "--seed", 5, "--out", "single")
    weights = [
        A2C.load(f"{folder}/model.zip").policy.parameters_to_vector()
        for folder in ("single", "out/seed-5", "out/seed-4")
    ]
    assert np.array_equal(weights[0], weights[1]) and not np.array_equal(weights[0], weights[2])
    assert [row["seed"] for row in summary_of(OUT)] == ["4", "5"]
    assert json.loads((OUT / "sweep.json").read_text())["settings"]["steps"] == 300


def interrupted(*_):
    raise KeyboardInterrupt


def test_training_that_ctrl_c_cut_short_is_not_finished(command, monkeypatch):
    from stable_baselines3 import PPO

    monkeypatch.setattr(PPO, "learn", interrupted)
    assert command("train", "ProbOffice-v0", "--seeds", 2, "--out", OUT, fails=True)[:3] == "130"
    assert not OUT.exists()


def test_learn_takes_its_task_along_and_says_if_a_seed_did_not_converge(command):
    gym.make("ProbOffice-v0").unwrapped.task.save("task.yaml")
    learn = "learn", "ProbOffice-v0", "--task", "task.yaml"
    assert "2 of 2 converged" in command(*learn, "--seeds", 2, "--out", OUT)
    command(*learn, "--seed", 1, "--out", "single")
    for name in "machine.yaml", "traces.csv":
        assert Path("single", name).read_text() == Path("out/seed-1", name).read_text()
    assert [row["working states"] for row in summary_of(OUT)] == ["2", "2"]
    assert command(*learn, "--seeds", 1, "--max-steps", 50, "--out", "short", fails=True)[0] == "3"
    assert summary_of(Path("short"))[0]["verdict"] == "ran out of steps"


def test_learning_that_ctrl_c_cut_short_is_not_finished(command, monkeypatch):
    monkeypatch.setattr("prm_gym.learning.learn.Progress", interrupted)
    assert command("learn", "ProbOffice-v0", "--seeds", 2, "--out", OUT, fails=True)[:3] == "130"
    assert not OUT.exists()


def test_infer_knows_its_demonstrations_by_their_content(command):
    in_order("k", "g").save("rule.yaml")
    env = "LabelGrid-v0", "--option", "layout=k.A.g"
    record = "record", *env, "--task", "rule.yaml", "--out", "demos", "--force", "--episodes"
    infer = "infer", *env, "demos", "--seeds", 1, "--out", OUT
    command(*record, 3)
    assert "1 of 1 explained every demonstration" in command(*infer)
    assert "after_k" in PRM.load(OUT / "seed-0/machine.yaml").states
    assert summary_of(OUT)[0]["working states"] == "2"
    assert "Skipping 1 of 1" in command(*infer)
    assert "--jobs" in command(*infer, "--cores", 2, fails=True)
    command(*record, 4)
    assert "other settings (demos was" in command(*infer, fails=True)
