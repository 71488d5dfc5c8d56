"""Linked memory, and the functions that work straight on it."""

import gc
import weakref

import numpy as np
import pytest

import raysum as rs
import raysum.astra as astra
from astra_support import CONE, FAN, IMAGE, PARALLEL3D, VOLUME, Run, forward, values
from fake_dlpack import READ_ONLY, Producer
from raysum.astra import _linking, experimental
from raysum.astra.pythonutils import GPULink
from support import distance

AstraError = astra.log.AstraError

WRAPPERS = {
    "numpy": lambda array: array,
    "versioned": lambda array: Producer(array, byte_offset=8),
    "legacy": lambda array: Producer(array, version=None, strides=None),
    "capsule": lambda array: array.__dlpack__(),
    "torch": lambda array: pytest.importorskip("torch").from_numpy(array),
    "device": lambda array: Producer(array, device_type=2),
    "pointer": lambda array: GPULink(array.ctypes.data, *array.shape[::-1], array.strides[1]),
}


@pytest.fixture(autouse=True)
def _host_memory_as_a_device(request, monkeypatch):
    """Device arrays take their whole path, but their capsules tell the library the truth: they lie on the host."""
    if request.node.get_closest_marker("gpu"):
        return
    export = _linking.DeviceArray.__dlpack__

    def on_host(array, **options):
        capsule = export(array, **options)
        tensor = _linking._tensor_in(capsule)
        assert tuple(tensor.device) in [(2, 0), (2, -1)]
        tensor.device = 1, 0
        return capsule

    monkeypatch.setattr(_linking.DeviceArray, "__dlpack__", on_host)


def run_linked(kind, pg, vg, sinogram, volume, iterations=1):
    module = astra.data3d if vg is VOLUME else astra.data2d
    ids = module.link("-sino", pg, sinogram), module.link("-vol", vg, volume)
    keys = "ProjectionDataId", "VolumeDataId" if kind.startswith("FP") else "ReconstructionDataId"
    task = astra.algorithm.create({"type": kind, **dict(zip(keys, ids, strict=True))})
    astra.algorithm.run(task, iterations)
    astra.astra.delete([task, *ids])


@pytest.mark.parametrize("kind", ["FP3D_CUDA", "FDK_CUDA", "SIRT3D_CUDA"])
@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_results_land_in_the_linked_array(wrap, kind):
    x, y = values(VOLUME), values(CONE)
    expected = Run(kind, CONE, VOLUME, y, x)(2)
    run_linked(kind, CONE, VOLUME, wrap(y), wrap(x), 2)
    assert distance(y if kind == "FP3D_CUDA" else x, expected) < 1e-3


def test_a_pointer_with_padded_rows():
    x, y = np.full((6, 12, 16), np.nan, np.float32), np.full((9, 18, 32), 7, np.float32)
    x[..., :14] = values(VOLUME)
    links = GPULink(x.ctypes.data, 14, 12, 6, 64), GPULink(y.ctypes.data, 27, 18, 9, 128)
    experimental.direct_FP3D(astra.create_projector("cuda3d", CONE, VOLUME), *links)
    assert distance(y[..., :27], forward(CONE, VOLUME, values(VOLUME))) < 1e-3
    assert (y[..., 27:] == 7).all()
    with pytest.raises(AstraError, match="linked to GPU memory"):
        astra.data3d.get(astra.data3d.link("-vol", VOLUME, links[0]))


def test_2d_device_data_is_read_and_written_and_its_stream_is_awaited_at_each_use():
    memory = values(IMAGE)
    producer = Producer(memory, device_type=2)
    key = astra.data2d.link("-vol", IMAGE, producer)
    np.testing.assert_array_equal(astra.data2d.get(key), memory)
    astra.data2d.store(key, 2)
    assert (memory == 2).all()
    assert producer.streams == [1, 1, 1]


