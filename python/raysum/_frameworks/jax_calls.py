"""Calls on JAX arrays: a linear primitive that XLA runs through its foreign function interface."""

import contextlib
import copy
import importlib
import weakref
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import _core
from .._errors import ArgumentError, ArgumentTypeError
from .._linear_maps.maps import INPUT_NAMES, LinearMap

_TARGET = "raysum_apply"

_primitive = Primitive("raysum")

# JAX's caches must not keep a projector's workspace after its last user has gone. Calls outside of jit run jitted
# functions that are cached here, and these hold their map. So they get a shallow copy of it: the original can then be
# collected, and its finalizer drops them.
_copies: weakref.WeakKeyDictionary[LinearMap, LinearMap] = weakref.WeakKeyDictionary()
_jitted: dict[LinearMap, dict[bool, Any]] = {}
# JAX's own caches hold the types in this private set weakly. Without it, only jax.clear_caches() frees a map.
with contextlib.suppress(ImportError, AttributeError):
    importlib.import_module("jax._src.util").weakref_cache_key_types.add(LinearMap)


def _copy_for_jax(linear_map: LinearMap) -> LinearMap:
    if (duplicate := _copies.get(linear_map)) is None:
        duplicate = _copies[linear_map] = copy.copy(linear_map)
        _jitted[duplicate] = {}
        weakref.finalize(linear_map, _jitted.pop, duplicate)
    return duplicate


def _bind(x: Any, *, linear_map: LinearMap, back: bool) -> Any:
    return _primitive.bind(x, linear_map=linear_map, back=back)


def _run(x: Any, *, linear_map: LinearMap, back: bool) -> Any:
    known = _jitted.get(linear_map, {})
    if back not in known:
        known[back] = jax.jit(partial(_bind, linear_map=linear_map, back=back))
    with jax.disable_jit(False):
        return known[back](x)


def _abstract_eval(x: Any, *, linear_map: LinearMap, back: bool) -> Any:
    return x.update(shape=linear_map.result_shape(back, x.shape), weak_type=False)


def _transpose(cotangent: Any, x: Any, *, linear_map: LinearMap, back: bool) -> list[Any]:
    return [_bind(cotangent, linear_map=linear_map, back=not back)]


def _batch(arrays: tuple[Any], axes: tuple[int], **parameters: Any) -> tuple[Any, int]:
    return _bind(jax.numpy.moveaxis(arrays[0], axes[0], 0), **parameters), 0


def _lower(context: Any, x: Any, *, linear_map: LinearMap, back: bool) -> Any:
    native = linear_map.native
    # The program holds the map's address, which is valid only in this process and while the map lives. A callback that
    # is never called ensures both: an executable keeps its callbacks until its last run has ended, and one that has
    # any is neither cached on disk nor exported.
    context.module_context.add_host_callback(lambda: native)
    return jax.ffi.ffi_lowering(_TARGET)(context, x, address=np.int64(native.address), back=np.int64(back))


_primitive.def_impl(_run)
_primitive.def_abstract_eval(_abstract_eval)
ad.deflinear2(_primitive, _transpose)
batching.primitive_batchers[_primitive] = _batch
for _platform in ("cpu", "CUDA"):
    jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(_platform == "CUDA"), platform=_platform)
    mlir.register_lowering(_primitive, _lower, platform=_platform.lower())


def apply(linear_map: LinearMap, back: bool, x: Any, out: Any) -> Any:
    name = INPUT_NAMES[back]
    if out is not None:
        if isinstance(x, jax.core.Tracer):
            raise ArgumentError(name, "is traced by JAX, so the call cannot write to out. Leave it out.")
        return linear_map.apply(back, x, out)
    if jax.numpy.iscomplexobj(x):
        raise ArgumentTypeError(name, f"has dtype {x.dtype}, but must hold real numbers.")
    linear_map.result_shape(back, x.shape)  # Refuses a wrong shape.
    return _bind(x if x.dtype == np.float32 else x.astype(np.float32), linear_map=_copy_for_jax(linear_map), back=back)
