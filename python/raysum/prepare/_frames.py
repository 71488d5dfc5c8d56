"""Odd frames among flats and darks: a dark that saw the beam, or a flat that was blank or saw the sample."""

import numpy as np

from .._arrays import Array, Mask, Reals
from .._arrays.noise import blocks, noise

#: A frame has seen the beam if it has over this share of it.
_LEAK = 0.05
#: A dark is odd if it differs from the usual one by this share of the beam, and by this many times the darks' scatter.
_ODD_DARK, _ODD_DARK_SCATTERS = 0.002, 10
#: A flat is blank below this share of the usual bright one of its set.
_DIM = 0.25
#: As logarithms: the most by which a part of a flat is darker than its rest, and its level differs from the others'.
_SHADOW, _FLICKER = 0.08, 0.35
#: The beam may change its shape this many times more between two sets of flats than within one.
_DRIFT = 5
#: A change of shape also has to exceed this many standard deviations of the noise.
_DEVIATIONS = 8


def coarse(frames: Array) -> Reals:
    """(frames, patches): the means of at most 16 x 32 patches of each frame. What is not finite counts as 0."""
    patches = blocks(frames)
    if not np.isfinite(patches).all():
        patches = blocks(np.nan_to_num(frames, posinf=0, neginf=0))
    return blocks(patches.swapaxes(1, 2), 16).reshape(len(frames), -1)


def sound_darks(darks: Reals, flats: Reals) -> Mask:
    """Which darks are to be used. Both arguments come from `coarse`.

    Light only adds, so the darkest are right, unless they are all zeros because they were never written.
    """
    levels = darks.mean(axis=1)
    beam = max(flats.mean(axis=1).max() - levels.min(), 0)
    unlit = levels <= levels.min() + _LEAK * beam
    if (written := unlit & darks.any(axis=1)).any() and levels[written].max() < _DIM * _LEAK * beam:
        unlit = written
    usual = np.percentile(levels[unlit], 50, method="lower")
    scatter = np.percentile(abs(levels[unlit] - usual), 50, method="lower")
    return np.asarray(unlit & (abs(levels - usual) <= max(_ODD_DARK * beam, _ODD_DARK_SCATTERS * scatter)))


def sound_flats(flats: Reals, dark: Reals, times: Array | None = None) -> Mask:
    """Which flats are to be used: none, if none is brighter than the dark. `flats` and `dark` come from `coarse`.

    Flats of equal `times` are a set. Each flat is held against its set, and then each set against the others.
    """
    beams = flats - dark
    levels = beams.mean(axis=1)
    saturated = (np.ptp(flats, axis=1) == 0) & (flats[:, 0] == flats.max())
    sound: Mask = levels > 0
    # Uniform flats at the highest value are saturated if they are the few, and the others have a pattern.
    if 2 * saturated.sum() < len(flats) and flats[~saturated].max() < flats.max() and np.ptp(flats, axis=1).any():
        sound &= ~saturated
    if not sound.any():
        return sound
    sound &= levels > _LEAK * levels[sound].max()
    times = np.zeros(len(flats)) if times is None else times
    sets = [np.flatnonzero(sound & (times == time)) for time in np.unique(times[sound])]
    for members in sets:
        usual = np.percentile(levels[members], 75, method="lower" if len(members) > 2 else "higher")
        sound[members] = lit = levels[members] > _DIM * usual
        sound[members[lit]] = _alike(beams[members[lit]], _SHADOW, _FLICKER)
    sets = [members[sound[members]] for members in sets]
    means = np.array([beams[members].mean(axis=0) for members in sets])
    for members, alike in zip(sets, _alike(means, _DRIFT * _SHADOW, np.inf), strict=True):
        sound[members] = alike
    return sound


def _alike(beams: Reals, shadow: float, flicker: float) -> Mask:
    """Which beams have the shape of the brightest, and the level of most that have that shape."""
    levels = beams.mean(axis=1)
    reference, *others = np.argsort(-levels)
    alike = _shaped_like(beams, reference, shadow)
    if alike.sum() == 1 and len(others) > 1:
        rest = _shaped_like(beams, others[0], shadow)
        if rest.sum() > 1:  # A single frame that is saturated, or has a zinger, does not outvote them.
            alike = rest
    usual = np.percentile(levels[alike], 50, method="higher")
    return np.asarray(alike & (abs(np.log(levels / usual)) <= flicker))


def _shaped_like(beams: Reals, reference: int, shadow: float) -> Mask:
    """Which beams have a constant log(beam / reference), within `shadow` or the noise, where the reference is lit."""
    lit = beams[reference] > _DIM * beams[reference].mean()
    ratios = np.log(np.maximum(beams[:, lit] / beams[reference, lit], 1e-3))
    shapes = ratios - np.median(ratios, axis=1, keepdims=True)
    return np.asarray(abs(shapes).max(axis=1) <= np.maximum(shadow, [_DEVIATIONS * noise(shape) for shape in shapes]))