@pytest.mark.parametrize("wrap", [WRAPPERS["numpy"], WRAPPERS["capsule"]], ids=["numpy", "capsule"])
def test_a_link_keeps_its_array_alive_and_no_longer(wrap):
    array = values(IMAGE)
    key, alive = astra.data2d.link("-vol", IMAGE, wrap(array)), weakref.ref(array)
    assert np.shares_memory(astra.data2d.get_shared(key), array)
    del array
    gc.collect()
    assert alive() is not None
    astra.data2d.delete(key)
    gc.collect()
    assert alive() is None


ONES = np.ones((6, 12, 14), np.float32)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (ONES.astype(np.float64), "dtype float64, but must be float32"),
        (Producer(ONES.astype(np.int32)), "must be float32"),
        (ONES[1:], r"shape \(5, 12, 14\), but its geometry needs \(6, 12, 14\)"),
        (np.asfortranarray(ONES), "must be C-contiguous"),
        (Producer(np.asfortranarray(ONES), device_type=2), "must be C-contiguous"),
        (np.frombuffer(ONES.tobytes(), np.float32).reshape(ONES.shape), "read-only"),
        (Producer(ONES, flags=READ_ONLY), "read-only"),
        (Producer(ONES, device_type=8), "device type is 8"),
        (GPULink(256, 12, 14, 6, 56), r"shape \(6, 14, 12\)"),
        (GPULink(256, 14, 12, 6, 14), "pitch >= 4 x"),
        (GPULink(0, 14, 12, 6, 56), "ptr > 0"),
    ],
)
def test_what_cannot_be_linked_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        astra.data3d.link("-vol", VOLUME, data)


def test_a_capsule_links_once_and_a_list_never():
    capsule = ONES.__dlpack__()
    astra.data3d.link("-vol", VOLUME, capsule)
    with pytest.raises(ValueError, match="no unused DLPack capsule"):
        astra.data3d.link("-vol", VOLUME, capsule)
    with pytest.raises(TypeError, match="data has type list"):
        astra.data3d.link("-vol", VOLUME, ONES.tolist())


def test_direct_calls_overwrite_or_add():
    projector, x, y = astra.create_projector("cuda3d", CONE, VOLUME), values(VOLUME), values(CONE)
    projected, smeared = forward(CONE, VOLUME, x), Run("BP3D_CUDA", CONE, VOLUME, y)()
    out = y.copy()
    experimental.direct_FPBP3D(projector, x, out, 0, "FP")
    assert distance(out, y + projected) < 1e-3
    assert astra.projector3d.direct_FP(projector, x, out=out) is out
    np.testing.assert_array_equal(out, projected)
    out = x.copy()
    y.flags.writeable = False
    experimental.direct_BP3D(projector, out, y)
    np.testing.assert_array_equal(out, smeared)
    flat, image, sinogram = astra.create_projector("cuda", FAN, IMAGE), values(IMAGE), values(FAN)
    experimental.direct_FP2D(flat, image, sinogram)
    experimental.direct_BP2D(flat, image, sinogram)
    np.testing.assert_array_equal(image, Run("BP_CUDA", FAN, IMAGE, forward(FAN, IMAGE, values(IMAGE)))())
    for mode, direction, message in [(2, "FP", "mode is 2"), (1, "FDK", "t is 'FDK'")]:
        with pytest.raises(AstraError, match=message):
            experimental.direct_FPBP3D(projector, x, y, mode, direction)


def test_2d_weighting_makes_one_slice_a_fan_beam():
    pg, vg = CONE | {"DetectorRowCount": 1}, astra.create_vol_geom(12, 14, 1, -7, 7, -6, 6, -1, 1)
    config = {"type": "cuda3d", "ProjectionGeometry": pg, "VolumeGeometry": vg, "ProjectionKernel": "2d_weighting"}
    slab = astra.projector3d.direct_BP(astra.projector3d.create(config), values(FAN)[None], out=values(vg))
    assert distance(slab[0, ::-1], Run("BP_CUDA", FAN, IMAGE, values(FAN))()) < 1e-3


