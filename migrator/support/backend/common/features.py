"""Switches for optional behaviour. The bundler decides each for a port, and leaves out the other branch.

A switch is any constant of this file, `ON_PADDLE` or `ON_ONEFLOW`, or a call of `uses` or `reaches`. It is
tested by `if`, a conditional expression, `and`, `or`, `not` or `optional`. Two ports may run in one process
and hand each other tensors and layers, so a branch may be left out only if the code that needs it would then
raise, or brings the branch along in its own copy.
"""

from __future__ import annotations

from typing import Any

from ..framework import ON_ONEFLOW
from .registry import process_wide


def uses(*spellings: str) -> bool:
    """Say whether the migrated code has one of these spellings. The package as it stands serves any code.

    A `name`, an `.attribute` and a `keyword=` are looked for in the text of all files, and in strings too. An
    operator such as `@` or `+=`, `[]` and `[]=` count where they may meet a tensor. `rewrite/usage.py` has
    the others: `a write`, `a number`, `an array`, `an attribute` and `a text`.
    """
    return True


def reaches(*names: str) -> bool:
    """Say whether the port gets one of these definitions, or any of a `layer/`, for another reason."""
    return True


# Not empty while operators are recorded in forms whose gradients can be differentiated. A port that never
# asks for that has no such branch. In the others the run decides, so do not read it at import.
SECOND_DERIVATIVES: Any = process_wide("_migrate_modes").setdefault("second derivatives", [])
MAY_TAKE_SECOND_DERIVATIVES = reaches("second_derivatives")
ALWAYS_SECOND_DERIVATIVES = False  # for files that were migrated before they had to ask


# A library's callers, a call with `**` or a loaded model may have an option that the text does not name.
UNNAMED_OPTIONS = uses("unseen callers", "an unnamed option", "loaded data")
# Without this the port's classes derive from the target's own layer, and ask no more of ours than of that.
MODULE_API = uses("any member")

OUT_KEYWORD = uses("out=")
SHARED_KEYWORDS = OUT_KEYWORD or uses("axis=", "keepdims=", "x=", "a=", "x1=", "x2=")
CREATES_GRAPHS = uses("create_graph=") or MAY_TAKE_SECOND_DERIVATIVES
RETAINS_GRAPHS = (
    UNNAMED_OPTIONS or uses("retain_graph", "retain_variables", "create_graph") or MAY_TAKE_SECOND_DERIVATIVES
)
# A write to a tensor that is in the graph must reach the gradients of its views.
WRITES_IN_PLACE = (
    OUT_KEYWORD
    or uses("a write", "mark_dirty")
    or reaches("vision_erase")
    # Only where views are followed do these share memory as they do in PyTorch.
    or (uses("a write outside the graph") and uses("expand", "expand_as", "broadcast_to", "copy", "deepcopy"))
)
# The operators and layers compute with tensors as a program does, and so meet the same differences.
COMPUTES = reaches("operators/", "autograd/", "nn/functional/", "nn/modules/", "optim/", "data/", "storage/")


# OneFlow runs operators later than they are called, which shows if a tensor lies on an array's memory.
LATE_OPERATORS = ON_ONEFLOW and (reaches("share_array") or uses("a kept array"))


READS_ENVIRONMENT = uses("environ", "getenv") or reaches("distributed/")


# Code can ask for the gradient of a result, and so tell a view of a whole tensor from the tensor.
WATCHES_GRADIENTS = uses(".register_hook", ".retain_grad") or (uses("autograd") and uses("grad"))
FOLLOWS_VIEWS = WRITES_IN_PLACE or LATE_OPERATORS or WATCHES_GRADIENTS
# The word counts in a string, as in `device="meta"`.
META = uses("meta=")

# Without one of these words, a half tensor meets the target's error about a missing CPU kernel.
HALF_PRECISION = uses("half", "float16", "bfloat16", "HalfTensor", "BFloat16Tensor")


BACKWARD_HOOKS = uses(
    "register_backward_hook", "register_full_backward_hook", "register_full_backward_pre_hook"
) or reaches("register_module_full_backward_hook", "register_module_full_backward_pre_hook")
