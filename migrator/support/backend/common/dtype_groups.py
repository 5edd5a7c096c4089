"""Groups of dtypes that kernels treat alike."""

from __future__ import annotations

from ..framework import native

FULL_FLOATS = (native.float32, native.float64)


HALF_FLOATS = (native.float16, native.bfloat16)


SHORT_INTEGERS = (native.bool, native.uint8, native.int8, getattr(native, "int16", native.int8))


WHOLE_DTYPES = (native.int64, native.int32, *SHORT_INTEGERS)


FLOAT_DTYPES = (*FULL_FLOATS, *HALF_FLOATS)
