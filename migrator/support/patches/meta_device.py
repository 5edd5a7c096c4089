"""Letting the target's own creation functions make meta tensors."""

from __future__ import annotations

import functools
from typing import Any

from ..backend import ON_ONEFLOW, native
from ..backend.common.callers import called_from_migrated_code
from ..backend.common.meta import (
    CREATORS,
    TAKE_SIZES,
    TAKE_TENSORS,
    OnMeta,
    default_stack,
    is_meta_default,
    meta_like,
    meta_tensor,
)
from ..backend.common.registry import original, process_wide
from ..core.devices import meta_device
from ..core.scalars import as_sizes


def _creating_meta(name: str, create: Any) -> Any:
    @functools.wraps(create)
    def call(*args: Any, **kwargs: Any) -> Any:
        where = kwargs.get("device")
        if where is None:
            if not (is_meta_default() and called_from_migrated_code()):
                return create(*args, **kwargs)
        elif getattr(where, "type", where) != "meta":
            return create(*args, **kwargs)
        kwargs.pop("device", None)
        if name not in TAKE_SIZES or not args:
            made = create(*args, **kwargs)
            return meta_like(made, made.requires_grad)
        count = 1 if name == "full" or isinstance(args[0], (list, tuple)) else len(args)
        element = create([1], *args[count:], **kwargs)
        return meta_tensor(as_sizes(args[:count]), element.dtype, element.requires_grad)

    return call


def _creating_meta_like(create: Any) -> Any:
    @functools.wraps(create)
    def call(*args: Any, **kwargs: Any) -> Any:
        where, is_from_meta = kwargs.get("device"), bool(args) and isinstance(args[0], OnMeta)
        is_to_meta = is_from_meta if where is None else getattr(where, "type", where) == "meta"
        if not (args and (is_from_meta or is_to_meta)):
            return create(*args, **kwargs)
        like = original(native, "zeros")([1] if is_to_meta else list(args[0].shape), dtype=args[0].dtype)
        if not is_to_meta:
            return create(like, *args[1:], **kwargs)
        kwargs.pop("device", None)
        element = create(like, *args[1:], **kwargs)
        return meta_tensor(args[0].shape, element.dtype, element.requires_grad)

    return call


def patch_meta_device() -> None:
    """`device="meta"` and `with torch.device("meta")` reach calls that keep the target's spelling."""
    if process_wide("_migrate_devices").setdefault("meta", patch_meta_device) is not patch_meta_device:
        return
    meta_device()
    for name in CREATORS:
        # `paddle.tensor` is also the package that Paddle's own code reads.
        if original(native, name) is not None and (ON_ONEFLOW or name != "tensor"):
            create = getattr(native, name)
            setattr(
                native,
                name,
                _creating_meta_like(create) if name in TAKE_TENSORS else _creating_meta(name, create),
            )
    if ON_ONEFLOW:  # Its devices are no context managers.

        def enter(device: Any) -> Any:
            default_stack().append(device.type == "meta")
            return device

        native.device.__enter__ = enter
        native.device.__exit__ = lambda device, *error: default_stack().pop() and None
