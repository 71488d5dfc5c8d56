"""Scans made from scans, judged by what happens to their projections; and scans that cannot be meant."""

import numpy as np
import pytest
from scipy import ndimage

import raysum as rs
from support import CPU, distance, noise

ANGLES = np.array([0.1, 1.2, 2.1, 4.0])
CONE = {"source_distance": 30, "detector_distance": 15}
BENT = rs.cone_beam(ANGLES, (13, 17), **CONE)
SCANS = {
    "parallel": rs.parallel_beam(ANGLES, (13, 17), (1.1, 0.9), axis_column=7.3, tilt=0.2),
    "parallel 2D": rs.parallel_beam(ANGLES, 17, axis_column=7.3),
    "helix": rs.cone_beam(ANGLES, (13, 17), (1.1, 1.4), axis_row=5.2, rise_per_turn=2, **CONE),
    "curved": rs.cone_beam(ANGLES, (13, 17), (1.1, 1.4), axis_column=6.4, curved=True, **CONE),
    "curved fan": rs.cone_beam(ANGLES, 17, 1.4, curved=True, **CONE),
    "mirrored cylinder": rs.cone_vectors(
        (13, 17), source=BENT.source, center=BENT.center, u=-BENT.u, v=BENT.v, radius=20
    ),
}
every_scan = pytest.mark.parametrize("scan", SCANS.values(), ids=SCANS)


def project(scan, volume=None, center=None, **options):
    volume = noise((12,) * scan.ndim) if volume is None else volume
    return CPU.projector(rs.Grid(volume.shape, center=center), scan, **options)(volume)


def assert_close(first, second):
    assert (first.beam, first.shape) == (second.beam, second.shape)
    for name in ("ray", "source", "center", "u", "v", "radius"):
        if getattr(first, name) is not None or getattr(second, name) is not None:
            np.testing.assert_allclose(getattr(first, name), getattr(second, name), atol=1e-12, err_msg=name)


@every_scan
def test_shifting_the_scan_is_shifting_the_grid_back(scan):
    offsets = noise((scan.views, scan.ndim), 1)
    expected = [project(scan, center=-offset)[view] for view, offset in enumerate(offsets)]
    assert distance(project(scan.shifted(offsets)), expected) < 1e-5
    assert scan.shifted(offsets[2])[2] == scan.shifted(offsets)[2]


@pytest.mark.parametrize("angle", [0.7, [0.3, -2, 0, 9]], ids=["whole", "per view"])
def test_rotating_around_z_adds_to_the_angles(angle):
    for beam, detector, options in [
        (rs.parallel_beam, (3, 5), {"tilt": 0.3, "axis_column": 1}),
        (rs.cone_beam, (3, 5), {"curved": True, "axis_row": 0, **CONE}),
        (rs.cone_beam, 5, {"axis_column": 1, **CONE}),
    ]:
        assert_close(beam(ANGLES, detector, **options).rotated(angle), beam(ANGLES + angle, detector, **options))


@every_scan
def test_rotating_the_scan_with_the_volume_changes_nothing(scan):
    volume, center = noise((12,) * scan.ndim), np.array([0.5, -1, 2])[: scan.ndim]
    turned = scan.rotated(np.pi / 2, axis=(3, 0, 0) if scan.ndim == 3 else None, center=center)
    moved = np.rot90(volume, axes=(1, 0))  # Takes y to z, or x to y in 2D.
    assert distance(project(turned, moved, center), project(scan, volume, center)) < 1e-5


@every_scan
def test_corrected_shifts_move_the_images_towards_higher_indices(scan):
    shift_u, shift_v = [2, -3, 0, 1], [1, 2, -2, 0] if scan.ndim == 3 else [0] * 4
    images, moved = project(scan), project(scan.corrected(shift_u, shift_v))
    inner = (np.s_[3:-3],) * (scan.ndim - 1)
    for view, shift in enumerate(zip(shift_v, shift_u, strict=True)):
        expected = ndimage.shift(images[view], shift[3 - scan.ndim :], order=0)
        assert distance(moved[view][inner], expected[inner]) < 1e-5


