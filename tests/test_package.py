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
