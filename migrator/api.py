"""What the commands do, as functions. They print nothing, and raise `MigrateError` or `OSError`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from migrator.project.outcome import Migration
from migrator.project.planning import Progress
from migrator.project.run import run_migration
from migrator.project.settings import resolve_settings

if TYPE_CHECKING:
    from migrator.verify import Verification


def migrate(
    source: str | Path,
    target: str | None = None,
    *,
    write: bool = True,
    allow_dirty: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Migration:
    """Do what `migrate SRC` does; with `write` off, what `--check` does.

    The options are `out`, `in_place`, `exclude`, `include`, `with_packages`, `wheels`, `source_version`,
    `jobs` and `rule_files`. `progress` is called with the work done and the total.
    """
    settings = resolve_settings(source, target, **options)
    return run_migration(settings, write=write, allow_dirty=allow_dirty, progress=progress).migration


def migrate_natively(
    source: str | Path, target: str | None = None, command: Sequence[str] = (), **options: Any
) -> tuple[Migration, Verification | None]:
    """Do what `migrate SRC --native -- COMMAND` does. The options are those of `migrate`."""
    from migrator import verify
    from migrator.native import porting

    allow_dirty = options.pop("allow_dirty", False)
    settings, running = resolve_settings(source, target, **options), verify.Settings(tuple(command))
    plan, verification = porting.migrate_natively(settings, running, allow_dirty=allow_dirty)
    return plan.migration, verification


def compare(source: str | Path, port: str | Path, **options: Any) -> Verification:
    """Do what `migrate verify` does, which runs the code of both trees. The options have its flags' names."""
    from migrator import verify  # It needs POSIX, which converting does not.

    return verify.verify(Path(source), Path(port), verify.Settings(**options))


def diff(source: str | Path, target: str | None = None, **options: Any) -> bytes:
    """The patch that `migrate SRC --diff` prints. The options are those of `migrate`."""
    from migrator.report.patch import patch_lines

    return b"".join(patch_lines(run_migration(resolve_settings(source, target, **options), write=False)))
