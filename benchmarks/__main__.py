"""Run benchmarks, and write what they measure into docs/benchmarks.md.

    python -m benchmarks                      everything, which takes hours
    python -m benchmarks stepping learning    the sections of two modules
    python -m benchmarks stepping.rates       one section

A module lists its `SECTIONS`: functions that return Markdown. The first line of a function's
docstring is the section's heading, and the rest is its method.
"""

import importlib
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.plots import plot_ratios
from prm_gym.files import write_file

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
MODULES = (
    *("stepping", "training", "counterfactual", "q_learning", "planning"),
    *("learning", "teachers", "explaining", "domains", "minigrid_machines", "inference"),
    "entry_points",
)
MARK = re.compile(r"^<!-- (\w+\.\w+) -->\n", re.MULTILINE)


def section(name: str, measure: Callable[[], str]) -> str:
    heading, _, method = inspect.cleandoc(measure.__doc__).partition("\n")
    parts = f"## {heading.rstrip('.')}", method.strip(), measure(), f"`python -m benchmarks {name}`"
    return "\n\n".join(part for part in parts if part) + "\n\n"


def publish(name: str, text: str, siblings: list[str]) -> None:
    """Put a section in its place, and drop those that its module no longer has."""
    head, *rest = MARK.split(PAGE.read_text() + "\n")
    sections = dict(zip(rest[::2], rest[1::2], strict=True)) | {name: text}
    order = [
        each
        for module in MODULES
        for each in (siblings if name.startswith(f"{module}.") else sections)
        if each.startswith(f"{module}.") and each in sections
    ]
    page = head + "".join(f"<!-- {each} -->\n{sections[each]}" for each in order)
    write_file(PAGE, page.rstrip() + "\n")
    plot_ratios(page, PAGE.parent / "images" / "ratios.png")


def main(wanted: list[str]) -> None:
    for choice in wanted or MODULES:
        module, _, only = choice.partition(".")
        if module not in MODULES:
            sys.exit(f"no benchmark {module!r}: choose from {', '.join(MODULES)}")
        measures = importlib.import_module(f"benchmarks.{module}").SECTIONS
        named = {f"{module}.{measure.__name__}": measure for measure in measures}
        if only and choice not in named:
            sys.exit(f"no section {choice!r}: choose from {', '.join(named)}")
        for name in [choice] if only else named:
            text = section(name, named[name])
            print(text, end="", flush=True)
            publish(name, text, list(named))


if __name__ == "__main__":
    main(sys.argv[1:])
