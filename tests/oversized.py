"""Files past each stated limit, with a part of the message that each must get."""

import json
import os
import subprocess
import sys

from prm_gym.envs.map_file import MAX_CELLS
from prm_gym.machine.formats.size import MAX_FILE_BYTES
from prm_gym.machine.validation import MAX_EDGES, MAX_STATES

HEAD = "initial: s0\nedges:\n"


def yaml_edges(count, states):
    return HEAD + "".join(f"- {{from: s{n % states}, when: p{n}, to: s0}}\n" for n in range(count))


def guarded(guard):
    return f"{HEAD}- {{from: s0, when: '{guard}', to: s0}}\n"


def laughs():
    levels = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
    return "a0: &a0 [x]\n" + "".join(levels)


def pigeonholes(holes=12):
    """A guard that is always false, and for which no short proof of that exists."""
    pigeons = range(holes + 1)
    seated = [" or ".join(f"p{p}h{h}" for h in range(holes)) for p in pigeons]
    apart = [f"!p{p}h{h} or !p{q}h{h}" for h in range(holes) for p in pigeons for q in range(p)]
    return guarded(" and ".join(f"({clause})" for clause in seated + apart))


OVERSIZED = {
    "states.yaml": (lambda: yaml_edges(MAX_STATES + 1, MAX_STATES + 1), "100,000 states"),
    "edges.yaml": (lambda: yaml_edges(MAX_EDGES + 1, 1000), "250,000 edges"),
    "edges.txt": (
        lambda: "0\n[]\n" + "(0,0,'a',ConstantRewardFunction(0))\n" * (MAX_EDGES + 1),
        "250,000 edges",
    ),
    "list.yaml": (lambda: f"states: [{'a,' * 5_000_000}]", "250,000 entries"),
    "guards.yaml": (lambda: yaml_edges(1001, 1), "1,000 guards"),
    "bytes.json": (lambda: " " * (MAX_FILE_BYTES + 1), "larger than the limit"),
    "nesting.yaml": (lambda: guarded("(" * 20_000 + "a" + ")" * 20_000), "nested deeper"),
    "guard_length.yaml": (lambda: guarded(" or ".join(["a"] * 10**6)), "100,000 characters"),
    "hard_guard.yaml": (pigeonholes, "too intricate"),
    "brackets.json": (lambda: "[" * 10**6, "nest"),
    "aliases.yaml": (laughs, "aliases stand for over"),
    "cells.map": (lambda: ("A" + "." * 1999 + "\n") * (MAX_CELLS // 2000 + 1), "1,000,000 cells"),
    "rows.map": (lambda: "A\n" + ".\n" * 3 * MAX_CELLS, "1,000,000 cells"),
}

# Reads each file under a cap on memory, and prints the CPU time that it took and the error.
READER = """
import json, resource, sys, time
from prm_gym import PRM, PRMGymError
from prm_gym.envs.map_file import read_map
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
for path in sys.argv[1:]:
    began, message = time.process_time(), "accepted"
    try:
        (read_map if path.endswith(".map") else PRM.load)(path)
    except PRMGymError as error:
        message = str(error)
    print(json.dumps([time.process_time() - began, message]))
"""


def refusals(folder):
    """For each file, the seconds that reading it took under 512 MB, and the error's message."""
    for name, (text, _) in OVERSIZED.items():
        (folder / name).write_text(text())
    command = [sys.executable, "-c", READER, *OVERSIZED]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # Each BLAS thread reserves memory.
    lines = subprocess.check_output(command, cwd=folder, env=one_thread).splitlines()
    return dict(zip(OVERSIZED, map(json.loads, lines), strict=True))
