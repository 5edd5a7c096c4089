"""The few things that the worker does with tensors and modules, on each framework."""

from __future__ import annotations

import functools
import importlib
import re
from typing import Any, Callable

import numpy as np

from .tree import is_support
from .values import Accelerators, TensorValue

_NOT_IN_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


class Framework:
    """Operations on PyTorch's tensors and modules. Subclasses override what a target spells differently."""

    name = "torch"

    def __init__(self, device: str) -> None:
        self.native: Any = importlib.import_module(self.name)
        self.device = device
        self.locate: Callable[[Any], str | None] = lambda tensor: None  # the device that a value records
        self.supports: list[Any] = []  # the support modules that the port has loaded
        self.Tensor = self.native.Tensor
        self.Module = getattr(self.native.nn, "Layer", None) or self.native.nn.Module

    def from_support(self, name: str) -> Any:
        return next((getattr(support, name) for support in self.supports if hasattr(support, name)), None)

    def accelerators(self) -> Accelerators | None:
        cuda = self.native.cuda
        if not cuda.is_available():
            return None
        return Accelerators("cuda", cuda.device_count(), str(cuda.get_device_name(0)))

    def device_of(self, tensor: Any) -> str:
        return "cpu" if tensor.device.type == "cpu" else str(tensor.device)

    def make_exact(self) -> None:
        """Turn TF32 off and choose deterministic kernels."""
        backends = self.native.backends
        backends.cudnn.deterministic, backends.cudnn.benchmark = True, False
        backends.cudnn.allow_tf32 = False
        if hasattr(self.native, "use_deterministic_algorithms"):
            backends.cuda.matmul.allow_tf32 = False
            self.native.use_deterministic_algorithms(True, warn_only=True)

    def reset(self, seed: int) -> None:
        """Undo what an earlier check may have left behind."""
        # Seeding every kind of device takes milliseconds.
        on_cpu = getattr(self.native, "default_generator", None) if self.device == "cpu" else None
        (on_cpu or self.native).manual_seed(seed)
        self.native.set_grad_enabled(True)
        if hasattr(self.native, "set_default_dtype"):
            self.native.set_default_dtype(self.native.float32)

    def fingerprint(self) -> bytes:
        """Bytes that repeat when the default generator returns to an earlier state."""
        return bytes(self.array(self.native.rand([4], dtype=self.native.float32)).tobytes())

    def rank(self) -> int | None:
        distributed = self.native.distributed
        ready = distributed.is_available() and distributed.is_initialized()
        return int(distributed.get_rank()) if ready else None

    def dtype(self, tensor: Any) -> str:
        return str(tensor.dtype).rpartition(".")[2].lower()

    def is_dtype(self, value: Any) -> bool:
        return isinstance(value, type(self.native.float32))

    def is_sparse(self, tensor: Any) -> bool:
        return "sparse" in str(getattr(tensor, "layout", ""))

    def is_float(self, tensor: Any) -> bool:
        return bool(re.match("b?float|complex", self.dtype(tensor)))

    def needs_gradient(self, tensor: Any) -> bool:
        return bool(tensor.requires_grad)

    def require_gradient(self, tensor: Any) -> None:
        tensor.requires_grad = True

    def has_values(self, tensor: Any) -> bool:
        return not type(tensor).__name__.startswith("Uninitialized")

    def array(self, tensor: Any) -> np.ndarray:
        tensor = tensor.detach()
        if self.is_sparse(tensor):
            tensor = tensor.to_dense()
        if getattr(tensor, "is_nested", False):
            tensor = self.native.nested.to_padded_tensor(tensor, 0.0)
        if self.dtype(tensor) in _NOT_IN_NUMPY:
            tensor = tensor.float()
        if hasattr(tensor, "resolve_conj"):
            tensor = tensor.resolve_conj().resolve_neg()
        return tensor.cpu().clone().numpy()  # memory that NumPy has seen can no longer be resized

    def value(self, tensor: Any) -> TensorValue:
        return TensorValue(
            self.array(tensor), self.dtype(tensor), self.is_sparse(tensor), self.locate(tensor)
        )

    def values(self, tensors: dict[str, Any]) -> dict[str, TensorValue]:
        return {name: self.value(tensor) for name, tensor in tensors.items()}

    def tensor(self, value: TensorValue) -> Any:
        return self.native.tensor(value.array, dtype=getattr(self.native, value.dtype), device=self.device)

    def like(self, model: Any, array: np.ndarray) -> Any:
        """Make a tensor of these values, with the dtype and device of `model`."""
        return self.native.tensor(np.array(array), dtype=model.dtype, device=model.device)

    def write(self, tensor: Any, array: np.ndarray) -> None:
        if array.size:
            with self.native.no_grad():
                tensor.data.copy_(self.like(tensor, array))

    def gradient(self, tensor: Any) -> Any:
        return tensor.grad

    def clear_gradient(self, tensor: Any) -> None:
        tensor.grad = None

    def backward(self, loss: Any) -> None:
        loss.backward()

    def weighted_sum(self, tensor: Any, weights: np.ndarray) -> Any:
        if self.dtype(tensor).startswith("complex"):
            tensor = self.native.real(tensor) + 2 * self.native.imag(tensor)
        return self.native.sum(tensor.float() * self.like(tensor.float(), weights))

    def move(self, module: Any) -> None:
        if self.device != "cpu":
            module.to(self.device)

    def children(self, module: Any) -> dict[str, Any]:
        return dict(module._modules)

    def is_from_support(self, module: Any) -> bool:
        return any(is_support(base.__module__) for base in type(module).__mro__)


