"""The target, behind the interface that `interface.pyi` declares. Nothing here imports a layer above."""

# ruff: noqa: F403
from typing import TYPE_CHECKING

from .framework import *
from .framework import ON_PADDLE

if TYPE_CHECKING:
    from .interface import *
elif ON_PADDLE:
    from .paddle.accelerator_kernels import *
    from .paddle.arithmetic import *
    from .paddle.autocast import *
    from .paddle.backward import *
    from .paddle.bridge import *
    from .paddle.functional_kernels import *
    from .paddle.functional_norm_kernels import *
    from .paddle.functional_spatial_kernels import *
    from .paddle.generators import *
    from .paddle.gradients import *
    from .paddle.graph_nodes import *
    from .paddle.hardware import *
    from .paddle.host_values import *
    from .paddle.kernels import *
    from .paddle.layer import *
    from .paddle.layer_classes import *
    from .paddle.linalg_kernels import *
    from .paddle.members import *
    from .paddle.optimizer_kernels import *
    from .paddle.places import *
    from .paddle.primitives import *
    from .paddle.processes import *
    from .paddle.recurrence import *
else:
    from .oneflow.accelerator_kernels import *
    from .oneflow.arithmetic import *
    from .oneflow.autocast import *
    from .oneflow.backward import *
    from .oneflow.functional_kernels import *
    from .oneflow.functional_spatial_kernels import *
    from .oneflow.generators import *
    from .oneflow.graph import *
    from .oneflow.graph_nodes import *
    from .oneflow.hardware import *
    from .oneflow.host_values import *
    from .oneflow.kernels import *
    from .oneflow.layer import *
    from .oneflow.layer_classes import *
    from .oneflow.linalg_kernels import *
    from .oneflow.members import *
    from .oneflow.optimizer_kernels import *
    from .oneflow.places import *
    from .oneflow.primitives import *
    from .oneflow.processes import *
    from .oneflow.recurrence import *
