"""Choose the libraries, build each wheel or take it from the cache, and put them in the output folder."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from packaging.requirements import InvalidRequirement, Requirement

from migrator import codes
from migrator.environments import cache_folder
from migrator.model import Finding, Libraries, MigrateError, Options
from migrator.project.dependencies.replacer import needs_pytorch
from migrator.project.entries import Entry, digest_of, write_atomically
from migrator.project.installed import Environment, Installed, Wanted
from migrator.table import RULES_FOLDER, load_table, target_rule_paths
from migrator.targets import TARGETS
from migrator.wheels.archive import GENERATOR
from migrator.wheels.library import Recipe, build_library_wheel, check_buildable
from migrator.wheels.metadata import local_version
from migrator.wheels.support import build_support_wheel, support_version

RECORD_VERSION = 1
_RECORD = "build.json"
# What a wheel's bytes depend on, below the package's folder.
_BUILDING_CODE = (
    "*.py",
    *(f"{part}/**/*.py" for part in "analysis project rewrite support table wheels".split()),
)
_KEPT_BUILDS = 3  # of one release for one target, by different versions of this tool or with other rules

Progress = Callable[[int, int], None]
Build = Callable[[Path], tuple[Path, list[Finding]]]


@dataclass
class Wheel:
    name: str
    path: Path
    findings: list[Finding]
    was_cached: bool


@dataclass
class Wheels:
    built: list[Wheel] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def lost_parts(self) -> list[Finding]:
        """The files that were left out, or that still need PyTorch."""
        lost = (codes.EXTENSION, codes.REWRITE_FAILED, codes.PAST_LIMIT)
        return [finding for wheel in self.built for finding in wheel.findings if finding.code in lost]

    @property
    def needs_person(self) -> bool:
        return bool(self.warnings or self.lost_parts)


def build_wheels(
    names: Sequence[str],
    target: str,
    out: Path,
    environment: Environment,
    *,
    jobs: int = 1,
    rule_files: tuple[Path, ...] = (),
    progress: Callable[[str], contextlib.AbstractContextManager[Progress | None]] | None = None,
) -> Wheels:
    named = [_named(name, environment) for name in names]
    packages = sorted({*environment.needing_pytorch(named), *dict(named)}, key=lambda each: each.name)
    for package in packages:
        check_buildable(package, TARGETS[target])
    out.mkdir(parents=True, exist_ok=True)

    fingerprint = _fingerprint(rule_files)
    support, version = TARGETS[target].support_distribution, support_version(fingerprint)
    options = Options(target, None, jobs, rule_files, shared_support=True, libraries=Libraries(every=True))

    def build_support(folder: Path) -> tuple[Path, list[Finding]]:
        table = load_table([*target_rule_paths(target), *rule_files])
        return build_support_wheel(folder, TARGETS[target], table, version), []

    def build_library(package: Installed, recipe: Recipe, folder: Path) -> tuple[Path, list[Finding]]:
        with progress(package.name) if progress else contextlib.nullcontext() as advance:
            return build_library_wheel(folder, package, recipe, advance)

    wheels = Wheels([_cached(support, support, fingerprint, build_support, out)])
    for package in packages:
        recipe = Recipe(options, [f"{support}=={version}"])
        release = f"{package.name}-{local_version(package, TARGETS[target])}"
        key = digest_of(f"{fingerprint} {_contents(package)}".encode())
        wheels.built.append(
            _cached(package.name, release, key, functools.partial(build_library, package, recipe), out)
        )
        wheels.warnings += _missing_dependencies(package, environment)
    wheels.warnings += _other_builds(out, wheels.built, f"{support}=={version}")
    return wheels


def _named(text: str, environment: Environment) -> Wanted:
    """`text` is a distribution, perhaps with extras or a version, or an import name."""
    try:
        wanted = Requirement(text)
    except InvalidRequirement as error:
        raise MigrateError(f"`{text}` is not the name of a package.") from error
    package = environment.named(wanted.name) or environment.providing(wanted.name)
    if package is None:
        raise MigrateError(
            f"{wanted.name} is not installed. Activate the environment that has it, or name that "
            "environment's interpreter with --source-python."
        )
    if package.name == "torch":
        raise MigrateError("Wheels are for packages that use PyTorch. The rules cover PyTorch itself.")
    if not wanted.specifier.contains(package.version, prereleases=True):
        raise MigrateError(f"{text} is asked for, but version {package.version} is installed.")
    return package, frozenset(wanted.extras)


def _fingerprint(rule_files: tuple[Path, ...]) -> str:
    own = sorted(path for pattern in _BUILDING_CODE for path in Path(__file__).parents[1].glob(pattern))
    hasher = hashlib.sha256()
    for path in [*own, *sorted(RULES_FOLDER.rglob("*.toml")), *rule_files]:
        hasher.update(path.read_bytes())
    return hasher.hexdigest()


def _contents(package: Installed) -> str:
    """An edit in `site-packages` leaves the version as it is, and must still reach the wheel."""
    paths = (path for path in package.files if not path.startswith("..") and ".dist-info/" not in path)
    hasher = hashlib.sha256((package.distribution.read_text("METADATA") or "").encode())
    for path in sorted(paths):
        if (package.folder / path).is_file():
            hasher.update(f"{path} {Entry(package.folder / path).digest}".encode(errors="surrogateescape"))
    return hasher.hexdigest()


def _cached(name: str, release: str, key: str, build: Build, out: Path) -> Wheel:
    builds = cache_folder() / "wheels" / release
    builds.mkdir(parents=True, exist_ok=True)
    home = builds / key[:24]
    with FileLock(builds.with_name(f"{release}.lock")):
        record = _read_record(home)
        was_cached = record is not None
        if record is None:
            shutil.rmtree(home, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=builds) as scratch:
                folder = Path(scratch, "build")
                folder.mkdir()
                path, findings = build(folder)
                stored = {"version": RECORD_VERSION, "file": path.name, "digest": Entry(path).digest}
                (folder / _RECORD).write_text(json.dumps(stored | {"findings": list(map(vars, findings))}))
                folder.rename(home)
            record = home / path.name, findings
        home.touch()
        path, findings = record
        write_atomically(out / path.name, Entry(path))
        for stale in sorted(builds.iterdir(), key=lambda each: each.stat().st_mtime)[:-_KEPT_BUILDS]:
            shutil.rmtree(stale, ignore_errors=True)
    return Wheel(name, out / path.name, findings, was_cached)


def _read_record(home: Path) -> tuple[Path, list[Finding]] | None:
    """The cache is only a shortcut, so any fault is a miss."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((home / _RECORD).read_bytes())
        if record["version"] == RECORD_VERSION and Entry(home / record["file"]).digest == record["digest"]:
            return home / record["file"], [Finding(**each) for each in record["findings"]]
    return None


def _missing_dependencies(package: Installed, environment: Environment) -> Iterator[str]:
    for each in package.required():
        is_needed = each.name != "torch" and (not each.marker or each.marker.evaluate({"extra": ""}))
        if is_needed and needs_pytorch(each.name) and environment.named(each.name) is None:
            yield (
                f"{package.name} requires {each.name}, which is not installed and so has no wheel. "
                "pip would fetch it with PyTorch: install it, and run this again."
            )


def _other_builds(out: Path, built: list[Wheel], support_pin: str) -> Iterator[str]:
    """`pip install DIR/*.whl` fails on two wheels of one name, so ours from an earlier run are removed."""
    names = {wheel.path.name.partition("-")[0] for wheel in built}
    for path in sorted(set(out.glob("*.whl")) - {wheel.path for wheel in built}):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            parts = (part for part in archive.namelist() if part.endswith(("-info/WHEEL", "-info/METADATA")))
            description = b"".join(map(archive.read, parts)).decode(errors="replace")
            if f"{GENERATOR}\n" not in description:
                continue
            if path.name.partition("-")[0] in names:
                path.unlink()
            elif support_pin not in description:
                yield f"{path.name} is for another target or version of migrate. Build it again."
