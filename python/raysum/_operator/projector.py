"""The projection operator and its transpose."""

from typing import Any, Literal, cast

from numpy.typing import ArrayLike

from .. import _arguments, _core, _pickling
from .._arrays import borrowing, eager, lifetimes
from .._arrays.device_names import device_name
from .._errors import ArgumentError
from .._frameworks import dispatch
from .._frameworks.handles import ProjectorHandle
from .._geometry.grid import Grid
from .._geometry.models import MODELS, Model, checked_model
from .._geometry.scan import Scan, scan_from_native
from .._linear_maps.maps import MapCache
from .._linear_maps.options import INTERPOLATING, JOSEPH
from . import matrices
from .base import Operator
from .devices import parse_devices


def _checked_supersampling(value: Any, scan: Scan) -> int | tuple[int, int] | None:
    if isinstance(value, list | tuple) and len(value) == 2 and scan.ndim == 3:
        return _arguments.count("supersampling", value[0]), _arguments.count("supersampling", value[1])
    return None if value is None else _arguments.count("supersampling", value)


class Projector(Operator):
    """The projection of one grid along one scan, prepared for many calls: ``y = A(x)`` and ``x = A.T(y)``.

    Calls take NumPy arrays and any DLPack array, on the host or a CUDA device. Leading axes are a batch. A result is
    float32, and the same kind of array on the same device as the input; with ``out`` it is written there instead.
    Device arrays of PyTorch, JAX and CuPy are processed on their library's stream, without waiting. Calls on those of
    PyTorch and JAX are differentiable, and can be compiled and mapped. Concurrent calls are safe.

    Args:
        grid: The voxels.
        scan: The rays.
        device: "cpu", "cuda", "cuda:N" or "auto". "auto" follows a device array; for host arrays it takes a GPU if
            one is usable, and else the CPU. A list of "cuda:N" spreads the work on host arrays over those GPUs.
            The ``device`` of an array of PyTorch, JAX, CuPy or NumPy stands for its name.
        model: "joseph" samples each plane of voxels once for each ray. "footprint" takes the mean over the area that a
            pixel covers there; it is for 3D scans, and takes no supersampling. By default cone beams and tilted or
            rolled parallel beams take it where it serves, unless ``precision`` is "exact" or a supersampling is given.
        precision: "fast" may use tensor cores, with a relative error of at most 3e-4, or 1.5e-3 under the footprint
            model. "exact" is float32 throughout, with at most 3e-5.
        supersampling: Averages n x n evenly spaced rays per pixel, or (rows, cols) rays, or n in 2D. By default one,
            and more where voxels inside the beam would fall between the rays.
        voxel_supersampling: The interpolating back projection, and so `fbp`, averages n points along each axis of a
            voxel.
        memory_limit: The most bytes that a call holds on each device. Host arrays and memory maps that do not fit pass
            through in pieces. By default what is free at the time of the call.
        threads: The number of CPU threads. By default every core that the process may use.
        streams: The most CUDA streams to spread a call over. By default Raysum chooses.
    """

    __slots__ = (
        "__weakref__",
        "_given",
        "_grid",
        "_handle",
        "_josephs",
        "_maps",
        "_native",
        "_options",
        "_scan",
        "_shapes",
    )
    #: Whether MPI ranks share it, each with a part of the arrays.
    _is_shared = False

    def __init__(
        self,
        grid: Grid,
        scan: Scan,
        *,
        device: Any = "auto",
        model: Model | None = None,
        precision: Literal["fast", "exact"] = "fast",
        supersampling: int | tuple[int, int] | None = None,
        voxel_supersampling: int = 1,
        memory_limit: float | None = None,
        threads: int | None = None,
        streams: int | None = None,
    ) -> None:
        _arguments.instance("grid", grid, Grid)
        _arguments.instance("scan", scan, Scan)
        _arguments.choice("precision", precision, ["fast", "exact"])
        model = checked_model(model)
        supersampling = _checked_supersampling(supersampling, scan)
        voxel_supersampling = _arguments.count("voxel_supersampling", voxel_supersampling)
        threads = None if threads is None else _arguments.count("threads", threads)
        streams = None if streams is None else _arguments.count("streams", streams)
        memory_limit = None if memory_limit is None else _arguments.byte_count("memory_limit", memory_limit)
        single, several = parse_devices(device)
        native = _core.Projector(
            grid._native,
            scan._native,
            single,
            precision == "exact",
            supersampling,
            threads or 0,
            streams or 0,
            memory_limit or 0,
            several,
            voxel_supersampling,
            None if model is None else MODELS[model],
        )
        options = {
            "device": [device_name(each) for each in device] if several else device_name(device),
            "model": native.model().name,
            "precision": str(precision),
            "supersampling": native.supersampling(),
            "voxel_supersampling": voxel_supersampling,
            "memory_limit": memory_limit,
            "threads": threads,
            "streams": streams,
        }
        self._adopt(native, grid, scan, options, {"model": model, "supersampling": supersampling})

    def _adopt(
        self, native: _core.Projector, grid: Grid, scan: Scan, options: dict[str, Any], given: dict[str, Any]
    ) -> None:
        """Sets all attributes, for a projector that the core has prepared.

        `options` hold the core's choices, and `given` what the caller said of the options that the core may choose.
        """
        self._native, self._grid, self._scan, self._options, self._given = native, grid, scan, options, given
        self._josephs: Projector | None = None
        volume, projections = native.shapes()
        self._shapes = tuple(volume), tuple(projections)
        self._maps = MapCache(native, self._shapes)
        self._handle = ProjectorHandle(self._maps, grid, scan, None if self._is_shared else options)

    @property
    def _leads(self) -> bool:
        """Whether this process shows the progress. Of the ranks that share a projector, only the first does."""
        return True

    @property
    def _input_shape(self) -> tuple[int, ...]:
        return self._shapes[0]

    @property
    def grid(self) -> Grid:
        """The voxels. A volume has shape ``(..., *grid.shape)``."""
        return self._grid

    @property
    def scan(self) -> Scan:
        """The rays. Projections have shape ``(..., *scan.shape)``."""
        return self._scan

    @property
    def model(self) -> Model:
        """How the voxels are weighed, as given or chosen: "joseph" or "footprint"."""
        return cast(Model, self._options["model"])

    @property
    def supersampling(self) -> int | tuple[int, int]:
        """The rays across a pixel, as given or chosen: one number, or (rows, cols) where those differ."""
        return self._native.supersampling()

    @property
    def workspace_bytes(self) -> int:
        """The bytes of device memory for tables and workspace, shared with a parent and with subsets."""
        return self._native.workspace_bytes()

    def __getitem__(self, views: slice | ArrayLike) -> "Projector":
        """The projector of ``scan[views]``, made without preparing the scan again.

        It shares this one's streams and workspace, so calls on the two run in turn on a GPU. Either may outlive the
        other.
        """
        subset = object.__new__(type(self))
        native = self._native.subset(_arguments.views(views, self._scan.views))
        subset._adopt(native, self._grid, scan_from_native(native.scan()), self._options, self._given)
        return subset

    @eager.untraced
    def _under_josephs_model(self) -> "Projector":
        """For ``vectors``: what this projector would be if Raysum had not chosen the footprint model for it."""
        if self._given["model"] == "footprint":
            raise ArgumentError(
                "vectors",
                "is given, but the footprint model has no gradients for the geometry. "
                "Make the projector with Joseph's model, or let Raysum choose.",
            )
        if self._josephs is None:
            options: dict[str, Any] = self._options | self._given | {"model": "joseph"}
            self._josephs = Projector(self._grid, self._scan, **options)
        return self._josephs

    def _project(self, back: bool, array: Any, out: Any, accumulate: bool = False, interpolate: bool = False) -> Any:
        try:
            interpolates = interpolate is not False and _arguments.flag("interpolate", interpolate)
            options = INTERPOLATING if interpolates else JOSEPH
            return dispatch.apply(self._handle, options, back, array, out, accumulate)
        except BaseException:
            borrowing.end_job_if_shared(self._native)
            raise

    def forward_project(self, volume: Any, *, out: Any = None, accumulate: bool = False) -> Any:
        """Line integrals in world units, by the projector's model. With ``accumulate`` they are added to ``out``."""
        return self._project(False, volume, out, accumulate)

    def __call__(self, volume: Any, *, out: Any = None, vectors: Any = None) -> Any:
        """The same as `forward_project`.

        ``vectors`` is a PyTorch tensor that takes the place of the scan's vectors; see `raysum.torch`. The result is
        then differentiable with respect to it and to the volume. The call reads the tensor back to the host.
        It projects by Joseph's model, so a projector that was asked for the footprint model refuses it.
        """
        if vectors is not None:
            josephs = self if self._options["model"] == "joseph" else self._under_josephs_model()
            return dispatch.project_with_vectors(josephs._handle, volume, vectors, out)
        return self.forward_project(volume, out=out)

    def back_project(
        self, projections: Any, *, interpolate: bool = False, out: Any = None, accumulate: bool = False
    ) -> Any:
        """The exact transpose of `forward_project`. With ``accumulate`` it is added to ``out``.

        With ``interpolate``, the back projection that FBP uses instead: each voxel centre is projected, the detector
        is interpolated linearly, and each view is weighted by voxel volume over pixel area, times the square of the
        magnification at the voxel (in 2D, times the magnification). The footprint model has the same weight for each
        view, but takes the mean over the voxel's footprint.
        """
        return self._project(True, projections, out, accumulate, interpolate)

    @property
    def T(self) -> "Transpose":
        """The exact transpose of `forward_project`: ``A.T(y, out=None)`` or ``A.T @ y``."""
        return Transpose(self)

    def squared_row_norms(self, *, out: Any = None) -> Any:
        """The diagonal of A A': for each pixel, the sum of its squared weights. A NumPy array without ``out``."""
        return borrowing.call(self._native, self._native.squared_row_norms, {}, self._shapes[1], out)

    def norm(self, *, tolerance: float = 1e-5) -> float:
        """The spectral norm: the largest singular value, by the Lanczos method. Each call works it out anew.

        The estimate rises, and is returned once a step adds less than the share ``tolerance``.
        """
        return _core.spectral_norm(self._native, _arguments.number("tolerance", tolerance))

    def as_scipy(self) -> Any:
        """This operator as a float32 ``scipy.sparse.linalg.LinearOperator``, measurements x voxels.

        Its vectors are NumPy arrays, flattened in C order. The columns of a matrix are projected as one batch.
        """
        return matrices.linear_operator(self)

    def as_sparse(self) -> Any:
        """The weights as a float32 ``scipy.sparse.csr_matrix``: measurements x voxels, both flattened in C order."""
        return matrices.sparse_matrix(self._native)

    def synchronize(self) -> None:
        """Waits for this projector's own work, and raises `DeviceError` if it has failed."""
        self._native.synchronize()
        lifetimes.release_finished()

    def describe(self) -> str:
        """For people and logs: the device and the kernels that a call on host arrays uses. The wording may change."""
        return self._native.describe()

    def __repr__(self) -> str:
        shown = (each for each in self._options.items() if each[1] is not None and each != ("voxel_supersampling", 1))
        options = "".join(f", {name}={value!r}" for name, value in shown)
        return f"Projector({self._grid!r}, {self._scan!r}{options})"

    def __getstate__(self) -> _pickling.State:
        return _pickling.pack(grid=self._grid, scan=self._scan, given=self._given, **self._options)

    def __setstate__(self, state: _pickling.State) -> None:
        fields: dict[str, Any] = {"model": "joseph"} | _pickling.unpack(state)  # The release knew no other.
        given = fields.pop("given", {})
        Projector.__init__(self, **fields)
        self._given |= given


class Transpose(Operator):
    """The exact transpose of a projector: ``A.T(y, out=None)`` or ``A.T @ y``."""

    # torch.compile hashes an instance that it has not initialised. The release's pickles set this attribute by name.
    _projector: Any = None

    def __init__(self, projector: Projector) -> None:
        self._projector = projector

    @property
    def _input_shape(self) -> tuple[int, ...]:
        return self.T._shapes[1]

    @property
    def T(self) -> Projector:
        """The projector itself."""
        return cast(Projector, self._projector)

    def __call__(self, projections: Any, *, out: Any = None) -> Any:
        return self._projector._project(True, projections, out)

    def __eq__(self, other: object) -> bool:
        return self._projector is other._projector if isinstance(other, Transpose) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._projector)

    def __repr__(self) -> str:
        return f"{self._projector!r}.T"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle says ``A.T``, and so names nothing private."""
        return getattr, (self._projector, "T")
