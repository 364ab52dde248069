"""Settings for the tests and the doctests."""

import os

# Set before torch or pygame load: test workers share the cores, and there may be no screen.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture
def prm_gym_command(capsys, tmp_path, monkeypatch):
    """Runs `prm-gym` in a temporary folder; gives its output, or its error message."""
    from prm_gym.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert bool(stop.value.code) == fails, (stop.value.code, printed)
        return f"{stop.value.code}{printed.err}" if fails else printed.out

    return run
