"""The cases of same_results.py that call the projections, `fbp` and the solvers on arrays."""

import importlib
import importlib.util
import itertools
import pickle
from functools import partial
from typing import Any

import numpy as np

from same_results_inputs import Array, Cases, Values, arc, cone, environment, noise, rs, uniform

#: What forces the kernels on each device. On a GPU, "large" gives a small problem the family of a large one.
FORCED_KERNELS = {
    "cpu": ("RAYSUM_CPU", ["avx2", "portable"]),
    "cuda": ("RAYSUM_KERNELS", ["large", "general", "upright", "shadow", "float32", "tensor", "warpgroup"]),
}
FORCED_FILTERS = {"cpu": [], "cuda": ["cufft", "direct"]}
PRECISIONS = "fast", "exact"
#: In bytes. They are so small that the arrays pass through in pieces. A GPU also counts its tables and workspace.
MEMORY_LIMITS = {"cpu": 30_000, "cuda": 120_000}


HALF, FULL = arc(180, 14) + 0.1, arc(360, 14) + 0.1
BOX = rs.Grid((37, 21, 23), (1.1, 1.0, 0.9), (0.4, -0.3, 0.2))
IMAGE = rs.Grid((45, 51), (1.0, 0.9), (0.4, -0.3))
#: Each comment names the family that serves the scan on the CPU, and for large problems on the GPU.
GEOMETRIES = {
    # Slice-sharing. Over 32 slices take the warpgroup kernels, where the card has them.
    "parallel": (rs.Grid((70, 21, 23)), rs.parallel_beam(HALF, (70, 31), axis_column=14.7)),
    "parallel_thin": (rs.Grid((9, 21, 23)), rs.parallel_beam(HALF, (9, 31))),
    "parallel_between_slices": (BOX, rs.parallel_beam(HALF, (41, 45), (1.0, 0.7))),
    "parallel_around_x": (BOX, rs.parallel_beam(HALF, (25, 41)).rotated(np.pi / 2, axis=(0, 1, 0))),
    "image": (IMAGE, rs.parallel_beam(HALF, 67, axis_column=31.2)),
    # Fan on the CPU. On the GPU one image stages shadows, and a batch shares slices.
    "fan": (IMAGE, cone(FULL, 71, axis_column=33.3)),
    "fan_curved": (IMAGE, cone(FULL, 71, curved=True)),
    # Upright.
    "cone": (BOX, cone(FULL, (45, 31), axis_row=20.5)),
    "helix_curved": (BOX, cone(2 * FULL, (33, 31), rise_per_turn=6, curved=True)),
    # General, but on the GPU the back projections of the first stage shadows.
    "cone_rolled": (BOX, cone(FULL, (45, 31)).corrected(roll=0.04)),
    "tilted": (BOX, rs.parallel_beam(FULL, (45, 31), tilt=0.4)),
    "source_inside": (BOX, rs.cone_beam(FULL, (25, 31), 2, source_distance=8, detector_distance=30)),
    # The pixels are so coarse that they get several rays by default.
    "coarse_pixels": (BOX, rs.parallel_beam(HALF, (13, 11), 3.2)),
}
#: One of each family.
TYPICAL = "parallel", "fan", "cone", "cone_rolled", "tilted"


def projections(projector: Any, batch: tuple[int, ...] = ()) -> Values:
    x, y = noise((*batch, *projector.grid.shape)), noise((*batch, *projector.scan.shape), seed=1)
    return {
        "kernels": projector.describe(),
        "forward": projector(x),
        "transpose": projector.T(y),
        "interpolating": projector.back_project(y, interpolate=True),
        "row_norms": projector.squared_row_norms(),
    }


def kernel_case(grid: Any, scan: Any, variables: dict[str, str], batch: tuple[int, ...] = (), **options: Any) -> Values:
    with environment(**variables):
        return projections(rs.Projector(grid, scan, **options), batch)


