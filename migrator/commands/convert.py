"""`migrate SRC`."""

from __future__ import annotations

import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from migrator.commands import SUBCOMMANDS
from migrator.model import MigrateError
from migrator.targets import FRAMEWORKS, TARGETS

if TYPE_CHECKING:
    from migrator.project.outcome import Migration
    from migrator.project.planning import Plan
    from migrator.project.settings import Settings
    from migrator.verify import Verification

_EPILOG = "\n".join(
    [
        "\b\nOther commands:",
        *(f"  migrate {name:<9}{summary}" for name, summary in SUBCOMMANDS.items()),
        "\nExit status: 0 if nothing needs a person, 1 if something does, 2 if the job could not be done.",
    ]
)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_RUNNING = ("command", "source_python", "target_python", "timeout", "writable")
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(no_args_is_help=True, epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("source", metavar="SRC", type=click.Path(exists=True, path_type=Path))
@click.argument("command", metavar="[-- SCRIPT ARGS... | -- -m MODULE ARGS...]", nargs=-1)
@click.option(
    "--target",
    metavar="TARGET",
    type=click.Choice(list(TARGETS)),
    help="The framework to write for. torch only modernises old PyTorch.",
)
@click.option("--out", metavar="DIR", help="Write here.  [default: SRC_TARGET]")
@click.option("--in-place", is_flag=True, help="Rewrite SRC itself. Needs a clean git tree.")
@click.option("--allow-dirty", is_flag=True, help="Let --in-place go on without one.")
@click.option("--diff", is_flag=True, help="Print a patch, and write nothing.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if a file would change.")
@click.option("--verify", is_flag=True, help="Then run both trees, and compare them.")
@click.option(
    "--native/--no-native",
    default=None,
    help="RUN the original, with the command after -- or with found inputs, and write the target's own code.",
)
@click.option(
    "--source-python", metavar="EXE", help="For --native and --verify: an interpreter that has PyTorch."
)
@click.option("--target-python", metavar="EXE", help="Likewise, one that has the target.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), help="Likewise, seconds for one run.")
@click.option(
    "--writable", metavar="DIR", multiple=True, type=_FOLDER, help="Likewise, a folder to really change."
)
@click.option("--no-isolation", is_flag=True, help="Likewise, let the code change any file of yours.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these paths out.")
@click.option("--include", metavar="GLOB", multiple=True, help="Take these, even if ignored or large.")
@click.option(
    "--with", "with_packages", metavar="PACKAGE", multiple=True, help="Migrate an installed dependency too."
)
@click.option("--wheels", metavar="DIR", help="The libraries that `migrate wheel` wrote here are migrated.")
@click.option("--rules", "rule_files", type=_FILE, multiple=True, help="Add your own rule file.")
@click.option("--source-version", metavar="X.Y", help="The PyTorch that SRC was written for.")
@click.option("-j", "--jobs", metavar="N", type=int, help="Processes.  [default: one a core]")
@click.option("--report", "reports", type=_FILE, multiple=True, help="Write a .json, .html or .sarif report.")
@click.version_option(package_name="migrate-torch", message="migrate %(version)s")
def convert(
    diff: bool,
    check: bool,
    verify: bool,
    native: bool | None,
    allow_dirty: bool,
    reports: tuple[Path, ...],
    **given: Any,
) -> None:
    """Rewrite the PyTorch code in SRC, a folder or a file, into Paddle or OneFlow."""
    from migrator.project.run import run_migration
    from migrator.project.settings import resolve_settings
    from migrator.report import check_report_path, terminal, write_report

    modes = {"--out": given["out"], "--in-place": given["in_place"], "--diff": diff, "--check": check}
    if len(chosen := [name for name, value in modes.items() if value]) > 1:
        raise MigrateError(f"{chosen[0]} and {chosen[1]} exclude each other.")
    if verify and (diff or check or given["in_place"]):
        raise MigrateError(f"--verify needs the original and an output folder, so not {chosen[0]}.")
    for path in reports:
        check_report_path(path)
    running = {name: value for name in _RUNNING if (value := given.pop(name))}
    running |= {"isolation": False} if given.pop("no_isolation") else {}
    if running and not (native or verify):
        raise MigrateError("A command after --, and options on how to run code, need --native or --verify.")
    settings = replace(resolve_settings(**given), forgets_facts=native is False)

    verification = None
    if native and not (diff or check):
        plan, verification = _migrate_natively(settings, running | {"jobs": given["jobs"]}, allow_dirty)
    else:
        with terminal.progress_bar(terminal.make_console(stderr=True)) as progress:
            plan = run_migration(
                settings, write=not (diff or check), allow_dirty=allow_dirty, progress=progress
            )
    migration = plan.migration
    if native and not migration.is_native:
        raise MigrateError(
            f"{chosen[0]} runs no code, and there are no stored facts. Run --native without it first."
        )
    for path in reports:
        write_report(path, migration, verification)

    if diff:
        from migrator.report.patch import patch_lines

        if sys.stdout.isatty():  # The support module would push the user's own code off the screen.
            terminal.print_patch(terminal.make_console(), patch_lines(plan, without=migration.support_files))
        else:
            sys.stdout.buffer.writelines(patch_lines(plan))
    console = terminal.make_console(stderr=diff)
    for name in migration.changed if check else ():
        console.print(f"Would change {terminal.visible(name)}", soft_wrap=True)
    terminal.print_findings(console, migration)
    terminal.print_summary(
        console, migration, _next_commands(settings, migration, bool(verify or verification))
    )
    failed = migration.needs_person or (check and migration.changed)
    if verification:
        from migrator.report.verdict import print_verification

        console.print()
        print_verification(console, verification, verbose=False)
        failed = failed or not verification.passed
    elif verify:
        from migrator.commands.verify import run_and_print
        from migrator.verify import Settings as VerifySettings

        console.print()
        port = settings.out if settings.source.is_dir() else settings.out / settings.source.name
        options = VerifySettings(target=settings.target, jobs=given["jobs"], **running)
        verification = run_and_print(settings.source, port, options)
        for path in reports:  # They were written above too, since verifying may not be possible.
            write_report(path, migration, verification)
        failed = failed or not verification.passed
    sys.exit(1 if failed else 0)


def _migrate_natively(
    settings: Settings, running: dict[str, Any], allow_dirty: bool
) -> tuple[Plan, Verification | None]:
    from migrator.native.porting import migrate_natively
    from migrator.report import terminal
    from migrator.verify import Settings as VerifySettings

    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that workers are ended
    errors = terminal.make_console(stderr=True)
    return migrate_natively(
        settings,
        VerifySettings(**running),
        allow_dirty=allow_dirty,
        say=lambda text: errors.print(terminal.visible(text), style="dim"),
    )


def _next_commands(settings: Settings, migration: Migration, is_verified: bool) -> list[str]:
    from migrator.report.native import lines_never_run
    from migrator.report.terminal import shown_path

    source, out = shown_path(settings.source), shown_path(settings.out)
    if not migration.changed:
        return []
    if migration.out is None:
        return [f"migrate {source} --target {settings.target}"]
    verify = [] if is_verified or settings.in_place else [f"migrate verify {source} {out}"]
    offers_native = settings.target in FRAMEWORKS and not settings.in_place
    if migration.is_native:
        offers_native = offers_native and bool(lines_never_run(migration))
    why = "to cover the lines that never ran" if migration.is_native else "to write the target's own code"
    is_default_out = settings.out == settings.source.with_name(f"{settings.source.name}_{settings.target}")
    again = f"migrate {source} --target {settings.target}{f' --out {out}' * (not is_default_out)} --native"
    return [*verify, f"migrate review {out}", *[f"{again} -- SCRIPT ARGS...  # {why}"] * offers_native]
