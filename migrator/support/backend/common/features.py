"""Switches for optional behaviour. The bundler decides each for a port, and leaves out the other branch.

A switch is any constant of this file, `ON_PADDLE` or `ON_ONEFLOW`, or a call of `uses` or `reaches`. It is
tested by `if`, a conditional expression, `and`, `or` or `not`. Two ports may run in one process and hand each
other tensors and layers, so a branch may be left out only if the code that needs it would then raise, or
brings the branch along in its own copy.
"""

from __future__ import annotations


def uses(*spellings: str) -> bool:
    """Say whether the migrated code has one of these spellings. The package as it stands serves any code.

    They are `name`, `.attribute`, `keyword=`, an operator such as `@` or `+=`, `[]` and `[]=`. A string that
    holds a name counts as each of the first three.
    """
    return True


def reaches(*names: str) -> bool:
    """Say whether the port gets one of these definitions, for another reason."""
    return True


# Set where the repository differentiates a gradient, as `create_graph=True` does.
SECOND_DERIVATIVES = False