def operator_case(grid: Any, scan: Any, **options: Any) -> Values:
    """The other things that a projector does."""
    projector = rs.Projector(grid, scan, **options)
    x, y = noise(grid.shape), noise(scan.shape, seed=1)
    matrix = projector[:2].as_sparse()
    return {
        "subset": projections(projector[[9, 2, 5]]),
        "unpickled": pickle.loads(pickle.dumps(projector))(x),
        "accumulated": projector.forward_project(x, out=y.copy(), accumulate=True),
        "strided": projector.back_project(np.asfortranarray(y), out=np.asfortranarray(x), accumulate=True),
        "converted": projector(np.int16(100 * x)),
        "flat": projector.as_scipy().rmatvec(projector @ x.ravel()),
        "norm": projector.norm(tolerance=1e-2),
        "sparse": {"weights": matrix.data, "voxels": matrix.indices},
    }


def geometry_case(grid: Any, scan: Any) -> Values:
    """The scan's operations, and the phantoms that other cases take as their input."""
    covering, phantom = rs.Grid.covering(scan), rs.phantoms.shepp_logan(grid)
    moved = rs.join_scans([scan[::2].corrected(shift_u=0.3), scan[1::2].rotated(0.2)]).binned(2)
    return {
        "covering": {"shape": covering.shape, "voxel_size": covering.voxel_size, "center": covering.center},
        "moved": {name: getattr(moved, name) for name in ("ray", "source", "center", "u", "v", "radius")},
        "sampled": rs.phantoms.sample(phantom, grid, supersampling=2),
        "projected": rs.phantoms.project(phantom, scan[:3], supersampling=2),
    }


def kernels(device: str) -> Cases:
    (variable, forced), limit = FORCED_KERNELS[device], MEMORY_LIMITS[device]
    for name, (grid, scan) in GEOMETRIES.items():
        yield f"{name}-geometry", partial(geometry_case, grid, scan)
        yield f"{name}-operator", partial(operator_case, grid, scan, device=device)
        for family, precision in itertools.product(["", *forced], PRECISIONS):
            run = partial(kernel_case, grid, scan, {variable: family}, device=device, precision=precision)
            label = f"{name}-{family or 'default'}-{precision}"
            yield label, run
            if family in ("", "large"):
                yield f"{label}-batch", partial(run, (2, 17) if grid.ndim == 2 else (2,))
                yield f"{label}-supersampled", partial(run, supersampling=2, voxel_supersampling=2)
                yield f"{label}-limited", partial(run, (7,) if grid.ndim == 2 else (), memory_limit=limit)
    # A GPU takes these for small and for large problems by itself. They fill several of the CPU's bricks.
    for size, precision in itertools.product([40, 88], PRECISIONS):
        angles, detector = arc(360, 36), (size, size)
        scans = {
            "parallel": rs.parallel_beam(angles, detector),
            "cone": cone(angles, detector),
            "cone_rolled": cone(angles, detector).corrected(roll=0.04),
            "tilted": rs.parallel_beam(angles, detector, tilt=0.4),
        }
        for name, scan in scans.items():
            run = partial(kernel_case, rs.Grid((size,) * 3), scan, {}, device=device, precision=precision)
            yield f"{name}-size_{size}-{precision}", run


def torch_case(grid: Any, scan: Any, device: str) -> Values:
    torch, differentiable = map(importlib.import_module, ("torch", "raysum.torch"))
    projector = rs.Projector(grid, scan, device=device)
    x = torch.tensor(noise((2, *grid.shape)), device=device, requires_grad=True)
    y = torch.tensor(noise((2, *scan.shape), seed=1), device=device, requires_grad=True)
    shifts = torch.tensor(0.3 * noise([scan.views]), dtype=torch.float64, requires_grad=True)
    vectors = differentiable.corrected(scan, shift_u=shifts)
    moved = projector(x, vectors=vectors)
    tensors = {"forward": projector(x), "moved": moved, "cgls": rs.cgls(projector, y.detach(), iterations=2)}
    gradients = torch.autograd.grad(moved, (x, vectors, shifts), y)
    tensors |= zip(("volume_gradient", "geometry_gradient", "shift_gradient"), gradients, strict=True)
    for name, volume in (
        ("transpose", projector.T(y)),
        ("interpolating", projector.back_project(y, interpolate=True)),
        ("fbp", rs.fbp(projector, y)),
    ):
        tensors |= {name: volume, f"{name}_gradient": torch.autograd.grad(volume, y, x)[0]}
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def jax_case(grid: Any, scan: Any, device: str) -> Values:
    jax = importlib.import_module("jax")
    projector = rs.Projector(grid, scan, device=device)
    x, y = jax.device_put((noise(grid.shape), noise(scan.shape, seed=1)), jax.devices(device)[0])
    volume, pull_back = jax.vjp(partial(rs.fbp, projector), y)
    return {"forward": jax.jit(projector)(x), "fbp": volume, "fbp_gradient": pull_back(x)[0]}


