"""Every patch that no rule names, with the condition under which a port gets it."""

from __future__ import annotations

from ..backend import ON_PADDLE, default_to_host
from ..backend.common.features import (
    ALWAYS_SECOND_DERIVATIVES,
    COMPUTES,
    FOLLOWS_VIEWS,
    HALF_PRECISION,
    LATE_OPERATORS,
    MAY_TAKE_SECOND_DERIVATIVES,
    META,
    READS_ENVIRONMENT,
    reaches,
    uses,
)
from .copying import patch_copying
from .freezing import patch_freezing
from .half_precision import widen_half_precision
from .layers import patch_layers
from .meta_device import patch_meta_device
from .oneflow_arrays import wait_for_arrays
from .oneflow_members import patch_detach, patch_devices, patch_tensor_objects
from .oneflow_process import hide_engine_variables, start_before_threads, survive_forks
from .operators import patch_operators
from .paddle_members import patch_contiguous, trace_support_code_as_it_is
from .paddle_process import adopt_launcher, restore_root_logger
from .protocols import patch_conversions, patch_dtype_facts, patch_membership, patch_numpy_hooks
from .second_derivatives import allow_second_derivatives
from .subscripts import patch_reading_subscripts, patch_writing_subscripts
from .text import patch_text
from .views import track_views


def install_patches() -> None:
    """Change the target where no rewrite of a site can give PyTorch's behaviour."""
    if HALF_PRECISION:
        widen_half_precision()
    if ON_PADDLE:
        default_to_host()
    if LATE_OPERATORS and uses("from_numpy", "as_tensor", "asarray", "a kept array"):
        wait_for_arrays()
    if FOLLOWS_VIEWS:
        track_views()
    if uses("an operator") or COMPUTES or LATE_OPERATORS:
        patch_operators()
    if uses("[]") or FOLLOWS_VIEWS or MAY_TAKE_SECOND_DERIVATIVES:
        patch_reading_subscripts()
    if uses("[]="):
        patch_writing_subscripts()
    if uses("a number"):
        patch_conversions()
    if uses("a member"):
        patch_membership()
    if uses("a text", "print", "str", "repr", "ascii", "format", "format_map"):
        patch_text()
    if uses("an array"):
        patch_numpy_hooks()
    if uses("copy", "deepcopy", "pickle"):
        patch_copying()
    if uses("is_floating_point", "is_complex", "is_signed", "itemsize"):
        patch_dtype_facts()
    if META:
        patch_meta_device()
    if ON_PADDLE:
        if uses("def", "lambda") or COMPUTES:
            trace_support_code_as_it_is()
        if uses("contiguous"):
            patch_contiguous()
        if READS_ENVIRONMENT:
            adopt_launcher()
        if uses("logging"):
            restore_root_logger()
    else:
        if uses("detach") or COMPUTES or reaches("detach", "tensor"):
            patch_detach()
        if uses("device") or reaches("device", "named_device", "Generator"):
            patch_devices()
        if uses("an attribute", "setattr") or COMPUTES or LATE_OPERATORS or reaches("Attributes", "notes_on"):
            patch_tensor_objects()
        if READS_ENVIRONMENT:
            hide_engine_variables()
        if uses("an array", "multiprocessing", "concurrent", "fork") or reaches("data/", "distributed/"):
            survive_forks()
        if uses("threading", "concurrent", "ThreadPool"):
            start_before_threads()
    if uses("a native layer"):
        patch_layers()
    if uses("a freeze"):
        patch_freezing()
    if ALWAYS_SECOND_DERIVATIVES:
        allow_second_derivatives()
