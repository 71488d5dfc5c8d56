"""What is measured. Voxels are unit cubes, and every grid is centred on the origin."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Shape = tuple[int, int, int]
Precision = Literal["fast", "exact"]
Model = Literal["joseph", "footprint"]
Direction = Literal["forward", "back"]
Operator = Literal["forward", "adjoint", "interpolating"]
Method = Literal["fbp", "sirt", "sart", "cgls", "osem", "tv"]
MODELS: tuple[Model, ...] = ("joseph", "footprint")
SOLVERS: tuple[Method, ...] = ("sirt", "sart", "cgls", "osem", "tv")
DIRECTIONS: tuple[Direction, ...] = ("forward", "back")


class Vectors(NamedTuple):
    """Each is (views, 3), in (x, y, z)."""

    ray_or_source: Floats
    center: Floats
    u: Floats
    v: Floats


@dataclass(frozen=True)
class Workload:
    """A volume and a scan whose detector has a row per slice and a column per voxel along x."""

    name: str
    volume: Shape
    views: int
    #: For each precision that runs by default, the (forward, back) ratios to reach under Joseph's model.
    goals: dict[Precision, tuple[float, float] | None] = field(default_factory=lambda: {"fast": None})
    arc: tuple[float, float] = (0, 180)  # degrees, without the end
    order: Literal["even", "uneven", "shuffled"] = "even"
    pixel_size: float = 1
    axis_shift: tuple[float, float] = (0, 0)  # of (axis_row, axis_column) from the detector's middle
    tilt: float = 0  # degrees
    rotation_axis: Literal["x", "y", "z"] = "z"
    planar: bool = False  # the slices are a batch of 2D images, and the rows their projections
    source_distance: float = 0  # from the axis, as is the detector; 0 for a parallel beam
    rise_per_turn: float = 0  # the helix is centred on the volume
    curved: bool = False
    roll: float = 0  # degrees, from u towards v
    mirrored: bool = False  # in y
    device: Literal["cuda", "cpu"] = "cuda"
    on_host: bool = False  # the arrays are NumPy's, whatever the device
    threads: int | None = None
    max_workspace: float | None = None  # as a share of input plus output
    gups_goal: float | None = None
    model: Model | None = None  # to ask Raysum for; None leaves it the choice
    #: These take the place of the three kinds of goal above where the footprint model ran. The ratios are for `fast`.
    footprint_goal: tuple[float, float] | None = None
    footprint_max_workspace: float | None = 1
    footprint_gups_goal: float | None = None

    @property
    def cone(self) -> bool:
        """Or a fan."""
        return self.source_distance > 0

    @property
    def slices_share_weights(self) -> bool:
        if self.planar:
            return self.volume[0] > (4 if self.device == "cuda" else 1)
        return self.volume[0] > 1 and not (self.cone or self.tilt or self.roll)

    @property
    def radius(self) -> float | None:
        """Of a curved detector."""
        return 2 * self.source_distance if self.curved else None

    @property
    def projections(self) -> Shape:
        return self.views, self.volume[0], self.volume[2]

    @property
    def axis_position(self) -> tuple[float, float]:
        """(axis_row, axis_column)."""
        _, rows, cols = self.projections
        return (rows - 1) / 2 + self.axis_shift[0], (cols - 1) / 2 + self.axis_shift[1]

    @property
    def updates(self) -> int:
        return math.prod(self.volume) * self.views

    @property
    def array_bytes(self) -> int:
        return 4 * (math.prod(self.volume) + math.prod(self.projections))

    def angles(self) -> Floats:
        random = np.random.default_rng(0)
        steps = np.arange(self.views, dtype=np.float64)
        if self.order == "shuffled":
            random.shuffle(steps)
        elif self.order == "uneven":
            gaps = random.uniform(0.1, 1.9, self.views)
            steps = (np.cumsum(gaps) - gaps) / gaps.mean()
        first, end = self.arc
        return np.radians(first + steps * (end - first) / self.views)

    def vectors(self) -> Vectors:
        """Those of a planar workload hold for every image, with z = 0."""
        angles, tilt, roll = self.angles(), np.radians(self.tilt), np.radians(self.roll)
        along = np.stack([np.sin(angles), -np.cos(angles), 0 * angles], axis=1)
        across = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
        up = np.array([0.0, 0.0, 1.0])
        u = self.pixel_size * across
        v = (1 if self.planar else self.pixel_size) * (np.cos(tilt) * up - np.sin(tilt) * along)
        u, v = np.cos(roll) * u + np.sin(roll) * v, np.cos(roll) * v - np.sin(roll) * u
        ray = np.cos(tilt) * along + np.sin(tilt) * up
        lift = self.rise_per_turn * (angles - angles.mean())[:, None] / (2 * np.pi) * up
        center = lift - self.source_distance * ray - self.axis_shift[0] * v - self.axis_shift[1] * u
        vectors = (lift + self.source_distance * ray if self.cone else ray, center, u, v)
        signs = np.array([1, -1 if self.mirrored else 1, 1])
        return Vectors(*(np.roll(each * signs, "zxy".index(self.rotation_axis), axis=1) for each in vectors))

    def in_order(self) -> "Workload":
        """The same rays, with the views sorted by angle."""
        return replace(self, order="even") if self.order == "shuffled" else self

    def with_model(self, model: Model | None) -> "Workload":
        return replace(self, model=model)

    def with_goals_of(self, model: Model | None) -> "Workload":
        if model != "footprint":
            return self
        return replace(
            self,
            goals={"fast": self.footprint_goal},
            max_workspace=self.footprint_max_workspace,
            gups_goal=self.footprint_gups_goal,
        )

    def shrunk(self, factor: int) -> "Workload":
        """A smaller likeness, to which the goals do not apply."""
        nz, ny, nx, views = (-(-size // factor) for size in (*self.volume, self.views))
        scale = nx / self.volume[2]
        return replace(
            self,
            volume=(nz, ny, nx),
            views=views,
            source_distance=scale * self.source_distance,
            rise_per_turn=scale * self.rise_per_turn,
            goals=dict.fromkeys(self.goals),
            max_workspace=None,
            gups_goal=None,
            footprint_goal=None,
            footprint_max_workspace=None,
            footprint_gups_goal=None,
        )

    def on_cpu(self) -> "Workload":
        if self.device == "cpu":
            return self
        return replace(self, device="cpu", goals=dict.fromkeys(self.goals), footprint_goal=None)


@dataclass(frozen=True)
class Reconstruction:
    """A method on a workload's scan, and what its time is compared with."""

    name: str
    method: Method
    workload: Workload
    #: "peer": a whole call with NumPy in and out; the goal is the least for the peer's time over Raysum's.
    #: "projections": `fbp` or one iteration, on the device; the goal is the most for that over its projections' time.
    beside: Literal["peer", "projections"]
    goal: float | None
    iterations: int = 10
    #: Takes the place of `goal` where the footprint model ran.
    footprint_goal: float | None = None

    def with_model(self, model: Model | None) -> "Reconstruction":
        """The solvers keep Joseph's, since their float64 iterations use its matrix."""
        return replace(self, workload=self.workload.with_model(model if self.method == "fbp" else "joseph"))

    def shrunk(self, factor: int) -> "Reconstruction":
        return replace(self, workload=self.workload.shrunk(factor), goal=None, footprint_goal=None)

    def on_cpu(self) -> "Reconstruction":
        return replace(self, workload=self.workload.on_cpu(), goal=None, footprint_goal=None)


