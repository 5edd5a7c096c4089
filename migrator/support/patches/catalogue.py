"""Every patch that no rule names, with the condition under which a port gets it."""

from __future__ import annotations

from ..backend import ON_PADDLE
from ..backend.common.features import SECOND_DERIVATIVES
from .oneflow_members import patch_devices, patch_tensor_objects
from .oneflow_process import hide_engine_variables, survive_forks
from .oneflow_second_derivatives import allow_oneflow_second_derivatives
from .operators import patch_operators
from .paddle_members import patch_contiguous, patch_parameter_text, trace_support_code_as_it_is
from .paddle_process import adopt_launcher
from .paddle_second_derivatives import allow_paddle_second_derivatives
from .protocols import patch_protocols
from .subscripts import patch_subscripts
from .views import track_views


def install_patches() -> None:
    """Change the target where no rewrite of a site can give PyTorch's behaviour."""
    track_views()
    patch_operators()
    patch_protocols()
    patch_subscripts()
    if ON_PADDLE:
        trace_support_code_as_it_is()
        patch_contiguous()
        patch_parameter_text()
        adopt_launcher()
        if SECOND_DERIVATIVES:
            allow_paddle_second_derivatives()
    else:
        patch_devices()
        patch_tensor_objects()
        hide_engine_variables()
        survive_forks()
        if SECOND_DERIVATIVES:
            allow_oneflow_second_derivatives()
