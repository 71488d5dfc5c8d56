"""Sheets of grey pictures with labels, written as PNG. Pillow is imported only when one is made."""

import io
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _storage
from .._arrays import Array, Floats

Picture = NDArray[np.uint8]

#: In pixels: the size of a label's font, the height of its line, and the gap between two pictures.
_FONT_SIZE, _LABEL_HEIGHT, _GAP = 18, 25, 6
#: The grey levels of the sheet and of its labels.
_BACKGROUND, _INK = 32, 255
#: These quantiles of the values are drawn black and white, so that a few extremes do not dim the rest.
_QUANTILES = [0.005, 0.998]


def resampled(image: Array, size: int, axis: int) -> Floats:
    """`image` with `size` pixels along `axis`. They are means where it shrinks, and repeats where it grows."""
    starts = np.arange(size) * image.shape[axis] // size
    counts = np.maximum(np.diff(starts, append=image.shape[axis]), 1)
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(image, starts, axis, np.float32)
    return np.asarray(sums / np.expand_dims(counts, 1 - axis), np.float32)


def in_grey(image: Array, black: float, white: float) -> Picture:
    """255 (value - black) / (white - black), clipped. What is not finite is black."""
    scaled = (np.where(np.isfinite(image), image, black) - black) / (white - black or 1)
    return np.asarray(np.round(255 * np.clip(scaled, 0, 1)), np.uint8)


def on_one_grey_scale(images: Sequence[Array]) -> list[Picture]:
    values = np.concatenate([image[np.isfinite(image)] for image in images]).astype(np.float64)
    black, white = np.quantile(values, _QUANTILES) if values.size else (0, 0)
    if black == white and values.size:
        black, white = values.min(), values.max()
    return [in_grey(image, black, white) for image in images]


def check_target(path: object, force: object) -> None:
    """Raises unless a picture may be written to `path`."""
    from ..io.writers import drafts

    file = _storage.checked_path(path)
    if file.suffix.lower() != ".png":
        raise ValueError(f"{file} is to hold a picture, so its name must end in .png.")
    drafts.check_target(file, _arguments.flag("force", force))


def save_sheet(path: object, pictures: Sequence[Picture], labels: Sequence[str], *, across: int, force: bool) -> None:
    """Writes the pictures in rows of `across`, each under its label. The file appears whole or not at all."""
    from PIL import Image, ImageDraw, ImageFont

    from ..io.writers import drafts

    font = ImageFont.load_default(_FONT_SIZE)
    widths = [max(each.shape[1], round(font.getlength(label))) for each, label in zip(pictures, labels, strict=True)]
    lefts = np.cumsum([_GAP] + [max(widths[column::across]) + _GAP for column in range(across)]).tolist()
    row_height = _LABEL_HEIGHT + max(map(len, pictures)) + _GAP
    sheet = Image.new("L", (lefts[-1], _GAP + -(-len(pictures) // across) * row_height), _BACKGROUND)
    pen = ImageDraw.Draw(sheet)
    for index, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        left, top = lefts[index % across], _GAP + index // across * row_height
        pen.text((left, top), label, _INK, font)
        sheet.paste(Image.fromarray(picture), (left, top + _LABEL_HEIGHT))
    content = io.BytesIO()
    sheet.save(content, "PNG", compress_type=zlib.Z_RLE)  # Noisy slices gain little from the slower ways.
    drafts.write_whole(_storage.checked_path(path), content.getvalue(), force)
