"""The native machine file: YAML, or JSON of the same shape."""

import json
import re
from collections.abc import Sequence
from typing import Any

import yaml

from prm_gym.errors import suggestion
from prm_gym.machine.edges import Edge
from prm_gym.machine.formats.lines import fault, located
from prm_gym.machine.formats.nodes import Node, read_tree
from prm_gym.machine.formats.size import check_size
from prm_gym.machine.prm import PRM
from prm_gym.machine.validation import misspelt_state, named_states

FORMAT = 1
STATE_LISTS = ("terminal", "accepting", "states")
MACHINE_KEYS = ("format", "initial", *STATE_LISTS, "edges")
EDGE_KEYS = ("from", "when", "to", "reward", "p")

_SOURCE = re.compile(r"""from"?: *("[^"\n]*"|'[^'\n]*'|[^,}\n]*)""")
_ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\\\")


def from_yaml(text: str) -> PRM:
    """Read the text of a native file.

    >>> from_yaml("initial: on\\nedges:\\n- {from: on, when: !power, to: no}").edges
    (Edge(source='on', when='!power', target='no', reward=0.0, p=1.0),)
    """
    check_size(text, _SOURCE)
    root = read_tree(text)
    _check_format(root)
    fields = _fields(root, "a machine", MACHINE_KEYS, required=("initial", "edges"))
    edge_nodes = [] if _is_blank(fields["edges"]) else fields["edges"].value
    if not isinstance(edge_nodes, list):
        raise fault(fields["edges"].line, "'edges' is a list: start each edge with '- '")
    edges = [_edge(node) for node in edge_nodes]
    initial = _text(fields["initial"], "initial")
    lists = {key: _names(fields[key], key) for key in STATE_LISTS if key in fields}
    lines: dict[Any, int] = {key: node.line for key, node in fields.items()}
    with located(lines | {index: node.line for index, node in enumerate(edge_nodes)}):
        machine = PRM(edges, initial, **lists)
    if (slip := misspelt_state(machine)) and slip[1] not in lists.get("states", []):
        index, name, other = slip
        raise fault(
            edge_nodes[index].line,
            f"{name!r} and {other!r} are different states here: spell them alike, "
            "or list both under 'states'",
        )
    return machine


def from_json(text: str) -> PRM:
    """Read JSON with the YAML parser, which knows line numbers.

    YAML is a superset of JSON, but for the surrogate pairs that spell characters past U+FFFF.
    """

    def joined_pair(escape: re.Match[str]) -> str:
        if re.fullmatch(r"(\\u[0-9a-fA-F]{4}){2}", escape.group()):
            return json.loads(f'"{escape.group()}"')
        return escape.group()

    return from_yaml(_ESCAPE.sub(joined_pair, text))


def _check_format(root: Node) -> None:
    # Before all else, since a newer file may have keys that this release does not know.
    for key, node in root.value if isinstance(root.value, tuple) else ():
        if isinstance(key.value, str) and key.value.lower() == "format":
            version = _number(node, "format")
            if version > FORMAT:
                raise fault(
                    node.line,
                    f"format {version:g} is newer than this release reads ({FORMAT}): "
                    "upgrade prm-gym",
                )
            if version != FORMAT:
                raise fault(node.line, f"unknown format {version:g}: expected {FORMAT}")


def _fields(node: Node, what: str, keys: Sequence[str], required: Sequence[str]) -> dict[str, Node]:
    if not isinstance(node.value, tuple):
        raise fault(node.line, f"{what} is a mapping with the keys {', '.join(keys)}")
    fields = {}
    for key_node, value in node.value:
        key = _text(key_node, "a key").lower()
        if key not in keys:
            hint = "a decimal point is '.', not ','" if key.isdigit() else suggestion(key, keys)
            raise fault(key_node.line, f"unknown key {key_node.value!r} in {what}: {hint}")
        if key in fields:
            raise fault(key_node.line, f"the key {key!r} is given twice")
        fields[key] = value
    for key in required:
        if key not in fields:
            raise fault(node.line, f"{what} needs the key {key!r}")
    return fields


def _edge(node: Node) -> Edge:
    fields = _fields(node, "an edge", EDGE_KEYS, required=EDGE_KEYS[:3])
    source, when, target = (_text(fields[key], key) for key in EDGE_KEYS[:3])
    numbers = {key: _number(fields[key], key) for key in EDGE_KEYS[3:] if key in fields}
    return Edge(source, when, target, **numbers)


def _is_blank(node: Node) -> bool:
    return node.bare and node.value in ("", "~", "null")


def _text(node: Node, key: str) -> str:
    if not isinstance(node.value, str):
        raise fault(node.line, f"expected one value for {key}, not a list or a mapping")
    if not node.value:
        raise fault(node.line, f"the value of {key} is missing")
    return node.value


def _names(node: Node, key: str) -> list[str]:
    if isinstance(node.value, list):
        return [_text(item, key) for item in node.value]
    if _is_blank(node):
        return []
    text = _text(node, key)
    return [name.strip() for name in text.split(",")] if node.bare else [text]


def _number(node: Node, key: str) -> float:
    text = _text(node, key)
    # YAML spells the special values .nan and .inf; validation refuses them by name.
    numerator, slash, denominator = re.sub(r"(?i)\.(nan|inf)", r"\1", text).partition("/")
    try:
        return float(numerator) / float(denominator) if slash else float(numerator)
    except (ValueError, ZeroDivisionError):
        raise fault(
            node.line, f"{key} must be a number, such as 0.25, 1e-3 or 1/3, not {text!r}"
        ) from None


def _document(machine: PRM) -> dict[str, Any]:
    document: dict[str, Any] = {
        "format": FORMAT,
        "initial": machine.initial,
        "terminal": [state for state in machine.states if state in machine.terminal],
        "accepting": [state for state in machine.states if state in machine.accepting],
    }
    implied = named_states(machine.initial, machine.edges)
    if (
        list(machine.states) != implied
        or not machine.rules(machine.initial)
        or misspelt_state(machine)
    ):
        document["states"] = list(machine.states)
    defaults = {"reward": 0, "p": 1}
    document["edges"] = [
        {
            key: value
            for key, value in zip(EDGE_KEYS, edge, strict=True)
            if value != defaults.get(key)
        }
        for edge in machine.edges
    ]
    return document


def to_yaml(machine: PRM) -> str:
    """The text of a native YAML file, one edge a line."""
    return yaml.dump(
        _document(machine),
        Dumper=yaml.CSafeDumper,
        default_flow_style=None,
        sort_keys=False,
        allow_unicode=True,
        width=2**30,
    )


def to_json(machine: PRM) -> str:
    """The text of a native JSON file."""
    return json.dumps(_document(machine), indent=2) + "\n"
