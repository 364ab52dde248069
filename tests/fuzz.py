"""Coverage-guided fuzzing of the parsers. It needs `pip install atheris`, and is run by hand:

python -m tests.fuzz guard|map|txt|yaml|json -max_total_time=60

Any text must give our own error, or a result that survives being written and read again.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

TESTS = Path(__file__).parent
EXAMPLES = {
    "guard": "not (a | 'b c') && \"d\\n\" or true",
    "map": "XXXX\nXA.X\nX aX\nXXXX\n",
    "txt": "0 # start\n[2]\n(0,1,'f&!n|g',ConstantRewardFunction(0.5))\n(1,2,'True',X(1))\n",
    "yaml": (TESTS / "samples/machine-format-1.yaml").read_text(),
    "json": (TESTS / "samples/machine-format-1.json").read_text(),
}


def check(kind, text):
    from prm_gym import PRMGymError
    from prm_gym.envs.map_file import read_map
    from prm_gym.machine import formats, guards

    read = {"guard": guards.parse, "map": lambda text: read_map(text + "\n")}
    result = None
    with suppress(PRMGymError):
        result = (read.get(kind) or formats.READERS[f".{kind}"])(text)
    if result is None:
        return
    if kind == "guard":
        assert guards.parse(guards.written(result).encode().decode()) == result
    elif kind == "map":
        assert len(result.neighbours()) == result.width * result.height
    else:
        assert str(result).encode()
        for suffix in ".yaml", ".json":
            assert formats.READERS[suffix](formats.WRITERS[suffix](result)) == result


if __name__ == "__main__":
    import atheris

    kind = sys.argv.pop(1)
    with atheris.instrument_imports(include=["prm_gym"]):
        check(kind, EXAMPLES[kind])
    with tempfile.TemporaryDirectory() as corpus:
        Path(corpus, "example").write_text(EXAMPLES[kind])
        atheris.Setup([*sys.argv, corpus], lambda data: check(kind, data.decode(errors="ignore")))
        atheris.Fuzz()
