"""The summary of `migrate wheel`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from migrator.report.terminal import counted, findings_by_code, shown_path, visible
from migrator.targets import TARGETS

if TYPE_CHECKING:
    from migrator.wheels.building import Wheels


def print_wheels(console: Console, wheels: Wheels, target: str, out: Path) -> None:
    text = Text()
    for finding in wheels.lost_parts:
        text.append(visible(finding.path), "bold").append(f":{finding.line}:{finding.column} ")
        text.append(finding.code, "bold yellow").append(f" {visible(finding.message)}\n")
    for warning in wheels.warnings:
        text.append("Warning: ", "bold yellow").append(f"{visible(warning)}\n")
    text.append(f"Built {counted(len(wheels.built), 'wheel')} for {TARGETS[target].title}", "bold")
    text.append(" in ").append(shown_path(out), "cyan").append("\n\n")
    width = max(len(wheel.path.name) for wheel in wheels.built)
    for wheel in wheels.built:
        notes = filter(None, ["cached" * wheel.was_cached, findings_by_code(wheel.findings)])
        text.append(f"  {visible(wheel.path.name):<{width}}  ").append("; ".join(notes) + "\n", "dim")
    if any(wheel.findings for wheel in wheels.built):
        text.append("\n  A finding in a library matters only if your code reaches its line. ", "dim")
        text.append("--report lists them.\n", "dim")
    text.append(f"\n  {'Next':<12}", "dim").append(f"pip install {shown_path(out)}/*.whl\n", "bold cyan")
    text.append(f"{'':14}migrate SRC --target {target} --wheels {shown_path(out)}\n", "bold cyan")
    console.print(text, soft_wrap=True, end="")
