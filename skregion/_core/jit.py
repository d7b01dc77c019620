"""The one place that knows how Numba is called.

The engine is compiled once for all models: it reaches a model's cost through a function pointer. So a user's model
can neither poison the disk cache nor be mistaken for another of the same name.
"""

import contextlib
import functools
import gc
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

_PACKAGE = Path(__file__).parents[1]
#: The files whose helpers or constants are used by kernels in other files.
_SHARED = (
    "_core/jit.py",
    "_core/arrays.py",
    "_core/graph.py",
    "_regions/engine/significance.py",
    "_regions/judge/sums.py",
)
#: With ``NUMBA_DISABLE_JIT=1`` kernels run as Python, for debugging, and a cost's address is its place in this list.
_INTERPRETED: bool = numba.config.DISABLE_JIT  # type: ignore[attr-defined]
_COSTS: list[Callable[..., float]] = []
_FLOATS = types.CPointer(types.float64)
#: Two sets of statistics, each with its stride in items; the second one's sign; the settings.
_COST = types.float64(_FLOATS, types.intp, _FLOATS, types.intp, types.float64, _FLOATS)
#: The fast-math flags let sums vectorise, and keep NaN and infinity meaningful.
_ARITHMETIC: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}}
#: Without Numba's runtime nothing can be allocated, and no array's references are counted in hot loops. The other two
#: options leave out steps of compiling that kernels have no use for.
_OPTIONS = _ARITHMETIC | {"_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}


@functools.cache
def _digest() -> int:
    """Numba notices edits to a kernel's own file only; this covers the helpers it shares and the bounds checks."""
    shared = b"".join((_PACKAGE / name).read_bytes() for name in _SHARED)
    return zlib.crc32(shared + repr(numba.config.BOUNDSCHECK).encode())  # type: ignore[attr-defined]


def _cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{_digest():08x}"
    try:
        return _despite_damage(function, decorator(cache=True))(function)
    except RuntimeError:  # no cache folder can be written
        return decorator()(function)


def _despite_damage(function: Callable[..., Any], compile_: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap what compiles `function`, so that a cache that cannot be read is emptied and the work done again."""

    def attempt(*arguments: Any) -> Any:
        try:
            return compile_(*arguments)
        except Exception:  # unpickling a damaged file can raise anything; any other cause will show again
            FunctionCache(function).flush()
            return compile_(*arguments)

    return attempt


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects, and searching them for cycles adds a twentieth to its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL, and works in arrays that it is given."""
    if _INTERPRETED:
        return function
    dispatcher = _cached(functools.partial(numba.njit, nogil=True, **_OPTIONS), function)
    dispatcher.compile = _collector_paused()(_despite_damage(function, dispatcher.compile))
    return dispatcher


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call `function`, which belongs in their own file or in one of `_SHARED`."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


@functools.cache
def unrolled[Function: Callable[..., Any]](function: Function) -> Function:
    """Paste a cost, or a helper of costs, into its caller before any loop is compiled."""
    return register_jitable(inline="always", **_ARITHMETIC)(function)


@functools.cache
def compile_cost(cost: Callable[..., float], statistics: int, settings: int) -> Any:
    """Compile a model's cost to a C function, which this cache keeps alive.

    The lengths of its arguments are constants in it, so that its loops unroll, which halves its time.
    """
    cost = getattr(cost, "py_func", cost)  # its author may have compiled it already
    if _INTERPRETED:
        _COSTS.append(lambda stats, values: cost(stats[:statistics], values) if stats[0] > 0.5 else 0.0)
        return SimpleNamespace(address=len(_COSTS) - 1)

    def cost_of_sum(first: Any, first_stride: int, second: Any, second_stride: int, sign: float, values: Any) -> float:
        stats = numba.carray(_on_stack(statistics), statistics)  # type: ignore[attr-defined, call-arg]
        for k in range(statistics):
            stats[k] = first[k * first_stride] + sign * second[k * second_stride]
        return cost(stats, numba.carray(values, settings)) if stats[0] > 0.5 else 0.0  # type: ignore[attr-defined]

    unrolled(cost)
    decorator = functools.partial(numba.cfunc, _COST, **_ARITHMETIC)
    file = Path(cost.__code__.co_filename)
    if not file.is_relative_to(_PACKAGE):
        return decorator()(cost_of_sum)
    sources = zlib.crc32(b"".join(path.read_bytes() for path in sorted(file.parent.glob("*.py"))))
    cost_of_sum.__qualname__ = f"{cost.__qualname__}_{statistics}_{settings}_{sources:08x}"
    return _cached(decorator, cost_of_sum)


@intrinsic(prefer_literal=True)
def _on_stack(_: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, ir.DoubleType(), count.literal_value)

    return _FLOATS(count), generate


@intrinsic
def _call(_: Any, address: Any, first: Any, second: Any, sign: Any, settings: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, values = (context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (1, 2, 4))
        a_stride, b_stride = (builder.ashr(builder.extract_value(x.strides, 0), x.itemsize.type(3)) for x in (a, b))
        passed = [a.data, a_stride, b.data, b_stride, arguments[3], values.data]
        prototype = ir.FunctionType(ir.DoubleType(), [argument.type for argument in passed])
        return builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), passed)

    return types.float64(types.intp, first, second, types.float64, settings), generate


def _interpret(address: int, first: Any, second: Any, sign: float, settings: Any) -> float:
    size = min(len(first), len(second))
    return _COSTS[address](first[:size] + sign * second[:size], settings)


#: ``call_cost(address, first, second, sign, settings)`` runs a result of `compile_cost` from inside a kernel.
call_cost: Callable[..., float] = _interpret if _INTERPRETED else _call


@intrinsic
def _add_at(_: Any, row: Any, start: Any, weight: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.VectorType(ir.DoubleType(), len(values))
        terms, weights = ir.VectorType(context.get_value_type(values.dtype), len(values))(None), wide(None)
        for k in range(len(values)):
            terms = builder.insert_element(terms, builder.extract_value(arguments[3], k), ir.IntType(32)(k))
            weights = builder.insert_element(weights, arguments[2], ir.IntType(32)(k))
        first = builder.gep(context.make_array(row)(context, builder, arguments[0]).data, [arguments[1]])
        place = builder.bitcast(first, wide.as_pointer())
        total = builder.fadd(builder.load(place, align=8), builder.fmul(builder.fpext(terms, wide), weights))
        builder.store(total, place, align=8)

    return (types.void(row, types.intp, types.float64, values), generate) if row.layout == "C" else None


def _add_slowly(row: Any, start: int, weight: float, values: tuple[float, ...]) -> None:
    row[start : start + len(values)] += [weight * float(value) for value in values]


#: ``add_at(row, start, weight, values)`` adds a tuple of floats of one type, times the weight, to a contiguous row from
#: `start` on. It takes one vector instruction, which Numba makes only of loops.
add_at: Callable[..., None] = _add_slowly if _INTERPRETED else _add_at
