"""Data objects, matrices, ids and messages."""

import inspect
import sys
import threading

import numpy as np
import pytest

import raysum as rs
import raysum.astra as astra
from astra_support import CONE, FAN, IMAGE, PARALLEL, VOLUME, Run, cpu_projector, data_module, forward, values
from raysum.astra import _copies, _gpus, _projector_cache
from support import distance, run_python

AstraError = astra.log.AstraError


@pytest.mark.parametrize(("kind", "geometry"), [("-vol", IMAGE), ("-sino", FAN), ("-vol", VOLUME), ("-proj3d", CONE)])
def test_create_get_and_store_copy_but_get_shared_does_not(kind, geometry):
    module, given = data_module(geometry), values(geometry)
    assert not module.get(module.create(kind, geometry)).any()
    key = module.create(kind, geometry, np.asfortranarray(given, np.float64))
    copy, shared = module.get(key), module.get_shared(key)
    module.store(key, 3)
    assert copy.dtype == np.float32
    np.testing.assert_array_equal(copy, given)
    module.delete(key)
    assert (shared == 3).all()
    with pytest.raises(AstraError, match=f"i is {key}, but must be the id of an object in astra.data"):
        module.get(key)


def test_large_copies_are_shared_among_threads(monkeypatch):
    monkeypatch.setattr(_copies, "_LEAST_BYTES_PER_THREAD", 16)
    monkeypatch.setattr(_copies.os, "sched_getaffinity", lambda _: range(8))
    for geometry in (VOLUME, CONE):  # Fewer slices than threads, and more rows.
        key = astra.data3d.create("-vol" if geometry is VOLUME else "-sino", geometry, 2)
        assert (astra.data3d.get(key) == 2).all()
        astra.data3d.store(key, values(geometry).astype(np.float64))
        astra.data3d.store(key, astra.data3d.get_shared(key)[::-1])
        np.testing.assert_array_equal(astra.data3d.get(key), values(geometry)[::-1])


def test_bad_data_is_named():
    with pytest.raises(ValueError, match=r"data has shape \(14, 12\), but its geometry needs \(12, 14\)"):
        astra.data2d.create("-vol", IMAGE, np.ones((14, 12)))
    with pytest.raises(ValueError, match="dtype complex128"):
        astra.data2d.create("-vol", IMAGE, 1j)
    with pytest.raises(ValueError, match="datatype is '-proj3d'"):
        astra.data2d.create("-proj3d", FAN)
    with pytest.raises(AstraError, match=r"astra\.data2d"):
        astra.data2d.get(astra.data3d.create("-vol", VOLUME))
    with pytest.raises(AstraError, match="must be that of the volume"):
        astra.create_sino(
            astra.data2d.create("-sino", PARALLEL), cpu_projector(PARALLEL, astra.create_vol_geom(10, 23))
        )


def test_a_changed_geometry_is_used_by_the_next_run():
    run, moved = Run("FP3D_CUDA", CONE, VOLUME, volume=values(VOLUME)), astra.geom_postalignment(CONE, 1.5)
    run()
    astra.data3d.change_geometry(run.sinogram, moved)
    np.testing.assert_array_equal(run(), forward(moved, VOLUME, values(VOLUME)))
    assert astra.data3d.get_geometry(run.sinogram)["type"] == "cone_vec"
    assert astra.data3d.dimensions(run.sinogram) == (9, 18, 27)
    with pytest.raises(ValueError, match=r"geometry has shape \(5, 5\), but the data has \(12, 14\)"):
        astra.data2d.change_geometry(astra.data2d.create("-vol", IMAGE), astra.create_vol_geom(5))