def test_composites_sum_over_the_parts():
    projector, x, y = astra.create_projector("cuda3d", CONE, VOLUME), values(VOLUME), values(CONE)
    halves = [astra.create_vol_geom(12, 14, 3, -7, 7, -6, 6, z, z + 3) for z in (-3, 0)]
    volumes = [astra.data3d.link("-vol", half, part) for half, part in zip(halves, np.split(x, 2), strict=True)]
    scans = [astra.data3d.link("-sino", CONE, y), astra.data3d.create("-sino", PARALLEL3D, 9)]
    expected = [forward(pg, VOLUME, x) for pg in (CONE, PARALLEL3D)]
    experimental.do_composite_FP(projector, volumes, scans)
    assert all(distance(astra.data3d.get(key), each) < 1e-3 for key, each in zip(scans, expected, strict=True))
    experimental.do_composite_BP(projector, volumes, scans)
    smeared = [Run("BP3D_CUDA", pg, VOLUME, each)() for pg, each in zip((CONE, PARALLEL3D), expected, strict=True)]
    assert distance(x, sum(smeared)) < 1e-3
    for add, kind in [(experimental.accumulate_BP, "BP3D_CUDA"), (experimental.accumulate_FDK, "FDK_CUDA")]:
        whole = astra.data3d.create("-vol", VOLUME, 1)
        add(projector, whole, scans[0])
        assert distance(astra.data3d.get(whole), 1 + Run(kind, CONE, VOLUME, y)()) < 1e-3
    experimental.accumulate_FP(projector, astra.data3d.create("-vol", VOLUME, values(VOLUME)), scans[0])
    assert distance(y, 2 * expected[0]) < 1e-3


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["FP3D_CUDA", "BP3D_CUDA", "FDK_CUDA", "SIRT3D_CUDA"])
@pytest.mark.parametrize("form", ["tensor", "capsule", "pointer"])
def test_cuda_tensors(form, kind):
    torch = pytest.importorskip("torch")

    def lend(array):
        if form != "pointer":
            tensor = torch.from_numpy(array).cuda()
            return tensor, tensor if form == "tensor" else torch.utils.dlpack.to_dlpack(tensor)
        tensor = torch.zeros(*array.shape[:2], 32, device="cuda")[..., : array.shape[2]].copy_(torch.from_numpy(array))
        return tensor, GPULink(tensor.data_ptr(), *array.shape[::-1], 128)

    (x, x_link), (y, y_link) = lend(values(VOLUME)), lend(values(CONE))
    run_linked(kind, CONE, VOLUME, y_link, x_link, 2)
    expected = Run(kind, CONE, VOLUME, values(CONE), values(VOLUME))(2)
    assert distance((y if kind == "FP3D_CUDA" else x).cpu(), expected) < 1e-3


@pytest.mark.gpu
def test_a_linked_image_follows_the_stream_of_its_library():
    torch = pytest.importorskip("torch")
    image = torch.zeros(12, 14, device="cuda")
    key, wanted = astra.data2d.link("-vol", IMAGE, image), torch.from_numpy(values(IMAGE)).cuda()
    astra.data2d.store(key, 2)
    assert bool((image == 2).all())
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        image.copy_(wanted)
        np.testing.assert_allclose(astra.data2d.get(key), values(IMAGE), rtol=1e-6)


@pytest.mark.gpu
def test_a_list_of_gpus_and_a_memory_limit():
    expected = forward(CONE, VOLUME, values(VOLUME))
    try:
        astra.set_gpu_index(2 * [rs.gpus()[0].index], memory=10**9)
        assert distance(forward(CONE, VOLUME, values(VOLUME)), expected) < 1e-3
    finally:
        astra.set_gpu_index(-1)
