"""Line integrals of one material after Fresnel propagation, on detectors of 96 pixels. Lengths are in um."""

import numpy as np

ENERGY, DELTA_BETA, MU = 20, 500, 1e-4
WAVELENGTH = 1.239841984e-3 / ENERGY


def _wave_behind(radius, squared_distances):
    return np.exp(-MU * (1 + 1j * DELTA_BETA) * np.sqrt(np.maximum(radius**2 - squared_distances, 0)))


def _intensity(wave, step, distance):
    squares = sum(each**2 for each in np.meshgrid(*[np.fft.fftfreq(len(wave), step)] * wave.ndim))
    return abs(np.fft.ifftn(np.fft.fftn(wave) * np.exp(-1j * np.pi * WAVELENGTH * distance * squares))) ** 2


def sphere(radius, distance):
    """In a plane wave, on pixels of 1 um."""
    x = (np.arange(96 * 6) + 0.5) / 6 - 48
    intensity = _intensity(_wave_behind(radius, x[:, None] ** 2 + x**2), 1 / 6, distance)
    return -np.log(intensity.reshape(96, 6, 96, 6).mean(axis=(1, 3))).astype("f4")


def cylinder_in_a_cone(radius, source, behind):
    """One row, with pixels of 1 um at the sample. The wave itself is curved, so no scaling theorem is assumed."""
    step = (source + behind) / source / 384
    x = (np.arange(128 * 384) + 0.5 - 64 * 384) * step
    light = np.exp(1j * np.pi * x**2 / (WAVELENGTH * source) - (x / 56) ** 32)
    flat, counts = (
        _intensity(wave, step, behind).reshape(128, -1).mean(axis=1)[16:-16]
        for wave in (light, light * _wave_behind(radius, x**2))
    )
    return -np.log(counts / flat).astype("f4")
