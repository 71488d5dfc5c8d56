"""The geometry dicts, and where they put things."""

import copy

import numpy as np
import pytest

import raysum.astra as astra
from astra_support import CONE, FAN, IMAGE, PARALLEL, PARALLEL3D, VOLUME, Run, forward, values
from support import distance

AstraError = astra.log.AstraError


def test_volume_geometries_take_rows_first_but_x_first_in_the_window():
    window = {"WindowMinX": -2, "WindowMaxX": 2, "WindowMinY": -1.5, "WindowMaxY": 1.5}
    assert astra.create_vol_geom(3, 4) == {"GridRowCount": 3, "GridColCount": 4, "option": window}
    assert astra.create_vol_geom((3, 4)) == astra.create_vol_geom(3, 4, -2, 2, -1.5, 1.5) == astra.create_vol_geom(3, 4)
    assert astra.create_vol_geom(5) == astra.create_vol_geom(5, 5)
    volume = astra.create_vol_geom(np.array([3, 4, 6]))
    assert volume == astra.create_vol_geom(3, 4, 6, -2, 2, -1.5, 1.5, -3, 3)
    assert astra.geom_size(volume) == (6, 3, 4)
    assert astra.geom_size(volume, 1) == 3


def test_shapes_of_projections():
    assert [astra.geom_size(each) for each in (FAN, CONE, astra.geom_2vec(CONE))] == [(18, 27), *2 * [(9, 18, 27)]]


def test_vectors_follow_the_formulas():
    sin, cos = np.sin(0.3), np.cos(0.3)
    for arguments, expected in [
        (("parallel", 2, 5, [0.3]), [sin, -cos, 0, 0, 2 * cos, 2 * sin]),
        (("fanflat", 2, 5, [0.3], 9, 4), [9 * sin, -9 * cos, -4 * sin, 4 * cos, 2 * cos, 2 * sin]),
        (("parallel3d", 2, 3, 4, 5, [0.3]), [sin, -cos, 0, 0, 0, 0, 2 * cos, 2 * sin, 0, 0, 0, 3]),
        (("cone", 2, 3, 4, 5, [0.3], 9, 0), [9 * sin, -9 * cos, 0, 0, 0, 0, 2 * cos, 2 * sin, 0, 0, 0, 3]),
    ]:
        geometry = astra.geom_2vec(astra.create_proj_geom(*arguments))
        assert geometry["type"] == f"{arguments[0]}_vec"
        np.testing.assert_allclose(geometry["Vectors"], [expected], atol=1e-12)
        assert not np.shares_memory(astra.geom_2vec(geometry)["Vectors"], geometry["Vectors"])


def test_y_falls_with_the_row_in_2d_and_rises_in_3d():
    image = np.zeros((4, 6))
    image[0, 1] = 1  # At x = 1.5, and y = 2.5 or -0.5. The two views see x and y, on pixels from -3.5 to 3.5.
    angles = [0, np.pi / 2]
    flat = forward(astra.create_proj_geom("parallel", 1, 8, angles), astra.create_vol_geom(4, 6, 0, 6, -1, 3), image)
    np.testing.assert_allclose(flat, np.eye(8)[[5, 6]], atol=1e-3)
    slab = astra.create_vol_geom(4, 6, 1, 0, 6, -1, 3, -0.5, 0.5)
    solid = forward(astra.create_proj_geom("parallel3d", 1, 1, 1, 8, angles), slab, image[None])
    np.testing.assert_allclose(solid[0], np.eye(8)[[5, 3]], atol=1e-3)


def test_lengths_are_in_world_units():
    vg, pg = astra.create_vol_geom(8, 8, -2, 2, -2, 2), astra.create_proj_geom("parallel", 0.25, 32, [0.0])
    assert forward(pg, vg, 1)[0, 16] == pytest.approx(4, rel=1e-3)
    np.testing.assert_allclose(Run("BP_CUDA", pg, vg, 1)(), 0.5**2 / 0.25, rtol=1e-3)


def test_a_slanted_2d_detector_counts_with_its_pitch_across_the_rays():
    pg = astra.create_proj_geom("parallel_vec", 60, np.array([[0, -1, 0, 0, 0.6, 0.8]]))
    np.testing.assert_allclose(Run("BP_CUDA", pg, IMAGE, 1)(), 1 / 0.6, rtol=1e-3)


