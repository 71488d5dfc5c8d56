"""The promised errors for cone and fan beams. Sizes are those at which every family of GPU kernels takes part."""

import functools

import numpy as np
import pytest
from scipy import ndimage

import oracle
import raysum as rs
from support import adjoint_mismatch, assert_matches_oracle, cone, distance, full_turn, noise, projections, rolled

TALL, IMAGE = rs.Grid((37, 19, 21)), rs.Grid((45, 51))
ANGLES = np.array([0.1, np.pi / 4, 1.7, 3.5, 5.2])

# Each has a detector's width in columns, its pixel size, the two distances, and further options.
ORBITS = {
    "plain": (1, 2, (3, 3), {}),
    "offset": (1, 1.7, (3, 2), {"axis_column": 2.3}),
    "curved": (1, 2, (2, 2), {"curved": True, "axis_column": 9.6}),
    "fan-of-90-degrees": (1, 3, (0.8, 0.7), {}),
    "fan-of-140-degrees": (1.5, 3, (0.75, 0.07), {}),
    "curved-fan-of-150-degrees": (1.3, 3, (0.8, 0.7), {"curved": True}),
    "source-grazes-the-grid": (1, 3, (0.55, 1), {}),
    "source-inside": (1, 2, (0.21, 0.5), {}),
    "source-inside-curved": (1, 1.5, (0.21, 0.5), {"curved": True}),
    "detector-through-the-axis": (1.3, 1, (2, 0), {}),
    "detector-before-the-axis": (1, 0.7, (3, -1), {}),
    "nearly-parallel": (1.3, 1, (1e6, 1), {}),
    "magnification-100": (1, 110, (2, 198), {}),
}


@pytest.mark.parametrize("name", ORBITS)
@pytest.mark.parametrize(("grid", "batch"), [(TALL, ()), (IMAGE, ()), (IMAGE, (19,))], ids=["cone", "fan", "fans"])
def test_orbits(backend, grid, batch, name):
    """Widths and distances are in widths of the grid."""
    cols, pixel_size, distances, options = ORBITS[name]
    width = grid.shape[-1]
    detector = (35, int(cols * width))[3 - grid.ndim :]
    scan = cone(ANGLES, detector, pixel_size, np.multiply(distances, width), **options)
    assert_matches_oracle(backend, grid, scan, batch=batch)


@pytest.mark.parametrize("curved", [False, True], ids=["flat", "curved"])
def test_a_helix_passes_through_a_long_grid(backend, curved):
    scan = cone(np.linspace(-19, 17, 14), (33, 17), (1.1, 1.9), (30, 25), rise_per_turn=31, curved=curved)
    assert_matches_oracle(backend, rs.Grid((133, 11, 13)), scan)


def test_rays_steeper_than_45_degrees(backend):
    assert_matches_oracle(backend, rs.Grid((90, 13, 15)), cone(ANGLES, (70, 17), (3, 2), (14, 14), axis_row=30.2))


def test_several_tiles_each_way(backend):
    scan = cone([0.5, 0.52, 2.3], (67, 75), (1.9, 2.1), (130, 120), axis_column=35.2, axis_row=34.9)
    assert_matches_oracle(backend, rs.Grid((69, 41, 70)), scan)


def test_a_dense_orbit(backend):
    assert_matches_oracle(backend, rs.Grid((33, 7, 9)), cone(full_turn(70), (33, 11), 1.6))
    assert_matches_oracle(backend, rs.Grid((35, 37)), cone(full_turn(200), 41, 1.6), batch=(3,))


@pytest.mark.parametrize("shape", [(33, 9, 9), (5, 9, 9), (9, 9)], ids=str)
@pytest.mark.parametrize("distance", [2, 2.5, 4, 5])
def test_a_source_on_a_plane_of_voxels_and_rays_that_tie(backend, shape, distance):
    """The outer columns run at 45 degrees; the source sits on a voxel centre, on a face, or just outside."""
    scan = cone(full_turn(4), (33, 9)[3 - len(shape) :], 2, (distance, 8 - distance))
    assert_matches_oracle(backend, rs.Grid(shape), scan, batch=(2,))


# Width 2048

WIDTH = 2048
FAR = 2 * WIDTH, 2 * WIDTH
AROUND = [0.05, np.pi / 4 + 0.02, 2.2, 4.4]

