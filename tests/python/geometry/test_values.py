"""Grid, Scan and Projector as values."""

import copy
import pickle

import numpy as np
import pytest

import raysum as rs
from support import noise, scan_like


def values():
    """All different."""
    return [
        rs.Grid((3, 4, 5)),
        rs.Grid((3, 4, 5), (1, 2, 3)),
        rs.Grid((3, 4, 5), center=(0, 0, 0.1)),
        rs.Grid((4, 5), 0.1, (1, 2)),
        rs.parallel_beam([0, 1], (3, 4)),
        rs.parallel_beam([0, 1], (4, 3)),
        rs.parallel_beam([0, 1], (3, 4), tilt=1e-9),
        rs.parallel_beam([0, 1], 4, axis_column=[1, 2]),
    ]


def test_equality_and_hash_follow_the_content():
    for i, first in enumerate(values()):
        assert [first == second for second in values()] == [i == j for j in range(len(values()))]
        assert first != "something else"
    assert len({*values(), *values()}) == len(values())
    zero, minus_zero = (rs.parallel_vectors(3, ray=(z, 1), center=(z, z), u=(1, z)) for z in (0.0, -0.0))
    assert len({zero, minus_zero}) == 1


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_values_survive_pickling(protocol):
    assert pickle.loads(pickle.dumps(values(), protocol)) == values() == copy.deepcopy(values())


def test_a_projector_survives_pickling(backend):
    projector = backend.projector(values()[1], values()[4], supersampling=2, threads=3, streams=2)
    loaded = pickle.loads(pickle.dumps(projector))
    assert repr(loaded) == repr(projector)
    np.testing.assert_array_equal(loaded(noise((3, 4, 5))), projector(noise((3, 4, 5))))


def test_a_transpose_stays_that_of_its_projector(tiny):
    projector, transpose = pickle.loads(pickle.dumps((tiny, tiny.T)))
    assert transpose.T is projector
    assert copy.copy(tiny.T).T is tiny


def test_scipys_operator_survives_pickling(tiny):
    pytest.importorskip("scipy")
    operator = tiny.as_scipy()
    for original in (operator, operator.T, operator.H, 2 * operator):
        stored, columns = pickle.dumps(original), noise((original.shape[1], 2))
        assert b"raysum._" not in stored
        np.testing.assert_array_equal(pickle.loads(stored) @ columns, original @ columns)


# A projector with its grid and scan, in format 1. Every later version must load it.
FROZEN = bytes.fromhex(
    "800495b8010000000000008c0672617973756d948c0950726f6a6563746f729493942981944b017d94288c04677269649468008c04477269"
    "649493942981944b017d94288c057368617065944b024b034b0487948c0a766f78656c5f73697a6594473ff0000000000000474000000000"
    "000000473fe000000000000087948c0663656e74657294473ff0000000000000474000000000000000474008000000000000879475869462"
    "8c047363616e9468008c045363616e9493942981944b017d94288c046265616d948c08706172616c6c656c948c086465746563746f72944b"
    "024b0586948c07766563746f7273947d94288c037261799443180000000000000000000000000000f0bf000000000000000094680e431800"
    "0000000000f03f00000000000000000000000000000840948c0175944318000000000000e03f00000000000000000000000000000000948c"
    "017694431800000000000000000000000000000000000000000000f03f9475758694628c06646576696365948c03637075948c0970726563"
    "6973696f6e948c056578616374948c0d737570657273616d706c696e67944b028c0774687265616473944e8c0773747265616d73944e7586"
    "94622e"
)


def test_a_frozen_pickle_loads():
    projector = pickle.loads(FROZEN)
    grid = rs.Grid((2, 3, 4), (1, 2, 0.5), (1, 2, 3))
    scan = rs.parallel_vectors((2, 5), ray=(0, -1, 0), center=(1, 0, 3), u=(0.5, 0, 0), v=(0, 0, 1))
    assert (projector.grid, projector.scan) == (grid, scan)
    assert repr(projector) == repr(rs.Projector(grid, scan, device="cpu", precision="exact", supersampling=2))


@pytest.mark.parametrize("value", [values()[0], values()[4]], ids=["grid", "scan"])
def test_a_later_format_is_refused(value):
    assert b"raysum._" not in pickle.dumps(value)
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
        object.__new__(type(value)).__setstate__((2, {}))


def test_values_are_immutable():
    ray = np.array([[0.0, 1.0]])
    grid, scan = rs.Grid((4, 5)), rs.parallel_vectors(4, ray=ray, center=(0, 0), u=(1, 0))
    ray[:] = 7
    assert scan.ray.tolist() == [[0, 1]]
    for value, name in [(grid, "shape"), (grid, "new"), (scan, "ray"), (scan, "new")]:
        with pytest.raises(AttributeError):
            setattr(value, name, 1)
    with pytest.raises(ValueError, match="read-only"):
        scan.u[0] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        scan.u.flags.writeable = True


def test_grid_attributes_and_repr():
    grid = rs.Grid(np.array([4, 5]), np.float32(0.5), [1, 2])
    assert (grid.shape, grid.ndim, grid.voxel_size, grid.center) == ((4, 5), 2, (0.5, 0.5), (1, 2))
    assert repr(grid) == "Grid((4, 5), voxel_size=(0.5, 0.5), center=(1.0, 2.0))"
    assert rs.Grid((4, 5), center=(1, 2, 0)) == rs.Grid((4, 5), center=(1, 2))


def test_scan_attributes_and_repr():
    scan = rs.parallel_beam([0, 1, 2], 7, 0.5)
    assert (scan.shape, scan.detector, scan.views, scan.ndim, scan.v) == ((3, 7), (7,), 3, 2, None)
    assert repr(scan) == (
        "<Scan: parallel beam, views=3, detector=(7,); first view: ray=(0, -1), center=(0, 0), u=(0.5, 0)>"
    )
    assert scan_like(scan) == scan


def test_parallel_beam_follows_its_formulas():
    angles, t, columns = np.array([0.3, 2.0, -1.0]), 0.4, np.array([1.0, 2.5, 7.0])
    scan = rs.parallel_beam(angles, (4, 6), (2, 3), axis_column=columns, axis_row=0.25, tilt=t)
    s, c, one = np.sin(angles), np.cos(angles), np.ones(3)
    np.testing.assert_allclose(scan.u.T, 3 * np.array([c, s, 0 * one]))
    np.testing.assert_allclose(scan.v.T, 2 * np.array([-s * np.sin(t), c * np.sin(t), np.cos(t) * one]))
    np.testing.assert_allclose(scan.ray.T, [s * np.cos(t), -c * np.cos(t), np.sin(t) * one])
    axis = scan.center + (columns[:, None] - 2.5) * scan.u + (0.25 - 1.5) * scan.v
    np.testing.assert_allclose(axis, 0, atol=1e-14)