@pytest.mark.parametrize(("pg", "vg", "factor"), [(PARALLEL, IMAGE, 2), (FAN, IMAGE, 2), (CONE, VOLUME, [2, 1])])
def test_postalignment_moves_the_detector(pg, vg, factor):
    before = copy.deepcopy(pg)
    plain, moved = (forward(each, vg, values(vg)) for each in (pg, astra.geom_postalignment(pg, factor)))
    if vg is VOLUME:
        plain, moved = plain[1:], moved[:-1]
    assert distance(moved[..., :-2], plain[..., 2:]) < 1e-3
    np.testing.assert_equal(pg, before)


def test_geometries_are_read_back_as_astra_writes_them_and_can_be_used_again():
    pg = astra.create_proj_geom("parallel", 1, 9, np.array([-1.0, 7.0]))
    projector = astra.create_projector("cuda", pg, {"GridRowCount": 2, "GridColCount": 3})
    pg["ProjectionAngles"][:] = 0
    np.testing.assert_allclose(
        astra.projector.projection_geometry(projector)["ProjectionAngles"], [5.28319, 0.71681], 1e-5
    )
    vg = astra.projector.volume_geometry(projector)
    assert vg == {"GridRowCount": 2, "GridColCount": 3, "options": astra.create_vol_geom(2, 3)["option"]}
    shifted = astra.create_vol_geom(12, 14, 6, 0, 7, -3, 3, -1, 2)
    again = astra.data3d.get_geometry(astra.data3d.create("-vol", shifted))
    np.testing.assert_array_equal(forward(CONE, again, 1), forward(CONE, shifted, 1))


def test_a_dict_that_is_edited_takes_effect():
    pg = dict(PARALLEL3D)
    wide = astra.create_sino3d_gpu(values(VOLUME), pg, VOLUME)[1]
    pg["DetectorColCount"] -= 2
    assert distance(astra.create_sino3d_gpu(values(VOLUME), pg, VOLUME)[1], wide[..., 1:-1]) < 1e-3


@pytest.mark.parametrize(
    ("pg", "vg", "message"),
    [
        (PARALLEL | {"type": "sparse_matrix"}, IMAGE, "'sparse_matrix', which Raysum does not support"),
        ({"type": "parallel"}, IMAGE, "DetectorWidth is missing"),
        (PARALLEL | {"DetectorCount": 2.5}, IMAGE, "DetectorCount is 2.5, but must be an integer"),
        (PARALLEL | {"DetectorWidth": -1}, IMAGE, "parallel geometry: .*must be positive"),
        (PARALLEL | {"ProjectionAngles": [np.nan]}, IMAGE, "ProjectionAngles is .* must be finite"),
        (astra.create_proj_geom("fanflat_vec", 5, np.ones((3, 12))), IMAGE, r"\(3, 12\), but .* \(views, 6\)"),
        (astra.create_proj_geom("parallel_vec", 5, np.ones((3, 6))), IMAGE, "cannot use this geometry"),
        (CONE, IMAGE, "cone geometry is 3D, but must be 2D"),
        (PARALLEL, astra.create_vol_geom(2, 2, 1, 0, 0, 1), "WindowMinX is 1.0 and WindowMaxX is 0.0"),
        (PARALLEL, 7, "a volume geometry is 7, but must be a dict"),
    ],
)
def test_bad_geometries_are_named(pg, vg, message):
    with pytest.raises(AstraError, match=message):
        astra.create_projector("cuda", pg, vg)


def test_bad_calls_are_named():
    with pytest.raises(AstraError, match="got 4 numbers"):
        astra.create_vol_geom(1, 2, 3, 4)
    with pytest.raises(AstraError, match=r"got 3 values, but needs .*DistanceOriginSource"):
        astra.create_proj_geom("fanflat", 1, 5, [0])
    with pytest.raises(AstraError, match="factor is"):
        astra.geom_postalignment(PARALLEL, [1, 2])
    with pytest.raises(AstraError, match="cyl_cone_vec"):
        astra.geom_postalignment(astra.create_proj_geom("cyl_cone_vec", 2, 2, np.ones((1, 13))), 1)
