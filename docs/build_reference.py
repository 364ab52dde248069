"""Builds docs/api.md from the docstrings: `python docs/build_reference.py`."""

import inspect
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import prm_gym
from prm_gym.files import write_file

PAGE = Path(__file__).with_name("api.md")
HEAD = """# API reference

Built from the docstrings by `make docs`. Every name is imported from `prm_gym`. Numbered
definitions and algorithms are those of [Velasquez et al.](architecture.md)
"""
GROUPS = {
    "machine": "Machines",
    "wrappers": "Wrappers",
    "planning": "Planning",
    "agents": "Agents",
    "learning": "Learning from rewards",
    "inference": "Rules from demonstrations",
    "errors": "Errors",
}


def call(name: str, function: Any, takes_self: bool = False) -> str:
    """How it is called, without the annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters]
    return name + str(inspect.Signature(bare[takes_self:]))


def members(owner: type) -> Iterator[str]:
    """A line for each method and property that has a docstring, inherited ones of ours too."""
    ours = [base for base in reversed(owner.__mro__) if base.__module__.startswith("prm_gym")]
    for name, member in {k: v for base in ours for k, v in vars(base).items()}.items():
        is_property = isinstance(member, property | cached_property)
        if name.startswith("_") or not (is_property or inspect.isroutine(member)):
            continue
        if member.__doc__:
            takes_self = inspect.isfunction(member)
            shown = name if is_property else call(name, getattr(owner, name), takes_self)
            summary = inspect.cleandoc(member.__doc__).partition("\n\n")[0].replace("\n", " ")
            yield f"- `{shown}`: {summary}"


def entry(name: str, thing: Any) -> str:
    is_class = inspect.isclass(thing)
    plain = is_class and (issubclass(thing, Exception) or getattr(thing, "_is_protocol", False))
    head = "" if plain else f"{call(name, thing)}\n\n"
    listed = "".join(f"{line}\n" for line in members(thing)) if is_class else ""
    return f"### {name}\n\n```text\n{head}{inspect.getdoc(thing)}\n```\n\n{listed}".rstrip() + "\n"


def page() -> str:
    groups: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
    for name in sorted(prm_gym.__all__):
        if not inspect.ismodule(thing := getattr(prm_gym, name)):
            is_error = inspect.isclass(thing) and issubclass(thing, Exception)
            groups["errors" if is_error else thing.__module__.split(".")[1]][name] = thing
    index = "".join(
        f"- **{GROUPS[group]}:** " + ", ".join(f"[{n}](#{n.lower()})" for n in names) + "\n"
        for group, names in groups.items()
    )
    parts = [HEAD, index]
    for group, names in groups.items():
        parts += [f"## {GROUPS[group]}\n", *(entry(*item) for item in names.items())]
    return "\n".join(parts)


if __name__ == "__main__":
    write_file(PAGE, page())