@pytest.mark.parametrize("curved", [False, True])
def test_corrected_shifts_add_to_the_axis_column_and_row(curved):
    def beam(column, row):
        return rs.cone_beam(ANGLES, (5, 9), (2, 3), axis_column=column, axis_row=row, curved=curved, **CONE)

    assert_close(beam(3, 1).corrected(ANGLES, -0.4), beam(3 + ANGLES, 0.6))


@pytest.mark.parametrize("mirror", [1, -1])
def test_corrected_rolls_from_u_towards_v_and_then_shifts(mirror):
    scan = rs.cone_vectors((41, 45), source=(0, -60, 0), center=(0, 0, 0), u=(mirror * 0.5, 0, 0), v=(0, 0, 0.75))
    volume = np.zeros((21, 21, 21))
    volume[12, 10, 14] = 1
    volume = ndimage.gaussian_filter(volume, 1)

    def spot(scan):
        """As u + i v from the detector's centre, in world units."""
        row, column = ndimage.center_of_mass(project(scan, volume)[0])
        return 0.5 * (column - 22) + 0.75j * (row - 20)

    assert spot(scan) == pytest.approx(4 * mirror + 2j, abs=0.03)
    expected = spot(scan) * np.exp(0.4j) + 0.5 * 3 + 0.75j * -2
    assert spot(scan.corrected(3, -2, 0.4)) == pytest.approx(expected, abs=0.03)


@every_scan
@pytest.mark.parametrize("factor", [1, 2, 3])
def test_bins_hold_the_rays_of_their_pixels(scan, factor):
    binned = scan.binned(factor)
    assert binned.detector == tuple(size // factor for size in scan.detector)
    kept = project(scan)[(..., *(np.s_[: size * factor] for size in binned.detector))]
    split = kept.reshape(scan.views, *(n for size in binned.detector for n in (size, factor)))
    assert distance(project(binned, supersampling=factor), split.mean(axis=(2, 4)[: scan.ndim - 1])) < 1e-5


@pytest.mark.parametrize("name", ["parallel", "curved"])
def test_rows_and_columns_may_be_binned_differently(name):
    assert distance(project(SCANS[name].binned((5, 3))), project(SCANS[name])[:, 2:10:5, 1:15:3]) < 1e-5


@every_scan
def test_joining_undoes_splitting(scan):
    assert rs.join_scans([scan[:1], scan[1:3], scan[3]]) == rs.join_scans(iter(scan)) == scan


FLAT, FAN = SCANS["parallel"], SCANS["curved fan"]
SKEWED = rs.cone_vectors((4, 5), source=(0, -9, 0), center=(0, 9, 0), u=(1, 0, 0), v=(0.3, 0, 1), radius=18)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, r"offset has shape \(3,\).*2D", lambda: FAN.shifted((1, 2, 3))),
        (ValueError, r"offset has 2 vectors.*\(4\)", lambda: FLAT.shifted(np.ones((2, 3)))),
        (ValueError, "offset of view 0.*finite", lambda: FLAT.shifted((0, np.nan, 0))),
        (ValueError, r"angle has 2 values.*\(4\)", lambda: FLAT.rotated([1, 2])),
        (ValueError, "axis of view 0.*zero", lambda: FLAT.rotated(1, axis=(0, 0, 0))),
        (ValueError, "axis was given.*2D", lambda: FAN.rotated(1, axis=(1, 0, 0))),
        (ValueError, "roll holds inf at index 2", lambda: FLAT.corrected(roll=[0, 0, np.inf, 0])),
        (ValueError, "roll 0.1 in view 1.*2D", lambda: FAN.corrected(roll=[0, 0.1, 0, 0])),
        (ValueError, "shift_v is 1.*2D", lambda: FAN.corrected(0, 1)),
        (ValueError, "view 0 are not perpendicular", lambda: SKEWED.corrected(1)),
        (ValueError, r"factor is \(0\)", lambda: FLAT.binned(0)),
        (ValueError, r"factor is \(14\).*\(13, 17\)", lambda: FLAT.binned(14)),
        (ValueError, r"factor is \(2, 2\)", lambda: FAN.binned((2, 2))),
        (ValueError, r"factor is \(\)", lambda: FAN.binned(())),
        (TypeError, "factor is 1.5", lambda: FLAT.binned(1.5)),
        (ValueError, "scans is empty", lambda: rs.join_scans([])),
        (ValueError, "scans has a cone.* at index 1.*parallel", lambda: rs.join_scans([FLAT, BENT])),
        (ValueError, "scans has .*curved.* at index 2.*flat", lambda: rs.join_scans([BENT, BENT, SCANS["curved"]])),
        (ValueError, r"scans has .*\(6, 8\) at index 1.*\(13, 17\)", lambda: rs.join_scans([FLAT, FLAT.binned(2)])),
        (TypeError, r"scans\[1\] has type int", lambda: rs.join_scans([FLAT, 1])),
        (TypeError, "scans is None", lambda: rs.join_scans(None)),
    ],
)
def test_bad_arguments_are_named(error, words, call):
    with pytest.raises(error, match=words):
        call()