class OneFlow(Framework):
    name = "oneflow"

    def make_exact(self) -> None:
        """OneFlow has no switch in Python; the tool sets the CUDA libraries' variables for every side."""

    def reset(self, seed: int) -> None:
        self.native.manual_seed(seed)

    def rank(self) -> int | None:
        return int(self.native.env.get_rank()) if self.native.env.get_world_size() > 1 else None

    def is_sparse(self, tensor: Any) -> bool:
        return not isinstance(tensor, self.native.Tensor)

    def array(self, tensor: Any) -> np.ndarray:
        tensor = (tensor.to_dense() if self.is_sparse(tensor) else tensor).detach()
        return np.array((tensor.float() if self.dtype(tensor) in _NOT_IN_NUMPY else tensor).numpy())

    def values(self, tensors: dict[str, Any]) -> dict[str, TensorValue]:
        """Read several tensors.

        Each read waits for OneFlow's scheduler thread, so small tensors are joined and read at once.
        """
        flow, read = self.native, {}
        small = {name: tensor for name, tensor in tensors.items() if self._joins(tensor)}
        if len(small) > 2:
            joined = self.array(flow.cat([flow.reshape(each.detach(), [-1]) for each in small.values()]))
            pieces = np.split(joined, np.cumsum([each.numel() for each in small.values()]))
            for (name, each), piece in zip(small.items(), pieces):
                read[name] = TensorValue(piece.reshape(tuple(each.shape)), "float32")
        return {name: read.get(name) or self.value(tensor) for name, tensor in tensors.items()}

    def _joins(self, tensor: Any) -> bool:
        if self.is_sparse(tensor) or tensor.dtype != self.native.float32 or not 0 < tensor.numel() < 100_000:
            return False
        return tensor.is_contiguous() and not tensor.storage_offset() and self.device == "cpu"


