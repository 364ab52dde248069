"""A first look at a large machine file, so that one past the limits is refused at once."""

import re
from itertools import islice

from prm_gym.machine.formats.lines import fault
from prm_gym.machine.validation import MAX_EDGES, MAX_STATES

MAX_FILE_BYTES = 64 * 2**20


def check_size(text: str, source: re.Pattern[str]) -> None:
    """Refuse a text with too many edges, or too many states that edges leave.

    Args:
        text: The file's text. Parsing a hundred thousand edges of it would take seconds.
        source: Matches once in each edge, with its source as the only group.
    """
    if len(text) < MAX_STATES:
        return
    states = set()
    for count, match in enumerate(islice(source.finditer(text), MAX_EDGES + 1), 1):
        states.add(match[1])
        if count > MAX_EDGES or len(states) > MAX_STATES:
            limit = f"{MAX_EDGES:,} edges" if count > MAX_EDGES else f"{MAX_STATES:,} states"
            raise fault(text.count("\n", 0, match.start(1)) + 1, f"a machine has at most {limit}")
