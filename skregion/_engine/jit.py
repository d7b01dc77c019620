"""The one place that knows how Numba is called.

The engine is compiled once for all models: it reaches a model's cost through a function pointer. So a user's model
can neither poison the disk cache nor be mistaken for another of the same name.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
#: The files whose helpers are called by kernels in other files.
_SHARED = ("jit.py", "significance.py", "chains.py", "curves.py")
_COST = types.float64(types.float64[::1], types.float64[::1])
# Without Numba's runtime nothing can be allocated, and no array's references are counted in hot loops. The fast-math
# flags let sums vectorise, and keep NaN and infinity meaningful.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "fastmath": {"reassoc", "contract", "arcp"}}


@functools.cache
def _digest() -> int:
    """Numba notices edits to a kernel's own file only; this covers the helpers it shares and the bounds checks."""
    shared = b"".join((_PACKAGE / "_engine" / name).read_bytes() for name in _SHARED)
    return zlib.crc32(shared + repr(numba.config.BOUNDSCHECK).encode())  # type: ignore[attr-defined]


def _cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{_digest():08x}"
    try:
        return decorator(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder can be written
        return decorator(**_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL, and works in arrays that it is given."""
    return _cached(functools.partial(numba.njit, nogil=True, no_cfunc_wrapper=True), function)


def inline(function: Function) -> Function:
    """Let kernels call `function`, which belongs in their own file or in one of `_SHARED`."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


@functools.cache
def compile_cost(cost: Callable[..., float]) -> Any:
    """Compile a model's cost to a C function, which this cache keeps alive."""
    decorator = functools.partial(numba.cfunc, _COST)
    if cost.__module__.startswith("skregion.models."):
        return _cached(decorator, cost)
    return decorator(error_model="numpy")(cost)


@intrinsic
def _call(_: Any, address: Any, stats: Any, settings: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(ir.DoubleType(), [argument.type for argument in arguments[1:]])
        return builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), arguments[1:])

    return types.float64(types.intp, *_COST.args), generate


#: ``call_cost(address, stats, settings)`` runs a result of `compile_cost` from inside a kernel.
call_cost: Callable[..., float] = _call
