"""Opening a verified native build in this process, and calling it on NumPy arrays."""

import ctypes
import fcntl
import importlib
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from jaxdepot.runtimes.native.image import ALIGNMENT, Image, Leaf

Array = np.ndarray[Any, Any]
Arrays = tuple[Array, ...]

# Linux's numbers, as some builds of Python lack the names.
_MFD_CLOEXEC, _MFD_ALLOW_SEALING, _MFD_EXEC = 1, 2, 16
_F_ADD_SEALS, _ALL_SEALS = 1033, 15

_METH_FASTCALL = 0x80
_NEW_LIKE_ARRAY = 277  # PyArray_NewLikeArray's place in NumPy's C API, which never changes
_PYTHON_FUNCTIONS = (
    *("PyTuple_New", "PyTuple_SetItem", "Py_IncRef", "Py_DecRef"),
    *("PyEval_SaveThread", "PyEval_RestoreThread"),
)

_libc = ctypes.CDLL(None, use_errno=True)


class Library:
    """A native build, loaded. It is safe to call from several threads, and releases the GIL.

    Attributes:
        inputs, outputs: the arrays that it takes and gives.
    """

    def __init__(self, image: Image, constants: Sequence[bytes | memoryview] = ()) -> None:
        """Load a build. It must be verified, since loading runs its code.

        Raises:
            OSError: this system cannot load it, or this CPU cannot run it.
        """
        self.inputs, self.outputs = image.inputs, image.outputs
        library = _open(image.name, image.file_parts(constants))
        if not library[f"{image.name}_fits_cpu"]():
            raise OSError(f"{image.name} was built for a CPU with features that this one lacks")
        workspace_size = library[f"{image.name}_workspace_size"]
        workspace_size.restype = ctypes.c_size_t
        self._workspace_size: int = workspace_size()
        self._idle_workspaces = [self._new_workspace()]
        self._call = _python_entry(library, image)

    def try_call(self, *arrays: Any) -> Arrays | None:
        """Run the program, and return new arrays.

        Returns None, with nothing run, unless each argument is a plain, contiguous and aligned
        NumPy array of its input's very dtype and shape. `as_input` makes such an array.
        """
        idle = self._idle_workspaces
        try:
            workspace = idle.pop()
        except IndexError:  # other threads hold them all
            workspace = self._new_workspace()
        results = self._call(workspace, *arrays)
        idle.append(workspace)
        return results

    def call(self, *values: Any) -> Arrays:
        """Run the program on anything that NumPy converts to its inputs.

        Raises:
            ValueError: the count or a shape is wrong.
        """
        results = self.try_call(*map(as_input, values, self.inputs))
        if results is None or len(values) != len(self.inputs):
            shapes = [leaf.shape for leaf in self.inputs]
            raise ValueError(f"expected arrays of {shapes}, but got {[*map(np.shape, values)]}")
        return results

    def _new_workspace(self) -> Array:
        # The entry point keeps its table of pointers behind the program's own part.
        return aligned_bytes(self._workspace_size + 8 * (len(self.inputs) + len(self.outputs)))


def aligned_bytes(size: int) -> Array:
    """Return new memory at a multiple of `ALIGNMENT`."""
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size]


def as_input(value: Any, leaf: Leaf) -> Array:
    """Convert a value to an input's dtype and layout, copying it only where that is needed."""
    array = np.asarray(value, leaf.dtype, order="C")
    # The view replaces an equal dtype, such as an unpickled one, with the one that is expected.
    return array.view(leaf.dtype) if array.flags.aligned else array.copy().view(leaf.dtype)


def _open(name: str, parts: Iterable[bytes | memoryview]) -> ctypes.CDLL:
    """Load a library from sealed memory, so that what runs is what was verified."""
    flags = _MFD_CLOEXEC | _MFD_ALLOW_SEALING
    descriptor = _libc.memfd_create(name.encode(), flags | _MFD_EXEC)
    if descriptor < 0:  # Linux before 6.3 does not know that flag
        descriptor = _libc.memfd_create(name.encode(), flags)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "this process may not create executable memory files")
    try:
        with open(descriptor, "wb", closefd=False) as file:
            file.writelines(parts)
        fcntl.fcntl(descriptor, _F_ADD_SEALS, _ALL_SEALS)
        # The loader answers a path that it has seen with the library that it found there then,
        # and descriptors are reused. So the path spells out a random number as well.
        unique = "".join("./" if bit == "1" else ".//" for bit in _random_bits())
        library = ctypes.CDLL(f"/proc/self/fd/{unique}{descriptor}")
    finally:
        os.close(descriptor)
    unload = weakref.finalize(library, _libc.dlclose, ctypes.c_void_p(library._handle))
    unload.atexit = False  # a daemon thread may still be in a call
    return library


def _random_bits() -> str:
    return f"{int.from_bytes(os.urandom(8), 'little'):064b}"


class _Binding(ctypes.Structure):
    """`struct binding` of python.c. Stored libraries hold its layout, so it never changes."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in (*_PYTHON_FUNCTIONS, "PyArray_NewLikeArray")),
        ("none", ctypes.c_void_p),
        ("object_header_size", ctypes.c_size_t),
        ("input_count", ctypes.c_ssize_t),
        ("output_count", ctypes.c_ssize_t),
        ("prototypes", ctypes.c_void_p),
    )


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _python_entry(library: ctypes.CDLL, image: Image) -> Callable[..., Arrays | None]:
    """Make a builtin function of the library's entry point for Python.

    A call through ctypes costs more than a small program does. The library links neither Python
    nor NumPy, so it is handed the few functions of theirs that it needs.
    """
    prototypes = [
        np.broadcast_to(np.zeros((), leaf.dtype), leaf.shape)
        for leaf in (*image.inputs, *image.outputs)
    ]
    addresses = (ctypes.c_void_p * len(prototypes))(*map(id, prototypes))
    binding = _Binding(
        *(_address(ctypes.pythonapi[name]) for name in _PYTHON_FUNCTIONS),
        _numpy_api()[_NEW_LIKE_ARRAY],
        id(None),
        object.__basicsize__,
        len(image.inputs),
        len(image.outputs),
        ctypes.addressof(addresses),
    )
    library[f"{image.name}_python_bind"](ctypes.byref(binding))
    method = _MethodDef(b"call", _address(library[f"{image.name}_python_call"]), _METH_FASTCALL)
    new_function = ctypes.pythonapi["PyCFunction_NewEx"]
    new_function.argtypes = (ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    new_function.restype = ctypes.py_object
    kept_alive = (library, method, addresses, prototypes)
    entry: Callable[..., Arrays | None] = new_function(ctypes.addressof(method), kept_alive, None)
    return entry


def _address(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value


def _numpy_api() -> Any:
    package = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
    capsule = importlib.import_module(f"{package}._multiarray_umath")._ARRAY_API
    pointer_in = ctypes.pythonapi["PyCapsule_GetPointer"]
    pointer_in.argtypes = (ctypes.py_object, ctypes.c_char_p)
    pointer_in.restype = ctypes.POINTER(ctypes.c_void_p)
    return pointer_in(capsule, None)