def _cube(n: int) -> Shape:
    return n, n, n


_TILTED = Workload("tilted", _cube(512), 512, arc=(0, 360), tilt=30)
_ROLLED = Workload("parallel-rolled", _cube(512), 512, roll=1)
PARALLEL = (
    Workload("parallel-64", _cube(64), 64, {"fast": (4, 4)}),
    Workload("parallel-256", _cube(256), 256, {"fast": (12, 12)}),
    Workload("parallel-512", _cube(512), 512, {"fast": (18, 18)}),
    Workload("parallel-1024", _cube(1024), 1024, {"fast": (22, 20), "exact": (10, 10)}, max_workspace=0.25),
    Workload("host-1024", _cube(1024), 1024, {"fast": (10, 10)}, on_host=True),
    Workload("slab", (128, 2048, 2048), 1800, {"fast": (22, 20)}),
    Workload("few-views", (512, 1024, 1024), 61, {"fast": (6, 6)}, arc=(-60, 62)),
    replace(_TILTED, goals={"fast": (2.5, 1.5)}, footprint_goal=(5, 5)),
    replace(_ROLLED, footprint_goal=(12, 12)),
)

# Variants of parallel-512, which should come within 25% of its goal.
_VARIANT = Workload("", _cube(512), 512, {"fast": (13.5, 13.5)})
OFF_ROUND = (
    replace(_VARIANT, name="odd-sizes", volume=(509, 515, 511), views=507),
    replace(_VARIANT, name="fractional-axis", axis_shift=(0, 3.3)),
    replace(_VARIANT, name="shuffled-angles", order="shuffled"),
    replace(_VARIANT, name="uneven-angles", order="uneven"),
    replace(_VARIANT, name="full-turn", arc=(0, 360)),
    replace(_VARIANT, name="fine-pixels", pixel_size=0.8),
    replace(_VARIANT, name="coarse-pixels", pixel_size=1.25),
    replace(_VARIANT, name="offset-rows", axis_shift=(0.37, 0)),
    replace(_VARIANT, name="axis-x", rotation_axis="x"),
    replace(_VARIANT, name="axis-y", rotation_axis="y"),
)

