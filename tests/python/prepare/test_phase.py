"""Paganin's filter, against float64 NumPy and against waves that were propagated."""

import numpy as np
import pytest

import raysum as rs
from phase_cases import DELTA_BETA, ENERGY, MU, WAVELENGTH, cylinder_in_a_cone, sphere
from raysum import prepare
from support import full_turn, half_turn

MICRONS = {"delta_beta": DELTA_BETA, "energy": ENERGY, "length_unit": "um"}


def setup(length, pixel_size=1.0):
    """The arguments for a filter of this length in um."""
    distance = 4 * np.pi * length**2 / (WAVELENGTH * DELTA_BETA)
    return MICRONS | {"propagation_distance": distance, "pixel_size": pixel_size}


def oracle(values, length, pixel_size):
    pad = 300
    padded = np.pad(np.exp(-values.astype("f8")), [(0, 0), (pad, pad), (pad, pad)], "edge")
    ky, kx = (2 * np.pi * np.fft.fftfreq(n, h) for n, h in zip(padded.shape[1:], pixel_size, strict=True))
    filtered = np.fft.ifft2(np.fft.fft2(padded) / (1 + length**2 * (ky[:, None] ** 2 + kx**2))).real
    return -np.log(filtered[:, pad:-pad, pad:-pad])


def images(shape):
    """Noise on a slope, so that opposite borders differ."""
    slope = np.linspace(0, 1, shape[-1]) + np.linspace(0, 1, shape[-2])[:, None]
    return (slope + 0.3 * np.random.default_rng(0).random(shape)).astype("f4")


@pytest.mark.parametrize(
    ("shape", "length", "pixel"),
    [
        ((3, 37, 53), 3, (1, 1)),
        ((2, 40, 31), 4, (2.5, 0.8)),
        ((2, 2, 100), 12, (1, 1)),
        ((1, 20, 1), 2, (1, 1)),
        ((2, 30, 30), 0.4, (1, 1)),
        ((1, 400, 900), 6, (1, 1)),
    ],
)
def test_it_matches_the_oracle(shape, length, pixel, device):
    values = images(shape)
    result = prepare.retrieve_phase(values, **setup(length, pixel), device=device)
    np.testing.assert_allclose(result, oracle(values, length, pixel), atol=3e-4)


def test_a_sinogram_is_of_an_object_that_does_not_change_along_the_axis(device):
    values = images((300, 70))
    result = prepare.retrieve_phase(values, **setup(3), device=device)
    np.testing.assert_allclose(result[[0, -1]], oracle(values[[0, -1], None], 3, (1, 1))[:, 0], atol=3e-4)
    np.testing.assert_array_equal(prepare.retrieve_phase(values[:, None], **setup(3), device=device)[:, 0], result)


def test_layouts_and_units(device):
    values = images((2, 3, 20, 24))
    expected = np.stack([prepare.retrieve_phase(each, **setup(2), device=device) for each in values])
    in_mm = setup(2, 1e-3) | {
        "length_unit": "millimetres",
        "propagation_distance": setup(2)["propagation_distance"] / 1e3,
    }
    np.testing.assert_allclose(
        prepare.retrieve_phase(np.asfortranarray(values), **in_mm, device=device), expected, atol=1e-6
    )
    assert prepare.retrieve_phase(values, **setup(2), out=values, device=device) is values
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e38, -3e38])
def test_a_wild_value_stays_in_its_view(value, device):
    values = images((4, 16, 24))
    expected = prepare.retrieve_phase(values, **setup(2), device=device)
    values[1, 5, 7] = values[2] = value
    result = prepare.retrieve_phase(values, **setup(2), device=device)
    assert np.isfinite(result).all()
    np.testing.assert_array_equal(result[[0, 3]], expected[[0, 3]])
    if not np.isfinite(value):
        np.testing.assert_allclose(result[1], expected[1], atol=0.03)


@pytest.mark.parametrize("length", [0.1, 0.3, 1, 3, 12])
def test_a_band_with_its_halo_equals_the_whole_image(length, device):
    """At worst, the band and its halo transmit 1%, and all else is air."""
    halo = prepare.phase_halo_rows(**setup(length))
    values = np.zeros((1, 2 * halo + 108, 40), "f4")
    values[:, 50:-50] = -np.log(0.01)
    whole, band = (prepare.retrieve_phase(each, **setup(length), device=device) for each in (values, values[:, 50:-50]))
    np.testing.assert_allclose(band[:, halo:-halo], whole[:, 50 + halo : -50 - halo], atol=2e-3)


def inside_and_around(values, scan, radius):
    """The slice's values well inside an object on the axis, and well outside it."""
    grid = rs.Grid.covering(scan)
    image = rs.fbp(rs.Projector(grid, scan, device="cpu"), np.tile(values, (scan.views, 1)))
    y, x = (np.indices(image.shape) - (len(image) - 1) / 2) * grid.voxel_size[0]
    return image[np.hypot(x, y) < radius - 3], image[abs(np.hypot(x, y) - radius - 8) < 5]


def test_a_sphere_gets_its_attenuation(device):
    measured, scan = sphere(radius=30, distance=20e3)[None], rs.parallel_beam(half_turn(200), 96)
    result = prepare.retrieve_phase(measured, **MICRONS, propagation_distance=20e3, pixel_size=1, device=device)
    inside, around = inside_and_around(result[0, 48], scan, 30)
    assert inside.mean() == pytest.approx(MU, rel=0.01)
    assert max(abs(inside - MU).max(), abs(around).max()) < 0.05 * MU
    assert abs(inside_and_around(measured[0, 48], scan, 30)[1]).max() > 0.3 * MU


def test_a_cylinder_in_a_cone_gets_its_attenuation(device):
    measured = cylinder_in_a_cone(radius=30, source=30e3, behind=60e3)[None]
    scan = rs.cone_beam(full_turn(400), 96, 3, source_distance=30e3, detector_distance=60e3)
    options = MICRONS | {"propagation_distance": 60e3, "pixel_size": 3, "device": device}
    inside, around = inside_and_around(prepare.retrieve_phase(measured, **options, magnification=3), scan, 30)
    assert inside.mean() == pytest.approx(MU, rel=0.01)
    assert max(abs(inside - MU).max(), abs(around).max()) < 0.05 * MU
    assert abs(inside_and_around(prepare.retrieve_phase(measured, **options), scan, 30)[0] - MU).max() > 0.3 * MU


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("energy", 0),
        ("energy", 20_000),
        ("delta_beta", -1),
        ("delta_beta", 1e12),
        ("propagation_distance", np.nan),
        ("propagation_distance", -5),
        ("pixel_size", (1, 0)),
        ("pixel_size", (1, 1, 1)),
        ("pixel_size", None),
        ("length_unit", "furlong"),
        ("length_unit", None),
        ("magnification", np.inf),
    ],
)
def test_bad_values_are_refused(name, value):
    values = images((2, 8, 8))
    with pytest.raises((ValueError, TypeError), match=f"^{name} "):
        prepare.retrieve_phase(values, **setup(2) | {name: value}, out=values)
    np.testing.assert_array_equal(values, images((2, 8, 8)))
