"""What a port without patches still puts right in its process. None of it changes a class of the target."""

from __future__ import annotations

from ..backend import ON_PADDLE
from ..backend.common.features import READS_ENVIRONMENT, reaches, uses
from .oneflow_process import hide_engine_variables, survive_forks
from .paddle_members import trace_support_code_as_it_is
from .paddle_process import adopt_launcher


def prepare_process() -> None:
    """Let the general definitions be traced, launched and forked."""
    if ON_PADDLE:
        trace_support_code_as_it_is()
        if READS_ENVIRONMENT:
            adopt_launcher()
    else:
        if READS_ENVIRONMENT:
            hide_engine_variables()
        if uses("multiprocessing", "concurrent", "fork") or reaches("data/", "distributed/"):
            survive_forks()
