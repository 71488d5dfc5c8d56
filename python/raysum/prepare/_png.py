"""Grey pictures with labels. They are simple enough to need no library, so that every installation can make them."""

import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _storage

Picture = NDArray[np.uint8]

#: Five rows of three dots, one octal digit a row.
_GLYPHS = {"0": "75557", "1": "26227", "2": "71747", "3": "71717", "4": "55711", "5": "74717", "6": "74757"}
_GLYPHS |= {"7": "71122", "8": "75757", "9": "75717", ".": "00002", "-": "00700", "=": "07070", " ": "00000"}
_GLYPHS |= {"x": "05250", "y": "05716", "z": "07247"}
_DOT, _GAP, _BACKGROUND = 3, 6, 32  # pixels, pixels, grey


def grey(images: Sequence[NDArray[Any]]) -> list[Picture]:
    """On one scale, which leaves out the extremes. What is not finite is black."""
    values = np.concatenate([image[np.isfinite(image)] for image in images]).astype(np.float64)
    low, high = np.quantile(values, [0.005, 0.998]) if values.size else (0, 0)
    if low == high and values.size:
        low, high = values.min(), values.max()
    scaled = ((np.where(np.isfinite(image), image, low) - low) / (high - low or 1) for image in images)
    return [np.round(255 * np.clip(image, 0, 1)).astype(np.uint8) for image in scaled]


def _labelled(picture: Picture, label: str) -> Picture:
    rows = np.array([[int(row) for row in _GLYPHS[letter]] for letter in label], int).reshape(-1, 5).T
    dots = (2 * rows[..., None] >> np.arange(3, -1, -1) & 1).reshape(5, -1).repeat(_DOT, 0).repeat(_DOT, 1)
    top = len(dots) + _GAP
    tile = np.full((top + len(picture), max(picture.shape[1], dots.shape[1])), _BACKGROUND, np.uint8)
    tile[: len(dots), : dots.shape[1]][dots > 0] = 255
    tile[top:, : picture.shape[1]] = picture
    return tile


def sheet(pictures: Sequence[Picture], labels: Sequence[str], across: int) -> Picture:
    """The pictures in rows, each under its label."""
    tiles = [_labelled(*each) for each in zip(pictures, labels, strict=True)]
    height = max(len(tile) for tile in tiles) + _GAP
    lefts = np.cumsum([_GAP] + [max(tile.shape[1] for tile in tiles[i::across]) + _GAP for i in range(across)])
    result = np.full((-(-len(tiles) // across) * height + _GAP, lefts[-1]), _BACKGROUND, np.uint8)
    for index, tile in enumerate(tiles):
        result[_GAP + index // across * height :, lefts[index % across] :][: len(tile), : tile.shape[1]] = tile
    return result


def check_target(path: object, force: object) -> None:
    from ..io.writers import drafts

    file = _storage.checked_path(path)
    if file.suffix.lower() != ".png":
        raise ValueError(f"{file} is to hold a picture, so its name must end in .png.")
    drafts.check_target(file, _arguments.flag("force", force))


def save(path: object, picture: Picture, force: bool) -> None:
    from ..io.writers import drafts

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", picture.shape[1], picture.shape[0], 8, 0, 0, 0, 0)  # 8 bits of grey
    lines = zlib.compress(np.pad(picture, [(0, 0), (1, 0)]).tobytes(), 1)  # Each starts with its filter: none.
    content = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", lines) + chunk(b"IEND", b"")
    drafts.write_whole(_storage.checked_path(path), content, force)
