"""The interpreters for the originals, the wheels, and an interpreter that has those and no PyTorch."""

from __future__ import annotations

import hashlib
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from conformance.libraries_used import MIGRATE, WORK, reference_python
from conformance.other_libraries.packages import output_of
from migrator.environments import interpreter
from migrator.targets import TARGETS

HOME = WORK / "library-projects"
RELEASES = {
    "transformers": "5.27.1",
    "peft": "0.22.0",
    "sentence-transformers": "6.3.0",
    "accelerate": "1.16.0",
    "diffusers": "0.43.0",
    "lightning": "2.6.6",
    "torchmetrics": "1.9.0",
    "torch-geometric": "2.8.1",
    "stable-baselines3": "2.9.2",
    "timm": "1.0.32",
    "open-clip-torch": "3.3.0",
    "pytorch-metric-learning": "2.9.0",
    "pytorch-ignite": "0.5.5",
    "captum": "0.9.0",
    "gpytorch": "1.15.2",
}
_FOR_PYTHON_3_10 = {"transformers": "5.20.2", "peft": "0.21.3", "accelerate": "1.15.0", "diffusers": "0.41.0"}
# torchvision does not import beside the CPU build of PyTorch.
VISION = ("timm", "torchvision", "open-clip-torch")
_SITE = "import sysconfig; print(sysconfig.get_path('purelib'))"
_HAS_PYTORCH = "import importlib.util; print(importlib.util.find_spec('torch') is not None)"
_INSTALL = ("-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check")


def _new_interpreter(base: str | Path, name: str, *, layered: bool = True) -> Path:
    """A layered one sees the packages of `base`, which stays as it is."""
    python = HOME / name / "bin" / "python"
    if not python.exists():
        subprocess.run([base, "-m", "venv", HOME / name], check=True)
    if layered:
        Path(output_of(python, _SITE), "base.pth").write_text(output_of(base, _SITE) + "\n")
    return python


def interpreter_with(base: str | Path, name: str, wanted: Sequence[str], *, layered: bool = True) -> Path:
    python, finished = HOME / name / "bin" / "python", HOME / name / "finished"
    record = repr((str(Path(base).parent.resolve()), list(wanted)))
    if not finished.exists() or finished.read_text() != record:
        subprocess.run([_new_interpreter(base, name, layered=layered), *_INSTALL, *wanted], check=True)
        finished.write_text(record)
    return python


def source_python(target: str, *, vision: bool) -> Path:
    is_older = TARGETS[target].newest_python == (3, 10) and not vision
    releases = RELEASES | (_FOR_PYTHON_3_10 if is_older else {})
    wanted = [f"{name}=={version}" for name, version in releases.items() if (name in VISION) == vision]
    base = reference_python() if vision else sys.executable
    return interpreter_with(base, "source" + "-vision" * vision + "-older" * is_older, wanted)


def without_pytorch(target: str) -> Path:
    """The target's packages are large, so those of `migrate env` serve if PyTorch is not among them."""
    base, record = interpreter(target), TARGETS[target]
    if output_of(base, _HAS_PYTORCH) == "False":
        return Path(base)
    wanted = [*record.requirements, *record.environment_extras]
    return interpreter_with(base, f"{target}-alone", wanted, layered=False)


def build_wheels(target: str, libraries: set[str]) -> Path:
    folder = HOME / f"wheels-{target}"
    for vision in (True, False):
        if names := sorted(name for name in libraries if (name in VISION) == vision):
            options = [
                "--target",
                target,
                "--out",
                folder,
                "--source-python",
                source_python(target, vision=vision),
            ]
            if subprocess.run([*MIGRATE, "wheel", *names, *options]).returncode > 1:
                raise SystemExit("The wheels could not be built.")
    return folder


def target_python(target: str, wheels: Path) -> Path:
    python = _new_interpreter(without_pytorch(target), target)
    files = sorted(wheels.glob("*.whl"))
    installed = HOME / target / "installed"
    state = {f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()}": path for path in files}
    earlier = installed.read_text().splitlines() if installed.exists() else []
    if changed := [path for line, path in state.items() if line not in earlier]:
        if earlier:  # A wheel that was built again has the version that pip knows already.
            subprocess.run([python, *_INSTALL, "--force-reinstall", "--no-deps", *changed], check=True)
        subprocess.run([python, *_INSTALL, *files], check=True)
        installed.write_text("\n".join(state))
    if output_of(python, _HAS_PYTORCH) != "False":
        raise SystemExit("Installing the wheels has brought PyTorch.")
    return python
