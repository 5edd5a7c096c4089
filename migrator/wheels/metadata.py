"""A migrated library's `METADATA`: its local version, and the target in the place of PyTorch."""

from __future__ import annotations

import copy
import re

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from migrator.model import MigrateError
from migrator.project.installed import Installed, extras_of
from migrator.targets import Target

_REPLACED_FIELD = re.compile(r"(?im)^(?:Version|Requires-Dist):.*\n(?:[ \t].*\n)*")


def local_version(package: Installed, target: Target) -> str:
    try:
        return f"{Version(package.version).public}+{target.name}"
    except InvalidVersion as error:
        raise MigrateError(f"A wheel cannot have the version of {package.name}: {error}") from error


def migrated_metadata(package: Installed, target: Target, added: list[str]) -> str:
    """Every other field, and the description, stay as they are."""
    fields, gap, description = (package.distribution.read_text("METADATA") or "").partition("\n\n")
    kept = _REPLACED_FIELD.sub("", fields.rstrip("\n") + "\n")
    required = [*target.requirements, *added, *filter(None, map(_migrated, package.requirements))]
    new = [f"Version: {local_version(package, target)}", *(f"Requires-Dist: {each}" for each in required)]
    return kept + "\n".join(dict.fromkeys(new)) + (gap or "\n") + description


def _migrated(requirement: Requirement) -> str | None:
    name, requirement = canonicalize_name(requirement.name), copy.copy(requirement)
    if name == "torch":
        return None
    if name == "torchvision" and extras_of(requirement):  # It may have no wheel, and would bring PyTorch.
        return f"pillow; {requirement.marker}"
    if name in ("safetensors", "einops", "einx"):
        requirement.extras = requirement.extras - {"torch"}
    return str(requirement)