_CONE = Workload("cone", _cube(512), 512, arc=(0, 360), pixel_size=2, source_distance=1024)
_MAIN_CONE = replace(_CONE, footprint_goal=(5, 5))
GEOMETRIES = (
    replace(_MAIN_CONE, goals={"fast": (2.5, 1.5)}),
    replace(_MAIN_CONE, name="cone-helical", arc=(0, 720), rise_per_turn=64),
    replace(_MAIN_CONE, name="cone-curved", curved=True),
    replace(_MAIN_CONE, name="cone-rolled", roll=1),
    replace(_MAIN_CONE, name="cone-tilted", tilt=30),
    Workload("one-slice", (1, 2048, 2048), 1800, {"fast": (1.5, 1.5)}, planar=True),
    Workload("batch-parallel", (64, 512, 512), 512, {"fast": (15, 15)}, planar=True),
    replace(_CONE, name="batch-fan", volume=(64, 512, 512), goals={"fast": (15, 15)}, planar=True),
)

# Variants of cone, which should come within 25% of the footprint model's goal.
_CONE_VARIANT = replace(_CONE, footprint_goal=(3.75, 3.75))
CONE_OFF_ROUND = (
    replace(_CONE_VARIANT, name="cone-odd-sizes", volume=(509, 515, 511), views=507),
    replace(_CONE_VARIANT, name="cone-flat", volume=(64, 1024, 1024), source_distance=2048),
    replace(_CONE_VARIANT, name="cone-near-source", source_distance=1.5 * 512),
    replace(_CONE_VARIANT, name="cone-far-source", source_distance=10 * 512),
    replace(_CONE_VARIANT, name="cone-fine-pixels", pixel_size=2 * 0.8),
    replace(_CONE_VARIANT, name="cone-coarse-pixels", pixel_size=2 * 1.25),
    replace(_CONE_VARIANT, name="cone-shifted", axis_shift=(3.7, 5.3)),
    replace(_CONE_VARIANT, name="cone-shuffled", order="shuffled"),
)


def _parallel_variants(name: str, scan: Workload, goal: float) -> tuple[Workload, ...]:
    scan = replace(scan, footprint_goal=(goal, goal))
    return (
        replace(scan, name=f"{name}-odd-shuffled", volume=(509, 515, 511), views=507, order="shuffled"),
        replace(scan, name=f"{name}-flat", volume=(64, 1024, 1024)),
        replace(scan, name=f"{name}-fine-pixels", pixel_size=0.8),
        replace(scan, name=f"{name}-coarse-pixels", pixel_size=1.25),
        replace(scan, name=f"{name}-shifted", axis_shift=(3.7, 5.3)),
    )


# Variants of tilted and parallel-rolled, which should come within 25% of their goals.
TILTED_OFF_ROUND = _parallel_variants("tilted", _TILTED, 3.75)
ROLLED_OFF_ROUND = _parallel_variants("rolled", _ROLLED, 9)

LABORATORY = replace(
    _MAIN_CONE, name="laboratory", volume=(1500, 2000, 2000), views=2400, source_distance=4000, roll=0.3
)

