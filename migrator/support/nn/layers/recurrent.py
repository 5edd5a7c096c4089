"""Recurrent layers and cells."""

from __future__ import annotations

from typing import Any

from ...backend import Tensor, zero_state
from ...backend.common.registry import if_present
from ..functional.convolution import linear
from ..modules.module import Module
from ..modules.packed_sequences import PackedSequence, take_rows
from ..modules.parameter import new_parameter
from .linear import fill_by_fan_in
from .recurrence import recurrent_step, run_recurrence

_GATE_COUNTS = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
_RECURRENT_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


def _plain_recurrence_mode(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"Unknown nonlinearity '{nonlinearity}'. Select from 'tanh' or 'relu'.")
    return f"RNN_{nonlinearity.upper()}"


def _check_shape(what: str, given: Tensor, expected: Any) -> None:
    """The fused kernels read past the end of a tensor that is too small. A size of -1 is not yet known."""
    shape = tuple(given.shape)
    if shape == expected:
        return
    if len(shape) != len(expected) or any(
        -1 not in pair and pair[0] != pair[1] for pair in zip(shape, expected)
    ):
        raise RuntimeError(f"Expected {what} size {expected}, got {list(shape)}")


def _listed_states(mode: str, hx: Any) -> list[Tensor]:
    if mode == "LSTM" and len(hx) != 2:
        raise RuntimeError("An LSTM expects two hidden states")
    return list(hx) if mode == "LSTM" else [hx]


def _describe_recurrent(layer: Any, **defaults: Any) -> str:
    changed = [
        f"{name}={getattr(layer, name)}" for name in defaults if getattr(layer, name) != defaults[name]
    ]
    return ", ".join([f"{layer.input_size}, {layer.hidden_size}", *changed])


class RNNBase(Module):
    """The base of the recurrent layers: time-major, with PyTorch's keys, on the target's fused kernel."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if isinstance(dropout, bool) or not 0 <= dropout <= 1:
            raise ValueError("dropout should be a number in range [0, 1]")
        if hidden_size <= 0 or num_layers <= 0 or not 0 <= proj_size < hidden_size:
            raise ValueError("hidden_size and num_layers must be positive, and proj_size below hidden_size")
        if mode not in _GATE_COUNTS or (proj_size and mode != "LSTM"):
            raise ValueError(f"Unrecognized RNN mode {mode}, or a proj_size that is not for an LSTM")
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional
        self.proj_size = proj_size
        gates, width = _GATE_COUNTS[mode] * hidden_size, proj_size or hidden_size
        self._all_weights = []
        for suffix in self._weight_suffixes():
            fed = input_size if suffix in ("_l0", "_l0_reverse") else width * (2 if bidirectional else 1)
            shapes = ((gates, fed), (gates, width), (gates,), (gates,), (proj_size, hidden_size))
            rows = zip(_RECURRENT_WEIGHTS, shapes, (True, True, bias, bias, proj_size))
            present = {name + suffix: shape for name, shape, wanted in rows if wanted}
            for name, shape in present.items():
                setattr(self, name, new_parameter(shape, device, dtype))
            self._all_weights.append(list(present))
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.reset_parameters()

    def _weight_suffixes(self) -> list[str]:
        directions = ("", "_reverse") if self.bidirectional else ("",)
        return [f"_l{layer}{direction}" for layer in range(self.num_layers) for direction in directions]

    @property
    def all_weights(self) -> list[list[Tensor]]:
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    @property
    def _flat_weights(self) -> list[Any]:
        return [getattr(self, name, None) for name in self._flat_weights_names]

    @_flat_weights.setter
    def _flat_weights(self, weights: Any) -> None:
        for name, weight in zip(self._flat_weights_names, weights):
            if weight is not getattr(self, name, None):
                self.__dict__[name] = weight

    def flatten_parameters(self) -> None:
        """The kernels take the weights where they are."""

    def reset_parameters(self) -> None:
        fill_by_fan_in(self.hidden_size, *self.parameters())

    def permute_hidden(self, hx: Any, permutation: Tensor | None) -> Any:
        if permutation is None:
            return hx
        states = [take_rows(state, permutation, 1) for state in _listed_states(self.mode, hx)]
        return tuple(states) if self.mode == "LSTM" else states[0]

    def _initial_states(self, hx: Any, like: Tensor, batch_axis: int) -> list[Tensor]:
        count = len(self._all_weights)
        widths = [self.proj_size or self.hidden_size, self.hidden_size][: 2 if self.mode == "LSTM" else 1]
        if hx is None:
            return [zero_state(like, batch_axis, [count], width) for width in widths]
        states = _listed_states(self.mode, hx)
        for state, width in zip(states, widths):
            _check_shape("hidden", state, (count, like.shape[batch_axis], width))
        return states

    def _run(self, input: Tensor, states: list[Tensor], batch_sizes: Any = None) -> tuple[Tensor, Any]:
        weights: list[Any] = []
        for group in self.all_weights:
            biases = group[2:4] if self.bias else (None, None)
            weights.append((*group[:2], *biases, group[-1] if self.proj_size else None))
        if input.shape[-1] not in (weights[0][0].shape[1], -1):
            raise RuntimeError(f"input.size(-1) must be {self.input_size}, got {input.shape[-1]}")
        if input.shape[0] == 0:
            raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
        rate = self.dropout if self.training else 0.0
        return run_recurrence(self.mode, input, states, weights, bool(self.bidirectional), rate, batch_sizes)

    def _run_packed(self, input: Any, hx: Any) -> tuple[Any, list[Tensor]]:
        sizes = input.batch_sizes.tolist()
        states = self._initial_states(hx, input.data[: sizes[0]], 0)
        if input.sorted_indices is not None and hx is not None:
            states = [take_rows(state, input.sorted_indices, 1) for state in states]
        data, states = self._run(input.data, states, sizes)
        if input.unsorted_indices is not None:
            states = [take_rows(state, input.unsorted_indices, 1) for state in states]
        return if_present(PackedSequence)(data, *input[1:]), states

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        is_lstm = self.mode == "LSTM"
        output: Any
        if isinstance(input, if_present(PackedSequence)):
            output, states = self._run_packed(input, hx)
        elif input.ndim == 2:
            if hx is not None:
                hx = [state.unsqueeze(1) for state in hx] if is_lstm else hx.unsqueeze(1)
            input = input.unsqueeze(1)
            output, states = self._run(input, self._initial_states(hx, input, 1))
            output, states = output.squeeze(1), [state.squeeze(1) for state in states]
        elif input.ndim == 3:
            input = input.permute(1, 0, 2) if self.batch_first else input
            output, states = self._run(input, self._initial_states(hx, input, 1))
            output = output.permute(1, 0, 2) if self.batch_first else output
        else:
            raise ValueError(f"{self.mode}: Expected input to be 2D or 3D, got {input.ndim}D instead")
        return output, tuple(states) if is_lstm else states[0]

    def extra_repr(self) -> str:
        return _describe_recurrent(
            self, proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )


class RNN(RNNBase):
    """Is time-major, has PyTorch's keys, and takes packed and unbatched input."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.nonlinearity = args[3] if len(args) > 3 else kwargs.pop("nonlinearity", "tanh")
        super().__init__(_plain_recurrence_mode(self.nonlinearity), *args[:3], *args[4:], **kwargs)


