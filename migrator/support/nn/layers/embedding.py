"""Lookup tables."""

from __future__ import annotations

from typing import Any

from ...backend import NativeEmbedding, Tensor
from ...backend.common.grad_modes import no_grad
from ..functional.embedding import embedding, embedding_bag
from ..functional.init import init_normal_
from ..modules.module import Module
from ..modules.parameter import Parameter, new_parameter


class _Table(Module):
    padding_idx: Any = None  # hides Paddle's property

    def _set_table(
        self, rows: int, width: int, padding_idx: int | None, weight: Tensor | None, *where: Any
    ) -> None:
        self.num_embeddings = rows
        self.embedding_dim = width
        if padding_idx is not None and not -rows <= padding_idx < rows:
            raise AssertionError("Padding_idx must be within num_embeddings")
        self.padding_idx = None if padding_idx is None else padding_idx % rows
        if weight is None:
            self.weight = new_parameter((rows, width), *where)
            self.reset_parameters()
        elif tuple(weight.shape) == (rows, width):
            self.weight = Parameter(weight, requires_grad=False)
        else:
            raise AssertionError("Shape of weight does not match num_embeddings and embedding_dim")

    def reset_parameters(self) -> None:
        init_normal_(self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            with no_grad():
                self.weight[self.padding_idx] = 0

    def _describe(self, **defaults: Any) -> str:
        changed = [
            f"{name}={getattr(self, name)!r}" for name in defaults if getattr(self, name) != defaults[name]
        ]
        return ", ".join([f"{self.num_embeddings}, {self.embedding_dim}", *changed])


def _table_size(embeddings: Tensor) -> dict[str, Any]:
    if embeddings.ndim != 2:
        raise AssertionError("Embeddings parameter is expected to be 2-dimensional")
    return {
        "num_embeddings": embeddings.shape[0],
        "embedding_dim": embeddings.shape[1],
        "_weight": embeddings,
    }


class Embedding(_Table, NativeEmbedding):
    """Has PyTorch's default initialisation and options, and returns the stored row at `padding_idx`."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.max_norm = max_norm
        self.norm_type = norm_type
        self.scale_grad_by_freq = scale_grad_by_freq
        self.sparse = sparse
        self._set_table(num_embeddings, embedding_dim, padding_idx, _weight, device, dtype)
        self.weight.requires_grad = not _freeze

    def forward(self, input: Tensor) -> Tensor:
        return embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Any:
        return cls(
            **_table_size(embeddings),
            _freeze=freeze,
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
        )

    def extra_repr(self) -> str:
        return self._describe(
            padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False, sparse=False
        )


class EmbeddingBag(_Table):
    """Sums, means or maxima of bags of rows."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.max_norm, self.norm_type, self.scale_grad_by_freq = max_norm, norm_type, scale_grad_by_freq
        self.mode, self.sparse, self.include_last_offset = mode, sparse, include_last_offset
        self._set_table(num_embeddings, embedding_dim, padding_idx, _weight, device, dtype)
        self.weight.requires_grad = True

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        options = (self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse)
        return embedding_bag(
            input,
            self.weight,
            offsets,
            *options,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, *options: Any, **named: Any) -> Any:
        order = ("max_norm", "norm_type", "scale_grad_by_freq", "mode", "sparse", "include_last_offset")
        bag = cls(**_table_size(embeddings), **dict(zip((*order, "padding_idx"), options)), **named)
        bag.weight.requires_grad = not freeze
        return bag

    def extra_repr(self) -> str:
        return self._describe(
            max_norm=None, norm_type=2, scale_grad_by_freq=False, mode=None, padding_idx=None
        )
