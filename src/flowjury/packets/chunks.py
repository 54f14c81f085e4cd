"""A chunk is bytes, and the frames in them."""

from collections.abc import Sequence

import numpy as np

from flowjury.packets.layout import FRAME

Chunk = tuple[np.ndarray, np.ndarray]

_OPAQUE = f"V{FRAME.itemsize}"  # NumPy copies plain bytes several times as fast as records


def joined(parts: Sequence[Chunk]) -> Chunk:
    """A copy of the parts' frames, with the bytes from each one's first frame to its last."""
    pieces, shifts, size = [], [], 0
    for chunk, frames in parts:
        first, last = int(frames["start"].min()), int(frames["end"].max())
        pieces.append(chunk[first:last])
        shifts.append(size - first)
        size += last - first
    moved = np.concatenate([frames.view(_OPAQUE) for _, frames in parts]).view(FRAME)
    shift = np.repeat(shifts, [len(frames) for _, frames in parts])
    moved["start"] += shift
    moved["end"] += shift
    return np.concatenate(pieces), moved
