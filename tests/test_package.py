import os
import subprocess
import sys

import prm_gym

HEAVY = {"torch", "numba", "scipy", "pygame", "minigrid", "matplotlib"}


def test_importing_and_stepping_load_nothing_heavy():
    program = (
        "import sys, gymnasium as gym, prm_gym, prm_gym.cli\n"
        "env = prm_gym.PRMWrapper(gym.make('ProbOffice-v0')); env.reset(); env.step(0)\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not HEAVY & set(loaded)


def test_every_public_name_is_there_and_documented():
    assert all(getattr(prm_gym, name).__doc__ for name in prm_gym.__all__)


def test_code_compiles_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # A file in a folder's place stops root too.
    (tmp_path / "job.py").write_text(
        "from prm_gym.compiled import compiled\nprint(compiled(lambda x: x + 1)(1))"
    )
    nowhere = dict.fromkeys(["XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "__pycache__"))
    command = [sys.executable, tmp_path / "job.py"]
    assert subprocess.check_output(command, env=os.environ | nowhere, text=True) == "2\n"
