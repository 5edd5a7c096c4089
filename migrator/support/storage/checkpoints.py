"""`torch.load`."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO, Callable

from ..backend import Size, Tensor, cast, copy_of_array
from ..backend.common.registry import SUPPORT_MODULE
from ..core.conversion import to
from ..core.devices import cuda_is_available, device
from ..core.dtypes import as_dtype
from ..nn.modules.parameter import Parameter
from ..sparse.functions import sparse_coo_tensor
from ..unsafe.errors import refuse
from .checkpoint_pickles import RefusedPickle
from .checkpoint_reader import CheckpointReader
from .checkpoint_storage import STORED_DTYPES, StoredTensor
from .native_files import native_file_reader


@contextlib.contextmanager
def opened(f: Any, mode: str) -> Iterator[BinaryIO]:
    """A path is opened and closed again; an open file is left open."""
    with open(f, mode) if isinstance(f, (str, os.PathLike)) else contextlib.nullcontext(f) as file:
        yield file  # type: ignore[misc]


def tensor_from_file(stored: StoredTensor) -> Tensor:
    dtype = as_dtype(stored.dtype)
    return cast(copy_of_array(stored.values()), dtype)


def _rebuild_sparse(layout: str, parts: Any) -> Any:
    if layout != "torch.sparse_coo":
        refuse(f"a tensor with the layout {layout} cannot be loaded; save it with .to_sparse_coo()")
    result = sparse_coo_tensor(*parts[:3])
    return result.coalesce() if len(parts) > 3 and parts[3] else result


class _SafeGlobals:
    by_name: dict[str, Any] = {}


def add_safe_globals(safe_globals: list[Any]) -> None:
    """Adds to the allow-list of `load`, which the target's loader does not have."""
    for entry in safe_globals:
        value, name = (
            entry if isinstance(entry, tuple) else (entry, f"{entry.__module__}.{entry.__qualname__}")
        )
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


class _TensorLoader(CheckpointReader):
    """Turns what a checkpoint holds into the target's tensors and the support module's classes."""

    def __init__(
        self, file: BinaryIO, name: str, map_location: Any, trusted: bool, pickle_module: Any, **options: Any
    ) -> None:
        super().__init__(file, name, **options)
        self.map_location, self.trusted, self.pickle_module = map_location, trusted, pickle_module
        self.loaded: dict[StoredTensor, Tensor] = {}

    def tensor(self, stored: StoredTensor, requires_grad: bool = False) -> Tensor:
        if stored not in self.loaded:  # tied weights are stored once, and share their memory again
            self.loaded[stored] = self.placed(tensor_from_file(stored), stored.storage.device)
        result = self.loaded[stored].detach()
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
        vars(result).update(attributes or {})
        return result

    def may_fill(self, target: Any) -> bool:
        return self.trusted or super().may_fill(target) or type(target) in _SafeGlobals.by_name.values()

    def resolve(self, module: str, name: str, importing: Callable[[str, str], Any]) -> Any:
        if self.trusted and not module.startswith("torch"):
            return self.other_global(module, name, importing)
        return super().resolve(module, name, importing)

    def other_global(self, module: str, name: str, importing: Callable[[str, str], Any]) -> Any:
        dotted = f"{module}.{name}"
        if module == "torch" and name in STORED_DTYPES:
            return as_dtype(name)
        known = {
            "torch.Size": Size,
            "torch.device": device,
            "torch.serialization._get_layout": lambda layout: layout,
            "torch._utils._rebuild_sparse_tensor": _rebuild_sparse,
            **_SafeGlobals.by_name,
        }
        if dotted in known:
            return known[dotted]
        if not self.trusted:
            raise RefusedPickle(
                f"{self.name} holds a {dotted}, and reading that could run code. If you trust the file, pass "
                "weights_only=False, or allow the class with add_safe_globals()."
            )
        if module.partition(".")[0] in ("torch", "torchvision"):
            if name not in vars(sys.modules[SUPPORT_MODULE]) or not module.startswith(
                ("torch.nn", "torch.optim", "torch._C._nn")
            ):
                refuse(f"{self.name} holds a {dotted}, which this code lacks; save a state_dict() instead")
            return getattr(sys.modules[SUPPORT_MODULE], name)
        if hasattr(self.pickle_module, "Unpickler"):
            return self.pickle_module.Unpickler(io.BytesIO()).find_class(module, name)
        return importing(module, name)

    def read_other_format(self) -> Any:
        start = self.file.tell()
        if (result := native_file_reader(self)) is not None:
            return result
        self.file.seek(start)
        return super().read_other_format()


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
    trusted = pickle_module is not None if weights_only is None else not weights_only
    name = os.fspath(f) if isinstance(f, (str, os.PathLike)) else str(getattr(f, "name", "The buffer"))
    # OneFlow's own format is a folder.
    with opened(os.path.join(name, "pickled_data") if os.path.isdir(name) else f, "rb") as file:
        return _TensorLoader(file, name, map_location, trusted, pickle_module, **pickle_load_args).read()
