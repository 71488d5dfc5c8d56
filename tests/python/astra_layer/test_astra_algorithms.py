"""The algorithms, against their formulas on dense matrices."""

import numpy as np
import pytest

import raysum as rs
import raysum.astra as astra
from astra_support import CONE, FAN, IMAGE, PARALLEL, PARALLEL3D, VOLUME, Run, cpu_projector, forward, values
from support import distance, noise

AstraError = astra.log.AstraError
CLOSE = 2e-3  # The GPU's fast precision, through a few iterations.

B = 8 * values(PARALLEL, 1)
START = values(IMAGE, 2)
VOXELS, RAYS = noise(START.shape, 3) > -0.5, noise(B.shape, 4) > -0.5
MASKS = {"ReconstructionMaskId": 0.5 * VOXELS, "SinogramMaskId": 2.0 * RAYS}


@pytest.fixture(scope="module")
def matrices():
    """The forward projection, and the back projection for each suffix of an algorithm's name."""
    a = astra.matrix.get(astra.projector.matrix(cpu_projector(PARALLEL, IMAGE))).toarray()
    return a, {"": a.T, "_CUDA": astra.OpTomo(astra.create_projector("cuda", PARALLEL, IMAGE)).T @ np.eye(len(a))}


def inverse(sums):
    return np.divide(1, sums, out=np.zeros_like(sums), where=sums > 1e-4)


def sirt_step(a, back, x, rays=True, voxels=True, relaxation=1):
    rays, voxels = (np.broadcast_to(np.ravel(mask), size) for mask, size in zip((rays, voxels), a.shape, strict=True))
    misfit = rays * inverse(a @ voxels) * (B.ravel() - a @ x.ravel())
    return x + (relaxation * voxels * inverse(back @ rays) * (back @ misfit)).reshape(x.shape)


def test_the_cpu_has_the_transpose_and_cuda_interpolates(matrices):
    a, backs = matrices
    assert distance(Run("BP", PARALLEL, IMAGE, B, 9)(5).ravel(), a.T @ B.ravel()) < 1e-5
    rays = rs.Projector(rs.Grid((12, 14)), rs.parallel_beam(PARALLEL["ProjectionAngles"], 23, 0.9))
    assert distance(Run("BP_CUDA", PARALLEL, IMAGE, B, 9)(0), rays.back_project(B, interpolate=True)[::-1]) < CLOSE
    assert distance(backs["_CUDA"], a.T) > 0.05


def test_masked_projections(matrices):
    a = matrices[0] * RAYS.reshape(-1, 1) * VOXELS.ravel()
    projected = Run("FP", PARALLEL, IMAGE, 9, START, VolumeMaskId=VOXELS, SinogramMaskId=RAYS)()
    assert distance(projected.ravel(), a @ START.ravel()) < 1e-5
    assert distance(Run("BP", PARALLEL, IMAGE, B, 9, **MASKS)().ravel(), a.T @ B.ravel()) < 1e-5


@pytest.mark.parametrize("suffix", ["", "_CUDA"])
def test_sirt_with_masks_goes_on_from_the_volume(matrices, suffix):
    a, backs = matrices
    run, x = Run(f"SIRT{suffix}", PARALLEL, IMAGE, B, START, Relaxation=0.7, **MASKS), START
    for _ in range(3):
        x = sirt_step(a, backs[suffix], x, RAYS, VOXELS, 0.7)
    np.testing.assert_array_equal(run(0), START)
    run(1)
    result = run(2)
    assert distance(result, x) < CLOSE
    np.testing.assert_array_equal(result[~VOXELS], START[~VOXELS])
    expected = np.linalg.norm(RAYS.ravel() * (B.ravel() - a @ x.ravel()))
    assert astra.algorithm.get_res_norm(run.id) == pytest.approx(expected, rel=CLOSE)


def test_a_start_written_through_shared_memory_counts():
    run = Run("SIRT_CUDA", PARALLEL, IMAGE, B)
    astra.data2d.get_shared(run.volume)[:] = START
    np.testing.assert_array_equal(run(), Run("SIRT_CUDA", PARALLEL, IMAGE, B, START)())


