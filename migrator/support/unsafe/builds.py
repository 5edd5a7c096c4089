"""The builds on which reading the memory of objects and their reference counts was tested."""

from __future__ import annotations

import sys
import sysconfig

from .errors import refuse

_TESTED_RELEASES = {"paddle": ("3.3.1",), "oneflow": ("0.9.0",)}
# Python 3.14 and builds without the GIL leave references uncounted.
COUNTS_ARE_EXACT = (
    sys.implementation.name == "cpython"
    and sys.version_info < (3, 14)
    and not sysconfig.get_config_var("Py_GIL_DISABLED")
)


def is_tested_build(target: str) -> bool:
    release = sys.modules[target].__version__.partition("+")[0]
    return COUNTS_ARE_EXACT and release in _TESTED_RELEASES[target]


def require_tested_build(target: str, purpose: str) -> None:
    """On another build the same addresses could hold anything."""
    if not is_tested_build(target):
        wanted = " or ".join(_TESTED_RELEASES[target])
        refuse(f"this build of {target} cannot {purpose}; use {target} {wanted} on Python 3.13 or older")
