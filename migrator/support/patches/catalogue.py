"""Every patch that no rule names, with the condition under which a port gets it."""

from __future__ import annotations

from ..backend import ON_PADDLE, default_to_host
from ..backend.common.features import (
    COMPUTES,
    LATE_OPERATORS,
    READS_ENVIRONMENT,
    SECOND_DERIVATIVES,
    WRITES_IN_PLACE,
    reaches,
    uses,
)
from .oneflow_members import patch_devices, patch_tensor_objects
from .oneflow_process import hide_engine_variables, survive_forks
from .oneflow_second_derivatives import allow_oneflow_second_derivatives
from .operators import patch_operators
from .paddle_members import patch_contiguous, trace_support_code_as_it_is
from .paddle_process import adopt_launcher
from .paddle_second_derivatives import allow_paddle_second_derivatives
from .protocols import (
    patch_conversions,
    patch_copying,
    patch_dtype_facts,
    patch_membership,
    patch_numpy_hooks,
)
from .subscripts import patch_reading_subscripts, patch_writing_subscripts
from .text import patch_text
from .views import track_views


def install_patches() -> None:
    """Change the target where no rewrite of a site can give PyTorch's behaviour."""
    if ON_PADDLE:
        default_to_host()
    if WRITES_IN_PLACE or LATE_OPERATORS:
        track_views()
    if uses("an operator") or COMPUTES or LATE_OPERATORS:
        patch_operators()
    if uses("[]") or WRITES_IN_PLACE or LATE_OPERATORS or SECOND_DERIVATIVES:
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
    if ON_PADDLE:
        if uses("def", "lambda") or COMPUTES:
            trace_support_code_as_it_is()
        if uses("contiguous"):
            patch_contiguous()
        if READS_ENVIRONMENT:
            adopt_launcher()
        if SECOND_DERIVATIVES:
            allow_paddle_second_derivatives()
    else:
        if uses("device") or reaches("device"):
            patch_devices()
        if uses("an attribute", "setattr") or COMPUTES or LATE_OPERATORS or reaches("Attributes"):
            patch_tensor_objects()
        if READS_ENVIRONMENT:
            hide_engine_variables()
        if uses("an array", "multiprocessing", "concurrent", "fork") or reaches("data/", "distributed/"):
            survive_forks()
        if SECOND_DERIVATIVES:
            allow_oneflow_second_derivatives()
