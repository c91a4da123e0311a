"""Spare repeated work the page faults of memory that goes back to the system each time."""

import functools

import numpy as np

_KEPT_BYTES = 2**23  # more than two chunks of a batch, or most tapes, need; never touched


@functools.cache
def keep_freed_memory() -> None:
    """The C library returns freed memory to the system, which has to clear it again for the next
    use. That takes a third of a short batch's time, or half of a long convolution's. Once glibc has
    seen a block of some size freed, as by any large temporary array, it keeps up to twice as much.
    """
    np.empty(_KEPT_BYTES, np.uint8)
