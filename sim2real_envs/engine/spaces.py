"""The spaces of batches."""

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space


def space_of_batch(space: spaces.Space, count: int) -> spaces.Space:
    """As `batch_space`, whose copies of a box's bounds take four times a batch's own memory."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({name: space_of_batch(part, count) for name, part in space.items()})
    if not isinstance(space, spaces.Box):
        return batch_space(space, count)
    batch = batch_space(space, 1)
    batch._shape = (count, *space.shape)
    for name in ("low", "high", "bounded_below", "bounded_above"):
        setattr(batch, name, np.broadcast_to(getattr(space, name), batch._shape))
    return batch