# One change at a time to a small scan, in search of cases where a peer is faster.
_PARALLEL = Workload("", _cube(256), 256)
_SMALL_CONE = replace(_CONE, volume=_cube(256), views=256, source_distance=512)
_SMALL_ANGLES = (0.01, 0.1, 1)
_SWEEP = (
    *(Workload(f"size-{n}", _cube(n), n) for n in (16, 32, 96, 129, 257)),
    *(Workload(f"slices-{n}", (n, 512, 512), 512) for n in (1, 2, 7, 17, 33, 65)),
    *(replace(_PARALLEL, name=f"views-{n}", views=n) for n in (1, 4, 16, 4096)),
    *(replace(_PARALLEL, name=f"pixels-{size}", pixel_size=size) for size in (0.125, 0.5, 2, 8)),
    *(replace(_PARALLEL, name=f"tilt-{angle}", tilt=angle) for angle in _SMALL_ANGLES),
    *(replace(_PARALLEL, name=f"roll-{angle}", roll=angle) for angle in _SMALL_ANGLES),
    *(replace(_SMALL_CONE, name=f"cone-size-{n}", volume=_cube(n), views=n, source_distance=2 * n) for n in (32, 129)),
    replace(_SMALL_CONE, name="cone-slices-16", volume=(16, 256, 256)),
    replace(_SMALL_CONE, name="cone-views-16", views=16),
    *(replace(_SMALL_CONE, name=f"cone-pixels-{size}", pixel_size=size) for size in (1, 4)),
    *(replace(_SMALL_CONE, name=f"cone-tilt-{angle}", tilt=angle) for angle in _SMALL_ANGLES),
    *(replace(_SMALL_CONE, name=f"cone-roll-{angle}", roll=angle) for angle in _SMALL_ANGLES),
    *(Workload(f"images-{n}", (n, 512, 512), 512, planar=True) for n in (4, 5)),
    *(replace(_CONE, name=f"fans-{n}", volume=(n, 512, 512), planar=True) for n in (1, 4, 5)),
)
SWEEP = tuple(replace(workload, footprint_goal=(1, 1)) for workload in _SWEEP)

CPU = (
    Workload("cpu", (64, 512, 512), 512, {"fast": (40, 40)}, device="cpu", threads=1),
    replace(_SMALL_CONE, name="cpu-cone", views=45, device="cpu", threads=1, gups_goal=0.5, footprint_gups_goal=4),
)

_HALF_TURN = {n: Workload(f"parallel-{n}", _cube(n), n) for n in (256, 512, 1024)}
RECONSTRUCTION = (
    Reconstruction("sirt-512", "sirt", _HALF_TURN[512], "peer", 14),
    Reconstruction("cgls-512", "cgls", _HALF_TURN[512], "peer", 14),
    *(Reconstruction(f"{method}-iteration", method, _HALF_TURN[512], "projections", 1.2) for method in SOLVERS),
    *(Reconstruction(f"fbp-{n}", "fbp", workload, "projections", 1.4) for n, workload in _HALF_TURN.items()),
    Reconstruction("fdk-512", "fbp", _CONE, "peer", 2, footprint_goal=6),
    Reconstruction("fdk-512-rolled", "fbp", replace(_CONE, name="cone-rolled", roll=1), "peer", None, footprint_goal=6),
)

# Variants of fdk-512, which should come within 25% of its goal. The axis stays within half a pixel of the middle
# column, since beyond that `fbp` weighs the two sides differently, which ASTRA and the reference do not.
FDK_OFF_ROUND = tuple(
    Reconstruction(scan.name, "fbp", scan, "peer", None, footprint_goal=4.5)
    for scan in (
        replace(_CONE, name="fdk-odd-shuffled", volume=(509, 515, 511), views=507, order="shuffled"),
        replace(_CONE, name="fdk-flat", volume=(128, 1024, 1024), source_distance=2048),
        replace(_CONE, name="fdk-near-coarse", source_distance=1.5 * 512, pixel_size=2 * 1.25),
        replace(_CONE, name="fdk-far-fine", source_distance=10 * 512, pixel_size=2 * 0.8),
        replace(_CONE, name="fdk-shifted", axis_shift=(3.7, 0.4)),
    )
)

_FOOTPRINT_OFF_ROUND = CONE_OFF_ROUND + TILTED_OFF_ROUND + ROLLED_OFF_ROUND + FDK_OFF_ROUND
_GPU = PARALLEL + GEOMETRIES + OFF_ROUND + RECONSTRUCTION + _FOOTPRINT_OFF_ROUND

#: What each name on the command line stands for.
SELECTIONS: dict[str, tuple[Workload | Reconstruction, ...]] = {
    "all": _GPU + CPU,
    "gpu": _GPU,
    "parallel": PARALLEL,
    "geometries": GEOMETRIES,
    "off-round": OFF_ROUND,
    "cone-off-round": CONE_OFF_ROUND,
    "tilted-off-round": TILTED_OFF_ROUND,
    "rolled-off-round": ROLLED_OFF_ROUND,
    "fdk-off-round": FDK_OFF_ROUND,
    "footprint": tuple(each for each in _GPU if each.footprint_goal),
    "reconstruction": RECONSTRUCTION,
    "sweep": SWEEP,
    **{workload.name: (workload,) for workload in (*_GPU, *CPU, *SWEEP, LABORATORY)},
}
