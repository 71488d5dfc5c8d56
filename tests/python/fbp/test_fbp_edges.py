"""How FBP continues an object that is wider or longer than the detector."""

import numpy as np
import pytest
from scipy import signal

import oracle
import raysum as rs
from support import cone, distance, full_turn, half_turn, noise, scan_like

pytestmark = pytest.mark.filterwarnings("error::raysum.ReconstructionWarning")


def sideways(scan):
    return scan_like(scan, scan.detector[::-1], u=scan.v, v=scan.u)


#: Each scan, and the radius of its field of view.
FIELDS = {
    "parallel": (rs.parallel_beam(half_turn(90), 64), 32),
    "offset": (rs.parallel_beam(half_turn(90), 64, axis_column=29.3), 30),
    "half": (rs.parallel_beam(full_turn(120), 64, axis_column=54.2), 54.7),
    "fan": (cone(full_turn(120), 64, 2, (128, 128)), 31),
    "wide-fan": (cone(full_turn(120), 64, 2, (55, 55)), 27.7),
    "curved": (cone(full_turn(120), 64, 2, (55, 55), curved=True), 30.2),
    "short-fan": (cone(np.radians(np.arange(0, 214, 2)), 64, 2, (128, 128)), 31),
    "half-fan": (cone(full_turn(120), 64, 2, (200, 200), axis_column=9), 52.6),
}


def errors_in_field(backend, name, width, offset=0, **options):
    scan, radius = FIELDS[name]
    grid, y = rs.Grid((24, 24), radius / 12), oracle.Ellipsoid((offset * radius, 0), width * radius).chords(scan)
    x = rs.fbp(backend.projector(grid, scan), y, **options)
    return abs(x[oracle.Ellipsoid((0, 0), radius).radius_of(grid) < 0.9] - 1)


@pytest.mark.parametrize("name", FIELDS)
def test_a_disc_half_again_as_wide_as_the_field_comes_back(backend, name):
    is_wide = name in ("wide-fan", "curved")  # 60 degrees or more
    assert errors_in_field(backend, name, 1.5, padding=0).max() > 0.6
    assert errors_in_field(backend, name, 1.5).max() < (0.11 if is_wide else 0.07)
    assert errors_in_field(backend, name, 1.5, offset=0.2).mean() < (0.1 if is_wide else 0.05)


@pytest.mark.parametrize(("width", "error"), [(1.1, 0.12), (1.3, 0.08), (1.75, 0.12), (2, 0.25), (3, 0.8)])
def test_other_widths_are_as_far_off_as_the_manual_says(backend, width, error):
    assert errors_in_field(backend, "parallel", width).mean() < error
    assert errors_in_field(backend, "parallel", width, padding=round(32 * (width - 1))).mean() < 0.01


@pytest.mark.parametrize("options", [{}, {"kernel": noise((3, 151), 1)}], ids=["ramp", "kernels"])
@pytest.mark.parametrize(("cols", "padding"), [(1, 2), (40, None), (40, 1), (40, 90), (1100, None), (50, 3000)])
def test_padding_is_the_filter_of_longer_rows(backend, cols, padding, options):
    grid, scan = rs.Grid((3, cols)), rs.parallel_beam(half_turn(3), cols)
    y, pixels = 3 + noise(scan.shape), padding or cols // 4
    radius = cols / 2 + pixels
    chords = np.sqrt(radius**2 - ((cols - 1) / 2 + np.arange(pixels + 1)) ** 2)
    fall = chords[1:] / chords[0]
    longer = np.hstack([y[:, :1] * fall[::-1], y, y[:, -1:] * fall])
    n = np.arange(-cols - pixels, cols + pixels + 1)
    taps = options.get("kernel", [np.where(n == 0, 0.25, -(n % 2) / (np.pi * abs(n).clip(1)) ** 2)] * 3)
    rows = [signal.fftconvolve(row, each, "same")[pixels:-pixels] for row, each in zip(longer, taps, strict=True)]
    expected = np.pi / 3 * oracle.interpolating(grid, scan, np.array(rows))
    x = rs.fbp(backend.projector(grid, scan), y, padding=padding, weighting="uniform", **options)
    assert distance(x, expected) < 2 * backend.tolerance


@pytest.mark.parametrize("axis_column", [0, 39])
def test_the_short_side_of_a_half_acquisition_is_not_continued(backend, axis_column):
    grid, body = rs.Grid((30, 30), 2), oracle.Ellipsoid((3, -2), (30, 24))
    scan = rs.parallel_beam(full_turn(120), 40, axis_column=axis_column)
    with pytest.warns(rs.ReconstructionWarning, match="under 3.5 pixels from the detector's edge"):
        x = rs.fbp(backend.projector(grid, scan), body.chords(scan))
    np.testing.assert_allclose(x[body.radius_of(grid) < 0.75], 1, atol=0.01)


