"""Sinograms of discs, the detector faults that make rings, and what a change of a sinogram does to its slice."""

import numpy as np

import raysum as rs

COLUMNS = 256


class Discs:
    """The scan of discs (x, y, radius, density). Densities are scaled so that the largest line integral is 1.5."""

    def __init__(self, discs, views=180, half_turns=1, axis=127.5, noise=0.0, seed=0):
        angles = np.arange(views) * np.pi * half_turns / views
        self.scan = rs.parallel_beam(angles, COLUMNS, axis_column=axis)
        chords = np.zeros((views, COLUMNS))
        for x, y, radius, density in discs:  # Each pixel has the mean of its chords.
            centres = axis + x * np.cos(angles) + y * np.sin(angles)
            edges = np.clip((np.arange(COLUMNS + 1) - 0.5 - centres[:, None]) / radius, -1, 1)
            chords += density * radius**2 * np.diff(edges * np.sqrt(1 - edges**2) + np.arcsin(edges))
        self.contrast = 1.5 / chords.max()  # of a density of 1
        self.exact = chords * self.contrast
        self.sinogram = self.exact + np.random.default_rng(seed).normal(0, noise, chords.shape)

    def error(self, sinogram):
        """How the slice from this sinogram differs from that of the scan's own, as a share of the contrast."""
        projector = rs.Projector(rs.Grid((COLUMNS, COLUMNS)), self.scan, device="cpu")
        return rs.fbp(projector, sinogram - self.sinogram) / self.contrast

    def rms_error(self, sinogram):
        return np.sqrt(np.mean(self.error(sinogram) ** 2))


def capillary(radius, wall, offset=0.0, filling=0.0):
    return [(offset, 0, radius, 1), (offset, 0, radius - wall, filling - 1)]


def body(seed=0):
    """A disc with inclusions, a little off the axis."""
    rng = np.random.default_rng(seed)
    return [(4, -3, 100, 1)] + [(*rng.uniform(-55, 55, 2), rng.uniform(3, 20), rng.uniform(-0.8, 2)) for _ in range(14)]


_PLACES, _NARROW, _WIDE = (50, 84, 108, 160, 197), (1, 1, 2, 3, 1), (4, 6, 8, 10, 7)


def _in_some_views(values, rng):
    views = np.arange(len(values))[:, None] - rng.integers(len(values) // 2)
    return values + 0.15 * ((views >= 0) & (views < len(values) // 3))


def _speck(values, rng):
    return values + 0.15 * np.exp(-0.5 * np.linspace(-2.2, 2.2, values.shape[1]) ** 2)


#: The widths of five stripes, or None for all columns, and what becomes of the values in one.
FAULTS = {
    "every offset": (None, lambda values, rng: values + rng.normal(0, 0.01, COLUMNS)),
    "every gain": (None, lambda values, rng: values * rng.normal(1, 0.02, COLUMNS)),
    "many": (None, lambda values, rng: values + rng.normal(0, 0.08, COLUMNS) * (rng.random(COLUMNS) < 0.15)),
    "narrow": (_NARROW, lambda values, rng: values + rng.choice([-0.05, 0.05])),
    "wide": (_WIDE, lambda values, rng: values + rng.choice([-0.05, 0.05])),
    "wide and uneven": (_WIDE, lambda values, rng: values + rng.uniform(0.1, 0.2, values.shape[1])),
    "speck": (_WIDE, _speck),
    "gain": (_NARROW, lambda values, rng: values * rng.choice([0.9, 1.1])),
    "wide gain": (_WIDE, lambda values, rng: values * rng.choice([0.9, 1.1])),
    "nonlinear": (_NARROW, lambda values, rng: values + 0.2 * values**3),
    "stuck": (_NARROW, lambda values, rng: rng.uniform(0, 2)),
    "wide and stuck": (_WIDE, lambda values, rng: rng.uniform(0, 2)),
    "flickering": (_NARROW, lambda values, rng: values + rng.normal(0, 0.2, values.shape)),
    "partial": (_NARROW, _in_some_views),
    "wide and partial": (_WIDE, _in_some_views),
}


def with_fault(sinogram, fault, seed=0):
    (widths, change), rng = FAULTS[fault], np.random.default_rng(seed)
    result = sinogram.copy()
    for first, width in zip(_PLACES, widths, strict=True) if widths else [(0, COLUMNS)]:
        result[:, first : first + width] = change(result[:, first : first + width], rng)
    return result