@pytest.mark.parametrize(
    ("options", "low", "high"),
    [
        ({"MinConstraint": 1.2, "MaxConstraint": 1.4}, 1.2, 1.4),
        ({"UseMinConstraint": "yes", "MinConstraintValue": 1.2, "MaxConstraintValue": 1.4}, 1.2, np.inf),
        ({"UseMinConstraint": "off", "UseMaxConstraint": 1, "MaxConstraintValue": "1.4"}, -np.inf, 1.4),
        ({"MinMaskId": START - 0.5, "MinConstraint": 1, "MaxMaskId": START}, np.maximum(START - 0.5, 1), START),
    ],
)
def test_bounds_hold_after_each_iteration(matrices, options, low, high):
    a, backs = matrices
    x = np.zeros(START.shape)
    for _ in range(3):
        x = sirt_step(a, backs["_CUDA"], x).clip(low, high)
    assert distance(Run("SIRT_CUDA", PARALLEL, IMAGE, B, **options)(3), x) < CLOSE


@pytest.mark.parametrize(
    ("suffix", "options", "views"),
    [
        ("", {}, [*range(10), 0, 1]),
        ("_CUDA", {"ProjectionOrder": "sequential"}, [*range(10), 0, 1]),
        ("_CUDA", {"ProjectionOrder": "custom", "ProjectionOrderList": np.array([7, 2, 2, 5, 0])}, [7, 2, 2, 5, 0] * 2),
    ],
)
def test_sart_takes_one_view_an_iteration_and_keeps_its_place(matrices, suffix, options, views):
    a, backs = matrices
    x = np.zeros(START.shape)
    for view in views:
        x = sirt_step(a, backs[suffix], x, np.arange(B.size) // 23 == view, relaxation=0.5).clip(max=2)
    run = Run(f"SART{suffix}", PARALLEL, IMAGE, B, Relaxation=0.5, MaxConstraint=2, **options)
    run(3)
    assert distance(run(len(views) - 3), x) < CLOSE


def test_a_random_order_has_each_view_once_in_a_pass(monkeypatch):
    views = []
    monkeypatch.setattr(rs, "sart", lambda *args, order, **options: views.extend(order))
    run = Run("SART_CUDA", PARALLEL, IMAGE, B)
    run(7)
    run(13)
    assert sorted(views[:10]) == sorted(views[10:]) == list(range(10)) != views[:10] != views[10:]


def cgls(a, back, x, iterations):
    r = B.ravel() - a @ x.ravel()
    x, p, last = x.ravel(), 0, 1
    for _ in range(iterations):
        s = back @ r
        p, last = s + s @ s / last * p, s @ s
        q = a @ p
        x, r = x + last / (q @ q) * p, r - last / (q @ q) * q
    return x.reshape(START.shape)


def test_cgls_resumes_on_the_cpu_until_its_data_changes(matrices):
    a, _ = matrices
    run = Run("CGLS", PARALLEL, IMAGE, B, START)
    assert distance([run(1) for _ in range(4)][-1], cgls(a, a.T, START, 4)) < 1e-4
    astra.data2d.store(run.volume, 1)
    assert distance(run(2), cgls(a, a.T, np.ones(START.shape), 2)) < 1e-4


@pytest.mark.parametrize("runs", [[1] * 32, [3] * 8, [2, 4, 1, 2, 1, 3, 5], [9]])
@pytest.mark.parametrize("masks", [{}, MASKS])
def test_short_runs_of_cgls_give_the_same_bits_for_the_same_work(monkeypatch, runs, masks):
    expected = [Run("CGLS", PARALLEL, IMAGE, B, START, **masks)(total) for total in np.cumsum(runs)]
    iterations, solve = [], rs._core.solve

    def counted(*arguments, **options):
        solve(*arguments, **options | {"callback": lambda iteration, *_: iterations.append(iteration)})

    monkeypatch.setattr(rs._core, "solve", counted)
    run = Run("CGLS", PARALLEL, IMAGE, B, START, **masks)
    np.testing.assert_array_equal([run(count) for count in runs], expected)
    assert len(iterations) == sum(runs)


def test_cgls_forgets_its_direction_with_its_data_and_survives_an_exact_start():
    run = Run("CGLS", PARALLEL, IMAGE)
    assert not np.any([run(1) for _ in range(5)])
    astra.data2d.store(run.sinogram, B)
    start = [run(1) for _ in range(5)][-1]
    astra.data2d.store(run.sinogram, 2 * B)
    np.testing.assert_array_equal(run(1), Run("CGLS", PARALLEL, IMAGE, 2 * B, start)(1))


def test_the_name_of_an_order_may_have_capitals():
    first, second = (Run("SART", PARALLEL, IMAGE, B, ProjectionOrder=name)(3) for name in ("Random", "random"))
    np.testing.assert_array_equal(first, second)


def test_cgls_restarts_on_cuda(matrices):
    a, back = matrices[0], VOXELS.reshape(-1, 1) * matrices[1]["_CUDA"]
    run = Run("CGLS_CUDA", PARALLEL, IMAGE, B, START, ReconstructionMaskId=VOXELS)
    run(2)
    assert distance(run(2), cgls(a, back, cgls(a, back, START, 2), 2)) < CLOSE


def test_em(matrices):
    a, back = matrices[0], matrices[1]["_CUDA"]
    b, x = a @ START.ravel(), np.ones(START.size)
    for _ in range(3):
        x *= back @ (b * inverse(a @ x)) / back.sum(axis=1)
    projector = astra.create_projector("cuda", PARALLEL, IMAGE)
    assert distance(astra.create_reconstruction("EM_CUDA", projector, b.reshape(B.shape), 3)[1].ravel(), x) < CLOSE


def test_3d_masks_and_sirt_weighting():
    b, rays, voxels = values(CONE), values(CONE, 1) > 1.3, values(VOLUME) > 1.3

    def back(y):
        return astra.create_backprojection3d_gpu(y, CONE, VOLUME)[1]

    def first_iterate(rays, voxels):
        return voxels * inverse(back(rays)) * back(rays * inverse(forward(CONE, VOLUME, voxels)) * b)

    masked = Run("SIRT3D_CUDA", CONE, VOLUME, b, SinogramMaskId=rays, ReconstructionMaskId=voxels)()
    assert distance(masked, first_iterate(rays, voxels)) < CLOSE
    weighted = Run("BP3D_CUDA", CONE, VOLUME, b, 9, SIRTWeighting=True)()
    assert distance(weighted, first_iterate(np.ones(b.shape), 1)) < CLOSE


def test_supersampling_comes_from_the_algorithm_or_else_its_projector():
    x, y = values(VOLUME), values(PARALLEL3D)
    scan = rs.parallel_beam(PARALLEL3D["ProjectionAngles"], (7, 23), (1.1, 0.9))
    fine = rs.Projector(rs.Grid(x.shape), scan, supersampling=2, voxel_supersampling=3)
    projector = astra.create_projector("cuda3d", PARALLEL3D, VOLUME, {"DetectorSuperSampling": 2})
    projected = Run("FP3D_CUDA", PARALLEL3D, VOLUME, volume=x, projector=projector)()
    assert distance(projected, fine(x).swapaxes(0, 1)) < CLOSE < distance(projected, forward(PARALLEL3D, VOLUME, x))
    smeared = Run("BP3D_CUDA", PARALLEL3D, VOLUME, y, projector=projector, VoxelSuperSampling=3)()
    assert distance(smeared, fine.back_project(y.swapaxes(0, 1), interpolate=True)) < CLOSE
    assert distance(smeared, Run("BP3D_CUDA", PARALLEL3D, VOLUME, y)()) > CLOSE


def test_create_reconstruction_passes_its_options_and_leaves_one_object(capsys):
    astra.clear()
    projector = cpu_projector(PARALLEL, IMAGE)
    options = {"use_mask": "yes", "mask": VOXELS, "use_minc": "yes", "minc": 0.5, "use_maxc": "yes", "maxc": 2}
    key, result = astra.create_reconstruction("SIRT", projector, B, 3, **options)
    with pytest.raises(AstraError, match="'ART', which Raysum does not support"):
        astra.create_reconstruction("ART", projector, B)
    astra.data2d.info()
    astra.algorithm.info()
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines() if "\t" in line] == [str(key)]
    expected = Run("SIRT", PARALLEL, IMAGE, B, ReconstructionMaskId=VOXELS, MinConstraint=0.5, MaxConstraint=2)(3)
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(("kind", "pg", "vg"), [("cuda", FAN, IMAGE), ("cuda3d", CONE, VOLUME)])
def test_optomo(kind, pg, vg):
    w, x, y = astra.OpTomo(astra.create_projector(kind, pg, vg)), values(vg), values(pg)
    suffix = "3D_CUDA" if vg is VOLUME else "_CUDA"
    assert (w.shape, w.dtype, w.vshape, w.sshape) == ((y.size, x.size), np.float32, x.shape, y.shape)
    projected, smeared = forward(pg, vg, x), Run(f"BP{suffix}", pg, vg, y)()
    for result in (w * x, w @ x.ravel().astype(np.float64), w.T.T * x, w.FP(x, out=np.empty_like(y)).ravel()):
        np.testing.assert_array_equal(result, projected.ravel())
    for result in (w.T * y, w.H @ y.ravel(), w.rmatvec(y.ravel())):
        np.testing.assert_array_equal(result, smeared.ravel())
    np.testing.assert_array_equal((w.T * w) @ x.ravel(), w.BP(projected).ravel())
    expected = Run(f"SIRT{suffix}", pg, vg, y, MinConstraint=0.2)(2)
    np.testing.assert_array_equal(w.reconstruct(f"SIRT{suffix}", y.ravel(), 2, {"MinConstraint": 0.2}), expected)


