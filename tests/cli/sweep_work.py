"""Work that takes no time, in a module that worker processes can import."""

import os
import signal
from pathlib import Path

from prm_gym import PRMGymError
from prm_gym.cli.sweep.job import Score


def work(seed, folder, arguments, notes=None):
    """Writes what it was given. The variable SWEEP_TROUBLE, such as `2:crash`, spoils one seed."""
    at, _, trouble = os.environ.get("SWEEP_TROUBLE", "").partition(":")
    if at == str(seed):
        if trouble == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        raise {"input": PRMGymError, "bug": KeyError, "ctrl-c": KeyboardInterrupt}[trouble]("oops")
    given = [Path(path).read_text() for path in (notes, arguments.get("layout")) if path]
    (folder / "out.txt").write_text(" ".join([str(seed), *given]))
    (folder / "run.txt").write_text(f"{os.getpid()} {folder}")
    return Score("odd" if seed % 2 else "even", {"square": seed**2}, [(0, 0), (1 + seed, seed)])
