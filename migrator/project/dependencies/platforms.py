"""Pins of Python and of CUDA builds, which say where a project expects to run."""

from __future__ import annotations

import re

from packaging.specifiers import SpecifierSet

from migrator import codes
from migrator.model import Finding
from migrator.project.text import position
from migrator.targets import Target, dotted

_OLDEST_PYTHON = (3, 9)  # of the support code
_CUDA_BUILD = re.compile(
    r"(?mi)^[^#\n]*?(?P<pin>torch[^\s#]*(?:\+|%2B)cu\d+|pytorch\.org/whl/(?:\w+/)?cu\d+|pytorch-(?:cuda|gpu)\b"
    r"|\bcudatoolkit\b|\bpytorch *=[^\s#]*cuda|\+cu\d+(?=[\"'])|\bnvidia-(?:cudnn|cublas|cuda-runtime)-cu\d+)"
)
# Pins that are no requirement: the paths, and a pattern that finds the version.
_PYTHON_PINS = {
    r"(^|/)\.python-version$": r"\A\s*(?P<version>\d+\.\d+)",
    r"(^|/)(runtime\.txt|\.tool-versions)$": r"(?m)^python[- ](?P<version>\d+\.\d+)",
    r"(^|/)pipfile$": r"""(?m)^python(_full)?_version *= *["'](?P<version>\d+\.\d+)""",
    r"(^|[/.])(docker|container)file([._-][^/]*)?$": r"(?mi)^FROM +.*\bpython:(?P<version>\d+\.\d+)",
    r"(^|/)setup\.py$": r"""python_requires["']? *[=:] *["'](?P<range>[<>=!~][^"']+)""",
}


def python_conflict(specifiers: SpecifierSet, target: Target) -> tuple[str, str] | None:
    """A message's end and a hint, if the pin allows no Python that the port runs on."""
    if target.newest_python is None:
        return None
    # In conda's spelling, `3` and `3.9` stand for every release that starts so.
    widened = SpecifierSet(re.sub(r"==(\d+(\.\d+)?)(?=,|$)", r"==\1.*", str(specifiers)))
    minors = range(_OLDEST_PYTHON[1], target.newest_python[1] + 1)
    if any(f"3.{minor}.{patch}" in widened for minor in minors for patch in range(40)):
        return None
    versions = f"Python {dotted(_OLDEST_PYTHON)} to {dotted(target.newest_python)}"
    return f"rules out {versions}, which a port to {target.title} needs", "allow one of these"


def may_pin_python(path: str) -> bool:
    return any(re.search(paths, path.lower()) for paths in _PYTHON_PINS)


def python_pins(path: str, text: str, target: Target) -> list[Finding]:
    findings = []
    for paths, pattern in _PYTHON_PINS.items():
        for found in re.finditer(pattern, text) if re.search(paths, path.lower()) else ():
            pin = found.groupdict().get("range") or f"=={found['version']}"
            try:
                conflict = python_conflict(SpecifierSet(pin), target)
            except ValueError:
                continue
            if conflict:
                line = position(text, found.end())[0]
                findings.append(
                    Finding(path, line, 1, codes.DEPENDENCY, f"`python{pin}` {conflict[0]}", conflict[1])
                )
    return findings


def cuda_pins(path: str, text: str, target: Target) -> list[Finding]:
    """The target's GPU build has another name and index, and a requirement cannot choose an index."""
    found = _CUDA_BUILD.search(text) if target.gpu_index else None
    if found is None:
        return []
    message = f"`{found['pin']}` asks for a CUDA build, and `{target.requirements[0]}` runs on the CPU only"
    hint = f"for a GPU, install this in its place: pip install {target.gpu_requirement} -i {target.gpu_index}"
    return [Finding(path, position(text, found.start("pin"))[0], 1, codes.DEPENDENCY, message, hint)]
