"""A DLPack producer whose every field a test can set."""

import ctypes as c

import numpy as np

DELETER = c.CFUNCTYPE(None, c.c_void_p)
READ_ONLY, COPIED = 1, 2
EXPORTED = []  # An export must outlive its consumer, which the garbage collector knows nothing of.


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Legacy(c.Structure):
    _fields_ = (("tensor", Tensor), ("context", c.c_void_p), ("deleter", DELETER))


class Versioned(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", DELETER),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(("PyCapsule_New", c.pythonapi))
capsule_name = c.PYFUNCTYPE(c.c_char_p, c.py_object)(("PyCapsule_GetName", c.pythonapi))


class Producer:
    """Exports a NumPy array and records what its consumer does.

    `version` is None for a producer from before DLPack 1.0. `device_type` goes into the capsule. `announced` is what
    `__dlpack_device__` says instead, which lets host memory take the path of a device array up to the library.
    """

    def __init__(self, array, version=(1, 1), flags=0, device_type=1, announced=None, **fields):
        self.array, self.version, self.flags, self.fields = array, version, flags, fields
        self.device_type, self.announced = device_type, announced or device_type
        self.streams, self.capsules, self.deleted = [], [], 0

    def __dlpack_device__(self):
        return self.announced, 0

    def __dlpack__(self, *, stream=None, **newer):
        if newer and self.version is None:
            raise TypeError("__dlpack__() got an unexpected keyword argument")
        array, sizes = self.array, c.c_int64 * self.array.ndim
        tensor = Tensor(
            data=array.ctypes.data - self.fields.get("byte_offset", 0),
            device=(self.device_type, 0),
            ndim=array.ndim,
            code={"i": 0, "u": 1, "f": 2, "c": 5}[array.dtype.kind],
            bits=8 * array.itemsize,
            lanes=1,
            shape=sizes(*array.shape),
            strides=sizes(*np.floor_divide(array.strides, array.itemsize)),
        )
        for name, value in self.fields.items():
            setattr(tensor, name, sizes(*value) if isinstance(value, tuple) else value)
        if self.version and newer.get("max_version"):
            managed = Versioned(self.version, None, DELETER(self.delete), self.flags, tensor)
            name = b"dltensor_versioned"
        else:
            managed, name = Legacy(tensor, None, DELETER(self.delete)), b"dltensor"
        EXPORTED.append(managed)
        self.streams.append(stream)
        self.capsules.append(new_capsule(c.addressof(managed), name, None))
        return self.capsules[-1]

    def delete(self, _):
        self.deleted += 1

    def is_released(self):
        """Whether each export was marked as used, and deleted once."""
        used = all(capsule_name(capsule).startswith(b"used_dltensor") for capsule in self.capsules)
        return used and self.deleted == len(self.capsules) > 0
