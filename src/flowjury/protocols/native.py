"""What Numba has no words for: calls by address, and moving and clearing memory."""

import ctypes
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from flowjury.protocols.cursor import CURSOR

Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


def address_of_parser(parse: Any, state: np.dtype) -> int:
    """Compile a parser, or load it from the cache."""
    arguments = (numba.from_dtype(CURSOR), numba.from_dtype(state), types.uint8[::1])
    parse.compile(arguments)
    compiled = parse.overloads[arguments]
    if types.unliteral(compiled.signature.return_type) != types.int64:
        raise TypeError(f"{parse.__module__}.parse must return an int")
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@intrinsic
def call_parser(typing_context: Any, address: Any, p: Any, state: Any, data: Any) -> Any:
    """The parser's result, or -1 if it raised.

    A record is passed as a pointer, so each parser sees `state` as a record of its own type.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, kinds = context.call_conv, signature.args[1:]
        shape = convention.get_function_type(types.int64, kinds)
        parser = builder.inttoptr(arguments[0], shape.as_pointer())
        status, used = convention.call_function(builder, parser, types.int64, kinds, arguments[1:])
        return builder.select(status.is_error, used.type(-1), used)

    return types.int64(types.int64, p, state, types.uint8[::1]), generate


@intrinsic
def call_python(typing_context: Any, address: Any, request: Any, argument: Any) -> Any:
    """Call a `Callback`, which takes the GIL for as long as it runs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        callback = builder.inttoptr(arguments[0], ir.FunctionType(word, [word, word]).as_pointer())
        return builder.call(callback, arguments[1:])

    return types.int64(types.int64, types.int64, types.int64), generate


@intrinsic
def copy(typing_context: Any, target: Any, source: Any) -> Any:
    """Copy as many bytes as both arrays have, and return how many."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        to, of = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        size = builder.select(builder.icmp_signed("<", to.nitems, of.nitems), to.nitems, of.nitems)
        cgutils.raw_memmove(builder, to.data, of.data, size, 1)
        return size

    are_bytes = all((a.dtype, a.ndim, a.layout) == (types.uint8, 1, "C") for a in (target, source))
    return (types.int64(target, source), generate) if are_bytes and target.mutable else None


@intrinsic
def clear(typing_context: Any, record: Any) -> Any:
    """Set all of a record to zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cgutils.memset(builder, arguments[0], ir.IntType(64)(record.size), 0)
        return context.get_dummy_value()

    return types.void(record), generate
