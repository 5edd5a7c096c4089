"""The PyTorch version that a repository's pins show. One version holds for a whole run."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Sequence

from migrator import codes
from migrator.model import Finding
from migrator.project.dependencies.replacer import Pin


def governing_pin(pins: Sequence[Pin], code_paths: Collection[str]) -> Pin | None:
    """Find the pin that sets the source version: one that covers all the code and has no rival."""

    def covers_all(pin: Pin) -> bool:
        folder = posixpath.join(posixpath.dirname(pin.path), "")
        return len({path.startswith(folder) for path in code_paths}) < 2

    general = [pin for pin in pins if covers_all(pin)]
    return general[0] if len({pin.version for pin in general}) == 1 else None


def overruled_pins(pins: Sequence[Pin], version: str) -> list[Finding]:
    """Report pins that disagree with the source version. Among releases from 2.0 on, that is harmless."""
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