def test_ids_come_from_one_counter_and_are_listed_and_deleted(capsys):
    def listed(module):
        module.info()
        return len(capsys.readouterr().out.splitlines()) - 4

    astra.clear()
    astra.projector3d.clear()
    run, solid = Run("BP", PARALLEL, IMAGE), astra.create_projector("cuda3d", CONE, VOLUME)
    assert [run.sinogram, run.id, solid] == [run.volume + 1, run.volume + 3, run.volume + 4]
    modules = astra.data2d, astra.data3d, astra.projector, astra.algorithm, astra.projector3d
    assert list(map(listed, modules)) == [2, 0, 1, 1, 1]
    astra.astra.info([run.volume, 10**9])
    assert capsys.readouterr().out == f"data2d\t{run.volume}\tv     14x12 volume data\n"
    astra.data2d.delete(np.array([run.sinogram, run.id, 10**9]))
    assert list(map(listed, modules)) == [1, 0, 1, 1, 1]
    astra.clear()
    assert list(map(listed, modules)) == [0, 0, 0, 0, 1]
    astra.astra.delete(solid)
    assert listed(astra.projector3d) == 0


def test_the_phantom_has_its_large_spot_in_the_first_rows():
    key, image = astra.data2d.shepp_logan(astra.create_vol_geom(40, 30))
    np.testing.assert_allclose(image[[0, 13, 27], 15], [0, 0.3, 0.2], atol=1e-6)
    np.testing.assert_array_equal(astra.data2d.get(key), image)
    key = astra.data3d.shepp_logan(astra.create_vol_geom(40, 30, 9), modified=False, returnData=False)
    np.testing.assert_allclose(astra.data3d.get(key)[4, [0, 13, 27], 15], [0, 1.03, 1.02], atol=1e-6)


def test_noise_has_the_spread_of_counting_and_repeats_with_a_seed():
    key = astra.data2d.create("-sino", astra.create_proj_geom("parallel", 1, 100, np.zeros(100)), 5)
    noisy = astra.add_noise_to_sino(key, 1e4, seed=1)
    assert noisy.mean() == pytest.approx(5, rel=1e-3)
    assert noisy.std() == pytest.approx(5 * np.sqrt(np.e / 1e4), rel=0.03)
    np.testing.assert_array_equal(astra.data2d.get(key), noisy)
    np.testing.assert_array_equal(astra.add_noise_to_sino(np.full((100, 100), 5, np.float32), 1e4, seed=1), noisy)
    with pytest.raises(ValueError, match="maximum is 0"):
        astra.add_noise_to_sino(np.zeros((2, 2)), 10)


def test_the_matrix_is_the_projector():
    projector = cpu_projector(PARALLEL, IMAGE)
    key = astra.projector.matrix(projector)
    matrix = astra.matrix.get(key)
    assert (matrix.format, astra.matrix.get_size(key)) == ("csr", (230, 168))
    assert distance(matrix @ values(IMAGE).ravel(), astra.create_sino(values(IMAGE), projector)[1].ravel()) < 1e-5
    astra.matrix.store(key, 2 * matrix)
    assert (astra.matrix.get(key) != 2 * astra.matrix.get(astra.matrix.create(matrix))).nnz == 0
    with pytest.raises(ValueError, match=r"shape \(168, 230\)"):
        astra.matrix.store(key, matrix.T)


def test_a_geometry_is_prepared_once(monkeypatch):
    made, prepare = [], rs.Projector
    monkeypatch.setattr(rs, "Projector", lambda *args, **options: made.append(1) or prepare(*args, **options))
    monkeypatch.setattr(_projector_cache, "_MOST_KEPT", 2)
    astra.clear()
    for shift, count in [(0, 1), (0, 1), (1, 2), (0, 2), (2, 3), (0, 3), (1, 4)]:
        forward(astra.geom_postalignment(CONE, shift), VOLUME, 1)
        assert len(made) == count


def test_idle_projectors_hold_little_device_memory(monkeypatch):
    astra.clear()
    ids = [astra.create_projector("cuda", astra.geom_postalignment(FAN, shift), IMAGE) for shift in range(5)]
    assert len(_projector_cache._kept) == 5
    monkeypatch.setattr(rs.Projector, "workspace_bytes", 100 << 20)
    astra.create_sino(values(IMAGE), ids[0])
    assert len(_projector_cache._kept) == 3
    assert astra.create_sino(values(IMAGE), ids[1])[1].any()


