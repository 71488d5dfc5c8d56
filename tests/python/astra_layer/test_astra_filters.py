"""FBP and FDK."""

import numpy as np
import pytest

import raysum.astra as astra
from astra_support import CONE, FAN, IMAGE, PARALLEL, VOLUME, Run, forward, values
from support import distance, full_turn, half_turn, noise

PADDED = 64
LAGS = np.fft.fftfreq(PADDED, 1 / PADDED)
RAMP = np.where(LAGS % 2 == 1, -1 / (np.pi * np.maximum(abs(LAGS), 1)) ** 2, 0.25 * (LAGS == 0))
SPECTRUM = 2 * np.fft.rfft(RAMP).real
Q = np.linspace(0, 1, len(SPECTRUM))
SINOGRAM = values(PARALLEL) * np.hanning(23)


def fbp(kind="FBP_CUDA", pg=PARALLEL, **options):
    return Run(kind, pg, IMAGE, SINOGRAM, 9, **options)()


def smeared(filtered, pg=PARALLEL):
    return Run("BP_CUDA", pg, IMAGE, filtered)() * np.pi / (2 * len(filtered))


def with_spectrum(spectrum, pg=PARALLEL):
    return smeared(np.fft.irfft(np.fft.rfft(SINOGRAM, PADDED) * spectrum)[:, :23], pg)


@pytest.mark.parametrize("kind", ["FBP", "FBP_CUDA"])
@pytest.mark.parametrize(
    ("name", "cutoff", "window"),
    [
        ("Ram-Lak", 1, 1),
        ("shepp-logan", 1, np.sinc(Q / 2)),
        ("cosine", 1, np.cos(np.pi * Q / 2)),
        ("hamming", 1, 0.54 + 0.46 * np.cos(np.pi * Q)),
        ("hann", 1, 0.5 + 0.5 * np.cos(np.pi * Q)),
        ("parzen", 1, np.where(Q <= 0.5, 1 - 6 * Q**2 * (1 - Q), 2 * (1 - Q) ** 3)),
        ("hann", 0.6, (Q <= 0.6) * (0.5 + 0.5 * np.cos(np.pi * Q / 0.6))),
    ],
)
def test_windows(kind, name, cutoff, window):
    assert distance(fbp(kind, FilterType=name, FilterD=cutoff), with_spectrum(SPECTRUM * window)) < 2e-3


def test_no_filter():
    assert distance(fbp(FilterType="none"), smeared(SINOGRAM)) < 1e-3


def test_the_spacing_of_the_angles_is_ignored():
    uneven = PARALLEL | {"ProjectionAngles": half_turn(10) ** 2 / 4}
    assert distance(fbp(pg=uneven), with_spectrum(SPECTRUM, uneven)) < 1e-3


@pytest.mark.parametrize(("name", "rows"), [("projection", 1), ("sinogram", 10)])
def test_custom_spectra_and_kernels(name, rows):
    spectra = noise((rows, len(SPECTRUM)))
    assert distance(fbp(FilterType=name, FilterSinogramId=spectra), with_spectrum(spectra)) < 1e-3
    for width in (5, 6):
        taps = noise((rows, width))
        spectra = np.fft.rfft(np.roll(np.pad(taps, [(0, 0), (0, PADDED - width)]), -(width // 2), axis=1))
        assert distance(fbp(FilterType=f"r{name}", FilterSinogramId=taps), with_spectrum(spectra)) < 1e-3


@pytest.mark.parametrize(("kind", "pg", "vg"), [("FBP_CUDA", FAN, IMAGE), ("FDK_CUDA", CONE, VOLUME)])
def test_twice_the_ramp_is_ram_lak_for_cones(kind, pg, vg):
    custom = Run(kind, pg, vg, values(pg), FilterType="projection", FilterSinogramId=SPECTRUM[None])()
    assert distance(custom, Run(kind, pg, vg, values(pg))()) < 1e-3


def test_create_reconstruction_takes_filter_data():
    projector = astra.create_projector("cuda", PARALLEL, IMAGE)
    _, image = astra.create_reconstruction("FBP_CUDA", projector, SINOGRAM, filterType="projection", filterData=Q)
    assert distance(image, with_spectrum(Q)) < 1e-3


@pytest.mark.parametrize("kind", ["FBP_CUDA", "FDK_CUDA"])
@pytest.mark.parametrize("is_short", [False, True])
def test_a_disc_comes_back_in_any_unit(kind, is_short):
    angles = np.radians(np.linspace(0, 225, 90)) if is_short else full_turn(120)
    radii = np.hypot(*np.indices((32, 32)) - np.reshape([13, 17], (2, 1, 1)))
    disc = 3 * np.clip(11 - radii, 0, 1)
    if kind == "FBP_CUDA":
        vg = astra.create_vol_geom(32, 32, -4, 4, -4, 4)
        pg = astra.create_proj_geom("fanflat", 0.4, 56, angles, 20, 10)
    else:
        vg, disc = astra.create_vol_geom(32, 32, 3, -4, 4, -4, 4, -0.375, 0.375), np.stack(3 * [disc])
        pg = astra.create_proj_geom("cone", 0.4, 0.4, 5, 56, angles, 20, 10)
    image = Run(kind, pg, vg, forward(pg, vg, disc), ShortScan=is_short)()
    np.testing.assert_allclose((image if image.ndim == 2 else image[1])[radii < 7], 3, rtol=0.03)
