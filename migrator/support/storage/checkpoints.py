"""`torch.load`."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, Callable

from ..backend import (
    ON_ONEFLOW,
    Size,
    Tensor,
    cast,
    copy_of_array,
    kernel_as_strided,
    native,
    native_layer_state,
)
from ..backend.common.features import reaches, uses
from ..backend.common.grad_modes import no_grad
from ..backend.common.registry import optional
from ..core.conversion import to
from ..core.devices import cuda_is_available, device
from ..core.dtypes import as_dtype
from ..core.memory import attribute_table
from ..core.switches import TorchVersion
from ..nn.modules.parameter import Parameter
from ..operators.operands import named_result
from ..sparse.functions import sparse_coo_tensor
from ..unsafe.errors import refuse
from .checkpoint_names import SUPPORT_IN_FILES, is_support_path, name_in_files, support_definition
from .checkpoint_pickles import RefusedPickle
from .checkpoint_reader import CheckpointReader
from .checkpoint_storage import STORED_DTYPES, StoredBytes, StoredTensor, row_major_strides, stored_item_size
from .native_files import native_file_reader


@contextlib.contextmanager
def opened(f: Any, mode: str) -> Iterator[BinaryIO]:
    """A path is opened and closed again; an open file is left open."""
    with open(f, mode) if isinstance(f, (str, os.PathLike)) else contextlib.nullcontext(f) as file:
        yield file  # type: ignore[misc]


def tensor_from_file(stored: StoredTensor) -> Tensor:
    dtype, values = as_dtype(stored.dtype), stored.values()
    if ON_ONEFLOW and values.nbytes >= 2**20:  # A copy takes twice the room, and nothing else has the array.
        return cast(native.from_numpy(values), dtype)
    return cast(copy_of_array(values), dtype)


def _rebuild_sparse(layout: str, parts: Any) -> Any:
    if layout != "torch.sparse_coo":
        refuse(f"a tensor with the layout {layout} cannot be loaded; save it with .to_sparse_coo()")
    result = optional(sparse_coo_tensor, uses("loaded data", "unseen callers") or reaches("sparse/"))(
        *parts[:3]
    )
    return result.coalesce() if len(parts) > 3 and parts[3] else result


class _SafeGlobals:
    by_name: dict[str, Any] = {}


def add_safe_globals(safe_globals: list[Any]) -> None:
    """Adds to the allow-list of `load`, which the target's loader does not have."""
    for entry in safe_globals:
        value, name = entry if isinstance(entry, tuple) else (entry, name_in_files(entry))
        _SafeGlobals.by_name[name] = value


def get_safe_globals() -> list[Any]:
    """What was added to the allow-list of `load`, which the target's loader does not have."""
    return list(_SafeGlobals.by_name.values())


def clear_safe_globals() -> None:
    """Resets the allow-list of `load`, which the target's loader does not have."""
    _SafeGlobals.by_name = {}


@contextlib.contextmanager
def safe_globals(safe_globals: list[Any]) -> Iterator[None]:
    """Widens the allow-list of `load` for a while, which the target's loader does not have."""
    before = dict(_SafeGlobals.by_name)
    add_safe_globals(safe_globals)
    try:
        yield
    finally:
        _SafeGlobals.by_name = before


def _parts_of_layers() -> dict[str, Any]:
    """The plain records that the target puts into every layer. Code that allows a layer cannot name them."""
    parts = map(type, native_layer_state("Module").values()) if _SafeGlobals.by_name else ()
    return {name_in_files(part): part for part in parts if part.__module__.startswith(native.__name__)}


_RESULT_FIELDS = {
    "aminmax": "min max",
    "eig": "eigenvalues eigenvectors",
    "eigh": "eigenvalues eigenvectors",
    "frexp": "mantissa exponent",
    "histogram": "hist bin_edges",
    "qr": "Q R",
    "slogdet": "sign logabsdet",
}


