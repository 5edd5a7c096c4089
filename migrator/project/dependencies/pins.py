"""The PyTorch version that a repository's pins show. One version holds for a whole run."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Sequence

from migrator import codes
from migrator.model import Finding
from migrator.project.dependencies.replacer import Pin


def governing_pin(pins: Sequence[Pin], code_paths: Collection[str]) -> Pin | None:
    """A pin in a folder that holds a part of the code speaks for that part only."""

    def covers_all(pin: Pin) -> bool:
        folder = posixpath.join(posixpath.dirname(pin.path), "")
        return len({path.startswith(folder) for path in code_paths}) < 2

    general = [pin for pin in pins if covers_all(pin)]
    return general[0] if len({pin.version for pin in general}) == 1 else None


def overruled_pins(pins: Sequence[Pin], version: str) -> list[Finding]:
    """Spellings changed their meaning before PyTorch 2, so a difference among later versions is harmless."""
    hint = "migrate that part on its own, or settle it with --source-version"
    return [
        Finding(
            pin.path,
            pin.line,
            1,
            codes.DEPENDENCY,
            f"this pins PyTorch {pin.version}, but the code was read as {version}",
            hint,
        )
        for pin in pins
        if pin.version != version and (pin.version < "2" or version < "2")
    ]