GOOD = {"center": (0, 9, 0), "u": (1, 0, 0), "v": (0, 0, 1)}
MAKERS = {
    "parallel": (rs.parallel_vectors, (3, 8), GOOD | {"ray": (0, 1, 0)}),
    "cone": (rs.cone_vectors, (3, 8), GOOD | {"source": (0, -9, 0), "u": [(1, 0, 0)] * 4, "radius": 18}),
    "parallel 2D": (rs.parallel_vectors, 8, {"center": (0, 9), "u": (1, 0), "ray": (0, 1)}),
    "fan": (rs.cone_vectors, 8, {"center": (0, 9), "u": (1, 0), "source": (0, -9)}),
    "orbit": (lambda *detector, **options: rs.cone_beam(ANGLES, *detector, **options), 8, CONE),
}


@pytest.mark.parametrize(
    ("maker", "name", "value", "words"),
    [
        ("parallel", "u", (0, 0, -2), "of view 2 are parallel"),
        ("cone", "v", (3, 1e-8, 0), "of view 2 are parallel"),
        ("cone", "v", (0, 0, 0), "v of view 2.*zero"),
        ("parallel", "ray", (1, 0, 1), "of view 2 lies in the detector plane"),
        ("parallel 2D", "ray", (-1, 0), "of view 2 lies in the detector plane"),
        ("cone", "source", (0, 9, 0), "of view 2 lies in the detector plane"),
        ("cone", "source", (50, 9, 2), "of view 2 lies in the detector plane"),
        ("fan", "source", (2, 9), "of view 2 lies in the detector plane"),
        ("cone", "source", (0, np.nan, 0), "source of view 2.*finite"),
        ("cone", "source", (0, 8.8, 0), "view 2 bends"),
        ("cone", "radius", 0, "radius of view 2"),
        ("cone", "radius", -18, "radius of view 2"),
        ("cone", "radius", np.inf, "radius holds inf at index 2"),
        ("cone", "radius", 1, "view 2 bends"),
        ("orbit", "source_distance", -1, "in view 2"),
        ("orbit", "detector_distance", -30, "in view 2"),
    ],
)
def test_a_view_that_cannot_be_meant_is_refused_by_number(maker, name, value, words):
    make, detector, good = MAKERS[maker]
    assert make(detector, **good | {name: [good[name]] * 4}).views == 4
    with pytest.raises(ValueError, match=words):
        make(detector, **good | {name: [good[name], good[name], value, good[name]]})


def test_a_scan_is_as_long_as_it_has_views():
    scan = rs.parallel_beam([0, 1, 2], (4, 5))
    assert (len(scan), len(scan[1:]), len(scan[0])) == (3, 2, 1)
    assert rs.join_scans(reversed(scan)) == scan[::-1]
    assert np.array([scan, scan[1:]], object).tolist() == [scan, scan[1:]]
    with pytest.raises(TypeError, match="projections has type Scan, but must be a NumPy or DLPack array"):
        rs.Projector(rs.Grid((2, 2, 2)), scan, device="cpu").T(scan)