def test_options_may_stand_under_any_name_and_unknown_ones_warn():
    run = Run("SIRT_CUDA", PARALLEL, IMAGE, B)
    config = {"type": "SIRT_CUDA", "ProjectionDataId": run.sinogram, "ReconstructionDataId": run.volume}
    with pytest.warns(UserWarning, match="SIRT_CUDA does not know Typo"):
        task = astra.algorithm.create(config | {"options": {"MinConstraint": 5, "Typo": 1}, "Option": {}})
    astra.algorithm.run(task)
    assert astra.data2d.get(run.volume).min() == 5
    with pytest.warns(UserWarning, match="CGLS cannot keep MinConstraint"):
        Run("CGLS", PARALLEL, IMAGE, MinConstraint=0)


@pytest.mark.parametrize(
    ("kind", "pg", "vg", "options", "message"),
    [
        ("DARTMASK_CUDA", FAN, IMAGE, {}, "'DARTMASK_CUDA', which Raysum does not support"),
        ("SIRT3D_CUDA", FAN, IMAGE, {}, "ReconstructionDataId is .* astra.data3d"),
        ("SIRT_CUDA", FAN, IMAGE, {"Relaxation": 2}, "Relaxation is 2.0, but must be between 0 and 2"),
        ("SIRT_CUDA", FAN, IMAGE, {"UseMinConstraint": "maybe"}, "UseMinConstraint is 'maybe'"),
        ("SIRT_CUDA", FAN, IMAGE, {"sinogram": np.nan}, "SIRT_CUDA: projections holds nan"),
        ("SART_CUDA", FAN, IMAGE, {"ProjectionOrder": "custom", "ProjectionOrderList": [18]}, "from 0 to 17"),
        ("CGLS3D_CUDA", CONE, VOLUME, {"MinConstraint": 0}, "cannot keep MinConstraint"),
        ("FDK_CUDA", PARALLEL3D, VOLUME, {}, "needs a cone geometry, but got parallel3d"),
        ("FBP_CUDA", FAN, IMAGE, {"FilterType": "parzen", "FilterD": 0.5}, "FilterD is 0.5, but must be 1 with"),
        ("FBP_CUDA", FAN, IMAGE, {"FilterType": "kaiser"}, "FilterType is 'kaiser', which Raysum does not support"),
        ("FBP_CUDA", FAN, IMAGE, {"FilterType": "sinogram", "FilterSinogramId": np.ones((1, 9))}, r"needs \(18, 33\)"),
    ],
)
def test_bad_configurations_are_named(kind, pg, vg, options, message):
    with pytest.raises(AstraError, match=message):
        Run(kind, pg, vg, **options)()


def test_bad_calls_are_named():
    run = Run("BP", PARALLEL, IMAGE)
    config = {"type": "BP", "ProjectionDataId": run.sinogram, "ReconstructionDataId": run.volume}
    for change, message in [
        ({}, "ProjectorId is missing"),
        ({"ProjectorId": cpu_projector(PARALLEL, astra.create_vol_geom(3))}, r"the data has shapes \(12, 14\)"),
        ({"ProjectionDataId": run.volume}, "ProjectionDataId is the id of 14x12 volume data, but needs -sino"),
    ]:
        with pytest.raises(AstraError, match=message):
            astra.algorithm.create(config | change)
    with pytest.raises(AstraError, match="needs an iterative algorithm"):
        astra.algorithm.get_res_norm(run.id)
    with pytest.raises(AstraError, match="no plugins"):
        astra.algorithm.get_plugin_object(run.id)
