"""What each requirement becomes, whatever file it stands in."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from migrator import codes
from migrator.analysis import dependents
from migrator.model import Finding
from migrator.project.dependencies.platforms import python_conflict
from migrator.targets import TARGETS, dotted

_IMPORT_NAMES = {  # where the distribution's name is not the import name
    "pytorch-ignite": "ignite",
    "opencv-torch": "cvtorch",
    "open-clip-torch": "open_clip",
    "pytorch-crf": "torchcrf",
    "mmcv-full": "mmcv",
    "openai-whisper": "whisper",
    "pyro-ppl": "pyro",
    "torch-summary": "torchsummary",
}
_IN_A_LINK = re.compile(
    r"[#&]egg=(?P<egg>[\w.-]+)"
    r"|(?:^|/)(?P<wheel>\w+)-(?P<version>\d+(?:\.\d+)*)[^/]*\.whl"
    r"|github\.com/pytorch/(?P<repository>pytorch|vision|audio|text)\b"
)


@dataclass(frozen=True)
class Pin:
    version: str  # X.Y
    text: str
    path: str
    line: int


def parse_requirement(text: str) -> Requirement | None:
    """Parse a requirement, or the name in a link to a wheel or a repository."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        link = _IN_A_LINK.search(text)
    if link is None:
        return None
    if link["wheel"]:
        name = f"{link['wheel']}=={link['version']}"
    else:
        name = link["egg"] or "torch" + link["repository"].removeprefix("pytorch")
    return parse_requirement(name)


def needs_pytorch(distribution: str) -> bool:
    name = canonicalize_name(distribution)
    return "torch" in name or dependents.needs_pytorch(_IMPORT_NAMES.get(name, name.replace("-", "_")))


class Replacer:
    """Replaces the requirements of one file, and gathers its findings and PyTorch pins."""

    def __init__(
        self, path: str, target: str, replacements: Mapping[str, Sequence[str]], skipped: set[int]
    ) -> None:
        self.path = path
        self.target = target
        self.replacements = replacements  # by canonical name
        self.skipped = skipped  # line numbers
        self.findings: list[Finding] = []
        self.pins: list[Pin] = []
        self.wheels: Mapping[str, str] = {}  # the versions of the libraries that have one, by canonical name
        self.wheel_folder = ""  # as seen from this file
        self.from_wheels: list[str] = []  # the requirements of this file that have a wheel
        self.lacking_wheels: list[str] = []

    def report(self, line: int, message: str, hint: str, code: str = codes.DEPENDENCY) -> None:
        if self.target != "torch":
            self.findings.append(Finding(self.path, line, 1, code, message, hint))

    def replace(self, text: str, line: int, siblings: Sequence[str] = ()) -> list[str] | None:
        """The requirements that take the place of `text`, or None if it stays. `siblings` share its list."""
        requirement = parse_requirement(text)
        if requirement is None:
            if re.match(r"(?i)(py)?torch", text):
                self.report(line, f"`{text}` is not a valid requirement", "correct it and migrate again")
            return None
        name = canonicalize_name(requirement.name)
        if name == "torch":
            self._note_pin(requirement.specifier, text, line)
        if name in self.wheels and line not in self.skipped:
            self.from_wheels.append(name)
            requirement.specifier, requirement.url = SpecifierSet(f"=={self.wheels[name]}"), None
            return [str(requirement).replace('"', "'")]
        if name not in self.replacements or line in self.skipped:
            self._check(name, requirement.specifier, text, line)
            return None
        present = {canonicalize_name(other.name) for other in map(parse_requirement, siblings) if other}
        marker = f"; {requirement.marker}".replace('"', "'") if requirement.marker else ""
        return [
            new + marker
            for new in self.replacements[name]
            if not (re.fullmatch(r"[\w.-]+", new) and canonicalize_name(new) in present)
        ]

    def _note_pin(self, specifiers: SpecifierSet, text: str, line: int) -> None:
        """Record the newest PyTorch that a requirement allows. A lower bound alone is no pin."""
        for specifier in sorted(specifiers, key=str):
            numbers = [int(number) for number in re.findall(r"\d+", specifier.version.partition("+")[0])]
            major, minor, patch = [*numbers, 0, 0][:3]
            if specifier.operator == "<" and not patch:
                major, minor = (major, minor - 1) if minor else {1: (0, 4), 2: (1, 13)}.get(major, (2, 13))
            elif specifier.operator not in ("==", "===", "~=", "<=", "<"):
                continue
            self.pins.append(Pin(f"{major}.{minor}", text, self.path, line))
            if self.target == "torch" and major == 0:
                message = f"`{text}` is too old for the modernised code"
                self.findings.append(Finding(self.path, line, 1, codes.DEPENDENCY, message, "raise the pin"))
            return

    def _check(self, name: str, specifiers: SpecifierSet, text: str, line: int) -> None:
        if needs_pytorch(name):
            self.lacking_wheels += [name] if line not in self.skipped and name != "torch" else []
            hint = (
                f"run `{dependents.wheel_command(name, self.target)}` and pass `--wheels wheels`, "
                "bring its source along with --with, or drop it if nothing imports it"
            )
            self.report(line, f"`{name}` needs PyTorch", hint, codes.NEEDS_PYTORCH)
        target = TARGETS[self.target]
        if name == "numpy" and target.newest_numpy and _starts_above(specifiers, target.newest_numpy):
            release = f"NumPy {dotted(target.newest_numpy)}"
            self.report(line, f"`{text}` rules out {release}, {target.title}'s newest", f"allow {release}")
        if name == "python" and (conflict := python_conflict(specifiers, target)):
            self.report(line, f"`{text}` {conflict[0]}", conflict[1])


def _starts_above(specifiers: SpecifierSet, newest: tuple[int, int]) -> bool:
    return any(
        specifier.operator in ("==", "===", "~=", ">=", ">")
        and tuple(map(int, re.findall(r"\d+", specifier.version)[:2])) > newest
        for specifier in specifiers
    )