def test_the_choice_of_gpus_reaches_the_projector(monkeypatch):
    seen, prepare = [], rs.Projector

    def spy(grid, scan, device, memory_limit, **options):
        seen.append((device, memory_limit))
        return prepare(grid, scan, device="cpu", **options)

    monkeypatch.setattr(rs, "Projector", spy)
    monkeypatch.setattr(_gpus, "_has_gpu", lambda: True)
    astra.clear()
    try:
        astra.set_gpu_index([0, 2], memory=10**9)
        other = threading.Thread(target=lambda: (astra.set_gpu_index(3), forward(CONE, VOLUME, 1)))
        other.start()
        other.join()
        forward(CONE, VOLUME, 1)
        Run("FP_CUDA", FAN, IMAGE, GPUindex=1)()
        Run("FP", PARALLEL, IMAGE)()
    finally:
        astra.set_gpu_index(-1)
        astra.clear()
    assert seen == [("cuda:3", None), (["cuda:0", "cuda:2"], 10**9), ("cuda:1", 10**9), ("cpu", None)]
    code = "from raysum.astra import _gpus; print(_gpus._latest.indices)"
    assert run_python(code, ASTRA_GPU_INDEX="1,0") == "(1, 0)"


def test_cuda_is_there_with_or_without_a_gpu(capsys, monkeypatch):
    monkeypatch.setattr(astra, "set_gpu_index", 0)  # as ToMoBAR does
    assert astra.use_cuda()
    assert astra.has_feature("projectors_scaled_as_line_integrals")
    assert not astra.has_feature("mpi")
    assert (rs.gpus()[0].name if rs.gpus() else "No GPU") in astra.get_gpu_info()
    assert Run("FP_CUDA", FAN, IMAGE, volume=1, GPUindex=0)().any()
    astra.test()
    assert capsys.readouterr().out.count("Ok") == 3
    monkeypatch.setattr(rs.Projector, "back_project", lambda *args, **options: None)
    with pytest.raises(RuntimeError, match="CPU 2D failed"):
        astra.test_noCUDA()


def test_other_cpu_models_warn_once():
    sys.modules["raysum.astra._projectors"]._warn_of_the_model.cache_clear()
    with pytest.warns(UserWarning, match="Joseph") as caught:
        ids = [astra.create_projector(kind, PARALLEL, IMAGE) for kind in ("linear", "line", "strip", "distance_driven")]
    assert [each.filename for each in caught] == [__file__]
    assert not any(map(astra.projector.is_cuda, ids))


@pytest.mark.parametrize("path", ["plugin", "m", "clipCircle", "log.disable", "experimental.projectPoint"])
def test_what_is_left_out_is_named(path):
    *module, name = path.split(".")
    with pytest.raises(AttributeError, match=f"astra.{path} is a part of ASTRA that Raysum does not have"):
        getattr(getattr(astra, module[0]) if module else astra, name)


def test_bad_projectors_are_named():
    for kind, message in [("blob", "'blob', which Raysum does not"), ("line_fanflat", "not go with a parallel")]:
        with pytest.raises(AstraError, match=message):
            astra.create_projector(kind, PARALLEL, IMAGE)
    for kernel, message in [("matched_bp", "ProjectionKernel is 'matched_bp'"), ("2d_weighting", "needs one slice")]:
        with pytest.raises(AstraError, match=message):
            astra.create_projector("cuda3d", CONE, VOLUME, {"ProjectionKernel": kernel})
    with pytest.raises(NotImplementedError, match="splat"):
        astra.projector.splat(1, 0, 0)


@pytest.mark.parametrize("name", ["data2d", "data3d", "experimental", "matrix", "projector", "projector3d"])
def test_a_star_import_gives_the_functions_and_no_internals(name):
    module = getattr(astra, name)
    exported = {}
    exec(f"from raysum.astra.{name} import *", exported)
    helpers = {"operator_between", "dataclass", "listed"}
    functions = {key for key, value in vars(module).items() if inspect.isroutine(value) and key[0] != "_"} - helpers
    assert set(exported) - {"__builtins__", "GPULink"} == functions
