"""The one decorator for compiled functions.

Every kernel releases the GIL and checks its own bounds, since Numba's check does not reach
callees. Negative indexes still wrap, so code that reads outside bytes checks lengths itself.

Numba's disk cache notices a change only in a function's own file. This one is keyed on that file
and every flowjury module that it imports, directly or not, and it lives in the user's cache
folder, so a read-only install works.
"""

import functools
import hashlib
import inspect
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, overload

import platformdirs
from llvmlite import ir
from numba import types
from numba.core import caching, cgutils, registry
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one element of a structured array, whose fields a kernel reads as attributes

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from flowjury([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_WIDE = {int: types.int64, float: types.float64, bool: types.boolean}


@functools.cache
def _imports(path: Path) -> frozenset[Path]:
    candidates: list[Path] = []
    for module, names in _IMPORT.findall(path.read_bytes()):
        base = _PACKAGE.joinpath(*module.decode().split("."))
        candidates += [base.with_suffix(".py"), base / "__init__.py"]
        candidates += [base / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
    return frozenset(candidate for candidate in candidates if candidate.is_file())


@functools.cache
def source_digest(path: Path) -> str:
    """A hash of a module and of all the flowjury modules under it."""
    sources = {path}
    while unseen := {found for source in sources for found in _imports(source)} - sources:
        sources |= unseen
    texts = sorted(source.read_bytes() for source in sources)
    return hashlib.sha256(b"".join(texts)).hexdigest()[:16]


class _Locator(caching._CacheLocator):
    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._py_file = file
        self._line = function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        root = os.environ.get("FLOWJURY_CACHE") or platformdirs.user_cache_dir("flowjury")
        return str(Path(root, f"{Path(self._py_file).stem}-{self.get_source_stamp()}"))

    def get_source_stamp(self) -> str:
        return source_digest(Path(self._py_file))

    def get_disambiguator(self) -> str:
        return str(self._line)


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


@functools.cache
def _note(message: str) -> None:
    logging.getLogger("flowjury").info(message)


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImpl
    allocates = False

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Refreshing imports all of Numba's NumPy support, which takes a third of a second.
        # Cached code needs it only to allocate.
        if self.allocates:
            context.refresh()
        try:
            compiled = self._load_overload(signature, context)
        except OSError:
            compiled = None
        if compiled is None:
            _note("Compiling for this machine. Later runs start at once.")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            _note("Cannot keep the compiled code: set FLOWJURY_CACHE to a writable folder.")


class _Dispatcher(registry.CPUDispatcher):
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # Otherwise each literal and each integer width would compile a copy of its own.
        declared = inspect.signature(self.py_func).parameters.values()
        wide = [_WIDE.get(d.annotation, a) for d, a in zip(declared, arguments, strict=False)]
        return super().get_call_template(tuple(wide), keywords)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, allocates: bool = ..., checked: bool = ..., inline: bool = ...
) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None, /, *, allocates: bool = False, checked: bool = True, inline: bool = False
) -> Any:
    """Compile a function on first use.

    Between kernels, a parameter annotated `int` or `float` is passed as 64 bits.

    allocates: the kernel, or one that it calls, makes or returns arrays. Other kernels skip
        reference counting, and may still take slices.
    checked: check bounds. Turn it off only where every index has been validated.
    inline: always inline the kernel into its callers.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates, checked=checked, inline=inline)
    options = {
        "nopython": True,
        "nogil": True,
        "boundscheck": checked,
        "forceinline": inline,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }
    dispatcher = _Dispatcher(function, locals={}, targetoptions=options)
    dispatcher._cache = _Cache(function)
    dispatcher._cache.allocates = allocates
    return dispatcher


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any, offset: Any) -> Any:
    """Start loading the cache line `offset` bytes into `array[index]`. It cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(signature.args[0])(context, builder, arguments[0])
        stride = builder.extract_value(view.strides, 0)
        distance = builder.add(builder.mul(arguments[1], stride), arguments[2])
        address = cgutils.pointer_add(builder, view.data, distance, cgutils.voidptr_t)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(call, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64), generate


@kernel(inline=True)
def prefetch_record(array: Any, index: int) -> None:
    """Start loading all of `array[index]`."""
    size = array.itemsize if array.ndim == 1 else array.strides[0]
    for offset in range(0, size - 1, 64):
        prefetch(array, index, offset)
    prefetch(array, index, size - 1)
