"""Padding and dropout layers."""

from __future__ import annotations

from typing import Any

from ...backend import Tensor
from ..functional.dropout import (
    alpha_dropout,
    check_probability,
    dropout,
    dropout1d,
    dropout2d,
    dropout3d,
    feature_alpha_dropout,
)
from ..functional.padding import pad
from ..modules.module import Module
from .activations import Described


class _PadNd(Module):
    _dims: int
    _mode: str

    def __init__(self, padding: Any = ()) -> None:
        super().__init__()
        self.padding = tuple(padding) if hasattr(padding, "__iter__") else (padding,) * (2 * self._dims)

    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ReflectionPadNd(_PadNd):
    """The base of the reflection padding layers."""

    _mode = "reflect"


class ReflectionPad1d(_ReflectionPadNd):
    """Takes unbatched inputs and negative amounts."""

    _dims = 1


class ReflectionPad2d(_ReflectionPadNd):
    """Takes unbatched inputs and negative amounts."""

    _dims = 2


class ReflectionPad3d(_ReflectionPadNd):
    """Takes unbatched inputs and negative amounts."""

    _dims = 3


class _ReplicationPadNd(_PadNd):
    """The base of the replication padding layers."""

    _mode = "replicate"


class ReplicationPad1d(_ReplicationPadNd):
    """Takes unbatched inputs and negative amounts."""

    _dims = 1


class ReplicationPad2d(_ReplicationPadNd):
    """Takes unbatched inputs and negative amounts."""

    _dims = 2


class ReplicationPad3d(_ReplicationPadNd):
    """Takes unbatched inputs and negative amounts."""

    _dims = 3


class _CircularPadNd(_PadNd):
    """The base of the circular padding layers."""

    _mode = "circular"


class CircularPad1d(_CircularPadNd):
    """Takes unbatched inputs and negative amounts."""

    _dims = 1


class CircularPad2d(_CircularPadNd):
    """Takes unbatched inputs and negative amounts."""

    _dims = 2


class CircularPad3d(_CircularPadNd):
    """Takes unbatched inputs and negative amounts."""

    _dims = 3


class _ConstantPadNd(_PadNd):
    """The base of the constant padding layers."""

    def __init__(self, value: float, padding: Any = ()) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, "constant", self.value)

    def extra_repr(self) -> str:
        return f"padding={self.padding}, value={self.value}"


class ConstantPad1d(_ConstantPadNd):
    """Takes inputs of any rank and negative amounts."""

    _dims = 1

    def __init__(self, padding: Any, value: float) -> None:
        super().__init__(value, padding)


class ConstantPad2d(_ConstantPadNd):
    """Takes inputs of any rank and negative amounts."""

    _dims = 2

    def __init__(self, padding: Any, value: float) -> None:
        super().__init__(value, padding)


class ConstantPad3d(_ConstantPadNd):
    """Takes inputs of any rank and negative amounts."""

    _dims = 3

    def __init__(self, padding: Any, value: float) -> None:
        super().__init__(value, padding)


class ZeroPad1d(ConstantPad1d):
    """Takes inputs of any rank and negative amounts."""

    def __init__(self, padding: Any) -> None:
        super().__init__(padding, 0.0)

    def extra_repr(self) -> str:
        return str(self.padding)


class ZeroPad2d(ConstantPad2d):
    """Takes inputs of any rank and negative amounts."""

    def __init__(self, padding: Any) -> None:
        super().__init__(padding, 0.0)

    def extra_repr(self) -> str:
        return str(self.padding)


class ZeroPad3d(ConstantPad3d):
    """Takes inputs of any rank and negative amounts."""

    def __init__(self, padding: Any) -> None:
        super().__init__(padding, 0.0)

    def extra_repr(self) -> str:
        return str(self.padding)


class _DropoutNd(Described):
    """The base of the dropout layers."""

    _shown = ("p", "inplace")

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        check_probability(p)
        self.p = p
        self.inplace = inplace


class Dropout(_DropoutNd):
    """The second argument is `inplace`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training, self.inplace)


class Dropout1d(_DropoutNd):
    """The second argument is `inplace`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout1d(input, self.p, self.training, self.inplace)


class Dropout2d(_DropoutNd):
    """The second argument is `inplace`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout2d(input, self.p, self.training, self.inplace)


class Dropout3d(_DropoutNd):
    """The second argument is `inplace`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout3d(input, self.p, self.training, self.inplace)


class AlphaDropout(_DropoutNd):
    """The second argument is `inplace`."""

    def forward(self, input: Tensor) -> Tensor:
        return alpha_dropout(input, self.p, self.training)


class FeatureAlphaDropout(_DropoutNd):
    """The second argument is `inplace`."""

    def forward(self, input: Tensor) -> Tensor:
        return feature_alpha_dropout(input, self.p, self.training)
