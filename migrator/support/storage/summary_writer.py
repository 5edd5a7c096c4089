"""TensorBoard logs, through tensorboardX."""

from __future__ import annotations

import warnings
from typing import Any

from ..backend import TENSOR_TYPES, to_numpy


def _loggable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _loggable(item) for key, item in value.items()}
    return to_numpy(value) if isinstance(value, TENSOR_TYPES) else value


class SummaryWriter:
    """PyTorch's writer on tensorboardX, which has other argument names and needs arrays."""

    def __init__(
        self,
        log_dir: Any = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        import tensorboardX

        tensorboardX.summary._clean_tag = str  # it would replace spaces and brackets, which PyTorch keeps
        folder = str(log_dir) if log_dir else None
        self._writer = tensorboardX.SummaryWriter(
            folder, comment, purge_step, max_queue, flush_secs, filename_suffix
        )
        self.log_dir = log_dir or self._writer.logdir

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("add_"):
            raise AttributeError(f"SummaryWriter has no attribute {name!r}")
        method = getattr(self._writer, name)
        return lambda *args, **kwargs: method(*map(_loggable, args), **_loggable(kwargs))

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Any = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        self._writer.add_scalar(tag, _loggable(scalar_value), _loggable(global_step), walltime)

    def add_hparams(
        self,
        hparam_dict: Any,
        metric_dict: Any,
        hparam_domain_discrete: Any = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        def plain(values: Any) -> Any:
            return {
                key: value.item() if isinstance(value, TENSOR_TYPES) else value
                for key, value in values.items()
            }

        self._writer.add_hparams(plain(hparam_dict), plain(metric_dict), run_name, global_step)

    def add_graph(self, *args: Any, **kwargs: Any) -> None:
        warnings.warn(
            "TODO(migrate): M102 add_graph needs PyTorch's tracer, so the log has no graph.", stacklevel=2
        )

    def get_logdir(self) -> Any:
        return self.log_dir

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def __enter__(self) -> SummaryWriter:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()