def cupy_case(grid: Any, scan: Any, device: str) -> Values:
    cupy = importlib.import_module("cupy")
    projector = rs.Projector(grid, scan, device=device)
    x, y = cupy.asarray(noise(grid.shape)), cupy.asarray(noise(scan.shape, seed=1))
    arrays = {"forward": projector(x), "transpose": projector.T(y), "fbp": rs.fbp(projector, y)}
    return {name: array.get() for name, array in (arrays | {"sirt": rs.sirt(projector, y, iterations=2)}).items()}


def frameworks(device: str) -> Cases:
    """Arrays of the libraries that are installed, and geometry gradients."""
    libraries = {"torch": torch_case, "jax": jax_case} | ({"cupy": cupy_case} if device == "cuda" else {})
    for library, case in libraries.items():
        if importlib.util.find_spec(library):
            for name in (*TYPICAL, "image", "fan_curved") if library == "torch" else ("parallel", "cone"):
                yield f"{library}-{name}", partial(case, *GEOMETRIES[name], device)


def fbp_case(scan: Any, device: str, projector_options: Values, batch: tuple[int, ...] = (), **options: Any) -> Values:
    projector = rs.Projector(rs.Grid.covering(scan), scan, device=device, **projector_options)
    return {"kernels": projector.describe(), "volume": rs.fbp(projector, uniform((*batch, *scan.shape)), **options)}


def long_rows_case(cols: int, device: str, convolution: str) -> Values:
    grid, scan = rs.Grid((2, 8, cols)), rs.parallel_beam(arc(180, 6), (2, cols))
    with environment(RAYSUM_FILTER=convolution):
        return {"volume": rs.fbp(rs.Projector(grid, scan, device=device), uniform(scan.shape))}


def fbp(device: str) -> Cases:
    half, full, detector = arc(180, 40), arc(360, 48), (18, 33)
    uneven = np.random.default_rng(0).permutation(np.r_[half + 0.02 * noise([40]), half[:3]])
    scans = {
        "parallel": rs.parallel_beam(half, detector, axis_column=15.3),
        "image": rs.parallel_beam(half, 65, 0.5),
        "uneven": rs.parallel_beam(uneven, detector),
        "dropped_frames": rs.parallel_beam(np.delete(half, [7, 20, 21]), detector),
        "limited_arc": rs.parallel_beam(half[:28], detector),
        "three_quarter_turn": rs.parallel_beam(full[:36], detector),
        "half_acquisition": rs.parallel_beam(full, detector, axis_column=6.4),
        "shifted_views": rs.parallel_beam(half, detector).corrected(noise([40]), noise([40], seed=1)),
        "around_x": rs.parallel_beam(half, detector).rotated(np.pi / 2, axis=(0, 1, 0)),
        "tilted": rs.parallel_beam(full, detector, tilt=0.4),
        "fan": cone(full, 65),
        "fan_curved_short": cone(full[:30], 65, curved=True),
        "cone": cone(full, detector, axis_row=7.2),
        "cone_curved": cone(full, detector, curved=True),
        "cone_short": cone(full[:29], detector),
        "cone_half_acquisition": cone(full, detector, axis_column=25.7),
        "cone_rolled": cone(full, detector).corrected(roll=0.03),
        "cone_sideways": cone(full, detector[::-1]).corrected(roll=np.pi / 2),
    }
    for name, scan in scans.items():
        for precision in PRECISIONS:
            yield f"{name}-{precision}", partial(fbp_case, scan, device, {"precision": precision})
        yield f"{name}-no_padding", partial(fbp_case, scan, device, {}, padding=0)
        yield f"{name}-limited", partial(fbp_case, scan, device, {"memory_limit": MEMORY_LIMITS[device]}, (2,))
    frequencies = np.linspace(0, 0.5, 33)
    for name in "parallel", "cone":
        scan = scans[name]
        choices: dict[str, dict[str, Any]] = {
            window: {"filter": window, "cutoff": 0.8}
            for window in ("ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen")
        }
        choices |= {
            "response": {"filter": frequencies * np.exp(-20 * frequencies**2)},
            "response_per_view": {"filter": frequencies * uniform((scan.views, 1))},
            "kernel": {"kernel": noise([9])},
            "kernel_per_view": {"kernel": noise((scan.views, 8))},
            "uniform": {"weighting": "uniform"},
            "padding": {"padding": 21},
        }
        for label, options in choices.items():
            yield f"{name}-{label}", partial(fbp_case, scan, device, {}, **options)
        yield f"{name}-supersampled", partial(fbp_case, scan, device, {"voxel_supersampling": 2})
    for cols, convolution in itertools.product([256, 1100], ["", *FORCED_FILTERS[device]]):
        yield f"columns_{cols}-{convolution or 'default'}", partial(long_rows_case, cols, device, convolution)


