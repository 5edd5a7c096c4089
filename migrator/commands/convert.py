"""`migrate SRC`."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

import click


@click.command()
@click.argument("source", metavar="SRC", type=click.Path(exists=True, path_type=Path))
@click.option("--target", required=True, type=click.Choice(["paddle", "oneflow", "torch"]))
@click.option("--out", type=click.Path(path_type=Path))
@click.option("--source-version", metavar="X.Y")
@click.option("-j", "--jobs", type=click.IntRange(1), default=1)
def convert(source: Path, target: str, out: Path | None, source_version: str | None, jobs: int) -> None:
    """Rewrite the PyTorch code in SRC into Paddle or OneFlow."""
    from migrator.convert import convert
    from migrator.model import Options

    source = source.resolve()
    out = out or source.with_name(f"{source.stem}_{target}")
    root, paths = (source, sorted(source.rglob("*.py"))) if source.is_dir() else (source.parent, [source])
    sources = {path.relative_to(root).as_posix(): path.read_bytes().decode("utf-8-sig") for path in paths}
    package = source.name if (source / "__init__.py").exists() else None
    conversion = convert(sources, Options(target, source_version, jobs, package_name=package))
    if source.is_dir():
        shutil.copytree(source, out, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git", "__pycache__"))
    texts = {path: result.text for path, result in conversion.files.items()} | conversion.support_files
    for path, text in texts.items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        (out / path).write_bytes(text.encode())
    findings = [finding for result in conversion.files.values() for finding in result.findings]
    for finding in findings:
        click.echo(f"{finding.path}:{finding.line}:{finding.column} {finding.code} {finding.message}")
    sys.exit(1 if findings else 0)