CONE = cone(full_turn(48), (20, 32), 2, (64, 64))
OBLIQUE = {
    "flat": CONE,
    "wide": cone(full_turn(48), (20, 32), 2, (30, 30)),
    "curved": cone(full_turn(48), (20, 32), 2, (64, 64), curved=True),
    "low-orbit": cone(full_turn(48), (20, 32), 2, (64, 64), axis_row=-4),
    "short": cone(np.radians(np.arange(0, 220, 4)), (20, 32), 2, (64, 64)),
    "half": cone(full_turn(72), (20, 27), 2, (64, 64), axis_column=9),
    "rolled": CONE.corrected(roll=0.03),
    "sideways": sideways(CONE),
    "bent-along-the-axis": rs.cone_vectors(
        (32, 20), source=CONE.source, center=CONE.center, u=CONE.v, v=CONE.u, radius=128
    ),
    "laminography": rs.parallel_beam(full_turn(48), (20, 32), tilt=0.5),
}


@pytest.mark.parametrize("padding", [None, 2])
@pytest.mark.parametrize("name", OBLIQUE)
def test_a_long_rod_is_right_in_every_slice(backend, name, padding):
    scan, rod = OBLIQUE[name], oracle.Ellipsoid((1, -0.5, 0), (12, 12, 1e6))
    grid = rs.Grid.covering(scan)
    projector, y, inside = backend.projector(grid, scan), rod.chords(scan), rod.radius_of(grid) < 0.7
    assert abs(rs.fbp(projector, y, padding=0)[inside] - 1).max() > 0.4
    np.testing.assert_allclose(rs.fbp(projector, y, padding=padding)[inside], 1, atol=0.015)


@pytest.mark.parametrize("name", OBLIQUE)
def test_nothing_changes_where_the_outermost_pixels_see_air(backend, name):
    scan = OBLIQUE[name]
    projector = backend.projector(rs.Grid.covering(scan), scan)
    y = np.pad(5 + noise(scan.shape)[:, 1:-1, 1:-1], [(0, 0), (1, 1), (1, 1)])
    assert distance(rs.fbp(projector, y), rs.fbp(projector, y, padding=0)) < backend.tolerance


def test_noise_in_the_edge_pixels_adds_no_noise(backend):
    grid, scan = rs.Grid((128, 128)), rs.parallel_beam(half_turn(180), 128)
    projector, y = backend.projector(grid, scan), noise(scan.shape)
    assert rs.fbp(projector, y).std() < 1.002 * rs.fbp(projector, y, padding=0).std()


def test_slices_beyond_a_parallel_beam_or_far_beyond_a_cone_stay_empty(backend):
    grid = rs.Grid((60, 8, 8))
    for scan, empty in [(rs.parallel_beam(full_turn(12), (20, 32)), 20), (CONE, 12)]:
        x = rs.fbp(backend.projector(grid, scan), np.ones(scan.shape))
        assert not x[:empty].any()
        assert not x[-empty:].any()
        assert x[20:40].all()


@pytest.mark.parametrize("name", ["flat", "half", "laminography"])
def test_a_slice_does_not_depend_on_the_grid_around_it(backend, name):
    scan, y = OBLIQUE[name], noise(OBLIQUE[name].shape)
    whole = rs.fbp(backend.projector(rs.Grid((15, 9, 9), (3, 4, 4)), scan), y)
    slices = [rs.fbp(backend.projector(rs.Grid((1, 9, 9), (3, 4, 4), (0, 0, z)), scan), y) for z in range(-21, 22, 3)]
    assert distance(np.concatenate(slices), whole) < backend.tolerance


@pytest.mark.parametrize("limit", [None, 60_000])
@pytest.mark.parametrize("name", ["flat", "half", "sideways", "laminography"])
def test_the_gradient_is_the_transpose_also_in_pieces(backend, name, limit):
    torch = pytest.importorskip("torch")
    grid, scan = rs.Grid((12, 9, 9), (2, 4, 4)), OBLIQUE[name][::4]
    projector, x, y = backend.projector(grid, scan, memory_limit=limit), noise(grid.shape), noise((4, *scan.shape), 1)
    data = torch.from_numpy(y[0]).requires_grad_()
    (rs.fbp(projector, data) * torch.from_numpy(x)).sum().backward()
    volumes = rs.fbp(backend.projector(grid, scan), y)
    assert distance(rs.fbp(projector, y), volumes) < backend.tolerance
    mismatch = np.tensordot(volumes, x, 3) - np.tensordot(y, data.grad.numpy(), 3)
    assert abs(mismatch).max() < 4 * backend.tolerance * np.linalg.norm(volumes[0])