def solver_case(method: str, name: str, projector_options: Values, batch: tuple[int, ...], **options: Any) -> Values:
    projector = rs.Projector(*GEOMETRIES[name], **projector_options)
    exact = rs.phantoms.project(rs.phantoms.shepp_logan(projector.grid), projector.scan)
    # Each member of a batch has more noise than the one before it, so they reach a tolerance at different times.
    levels = np.arange(1, 1 + np.prod(batch)).reshape(*batch, *[1] * exact.ndim)
    residuals: list[Array] = []
    volume = getattr(rs, method)(
        projector,
        abs(exact) + 0.5 * levels * uniform((*batch, *exact.shape)),
        callback=lambda state: residuals.append(state.residual),
        **{"iterations": 3} | options,
    )
    return {"kernels": projector.describe(), "volume": volume, "residuals": residuals}


def solver_options(method: str, grid: Any, scan: Any) -> dict[str, dict[str, Any]]:
    """Sets of the options that the method takes, by name."""
    mask, weights = (np.maximum(uniform(shape, seed=1) - 0.2, 0) for shape in (grid.shape, scan.shape))
    choices: dict[str, dict[str, Any]] = {
        "start": {"start": uniform(grid.shape, seed=2)},
        "masks": {"start": 0.1, "volume_mask": mask, "data_weights": weights},
        "tolerance": {"tolerance": 0.2, "iterations": 8},
    }
    if method != "cgls":
        choices["bounds"] = {"min": 0.1, "max": 0.2 + uniform(grid.shape, seed=3)}
    if method != "tv":
        choices["interpolating"] = {"interpolate": True}
    if method in ("sirt", "sart", "osem"):
        choices["relaxation"] = {"relaxation": 0.7}
    if method in ("sart", "osem"):
        choices["order"] = {"subsets": 4, "order": [3, 0, 0, 2]}
    return choices


def solvers(device: str) -> Cases:
    for method, name in itertools.product(["sirt", "sart", "cgls", "osem", "tv"], TYPICAL):
        required: Values = {"weight": 0.5} if method == "tv" else {}
        run = partial(solver_case, method, name, **required)
        label, plain = f"{method}-{name}", {"device": device}
        for precision in PRECISIONS:
            yield f"{label}-{precision}", partial(run, plain | {"precision": precision}, ())
        yield f"{label}-limited", partial(run, plain | {"memory_limit": MEMORY_LIMITS[device]}, (), scratch=".")
        if name in ("fan", "cone"):
            batch = (6,) if name == "fan" else (2,)
            for choice, options in solver_options(method, *GEOMETRIES[name]).items():
                yield f"{label}-{choice}", partial(run, plain, (), **options)
                yield f"{label}-{choice}-batch", partial(run, plain, batch, **options)
