"""Large arrays whose memory is used again once nothing refers to them.

The system hands out fresh memory zeroed, page by page, which costs as much as a simple picture.
"""

import math
import weakref
from collections import deque

import numpy as np

_LEAST_BYTES = 1 << 20  # the C library keeps smaller blocks itself


class Recycler:
    """A source of arrays that keeps the memory of the last one to be dropped."""

    def __init__(self) -> None:
        self._spare: deque[np.ndarray] = deque(maxlen=1)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """As `np.empty`."""
        size = math.prod(shape) * dtype.itemsize
        if size < _LEAST_BYTES:
            return np.empty(shape, dtype)
        fits = self._spare and len(self._spare[0]) == size
        memory = self._spare.pop() if fits else np.empty(size, np.uint8)
        lent = np.frombuffer(memory.data, dtype)  # every view keeps this one alive
        weakref.finalize(lent, self._spare.append, memory)
        return lent.reshape(shape)
