"""A sweep's folder: which seeds are finished, and which files are the sweep's to replace.

`sweep.json` has the settings, and the seeds whose files the sweep has begun to write. A seed's
`result.json` is written last and repeats the settings, so it alone says that the seed is finished.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from prm_gym.cli.options import check_free, first_free, in_runs
from prm_gym.cli.sweep.job import Finished, Score
from prm_gym.errors import PRMGymError
from prm_gym.files import write_file

RECORD, RESULT = "sweep.json", "result.json"
TABLE, PLOT = SUMMARY = "summary.csv", "summary.png"


class SweepFolder:
    """The folder of one sweep.

    Args:
        path: Where.
        settings: What the results depend on, for a JSON file.
        files: The names that a seed's files can have.
        force: Whether to replace what is not this sweep's.
    """

    def __init__(
        self, path: Path, settings: dict[str, Any], files: Sequence[str], force: bool
    ) -> None:
        self.path, self.settings, self.files, self.force = path, settings, files, force

    def of_seed(self, seed: int) -> Path:
        """The folder of one seed's files."""
        return self.path / f"seed-{seed}"

    def finished(self, seed: int) -> Score | None:
        """A seed's score, if it was run with these settings and all its files are there."""
        result = _read(self.of_seed(seed) / RESULT)
        try:
            whole = all((self.of_seed(seed) / name).is_file() for name in result["files"])
            same = _same(result["settings"], self.settings)
            return Score(**result["score"]) if whole and same else None
        except (KeyError, TypeError):
            return None

    def check(self, seeds: Iterable[int]) -> list[int] | None:
        """Refuse if saving these seeds would replace something unasked.

        Returns:
            The seeds that the sweep has begun to write; None if the folder is not yet its own.
        """
        record = _read(self.path / RECORD)
        own = _same(record.get("settings"), self.settings) and isinstance(record.get("seeds"), list)
        if not own and isinstance(record.get("settings"), dict) and not self.force:
            raise PRMGymError(
                f"{self.path} holds a sweep with other settings "
                f"({_differences(record['settings'], self.settings)}): choose another --out, or "
                "pass --force to replace it"
            )
        begun = set(record["seeds"] if own else ())
        if not own:
            check_free((self.path / name for name in (RECORD, *SUMMARY)), self.force)
        names = *self.files, RESULT
        check_free(
            (self.of_seed(s) / n for s in seeds if s not in begun for n in names), self.force
        )
        return sorted(begun) if own else None

    def claim(self, seeds: Sequence[int]) -> None:
        """Make the summary's files and these seeds' the sweep's own, and drop the old summary."""
        begun = {*(self.check(seeds) or ()), *seeds}
        _write(self.path / RECORD, {"settings": self.settings, "seeds": sorted(begun)})
        for name in SUMMARY:
            (self.path / name).unlink(missing_ok=True)

    def save(self, finished: Finished) -> None:
        """Write a seed's files, in place of any that an earlier try left."""
        self.claim([finished.seed])
        folder = self.of_seed(finished.seed)
        for name in RESULT, *self.files:
            (folder / name).unlink(missing_ok=True)
        names = [name for name in self.files if name in finished.files]
        for name in names:
            write_file(folder / name, finished.files[name])
        score = finished.score._asdict()
        _write(folder / RESULT, {"settings": self.settings, "files": names, "score": score})


def default_path(name: str, settings: dict[str, Any]) -> Path:
    """The folder in `runs/` that has a sweep with these settings, or else a new one."""
    first = in_runs(name)
    for record in sorted(first.parent.glob(f"{first.name}*/{RECORD}")):
        if _same(_read(record).get("settings"), settings):
            return record.parent
    return first_free(first)


def _read(path: Path) -> dict[str, Any]:
    """A JSON file's object; an empty one if the file is missing or holds something else."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def _write(path: Path, content: dict[str, Any]) -> None:
    write_file(path, json.dumps(content) + "\n")


def _same(one: Any, other: Any) -> bool:
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _differences(old: dict[str, Any], new: dict[str, Any]) -> str:
    keys = (key for key in old | new if not _same(old.get(key), new.get(key)))
    return "; ".join(f"{key} was {old.get(key)}, and is now {new.get(key)}" for key in keys)
