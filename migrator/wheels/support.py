"""The wheel of the support code, which all migrated libraries share."""

from __future__ import annotations

import importlib.metadata
from pathlib import Path

from migrator.project.entries import Entry
from migrator.rewrite.bundle import build_bundle
from migrator.rewrite.definitions import definitions
from migrator.rewrite.needs import ANY_USE, EVERY_MEMBER, Needs
from migrator.rewrite.switches import switch_names
from migrator.table import Table
from migrator.targets import Target
from migrator.wheels.archive import stem, write_wheel


def support_version(fingerprint: str) -> str:
    """An index cannot hold a local version, so a pin of this is met by our own wheel alone."""
    return f"{importlib.metadata.version('migrate-torch')}+h{fingerprint[:12]}"


def shared_support_files(target: Target, table: Table) -> dict[str, str]:
    """Every definition, patch and namespace, since any library may be installed beside it."""
    derived = (name for name, rule in table.derived.items() if not rule.spelling(target.name, "unsupported"))
    namespaces = [name for name in table.namespaces if table.is_namespace(name)]
    inner = {(parent, leaf) for parent, _, leaf in (name.rpartition(".") for name in namespaces) if parent}
    needs = Needs(
        names={*definitions(target.name), *derived} - switch_names(),
        patches={rule.name for rule in table.members.values() if rule.spelling(target.name, "patch")},
        members={(name, EVERY_MEMBER) for name in namespaces}
        | {each for each in inner if each[0] in namespaces},
        aliases={"compat_", "compat__"},
        usage={ANY_USE},
    )
    return build_bundle(target.name, needs, table).files


def build_support_wheel(folder: Path, target: Target, table: Table, version: str) -> Path:
    name = stem(target.support_distribution, version)
    fields = [
        "Metadata-Version: 2.1",
        f"Name: {target.support_distribution}",
        f"Version: {version}",
        f"Summary: PyTorch's behaviour on {target.title}, for the libraries that `migrate wheel` built",
        "Requires-Python: >=3.9",
        *(f"Requires-Dist: {requirement}" for requirement in target.requirements),
    ]
    files = shared_support_files(target, table) | {f"{name}.dist-info/METADATA": "\n".join([*fields, ""])}
    return write_wheel(folder, name, ((path, Entry(text.encode())) for path, text in files.items()))