WIDE = {
    "fans": ((2, WIDTH, WIDTH), cone(AROUND[:3], WIDTH, 2.9, FAR, axis_column=1020.3)),
    "curved-fan": ((WIDTH, WIDTH), cone(AROUND[1:], WIDTH, 2.9, (1500, 1000), curved=True)),
    "wide": ((33, 20, WIDTH), cone([0.1, 0.8, 3], (33, WIDTH), 2.1, FAR, axis_column=1020.3)),
    "tall": ((WIDTH, 9, 11), cone(AROUND, (WIDTH, 13), 2.1, FAR, axis_row=1020.3)),
    "deep-and-tall": ((WIDTH, 3, WIDTH), cone([np.pi / 2 + 1e-4, -np.pi / 2], (WIDTH, 4), 2.1, FAR)),
}
SLAB = cone(AROUND, (40, WIDTH), (2.1, 2.9), FAR, axis_column=1020.3)
SLABS = {
    "slab": ((33, WIDTH, WIDTH), SLAB),
    "helical-slab": ((33, WIDTH, WIDTH), cone(AROUND, (40, WIDTH), (2.1, 2.9), FAR, rise_per_turn=9, curved=True)),
    "many-fans": ((16, WIDTH, WIDTH), WIDE["fans"][1]),
    "rolled-slab": ((33, WIDTH, WIDTH), rolled(SLAB, 0.003)),
}


@pytest.fixture(scope="module")
def wide(request):
    """The grid, the scan, and for each projection its input, a sample of its outputs, and their values."""
    shape, scan = (WIDE | SLABS)[request.param]
    grid, batch = rs.Grid(shape[-scan.ndim :]), shape[: -scan.ndim]
    x, y = noise(shape), noise((*batch, *scan.shape))
    pixels = np.random.default_rng(0).choice(np.prod(scan.detector), 200, replace=False)
    values = []
    for view in range(scan.views):
        weights = oracle.joseph(grid, *(each[pixels] for each in oracle.rays(scan, view)), "cone")
        members = x.reshape(-1, weights.shape[1])
        values.append([np.bincount(weights.row, weights.data * each[weights.col], len(pixels)) for each in members])
    rays = (..., *np.unravel_index(pixels, scan.detector))
    # The far corner has the largest coordinates, and back projection into it does not depend on the rest.
    sizes = np.minimum(grid.shape, 72 if grid.ndim == 2 else (200 if shape[0] == WIDTH else 33, 20, 20))
    corner = rs.Grid(sizes, center=((grid.shape - sizes) / 2)[::-1])
    voxels = (..., *(slice(-size, None) for size in sizes))
    samples = {
        "forward": (x, rays, np.swapaxes(values, 0, 1).reshape(*batch, scan.views, -1)),
        "adjoint": (y, voxels, oracle.adjoint(corner, scan, y)),
        "interpolating": (y, voxels, oracle.interpolating(corner, scan, y)),
    }
    return grid, scan, samples


def check_wide(backend, grid, scan, samples):
    projector = backend.projector(grid, scan)
    for name, (call, _) in projections(projector).items():
        data, where, expected = samples[name]
        assert np.count_nonzero(expected) > expected.size / 2, name
        assert distance(call(data)[where], expected) <= backend.tolerance, f"{name}: {projector.describe()}"


@pytest.mark.parametrize("wide", WIDE, indirect=True)
def test_width_2048(backend, wide):
    check_wide(backend, *wide)


@pytest.mark.parametrize("wide", SLABS, indirect=True)
def test_slabs_of_width_2048(gpu_backend, wide):
    check_wide(gpu_backend, *wide)


# The rest of the promise

SMALL = {
    "upright": (rs.Grid((35, 11, 13)), cone(ANGLES, (33, 15), 1.8, axis_column=6.6)),
    "helical-curved": (rs.Grid((35, 11, 13)), cone(ANGLES, (33, 15), 1.8, rise_per_turn=5, curved=True)),
    "rolled": (rs.Grid((11, 12, 13)), rolled(cone(ANGLES, (13, 15), 1.8), 0.3)),
    "source-inside": (rs.Grid((35, 11, 13)), cone(ANGLES, (33, 15), 1.8, (4.3, 6))),
    "fan": (rs.Grid((41, 43)), cone(full_turn(23), 47, 2.1, axis_column=22.6)),
}


@pytest.fixture(params=SMALL)
def small(request, backend):
    return backend.projector(*SMALL[request.param])


def test_adjoint_mismatch(backend, small):
    assert adjoint_mismatch(small) <= backend.tolerance


def test_members_of_a_batch_have_their_own_scale(backend, small):
    scales = np.float32([1e-20, 1e20, 1, 1e-6, 1e6])
    for name, (call, shape) in projections(small).items():
        data = noise((len(scales), *shape))
        result = call((data.T * scales).T).astype(np.float64).T / scales
        expected = getattr(oracle, name)(small.grid, small.scan, data).T
        errors = distance(result, expected, axis=tuple(range(len(shape))))
        assert errors.max() <= 1.2 * backend.tolerance, name  # from 1000 outputs a member