class LSTM(RNNBase):
    """Is time-major, has PyTorch's keys, and takes packed and unbatched input."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class GRU(RNNBase):
    """Is time-major, has PyTorch's keys, and takes packed and unbatched input."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class RNNCellBase(Module):
    """The base of the cells, which return only the new state and start from zeros when given none."""

    bias_ih: Any
    bias_hh: Any

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        gates = num_chunks * hidden_size
        self.weight_ih = new_parameter((gates, input_size), device, dtype)
        self.weight_hh = new_parameter((gates, hidden_size), device, dtype)
        self.register_parameter("bias_ih", new_parameter((gates,), device, dtype, bias))
        self.register_parameter("bias_hh", new_parameter((gates,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        fill_by_fan_in(self.hidden_size, *self.parameters())

    def _advance(self, mode: str, input: Tensor, hx: Any) -> list[Tensor]:
        if input.ndim not in (1, 2):
            raise ValueError(
                f"{type(self).__name__}: Expected input to be 1D or 2D, got {input.ndim}D instead"
            )
        unbatched = input.ndim == 1
        input = input.unsqueeze(0) if unbatched else input
        if hx is None:
            states = [zero_state(input, 0, [], self.hidden_size)] * 2
        else:
            states = [state.unsqueeze(0) if unbatched else state for state in _listed_states(mode, hx)]
            for state in states:
                _check_shape("hidden", state, (input.shape[0], self.hidden_size))
        from_input = linear(input, self.weight_ih, self.bias_ih)
        states = recurrent_step(mode, from_input, states, (None, self.weight_hh, None, self.bias_hh, None))
        return [state.squeeze(0) for state in states] if unbatched else states

    def extra_repr(self) -> str:
        own = {"nonlinearity": "tanh"} if hasattr(self, "nonlinearity") else {}
        return _describe_recurrent(self, bias=True, **own)


class RNNCell(RNNCellBase):
    """Returns only the new state, and starts from zeros when given none."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._advance(_plain_recurrence_mode(self.nonlinearity), input, hx)[0]


class LSTMCell(RNNCellBase):
    """Returns only the new state, and starts from zeros when given none."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: Any = None) -> tuple[Tensor, ...]:
        return tuple(self._advance("LSTM", input, hx))


class GRUCell(RNNCellBase):
    """Returns only the new state, and starts from zeros when given none."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._advance("GRU", input, hx)[0]
