"""Operations on geometries, noise, and clearing up."""

import copy
from typing import Any, NoReturn

import numpy as np

from .._errors import ArgumentError
from . import _messages, _projector_cache, algorithm, data2d, data3d, projector
from ._config import number
from ._data import DATA
from ._geometry import KEYS, Description, read_projections
from ._registry import listed
from .pythonutils import geom_size

__all__ = ["add_noise_to_sino", "clear", "geom_2vec", "geom_postalignment", "geom_size"]


def clear() -> None:
    """Deletes all data, algorithms and 2D projectors, and returns the GPU memory that is kept between calls."""
    for module in (data2d, data3d, projector, algorithm):
        module.clear()
    _projector_cache.release()


def geom_2vec(proj_geom: Description) -> Description:
    """The same geometry with ``Vectors``, as a new dict."""
    geometry = read_projections(proj_geom)
    if proj_geom["type"] == geometry.kind:
        return copy.deepcopy(proj_geom)
    values = (*geometry.shape[:-2], geometry.shape[-1], geometry.vectors.copy())
    return {"type": geometry.kind, **dict(zip(KEYS[geometry.kind], values, strict=True))}


def geom_postalignment(proj_geom: Description, factor: Any) -> Description:
    """A new vector geometry, whose detector has moved by ``factor`` columns, or in 3D by (columns, rows)."""
    moved = geom_2vec(proj_geom)
    if moved["type"] == "cyl_cone_vec":
        raise _messages.AstraError("geom_postalignment does not support cyl_cone_vec.")
    vectors = moved["Vectors"] = np.array(moved["Vectors"], np.float64)
    ndim = 2 if vectors.shape[1] == 6 else 3
    _, center, *steps = np.hsplit(vectors, ndim + 1)
    shifts = listed(factor)
    if not 1 <= len(shifts) <= len(steps):
        raise _messages.refusal("factor", factor, "a number, or in 3D a pair")
    for shift, step in zip(shifts, steps, strict=False):
        center += number("factor", shift) * step
    return moved


def add_noise_to_sino(sinogram_in: Any, I0: float, seed: int | None = None) -> Any:
    """The data with the noise of counting ``I0`` photons a ray, where its greatest value attenuates by 1 / e.

    ``sinogram_in`` is an array, or the id of a 2D object, which is then updated too. Without a seed, the noise comes
    from NumPy's global generator. A ray that counts no photon is infinite.
    """
    data = DATA[2].find("sinogram_in", sinogram_in) if isinstance(sinogram_in, int | np.integer) else None
    values = np.asarray(sinogram_in) if data is None else data.read()
    greatest = values.max()
    if not (0 < greatest < np.inf and 0 < I0 < np.inf):
        raise ArgumentError(
            "I0", f"is {I0} and the data's maximum is {greatest}, but both must be positive and finite."
        )
    generator = np.random if seed is None else np.random.RandomState(seed)
    noisy = (-greatest * np.log(generator.poisson(I0 * np.exp(-values / greatest)) / I0)).astype(np.float32)
    if data is not None:
        data.write(noisy)
    return noisy


def __getattr__(name: str) -> NoReturn:
    raise _messages.missing(__name__, name)