@pytest.mark.parametrize(
    ("case", "bright", "factor"),
    [("upright", np.s_[..., 20:, :], 1e12), ("upright", np.s_[4, 5, 6], 1e6), ("fan", np.s_[10, 20], 1e6)],
    ids=["slices-1e12-apart", "cone-1e6-within-a-slice", "fan-1e6-within-a-slice"],
)
def test_dim_outputs_keep_their_precision(backend, case, bright, factor):
    """They are those that neither the bright values nor their neighbours reach."""
    grid, scan = SMALL[case]
    for name, (call, shape) in projections(backend.projector(grid, scan)).items():
        mask = np.zeros(shape, bool)
        if factor == 1e12:  # the upper slices, or the upper rows
            np.moveaxis(mask, 0 if name == "forward" else 1, 0)[20:] = True
        else:
            mask[bright] = True
        data, exact = noise((8, *shape)), functools.partial(getattr(oracle, name), grid, scan)
        data[:, mask] *= np.float32(factor)
        dim = exact(ndimage.maximum_filter(mask, 3)) == 0
        assert distance(call(data)[:, dim], exact(data)[:, dim]) <= backend.tolerance, name


@pytest.mark.parametrize("members", [3, 19])
def test_non_finite_values_stay_in_their_member(small, members):
    for name, (call, shape) in projections(small).items():
        data = noise((members, *shape))
        clean = call(data)
        for poison in (np.nan, np.inf):
            data[1] = poison
            result = call(data)
            assert not np.isfinite(result[1]).all(), name
            np.testing.assert_array_equal(np.delete(result, 1, 0), np.delete(clean, 1, 0), name)


NEAR = 48  # in voxels: a kernel may spoil the tile that holds the value


@pytest.mark.parametrize("poison", [np.nan, -np.inf])
@pytest.mark.parametrize("shape", [(33, 16, 150), (150, 150)], ids=["cone", "fans"])
def test_non_finite_values_stay_near(backend, shape, poison):
    grid = rs.Grid(shape)
    scan = cone([0.1, 0.5, 3.3], (33, 160)[3 - grid.ndim :], 2, (300, 300))
    calls, voxels = projections(backend.projector(grid, scan)), oracle.voxel_centers(grid)
    sources, directions = np.concatenate([oracle.rays(scan, view) for view in range(scan.views)], axis=1)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    def check(name, index, offsets, direction):
        """An output's ray has `direction`, and `offsets` lead from it to the voxel."""
        call, shape = calls[name]
        apart = np.linalg.norm(offsets - (offsets * direction).sum(axis=1, keepdims=True) * direction, axis=1)
        data = noise((2, *shape))
        clean = call(data)[0].ravel()
        data[0].flat[index] = poison
        result = call(data)[0].ravel()
        assert distance(result[apart > NEAR], clean[apart > NEAR]) <= 2 * backend.tolerance, name
        assert not np.isfinite(result[apart < max(0.6, apart.min() * 1.001)]).any(), name

    voxel = np.ravel_multi_index((16, 9, 120)[-grid.ndim :], grid.shape)
    pixel = np.ravel_multi_index((1, 16, 120)[:: 4 - grid.ndim], scan.shape)
    check("forward", voxel, voxels[voxel] - sources, directions)
    for name in ("adjoint", "interpolating"):
        check(name, pixel, voxels - sources[pixel], directions[pixel])


@pytest.mark.parametrize("case", SMALL)
def test_bits_repeat_over_threads_and_streams(backend, case):
    def results(count):
        projector = backend.projector(*SMALL[case], threads=count, streams=count)
        calls = projections(projector).values()
        arrays = [call(noise((*batch, *shape))) for call, shape in calls for batch in [(), (3,)]]
        return [array.tobytes() for array in (*arrays, projector.squared_row_norms())]

    first = results(1)
    for count in (1, 2, 3, 8):
        assert results(count) == first


def test_strided_arrays(backend, small):
    for name, (call, shape) in projections(small).items():
        data = noise((2, *shape))
        expected = call(data)
        for strided in (np.asfortranarray(data), np.flip(np.flip(data).copy()), np.repeat(data, 2, -1)[..., ::2]):
            out = np.full((*expected.shape, 2), 7, np.float32)
            call(strided, out=out[..., 0])
            np.testing.assert_array_equal(out[..., 0], expected, name)
            assert (out[..., 1] == 7).all()
        repeated = np.broadcast_to(data[..., :1, :], data.shape)
        np.testing.assert_array_equal(call(repeated), call(repeated.copy()), name)


def test_tensors_between_guard_values(backend, small):
    torch = pytest.importorskip("torch")

    def guarded(array, guard):
        whole = torch.tensor(np.pad(array, 3, constant_values=guard), device=backend.device)
        return whole, whole[(slice(3, -3),) * array.ndim]

    for name, (call, shape) in projections(small).items():
        data = noise((2, *shape))
        expected = call(data)
        whole, out = guarded(np.full_like(expected, np.nan), 7)
        call(guarded(data, np.nan)[1], out=out)
        assert distance(out.cpu().numpy(), expected) <= 2 * backend.tolerance, name
        out[...] = 7
        assert (whole == 7).all(), name
