"""How many of the tensor-level names that real projects use have a tested rule.

The file has one name a line, then a tab and the number of projects that use it. A name with a leading
dot is an attribute of any object, and counts if tensors have it.
"""

from __future__ import annotations

import pkgutil
import sys
from pathlib import Path
from types import ModuleType

import click

from migrator.table import TENSOR, Table, load_table
from migrator.targets import FRAMEWORKS

GOALS = {5: 1.0, 2: 0.95}  # the share of names that must have a rule, by the least number of projects

# Tensors have these, but code that names them nearly always means another object.
_OF_OTHER_OBJECTS = {".name", ".index", ".solve"}

_TENSOR_LEVEL = {
    *("Tensor", "accelerator", "autograd", "backends", "cuda", "distributions", "fft", "functional", "jit"),
    *("linalg", "random", "sparse", "special"),
}


def is_tensor_level(name: str) -> bool:
    """Say whether a name exists in the installed PyTorch, is public, and is not about layers or training."""
    parts = name.split(".")
    if parts[0] != "torch" or len(parts) < 2 or any(part[:1] == "_" != part[-1:] for part in parts[1:-1]):
        return False
    try:
        if isinstance(pkgutil.resolve_name(name), ModuleType):
            return False
    except (AttributeError, ImportError, ValueError):
        return False
    return (
        len(parts) == 2 or parts[1] in _TENSOR_LEVEL or parts[1:3] in (["nn", "functional"], ["nn", "init"])
    )


def has_tested_rule(table: Table, name: str, target: str) -> bool:
    rule = table.longest(name)[0]
    if rule is None or (rule.name == TENSOR != name):
        return False
    return bool(rule.examples) and not rule.spelling(target, "unsupported")


@click.command()
@click.argument("usage", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(usage: Path) -> None:
    """Report the names in USAGE that have no tested rule, or one that only marks the site."""
    projects: dict[str, int] = {}
    for line in usage.read_text(encoding="utf-8-sig").splitlines():
        name, count, *_ = [*line.split("\t"), ""]
        if name in _OF_OTHER_OBJECTS:
            continue
        name = TENSOR + name if name.startswith(".") else name
        if count.isdigit() and is_tensor_level(name):
            projects[name] = max(int(count), projects.get(name, 0))
    if not projects:
        raise click.UsageError(f"{usage} has no line with a tensor-level name, a tab and a number.")
    table, met = load_table(), True
    for target in FRAMEWORKS:
        for least, goal in GOALS.items():
            names = [name for name, count in projects.items() if count >= least]
            lacking = [name for name in names if not has_tested_rule(table, name, target)]
            share = 1 - len(lacking) / max(len(names), 1)
            met &= share >= goal
            click.echo(
                f"{target}, {least}+ projects: {len(names) - len(lacking)} of {len(names)} ({share:.1%})"
            )
            for label, marked in (("marked as unsupported", True), ("no rule", False)):
                found = [name for name in lacking if bool(table.find(name)) == marked]
                if found:
                    click.echo(f"    {label}: {' '.join(found)}")
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
