"""Migrate two published packages, and verify EfficientNet-B0 and MS-SSIM at full size.

python -m conformance.published_models paddle|oneflow
"""

from __future__ import annotations

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from conformance.libraries_used import installed
from migrator import compare, migrate

# For each package: the check that must match, and the inputs that are written for it.
PACKAGES = {
    "efficientnet_pytorch==0.7.1": (
        "efficientnet_pytorch.model:EfficientNet",
        "from efficientnet_pytorch import EfficientNet\n"
        "EfficientNet.from_name('efficientnet-b0')(torch.randn(2, 3, 224, 224))\n",
    ),
    "pytorch-msssim==1.0.0": (
        "pytorch_msssim.ssim:MS_SSIM",
        "from pytorch_msssim import MS_SSIM\n"
        "image = torch.rand(1, 3, 176, 181)\n"
        "MS_SSIM(data_range=1.0)(image, image + 0.1 * torch.randn_like(image))\n",
    ),
}


def main(target: str) -> None:
    passed = True
    for requirement, (name, script) in PACKAGES.items():
        with TemporaryDirectory() as scratch:
            source, port, inputs = installed(requirement), Path(scratch, "port"), Path(scratch, "inputs.py")
            findings = migrate(source, target, out=port).findings
            inputs.write_text("import torch\n" + script)
            result = compare(source, port, inputs=inputs, only=(name,), budget=0.1)
        passed &= result.passed
        for check in result.checks:
            print(
                f"{name} on {target}: {check.status} {check.reason} {check.inputs}; {len(findings)} findings"
            )
    sys.exit(not passed)


if __name__ == "__main__":
    main(*sys.argv[1:])
