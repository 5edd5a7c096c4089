"""The packages, and interpreters that have what they import."""

from __future__ import annotations

import hashlib
import subprocess
from dataclasses import dataclass
from pathlib import Path

from conformance.libraries_used import WORK


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    brought: tuple[str, ...] = ()  # the import names that `--with` gets
    exclude: tuple[str, ...] = ()  # paths that are migrated, but not verified
    optimisers: str = ""  # the module whose optimisers are stepped

    @property
    def requirement(self) -> str:
        return f"{self.name}=={self.version}"


_KORNIA_PARTS = ("*.py", *(f"!/kornia/{part}/**/*.py" for part in ("filters", "geometry", "losses")))

PACKAGES = {
    package.name: package
    for package in (
        Package("x-transformers", "2.35.4", brought=("torch_einops_utils", "assoc_scan")),
        Package("kornia", "0.9.2", exclude=_KORNIA_PARTS),
        Package("adabound", "0.0.5", optimisers="adabound"),
        Package("auraloss", "0.4.0"),
        Package("conformer", "0.3.2"),
        Package("egnn-pytorch", "0.2.8"),
        Package("entmax", "1.3"),
        Package("julius", "0.2.8"),
        Package("pfrl", "0.4.0", optimisers="pfrl.optimizers"),
        Package("pretrainedmodels", "0.7.4", brought=("torchvision",)),
        Package("pytorch-crf", "0.7.2"),
        Package("pytorch-pretrained-bert", "0.3.0", optimisers="pytorch_pretrained_bert"),
        Package("pytorch-tcn", "1.2.3"),
        Package(
            "segmentation-models-pytorch",
            "0.1.0",
            brought=("torchvision", "pretrainedmodels", "efficientnet_pytorch"),
        ),
        Package("torch-optimizer", "0.3.0", brought=("pytorch_ranger",), optimisers="torch_optimizer"),
        Package("torchcontrib", "0.0.2", optimisers="torchcontrib.optim"),
        Package("torchdiffeq", "0.2.5"),
        Package("torchlibrosa", "0.1.0"),
        Package("unet", "0.8.1"),
    )
}

# Only the original's interpreter gets these. The port has migrated copies, or rules.
USING_PYTORCH = (
    "assoc-scan==0.1.0",
    "efficientnet-pytorch==0.7.1",
    "pretrainedmodels==0.7.4",
    "pytorch-ranger==0.1.1",
    "torch-einops-utils==0.2.11",
)
_FOR_BOTH_SIDES = (
    "boto3 einops einx filelock gym kornia-rs librosa loguru munch requests scipy six tqdm".split()
)


def output_of(python: str | Path, code: str) -> str:
    return subprocess.run([python, "-c", code], check=True, capture_output=True, text=True).stdout.strip()


def with_dependencies(python: str, *, original: bool) -> str:
    """An interpreter that has the packages of `python`, which stays as it is, and the dependencies."""
    key = hashlib.sha256(repr((python, original, USING_PYTORCH, _FOR_BOTH_SIDES)).encode()).hexdigest()
    home = WORK / "interpreters" / key[:12]
    layered, finished = home / "bin" / "python", home / "finished"
    if not finished.exists():
        subprocess.run([python, "-m", "venv", "--clear", home], check=True)
        site = "import sysconfig; print(sysconfig.get_path('purelib'))"
        link = f"import site; site.addsitedir({output_of(python, site)!r})\n"
        Path(output_of(layered, site), "base.pth").write_text(link)
        numpy = output_of(python, "import numpy; print(numpy.__version__)")
        install = [str(layered), "-m", "pip", "install", "-q", "--no-compile"]
        subprocess.run([*install, f"numpy=={numpy}", *_FOR_BOTH_SIDES], check=True)
        if original:
            subprocess.run([*install, "--no-deps", *USING_PYTORCH], check=True)
        finished.touch()
    return str(layered)
