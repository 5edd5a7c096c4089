"""One record for each target. Other code reads these, and never spells a target's name."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Launcher:
    """How a target's `distributed.launch` spells what `torchrun` is told."""

    options: Mapping[str, str]  # by PyTorch's name
    address: str  # the options that name the first node, with `{host}` and `{port}`
    has_rendezvous: bool  # nodes can find their own ranks
    needs_ip_address: bool  # the first node knows itself by its address, and not by its name
    uses_every_gpu: bool  # without --nproc_per_node, where torchrun starts one process


@dataclass(frozen=True)
class Target:
    name: str  # the value of --target, and the name of the package
    title: str
    alias: str  # what its users import it as
    requirements: tuple[str, ...]  # what a port needs, the framework first
    gpu_test: str  # an expression that is true where the framework sees a GPU
    environment_extras: tuple[str, ...] = ()  # what `migrate env` installs besides
    gpu_distribution: str | None = None  # where the GPU build has a name of its own
    gpu_index: str | None = None  # where it is not on PyPI
    only_platform: str | None = None
    newest_python: tuple[int, int] | None = None
    newest_numpy: tuple[int, int] | None = None
    home_folders: tuple[str, ...] = ()  # what importing it creates below the home folder
    launcher: Launcher | None = None
    reshapes_in_graph: bool = True  # `x.unsqueeze_(0)` works on a result that needs a gradient
    configures_logging: bool = False  # importing it gives the root logger a handler

    @property
    def support_module(self) -> str:
        return f"{self.name}_compat"

    def support_folder(self, path: str) -> str | None:
        """The folder from which a support file is imported, or `None` for another file."""
        found = re.fullmatch(rf"(?:(.*)/)?{self.support_module}(\.py|/\w+\.py)", path)
        return found and (found[1] or "")

    def is_support_file(self, path: str) -> bool:
        return self.support_folder(path) is not None

    @property
    def lacks_our_syntax(self) -> bool:
        """Say whether this interpreter may parse what the target's newest Python does not."""
        return self.newest_python is not None and self.newest_python < sys.version_info[:2]

    @property
    def support_distribution(self) -> str:
        return f"migrate-{self.name}-compat"

    @property
    def gpu_requirement(self) -> str:
        return re.sub(r"^[\w-]+", self.gpu_distribution or r"\g<0>", self.requirements[0])

    @property
    def import_statement(self) -> str:
        return f"import {self.name}" + (f" as {self.alias}" if self.alias != self.name else "")


PADDLE = Target(
    name="paddle",
    title="Paddle",
    alias="paddle",
    # 3.3.0 lacks what `nn.Linear` needs, and the code that reads C++ memory is safe only where it was tested.
    requirements=("paddlepaddle==3.3.1",),
    gpu_test="paddle.device.is_compiled_with_cuda() and paddle.device.cuda.device_count()",
    environment_extras=("setuptools",),
    gpu_distribution="paddlepaddle-gpu",
    gpu_index="https://www.paddlepaddle.org.cn/packages/stable/cu126/",  # PyPI's GPU build ends at 2.6
    home_folders=(".cache/paddle/dataset",),
    newest_python=(3, 13),
    launcher=Launcher(
        options={
            "nproc_per_node": "nproc_per_node",
            "nnodes": "nnodes",
            "node_rank": "rank",
            "log_dir": "log_dir",
            "max_restarts": "max_restart",
            "rdzv_id": "job_id",
        },
        address="--master={host}:{port}",
        has_rendezvous=True,
        needs_ip_address=True,
        uses_every_gpu=True,
    ),
    configures_logging=True,
)
ONEFLOW = Target(
    name="oneflow",
    title="OneFlow",
    alias="flow",
    # OneFlow does not import without the last three, even on a CPU, and does not declare them.
    requirements=(
        "oneflow==0.9.0",
        "numpy<2",
        "nvidia-cudnn-cu11==8.5.0.96",
        "nvidia-cublas-cu11==11.10.3.66",
    ),
    gpu_test="oneflow.cuda.is_available()",
    environment_extras=("flowvision==0.2.1",),
    only_platform="Linux on x86_64",
    newest_python=(3, 10),
    newest_numpy=(1, 26),
    launcher=Launcher(
        options={
            **{name: name for name in ("nproc_per_node", "nnodes", "node_rank", "module", "m", "no_python")},
            "master_addr": "master_addr",
            "master_port": "master_port",
            "log_dir": "logdir",
        },
        address="--master_addr={host} --master_port={port}",
        has_rendezvous=False,
        needs_ip_address=False,
        uses_every_gpu=False,
    ),
    reshapes_in_graph=False,
)
# `--target torch` only modernises old code. It is also the reference side of `verify`.
TORCH = Target(
    name="torch",
    title="current PyTorch",
    alias="torch",
    requirements=("torch>=2.1",),
    gpu_test="torch.cuda.is_available()",
    environment_extras=("torchvision", "numpy"),
)

TARGETS = {target.name: target for target in (PADDLE, ONEFLOW, TORCH)}
FRAMEWORKS = tuple(name for name in TARGETS if name != TORCH.name)  # the names of those that rules spell
NATIVE_PREFIXES = tuple(f"{TARGETS[name].alias}." for name in FRAMEWORKS)


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
