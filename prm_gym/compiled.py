"""How hot loops are compiled."""

from functools import partial
from typing import Any

import numba


def compiled(function: Any = None, **options: Any) -> Any:
    """`numba.njit`, with the result kept on disk for later processes."""
    if function is None:
        return partial(compiled, **options)
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # No folder can be written, as in a read-only container.
        return numba.njit(function, **options)
