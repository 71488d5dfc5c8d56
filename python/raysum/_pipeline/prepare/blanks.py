"""Leaves out frames that are not of their kind. They give finite line integrals, so nothing else would notice."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._geometry.scan import Scan
from ...io import Images, ScanFile
from ...io._air import blocks, noise
from ...io._appearance import bands
from ...io._images import Selected
from ...prepare import _frames
from ...prepare._correction import Correction
from .. import slabs
from ..read.glance import Glance
from ..read.source import ScreenedFile
from ..watch import Watch
from . import blocked, drift
from .blocked import Mask

#: Views that span fewer degrees are a tilt series.
_TILTED = 170
#: Counts and flats do not belong together if this share of the images has a line integral below this.
_TOO_BRIGHT_SHARE, _TOO_BRIGHT = 0.1, -0.4
_OVERRULE = "With screening=False every frame is used as it is."


def _angles(file: ScanFile, scan: Scan) -> NDArray[np.float64]:
    return slabs.view_angles(scan) if file.angles is None else file.angles


def _is_tilted(file: ScanFile, scan: Scan) -> bool:
    arc = np.degrees(2 * np.pi - slabs.largest_gap(_angles(file, scan)))
    return file._is_tilt_series or bool(scan.beam == "parallel" and arc * (1 + 1 / scan.views) < _TILTED)


def check_quantity(file: ScanFile, scan: Scan) -> None:
    """Refuses images of which `open_scan` could only guess what they hold."""
    if (doubt := file._doubt) is not None and not (doubt.is_of_level and _is_tilted(file, scan)):
        raise ValueError(doubt.message)


def screened(file: ScanFile, scan: Scan, threads: ThreadPoolExecutor, watch: Watch) -> ScanFile:
    """The scan that is to be reconstructed. Every rank comes to the same one."""
    angles, tilted = _angles(file, scan), _is_tilted(file, scan)
    part = ScreenedFile(file)
    glance = Glance(part, scan, threads)
    if file.quantity == "counts":
        _screen_fields(part, glance, watch)
    part.projections = glance.projections
    values = np.nan_to_num(_line_integrals(part, glance), posinf=0, neginf=0)
    parts, kept = blocks(values), ~blocked.unwritten(glance.raw)
    if file.quantity == "counts" and kept.any():
        kept[kept] = ~blocked.dark(parts[kept])
    if kept.sum() > 3:
        kept[kept] = ~blocked.empty(parts[kept])
        air = drift.air_in_views(values[kept]) if file.quantity == "counts" and not tilted else None
        on_a_circle = bool(np.ptp(scan.center[:, 2]) < np.linalg.norm(scan.u[0]))
        kept[kept] = ~blocked.shadowed(parts[kept], angles[kept], air, on_a_circle=on_a_circle, tilted=tilted)
    if not kept.all():
        if kept.sum() < 2:
            raise ValueError(
                f"Only {kept.sum()} of the {len(kept)} images show an object, so the scan has failed. {_OVERRULE}"
            )
        watch.note(f"Left out as blank or blocked: {_numbers(~kept, 'images')}. {_OVERRULE}")
        times, part = part.view_times, ScreenedFile(part._with_views(np.flatnonzero(kept)))
        part.view_times = None if times is None else times[kept]
    if file.quantity == "counts":
        _check_darks(part, glance.raw[kept], glance)
        if not tilted:
            _level_air(part, values[kept], watch)
    return part


def _numbers(chosen: Mask, name: str) -> str:
    runs = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    texts = [f"{first}" if end == first + 1 else f"{first} to {end - 1}" for first, end in runs]
    listed = ", ".join(texts[:12]) + " and more" * (len(texts) > 12)
    return f"{chosen.sum()} of the {len(chosen)} {name} ({listed}, counted from 0)"


def _coarse(images: Images) -> NDArray[np.float64]:
    return _frames.coarse(bands(images, list(range(len(images)))))


def _dark_level(file: ScreenedFile, glance: Glance) -> Any:
    return 0 if file.darks is None else blocks(glance.rows_of(file.darks)).mean(axis=0)


def _screen_fields(file: ScreenedFile, glance: Glance, watch: Watch) -> None:
    assert file.flats is not None
    flats, dark, before = _coarse(file.flats), np.zeros(1), file.flats._views_before
    if file.darks is not None:
        darks = _coarse(file.darks)
        sound = _frames.sound_darks(darks, flats)
        dark = darks[sound].mean(axis=0)
        if not sound.all():
            watch.note(f"Left out, since they saw the beam or are unlike the others: {_numbers(~sound, 'darks')}.")
            file.darks = Selected(file.darks, np.flatnonzero(sound))
    offset = _dark_level(file, glance)
    beams, views = blocks(glance.rows_of(file.flats)) - offset, blocks(glance.raw) - offset
    before = drift.flats_in_time(beams, views) if before is None else before
    sound = _frames.sound_flats(flats, dark, before)
    if before is None and sound.any() and not sound.all():
        sound |= drift.average_to_the_air(beams, views, sound)
    if before is not None and sound.any():
        sound[sound] = ~drift.saw_the_object(beams[sound], views, before[sound])
    if not sound.any() or flats[sound].mean() < 1.02 * dark.mean():
        raise ValueError("The flats are blank, or no brighter than the darks. Give the right flats= and darks=.")
    if not sound.all():
        watch.note(f"Left out, since they are blank, shadowed or unlike the others: {_numbers(~sound, 'flats')}.")
        file.flats = Selected(file.flats, np.flatnonzero(sound))
    if before is not None and (sets := len(np.unique(before[sound]))) > 1:
        watch.note(f"The flats were taken at {sets} times in the scan, and are interpolated between those.")
        file.flat_times = before[sound].astype(np.float64) - 0.5
        file.view_times = np.arange(len(file.projections), dtype=np.float64)


def _line_integrals(file: ScreenedFile, glance: Glance) -> NDArray[np.float32]:
    if file.flats is None:
        with np.errstate(over="ignore"):
            return glance.raw.astype(np.float32)
    darks = None if file.darks is None else glance.rows_of(file.darks)
    return Correction(glance.rows_of(file.flats), darks, file.flat_times)(glance.raw, file.view_times)


def _check_darks(file: ScreenedFile, counts: NDArray[Any], glance: Glance) -> None:
    assert file.flats is not None
    with np.errstate(all="ignore"):
        dark = _dark_level(file, glance)
        beam = np.nanmean(blocks(glance.rows_of(file.flats)).mean(axis=0) - dark)
        signal = blocks(counts) - dark
    if file.darks is not None and np.mean(signal < -np.maximum(0.02 * beam, 0.1 * dark)) > 0.02:
        raise ValueError("The images are darker than the darks, which must have seen the beam. Give the right darks=.")
    if np.mean(signal > max(1e-4 * beam, 4 * noise(signal))) < 0.01:
        raise ValueError("The images show no beam: they are as dark as the darks. Check flats= and darks=.")


def _level_air(file: ScreenedFile, values: NDArray[np.float32], watch: Watch) -> None:
    air = drift.air_in_views(values)
    if air is not None:
        file.air = air.astype(np.float32)
        values = values - file.air[:, None, None]
        least, most = (f"{np.exp(-each):.3g}" for each in (air.max(), air.min()))
        span = least if least == most else f"{least} to {most}"
        watch.note(
            f"The air beside the object transmits {span} against the flats, so each image is scaled to 1 there. "
            + _OVERRULE
        )
    if np.mean(blocks(values) < _TOO_BRIGHT) > _TOO_BRIGHT_SHARE:
        raise ValueError(
            "The images are far brighter than the flats, which must have seen the object or a weaker beam. "
            f"Give the right flats=. {_OVERRULE}"
        )
