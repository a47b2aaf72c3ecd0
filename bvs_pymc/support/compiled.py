"""How the package compiles its kernels, and the elementary functions that vectorise in them.

A call to libm stops LLVM from vectorising a loop, so `log` and `exp` are written out here. Both
are good to a few units in the last place.
"""

import gc
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.linking import EntryCompiler, callee
from bvs_pymc.support.progress import CompileNotice

_SETTINGS = __name__, "bvs_pymc.support.linking", "bvs_pymc.support.references"
"""The modules that decide how kernels are compiled."""


class _Listener(CompileNotice, event.Listener):
    """It also pauses the garbage collector, which would scan numba's objects again and again."""

    def on_start(self, event: object) -> None:
        if not self.compiling:
            self._collecting = gc.isenabled()
            gc.disable()
        super().on_start(event)

    def on_end(self, event: object) -> None:
        super().on_end(event)
        if not self.compiling and getattr(self, "_collecting", False):
            gc.enable()


event.register("numba:compile", _Listener())


@cache
def source_digest(name: str) -> int:
    """A checksum of a module of kernels, and of the kernels and constants that it imports.

    Cached code holds copies of all of those, but numba and PyTensor notice changes only in a
    function's own file. So this is part of the key of their caches.
    """
    module = sys.modules[name]
    parts: list[object] = [Path(str(module.__file__)).read_bytes()]
    for label, value in vars(module).items():
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        if isinstance(value, int | float):
            parts.append((label, value))
        elif home != name and _holds_compiled_code(value, str(home)):
            parts.append(source_digest(home))
        elif isinstance(value, type) and issubclass(value, tuple):
            parts.append(getattr(value, "_fields", ()))
    return zlib.crc32(repr(parts).encode())


def _holds_compiled_code(value: object, home: str) -> bool:
    compiled = isinstance(value, ModuleType) or hasattr(value, "py_func") or home in _SETTINGS
    return compiled and home.startswith("bvs_pymc.")


class _Kernel:
    """A function that Python and compiled code can both call. Each gets its own compilation."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self._digest = f"{source_digest(function.__module__):08x}"
        function.__qualname__ += f"_{self._digest}"  # numba names the cache file after it
        self.py_func, self._options = function, options

    def __call__(self, *arguments: Any) -> Any:
        return self._entry(*arguments)

    def __reduce__(self) -> str:
        return self.py_func.__name__

    @cached_property
    def _numba_type_(self) -> Any:
        """What compiled code finds under this function's name."""
        self._callee = callee(self.py_func, **self._options)
        return numba.typeof(self._callee)  # the type holds only a weak reference

    @cached_property
    def _entry(self) -> Any:
        options = {**self._options, "pipeline_class": EntryCompiler}
        try:
            entry = numba.njit(cache=True, **options)(self.py_func)
        except RuntimeError:  # no folder can be written to, so every process compiles for itself
            return numba.njit(**options)(self.py_func)
        module = Path(self.py_func.__code__.co_filename).stem
        for path in Path(entry.stats.cache_path).glob(f"{module}.*.nb[ci]"):
            if self._digest not in path.name:
                with suppress(OSError):  # another process may be removing it too
                    path.unlink()
        return entry


def _compile[F: Callable[..., Any]](function: F, *fastmath: str, **options: Any) -> F:
    """Infinities and NaN keep their meaning, and by default sums keep their order."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, _Kernel(function, {"fastmath": {"contract", "nsz", *fastmath}, **options}))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that may allocate arrays."""
    return _compile(function)


def nonallocating[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that allocates nothing, and so needs no reference counting."""
    return _compile(function, _nrt=False)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a `nonallocating` function into its callers, where a call would cost too much."""
    return _compile(function, _nrt=False, forceinline=True)


def macro[F: Callable[..., Any]](function: F) -> F:
    """Paste a function's source into its callers.

    Only so can a `nonallocating` caller be handed a view, and a function that takes a kernel be
    cached.
    """
    return cast(F, numba.njit(inline="always")(function))


def unordered[F: Callable[..., Any]](function: F) -> F:
    """Compile a sum, in whatever order vectorises."""
    return _compile(function, "reassoc", _nrt=False)


@unordered
def total(values: Floats) -> float:
    """The sum of a vector."""
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@unordered
def dot(left: Floats, right: Floats) -> float:
    """The inner product of two vectors."""
    result = 0.0
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


@nonallocating
def copy(source: Floats, target: Floats) -> None:
    """Slice assignment, without the checks that make it slow to compile and to run."""
    for i in range(len(source)):
        target[i] = source[i]


LOG_2 = 0.6931471805599453
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ROUNDER = 1.5 * 2.0**52


@inlined
def log(x: float) -> float:
    """The logarithm of a positive, normal number, from the series of atanh."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    r2 = ratio * ratio
    r4 = r2 * r2
    r8 = r4 * r4
    low = (2 / 3 + r2 * (2 / 5)) + r4 * (2 / 7 + r2 * (2 / 9))
    high = (2 / 11 + r2 * (2 / 13)) + r4 * (2 / 15 + r2 * (2 / 17)) + r8 * (2 / 19)
    return np.int32(exponent) * LOG_2 + ratio * (2.0 + r2 * (low + r8 * high))


@inlined
def exp(x: float) -> float:
    """The exponential, from Taylor's series. It is 0 below -700, and saturates above 700."""
    bounded = min(max(x, -700.0), 700.0)
    shifted = bounded * (1 / LOG_2) + _ROUNDER
    exponent = shifted - _ROUNDER
    r = (bounded - exponent * 0.6931471803691238) - exponent * 1.9082149292705877e-10
    r2 = r * r
    r4 = r2 * r2
    low = (1.0 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800 + r * (1 / 39916800))
    series = low + r4 * (middle + r4 * (high + r4 * (1 / 479001600)))
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return series * power if x > -700.0 else 0.0
