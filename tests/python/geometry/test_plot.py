"""What `plot` draws is where the scan says."""

import io
import sys

import numpy as np
import pytest

import oracle
import raysum as rs
from support import cone, full_turn

pytest.importorskip("matplotlib").use("agg")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

from matplotlib import pyplot  # noqa: E402

GRID, IMAGE = rs.Grid((4, 6, 8), (3, 2, 1), (1, 2, 3)), rs.Grid((6, 8), (2, 1), (1, 2))
ANGLES = full_turn(12) + 0.3
HELIX = cone(ANGLES, (9, 21), 2, axis_column=6, rise_per_turn=8, curved=True)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn(axes, label):
    (line,) = [line for line in axes.lines if line.get_label() == label]
    return np.transpose(line.get_data_3d()) if axes.name == "3d" else line.get_xydata()


@pytest.mark.parametrize("views", [(5, 0), slice(5, None, -5)])
def test_the_three_panels_show_the_scan(views):
    figure = rs.plot(GRID, HELIX, views=views)
    for axes, shown in zip(figure.axes, [[0, 1, 2], [0, 1], [0, 2]], strict=True):
        np.testing.assert_allclose(drawn(axes, "path of the source"), HELIX.source[:, shown])
        np.testing.assert_allclose(drawn(axes, "pixel (0, 0)"), oracle.pixel_centers(HELIX, 5)[:1, shown])
        np.testing.assert_allclose(drawn(axes, "voxel (0, 0, 0)"), oracle.voxel_centers(GRID)[:1, shown])
        assert {text.get_text() for text in axes.texts} >= {"view 5", "view 0", "u"}
    outline = drawn(figure.axes[0], "detector, view 5")
    np.testing.assert_allclose(outline[0], oracle.pixel_centers(HELIX, 5, -0.5)[0])
    np.testing.assert_allclose(np.linalg.norm((outline - HELIX.source[5])[:, :2], axis=1), 100)
    figure.savefig(io.BytesIO(), dpi=30)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_wrong_sign_turns_an_arrow(sign):
    scan = rs.cone_vectors((5, 7), source=(0, -40, 0), center=(0, 30, 0), u=(sign, 0, 0), v=(0, 0, -sign))
    front = rs.plot(GRID, scan).axes[2]
    labels = {text.get_text(): text.get_position() - drawn(front, "pixel (0, 0)")[0] for text in front.texts}
    assert sign * labels["u"][0] > abs(labels["u"][1])
    assert -sign * labels["v"][1] > abs(labels["v"][0])


def test_a_parallel_detector_is_moved_only_along_its_rays():
    scan = rs.parallel_beam(ANGLES, (9, 21), axis_column=6, tilt=0.4)
    axes = pyplot.figure().add_subplot(projection="3d")
    assert rs.plot(GRID, scan, views=-1, axes=axes) is axes.figure
    (moved,) = drawn(axes, "pixel (0, 0)") - oracle.pixel_centers(scan, 11)[0]
    np.testing.assert_allclose(moved / np.linalg.norm(moved), scan.ray[11])


@pytest.mark.parametrize(
    ("grid", "scan"),
    [
        (IMAGE, cone(ANGLES, 21)),
        (IMAGE, cone([0], 1, 1, (0, 5), curved=True)),
        (IMAGE, rs.parallel_beam([0, 0], 21)),
        (GRID, rs.parallel_beam([1], (1, 1), tilt=np.pi / 2)),
        (rs.Grid((3, 4, 5), 1e-9), cone(ANGLES, (3, 5), 1e-9, (1e-8, 0))),
    ],
    ids=["fan", "one-ray", "at-rest", "along-z", "nanometres"],
)
def test_everything_drawn_is_in_sight(grid, scan):
    figure = rs.plot(grid, scan)
    assert len(figure.axes) == (3 if grid.ndim == 3 else 1)
    for axes in figure.axes[-2:]:
        points = np.concatenate([line.get_xydata() for line in axes.lines])
        low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
        assert ((low < points) & (points < high)).all()


def test_flat_axes_show_a_3d_scan_from_above():
    figure = pyplot.figure()
    axes = figure.subfigures(1, 2)[1].add_subplot()
    assert rs.plot(GRID, HELIX, axes=axes) is figure
    np.testing.assert_allclose(drawn(axes, "path of the source"), HELIX.source[:, :2])


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("grid", IMAGE, ValueError),
        ("grid", HELIX, TypeError),
        ("scan", None, TypeError),
        ("views", 12, IndexError),
        ("views", [0, -13], IndexError),
        ("views", [], ValueError),
        ("views", 0.5, TypeError),
        ("axes", "left", TypeError),
    ],
)
def test_a_bad_argument_is_named(name, value, error):
    with pytest.raises(error, match=rf"\b{name}\b"):
        rs.plot(**{"grid": GRID, "scan": HELIX, name: value})
    assert not pyplot.get_fignums()


def test_a_2d_scan_needs_flat_axes():
    with pytest.raises(ValueError, match="axes is 3D"):
        rs.plot(IMAGE, cone([0], 5), axes=pyplot.figure().add_subplot(projection="3d"))


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        rs.plot(GRID, HELIX)
