"""Frames without beam. They spoil a volume, but give finite line integrals, so nothing else would notice."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from .._scan import Scan
from ..io import Images, ScanFile
from .conveyor import Array
from .source import Source
from .survey import Sample
from .watch import Watch

#: A flat is blank below this share of the brightest one.
_DIM = 0.25
#: An image is blank if its least line integral exceeds the usual image's greatest by this: it is 20 times as dark.
_DARKER = 3


def _levels(images: Images | None, rows: slice) -> NDArray[np.float64]:
    if images is None:
        return np.zeros(1)
    frames = (images.read(slice(k, k + 1), rows) for k in range(len(images)))
    return np.array([np.nan_to_num(frame, posinf=0, neginf=0).mean(dtype=np.float64) for frame in frames])


def _counted(blank: NDArray[np.bool_], name: str) -> str:
    return f"No beam shows in {blank.sum()} of the {len(blank)} {name}, first in number {blank.argmax()}"


def check_flats(file: ScanFile, watch: Watch) -> None:
    middle = file.projections.shape[1] // 2
    for rows in (slice(middle, middle + 1), slice(None)):  # One row mostly settles it, but the beam may miss that.
        beam = _levels(file.flats, rows) - np.median(_levels(file.darks, rows))
        blank = beam <= max(_DIM * beam.max(), 0)
        if not blank.any():
            return
    if blank.all():
        raise ValueError("The flats are blank, or no brighter than the darks. Give the right flats= and darks=.")
    watch.warn(f"{_counted(blank, 'flats')}, so the values may be wrong. Give others with flats=.")


def check_images(sample: Array, watch: Watch) -> None:
    """Of line integrals that were made from counts."""
    blank = sample.min(axis=(1, 2)) > np.median(sample.max(axis=(1, 2))) + _DARKER
    if blank.any():
        watch.warn(f"{_counted(blank, 'images')}, so the volume has streaks. Remove them, and give the rest's angles=.")


def screened(file: ScanFile, scan: Scan, threads: ThreadPoolExecutor, watch: Watch) -> ScanFile:
    """The scan that is to be reconstructed. Every rank comes to the same one."""
    if file.quantity == "counts":
        check_flats(file, watch)
        check_images(Sample(scan, Source(file, threads).read).values, watch)
    return file
