from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

_Numbers = Sequence[float]
_Triples = Sequence[_Numbers]

version: str

class DeviceError(RuntimeError): ...

class Borrowed:
    shape: list[int]
    is_aligned: bool
    is_float32: bool
    is_complex: bool
    is_read_only: bool
    is_copy: bool

def borrow_buffer(array: NDArray[Any], /) -> Borrowed: ...
def borrow_capsule(capsule: object, /) -> Borrowed: ...

class Grid:
    shape: list[int]
    voxel_size: list[float]
    center: list[float]
    def __init__(self, shape: Sequence[int], voxel_size: _Numbers, center: _Numbers, /) -> None: ...
    @staticmethod
    def covering(scan: Scan, /) -> Grid: ...

class Scan:
    shape: list[int]
    is_cone: bool
    ray: bytes
    source: bytes
    radius: bytes
    center: bytes
    u: bytes
    v: bytes
    def equals(self, other: Scan, /) -> bool: ...
    def subset(self, views: Sequence[int], /) -> Scan: ...
    def shifted(self, offset: _Triples, /) -> Scan: ...
    def rotated(self, angle: _Numbers, axis: _Triples, center: _Triples, check_angles: bool, /) -> Scan: ...
    def corrected(self, shift_u: _Numbers, shift_v: _Numbers, roll: _Numbers, check_angles: bool, /) -> Scan: ...
    def binned(self, factor: Sequence[int], /) -> Scan: ...

def join_scans(scans: Sequence[Scan], /) -> Scan: ...
def refuse_degrees(angles: _Numbers, /) -> None: ...
def parallel_beam(
    angles: _Numbers,
    detector: Sequence[int],
    pixel_size: _Numbers,
    axis_column: _Numbers,
    axis_row: _Numbers,
    tilt: float,
    check_angles: bool,
    /,
) -> Scan: ...
def parallel_vectors(detector: Sequence[int], ray: _Triples, center: _Triples, u: _Triples, v: _Triples, /) -> Scan: ...
def cone_beam(
    angles: _Numbers,
    detector: Sequence[int],
    pixel_size: _Numbers,
    source_distance: _Numbers,
    detector_distance: _Numbers,
    axis_column: _Numbers,
    axis_row: _Numbers,
    rise_per_turn: float,
    curved: bool,
    check_angles: bool,
    /,
) -> Scan: ...
def cone_vectors(
    detector: Sequence[int], source: _Triples, center: _Triples, u: _Triples, v: _Triples, radius: _Numbers, /
) -> Scan: ...

class Device:
    @staticmethod
    def automatic() -> Device: ...
    @staticmethod
    def cpu() -> Device: ...
    @staticmethod
    def cuda(index: int, /) -> Device: ...

def gpus() -> list[tuple[int, str, int]]: ...
def release_cached_memory() -> None: ...
def host_memory_bytes(groups: str = ..., /) -> int: ...

class FbpOptions:
    def __init__(
        self,
        filter: int,
        cutoff: float,
        response: Sequence[Sequence[float]],
        padding: int | None,
        uniform: bool,
        kernel: Sequence[Sequence[float]],
        /,
    ) -> None: ...

class SparseMatrix:
    rows: int
    cols: int
    row_starts: bytearray
    columns: bytearray
    values: bytearray

class Projector:
    def __init__(
        self,
        grid: Grid,
        scan: Scan,
        device: Device,
        exact: bool,
        supersampling: int | tuple[int, int] | None,
        threads: int,
        streams: int,
        memory_limit: int,
        devices: Sequence[Device],
        voxel_supersampling: int,
        /,
    ) -> None: ...
    def supersampling(self) -> int | tuple[int, int]: ...
    def subset(self, views: Sequence[int], /) -> Projector: ...
    def scan(self) -> Scan: ...
    def shapes(self) -> tuple[list[int], list[int]]: ...
    def squared_row_norms(self, out: Borrowed, stream: int, /) -> None: ...
    def synchronize(self) -> None: ...
    def matrix(self) -> SparseMatrix: ...
    def workspace_bytes(self) -> int: ...
    def describe(self) -> str: ...

class LinearMap:
    def __init__(self, projector: Projector, interpolate: bool, /) -> None: ...
    @staticmethod
    def fbp(projector: Projector, options: FbpOptions, /) -> LinearMap: ...
    @property
    def address(self) -> int: ...
    def warnings(self) -> list[str]: ...
    def needs_solver(self) -> bool: ...
    def apply(self, back: bool, accumulate: bool, array: Borrowed, out: Borrowed, stream: int, /) -> None: ...
    def apply_at(
        self,
        back: bool,
        address: int,
        shape: Sequence[int],
        strides: Sequence[int],
        out_address: int,
        out_shape: Sequence[int],
        out_strides: Sequence[int],
        on_gpu: bool,
        stream: int,
        /,
    ) -> None: ...

def xla_handler(on_gpu: bool, /) -> object: ...
def with_scan(projector: Projector, scan: Scan, /) -> Projector: ...
def geometry_gradient(projector: Projector, volume: Borrowed, projections: Borrowed, stream: int, /) -> bytes: ...

class CglsState: ...

def solve(
    method: str,
    projector: Projector,
    projections: Borrowed,
    out: Borrowed,
    stream: int,
    *,
    iterations: int,
    callback: Callable[[int, list[float], Callable[[Borrowed], None]], bool] | None,
    poll: Callable[[], None] | None,
    **options: float | bytes | Sequence[int] | Borrowed | CglsState,
) -> None: ...
def spectral_norm(projector: Projector, tolerance: float, /) -> float: ...
def shared(whole: Projector, link: object, slices: Sequence[int], /) -> Projector: ...
def own_parts(projector: Projector, /) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]: ...
def link_of(projector: Projector, /) -> Any: ...
