"""YAML as a tree of text with line numbers.

YAML's own typing would turn the states `on` and `no` into Booleans, leave `1e-3` a string
and swallow the `!` of a guard. So scalars stay text here, and the schema types them.
"""

from typing import Any, NamedTuple

import yaml

from prm_gym.errors import MachineError
from prm_gym.machine.formats.lines import fault
from prm_gym.machine.validation import MAX_EDGES

MAX_DEPTH = 10
MAX_ALIASED_CHARACTERS = 4_000_000


class Node(NamedTuple):
    """A string, a list of nodes, or a tuple of (key node, value node) pairs.

    Attributes:
        bare: For a scalar, that it had no quotes.
    """

    value: Any
    line: int
    bare: bool = False


def read_tree(text: str) -> Node:
    """Parse one YAML document. An alias shares its anchor's node."""
    try:
        documents = _documents(text)
    except yaml.MarkedYAMLError as error:
        raise _syntax_fault(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise fault(line, f"{error.reason}; save the file as plain UTF-8 text") from None
    documents = [document for document in documents if document.value != ""]
    if not documents:
        raise fault(1, "the file is empty")
    if len(documents) > 1:
        raise fault(documents[1].line, "a second YAML document; a file holds one machine")
    return documents[0]


def _documents(text: str) -> list[Node]:
    # With each open collection and each anchor goes a count of the characters that aliases add.
    open_nodes: list[tuple[Any, list[Node], int]] = [(None, [], 0)]
    anchors: dict[str, tuple[Node, int]] = {}
    aliased = 0
    event: Any
    for event in yaml.parse(text, Loader=yaml.CBaseLoader):
        line, end, aliased_before = event.start_mark.line + 1, event.end_mark, aliased
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, line, not event.style)
            if event.tag:  # The user wrote "not", and YAML saw a tag.
                node = Node(_as_typed(event, text), line)
        elif isinstance(event, yaml.CollectionStartEvent):
            if event.tag:
                raise fault(line, f"the YAML tag {event.tag!r} is not allowed")
            if len(open_nodes) > MAX_DEPTH:
                raise fault(line, f"nested deeper than the limit of {MAX_DEPTH}")
            open_nodes.append((event, [], aliased))
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            event, items, aliased_before = open_nodes.pop()
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = items if is_list else tuple(zip(items[::2], items[1::2], strict=True))
            node = Node(value, event.start_mark.line + 1)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise fault(line, f"the alias *{event.anchor} has no anchor before it")
            node, size = anchors[str(event.anchor)]
            if (aliased := aliased + size) > MAX_ALIASED_CHARACTERS:
                raise fault(line, f"aliases stand for over {MAX_ALIASED_CHARACTERS:,} characters")
        else:
            continue
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            size = end.index - event.start_mark.index + aliased - aliased_before
            anchors[event.anchor] = node, size
        siblings = open_nodes[-1][1]
        siblings.append(node)
        if len(siblings) > MAX_EDGES:
            raise fault(line, f"a list has at most {MAX_EDGES:,} entries")
    return open_nodes[0][1]


def _as_typed(event: Any, text: str) -> str:
    return text[event.start_mark.index : event.end_mark.index].strip()


def _syntax_fault(error: yaml.MarkedYAMLError, text: str) -> MachineError:
    lines = text.rstrip().split("\n")
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    numbers = [min(mark.line + 1, len(lines)) for mark in marks] or [1]
    cause = f"invalid syntax: {error.problem}"
    if numbers[-1] != numbers[0]:
        cause += f" ({error.context} from line {numbers[-1]})"
    if "!" in lines[numbers[0] - 1]:
        cause += '; a guard that starts with ! needs quotes, as in when: "!a & b"'
    elif any(lines[number - 1].lstrip().startswith(("```", "//")) for number in (1, *numbers)):
        cause += "; remove Markdown's ``` lines, and start comments with #"
    elif "\N{NO-BREAK SPACE}" in text:
        cause += "; the file has no-break spaces, as text copied from a web page can"
    elif "\t" in lines[numbers[0] - 1]:
        cause += "; YAML is indented with spaces, not tabs"
    elif numbers[0] > 1 and ":" not in lines[0] and not lines[0].startswith(("#", "{", "-")):
        cause += "; a title above the machine needs a # before it"
    return fault(numbers[0], cause)