class Paddle(Framework):
    name = "paddle"

    @functools.cached_property
    def _kind(self) -> str:
        built_in = "xpu" if self.native.is_compiled_with_xpu() else "gpu"
        return next(iter(self.native.device.get_all_custom_device_type() or ()), built_in)

    @property
    def place(self) -> str:
        return self.device.replace("cuda", self._kind)

    def accelerators(self) -> Accelerators | None:
        device = self.native.device
        if not device.device_count():
            return None
        if self._kind == "gpu":
            return Accelerators("cuda", device.device_count(), str(device.cuda.get_device_name(0)))
        return Accelerators(self._kind, device.device_count())

    def device_of(self, tensor: Any) -> str:
        index = re.search(r":(\d+)\)", str(tensor.place))
        return f"cuda:{index[1]}" if index else "cpu"

    def make_exact(self) -> None:
        if self._kind == "gpu":
            self.native.set_flags({"FLAGS_cudnn_deterministic": True, "FLAGS_embedding_deterministic": 1})

    def reset(self, seed: int) -> None:
        self.native.seed(seed)
        self.native.set_grad_enabled(True)
        self.native.set_default_dtype("float32")

    def rank(self) -> int | None:
        distributed = self.native.distributed
        return int(distributed.get_rank()) if distributed.is_initialized() else None

    def is_sparse(self, tensor: Any) -> bool:
        return not isinstance(tensor, self.native.Tensor) or not tensor.is_dense()

    def needs_gradient(self, tensor: Any) -> bool:
        return not tensor.stop_gradient and self.is_float(tensor)

    def require_gradient(self, tensor: Any) -> None:
        tensor.stop_gradient = False

    def has_values(self, tensor: Any) -> bool:
        return super().has_values(tensor) and (tensor._is_initialized() or 0 in tensor.shape)

    def array(self, tensor: Any) -> np.ndarray:
        if isinstance(tensor, self.Tensor) and tensor.is_selected_rows():  # a sparse embedding's gradient
            rows, values = tensor.rows(), tensor.numpy()
            dense = np.zeros((tensor.value().get_selected_rows().height(), *values.shape[1:]), values.dtype)
            np.add.at(dense, rows, values)
            return dense
        if self.is_sparse(tensor):
            tensor = tensor.to_dense()
        if self.dtype(tensor) in _NOT_IN_NUMPY:
            tensor = tensor.detach().astype("float32")
        return np.array(tensor.numpy())

    def tensor(self, value: TensorValue) -> Any:
        made = self.native.to_tensor(value.array, place=self.place)
        return made.astype(value.dtype) if value.dtype in _NOT_IN_NUMPY else made

    def like(self, model: Any, array: np.ndarray) -> Any:
        dtype = self.dtype(model)
        if dtype in _NOT_IN_NUMPY:
            return self.native.to_tensor(np.array(array, "float32"), place=model.place).astype(dtype)
        return self.native.to_tensor(np.array(array, dtype), place=model.place)

    def write(self, tensor: Any, array: np.ndarray) -> None:
        if array.size:
            with self.native.no_grad():
                if 0 < array.ndim < 7:
                    tensor.detach()[...] = self.like(tensor, array)
                else:  # subscript assignment has no kernel for these ranks
                    tensor.set_value(self.like(tensor, array))

    def backward(self, loss: Any) -> None:
        """Fail as a migrated `backward()` does; the support module of a library may have none."""
        try:
            with self.native.set_grad_enabled(self.native.is_grad_enabled()):  # an error leaves them off
                loss.backward()
        except SystemError as error:
            if "TensorWrappers" not in str(error):
                raise
            reason = "Paddle cannot go backward twice through a tensor that is kept between calls; detach it"
            raise NotImplementedError(f"TODO(migrate): M102 {reason}") from None

    def weighted_sum(self, tensor: Any, weights: np.ndarray) -> Any:
        if self.dtype(tensor).startswith("complex"):
            tensor = self.native.real(tensor) + 2 * self.native.imag(tensor)
        tensor = tensor if self.dtype(tensor) == "float32" else tensor.astype("float32")
        return self.native.sum(tensor * self.like(tensor, weights))

    def move(self, module: Any) -> None:
        if self.device != "cpu":
            module.to(device=self.native.device.device_to_place(self.place))

    def children(self, module: Any) -> dict[str, Any]:
        return dict(module._modules if self.is_from_support(module) else module._sub_layers)


def load_framework(name: str, device: str) -> Framework:
    return {"torch": Framework, "paddle": Paddle, "oneflow": OneFlow}[name](device)
