"""The base of objects that stand for a kind of tensor that a target lacks."""

from __future__ import annotations

import copyreg
import math
from typing import Any

from ..backend import Size, Tensor
from ..backend.common.callers import called_from_migrated_code
from ..unsafe.errors import refuse


class TensorStandIn:
    """Has a tensor's shape methods, and refuses every operation that a subclass does not define."""

    shape: Any
    _advice: str
    is_stand_in = True

    ndim = property(lambda self: len(self.shape))

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """`isinstance` asks this too. The support code must go on telling it from the target's tensors."""
        return Tensor if called_from_migrated_code() else type(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copyreg._reconstructor, (type(self), object, None), vars(self)  # type: ignore[attr-defined]

    def dim(self) -> int:
        return len(self.shape)

    ndimension = dim

    def size(self, dim: int | None = None) -> Any:
        return Size(self.shape) if dim is None else self.shape[dim]

    def numel(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getattr__(self, name: str) -> Any:
        # Support functions ask their first argument for a method of their name; most should get a refusal.
        if name.startswith(("_", "fft_", "sparse_")) or name in ("istft", "keys", "items", "shape", "real"):
            raise AttributeError(name)
        return lambda *args, **kwargs: refuse(f"`{name}` is not available {self._advice}")