class _TensorLoader(CheckpointReader):
    """Turns what a checkpoint holds into the target's tensors and the support module's classes."""

    def __init__(
        self, file: BinaryIO, name: str, map_location: Any, trusted: bool, pickle_module: Any, **options: Any
    ) -> None:
        super().__init__(file, name, **options)
        self.map_location, self.trusted, self.pickle_module = map_location, trusted, pickle_module
        self.loaded: dict[StoredBytes, Tensor] = {}

    def tensor(self, stored: StoredTensor, requires_grad: bool = False) -> Tensor:
        storage, count = stored.storage, stored.storage.size // stored_item_size(stored.dtype)
        is_whole = stored.extent == count and stored.strides == row_major_strides(stored.shape)
        if not stored.extent:
            result = self.placed(tensor_from_file(stored), storage.device)
        else:
            if storage not in self.loaded:  # tied weights and views share their memory again
                whole = stored if is_whole else StoredTensor(storage, stored.dtype, 0, (count,), (1,))
                self.loaded[storage] = self.placed(tensor_from_file(whole), storage.device)
            result = self.loaded[storage].detach()
            if not (is_whole and tuple(result.shape) == stored.shape):
                with no_grad():
                    result = kernel_as_strided(result, stored.shape, stored.strides, stored.offset)
        result.requires_grad = requires_grad
        return result

    def placed(self, tensor: Tensor, saved_on: str) -> Tensor:
        where = self.map_location
        if isinstance(where, dict):
            where = where.get(saved_on)
        elif callable(where):
            # It is given the tensor in place of a storage: both answer to `.cuda()` and `.to()`.
            if (moved := where(tensor, saved_on)) is not None:
                return moved
            where = None
        if where is None:
            where = saved_on if saved_on.startswith(("cuda", "xpu", "npu")) and cuda_is_available() else "cpu"
        return to(tensor, device=where)

    def parameter(self, data: Any, requires_grad: bool, attributes: Any = None) -> Any:
        result = Parameter(data, requires_grad)
        result.__dict__.update(attributes or {})
        return result

    def with_attributes(self, tensor: Any, attributes: Any) -> Any:
        if isinstance(attributes, dict) and type(tensor) is Tensor:
            attribute_table(tensor).update(attributes)
        return tensor

    def may_fill(self, target: Any) -> bool:
        allowed = (*_SafeGlobals.by_name.values(), *_parts_of_layers().values())
        return self.trusted or super().may_fill(target) or type(target) in allowed

    def resolve(self, module: str, name: str, importing: Callable[[str, str], Any]) -> Any:
        if self.trusted and not module.startswith("torch"):
            return self.other_global(module, name, importing)
        return super().resolve(module, name, importing)

    def other_global(self, module: str, name: str, importing: Callable[[str, str], Any]) -> Any:
        is_ours = is_support_path(module)
        dotted = f"{SUPPORT_IN_FILES if is_ours else module}.{name}"
        if module == "torch.return_types":
            fields = _RESULT_FIELDS.get(name.removeprefix("linalg_"), "values indices").split()
            return lambda parts, *extra: (
                named_result(name, *fields)(*parts) if len(parts) == len(fields) else parts
            )
        if module == "torch" and name in STORED_DTYPES:
            return as_dtype(name)
        known = {
            "torch.Size": Size,
            "torch.device": device,
            "torch.serialization._get_layout": lambda layout: layout,
            "torch._utils._rebuild_sparse_tensor": _rebuild_sparse,
            "torch.torch_version.TorchVersion": TorchVersion if uses("__version__") else str,
            f"{SUPPORT_IN_FILES}.TorchVersion": TorchVersion if uses("__version__") else str,
            f"{SUPPORT_IN_FILES}._rebuild_named_result": lambda kind, fields, parts: named_result(
                kind, *fields
            )(*parts),
            **_parts_of_layers(),
            **_SafeGlobals.by_name,
        }
        if dotted in known:
            return known[dotted]
        is_layer = module.startswith(("torch.nn", "torch.optim", "torch._C._nn"))
        if is_layer and f"{SUPPORT_IN_FILES}.{name}" in known:
            return known[f"{SUPPORT_IN_FILES}.{name}"]
        if not self.trusted:
            raise RefusedPickle(
                f"{self.name} holds a {dotted}, and reading that could run code. If you trust the file, pass "
                "weights_only=False, or allow the class with add_safe_globals()."
            )
        if (is_ours or is_layer) and (found := support_definition(name)):
            return found
        if module.partition(".")[0] in ("torch", "torchvision", SUPPORT_IN_FILES):
            refuse(f"{self.name} holds a {dotted}, which this code lacks; save a state_dict() instead")
        if hasattr(self.pickle_module, "Unpickler"):
            return self.pickle_module.Unpickler(io.BytesIO()).find_class(module, name)
        return importing(module, name)

    def read_other_format(self) -> Any:
        start = self.file.tell()
        if (result := native_file_reader(self)) is not None:
            return result
        self.file.seek(start)
        return super().read_other_format()


def _is_set(variable: str) -> bool:
    return os.getenv(variable, "0") in ("1", "y", "yes", "true")


def load(
    f: Any,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Reads PyTorch's formats and the target's own, and runs no code from the file unless told to."""
    if weights_only and pickle_module is not None:
        raise RuntimeError("Can not safely load weights when explicit pickle_module is specified")
    if _is_set("TORCH_FORCE_WEIGHTS_ONLY_LOAD"):
        if _is_set("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"):
            raise RuntimeError("Only one of the TORCH_FORCE_*_LOAD variables should be set, but both were")
        weights_only = True
    elif weights_only is None:
        weights_only = pickle_module is None and not _is_set("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
    trusted = not weights_only
    name = os.fspath(f) if isinstance(f, (str, os.PathLike)) else str(getattr(f, "name", "The buffer"))
    # OneFlow's own format is a folder.
    with opened(os.path.join(name, "pickled_data") if os.path.isdir(name) else f, "rb") as file:
        return _TensorLoader(file, name, map_location, trusted, pickle_module, **pickle_load_args).read()
