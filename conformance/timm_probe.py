"""Run timm's models on one framework, with weights and inputs that are the same on all of them.

Usage: python timm_probe.py FRAMEWORK TIMM_FOLDER REFERENCE_FOLDER RESULT_FOLDER [MODEL...]
Without models, it imports every module and lists the smallest model of each model file. A model
that is named as a weights file in the reference folder gives its logits.
"""

from __future__ import annotations

import importlib
import json
import os
import pkgutil
import signal
import sys
import traceback
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np

SECONDS_PER_MODEL = 600
GRADIENT_SAMPLES = 256
LARGE_IMAGE = 384
IN_FLOAT64 = "-float64"  # after a model's name


def failed_imports() -> dict[str, str]:
    failures = {}
    for module in pkgutil.walk_packages(importlib.import_module("timm").__path__, "timm."):
        try:
            importlib.import_module(module.name)
        except Exception as error:
            failures[module.name] = repr(error)
    return failures


def smallest_models(torch: Any, timm: Any) -> dict[str, str]:
    def size(name: str) -> float:
        try:
            with torch.device("meta"):
                return sum(parameter.numel() for parameter in timm.create_model(name).parameters())
        except Exception:
            return float("inf")

    files = timm.models._registry._module_to_models
    return {file: min(sorted(names), key=size) for file, names in sorted(files.items()) if names}


def noise(name: str, shape: Any) -> np.ndarray:
    return np.random.RandomState(zlib.crc32(name.encode())).standard_normal(tuple(shape)).astype("float32")


def input_size(config: dict[str, Any]) -> Any:
    """The few models for large images get small ones, as their attention would fill the memory."""
    if config["input_size"][-1] < LARGE_IMAGE or config.get("fixed_input_size"):
        return config["input_size"]
    return config.get("min_input_size") or (3, 256, 256)


def run(framework: Any, timm: Any, name: str, given: dict[str, Any], nudge: float) -> dict[str, np.ndarray]:
    """`given` holds each parameter's mean and spread, and the stored buffers. PyTorch's run fills it in."""
    tensor = getattr(framework, "to_tensor", framework.tensor)
    model = timm.create_model(name.removesuffix(IN_FLOAT64)).eval()
    dtype = "float64" if name.endswith(IN_FLOAT64) else "float32"
    if dtype == "float64":
        model.double()
    parameters = dict(model.named_parameters())
    with framework.no_grad():
        for key, value in model.state_dict(keep_vars=True).items():
            if key not in given:
                array = value.detach().numpy()
                # Constant parameters get noise too, since a zero scale would hide its whole block.
                given[key] = np.array([array.mean(), array.std() or 0.05]) if key in parameters else array
            data = given[key]
            if key in parameters:
                data = (data[0] + data[1] * noise(key, value.shape).astype("float64")).astype(dtype)
            value.set_value(data) if hasattr(value, "set_value") else value.copy_(tensor(data))
    # With one image, PyTorch's own batch norm on the CPU misreads a gradient that arrives transposed.
    shape = (2, *input_size(model.pretrained_cfg))
    image = tensor(noise("image", shape).astype(dtype) * (1 + nudge * noise("nudge", shape).astype(dtype)))
    image.requires_grad = True
    output = model(image)
    (output * tensor(noise("ramp", output.shape).astype(dtype))).sum().backward()
    results = {"output": output.detach().numpy()}
    for key, value in {"image": image, **parameters}.items():
        gradient = np.zeros(1) if value.grad is None else value.grad.numpy().reshape(-1)
        results[f"gradient of {key}"] = gradient[:: len(gradient) // GRADIENT_SAMPLES + 1].copy()
    return results


def pretrained_logits(framework: Any, timm: Any, weights: Path) -> np.ndarray:
    """timm's own loader reads the file, as it does after a download."""
    model = timm.create_model(weights.stem, pretrained=True, pretrained_cfg_overlay={"file": str(weights)})
    image = getattr(framework, "to_tensor", framework.tensor)(noise("image", (2, 3, 224, 224)))
    return model.eval()(image).detach().numpy()


def main(framework_name: str, code: str, reference: str, results: str, *models: str) -> None:
    is_reference = framework_name == "torch"
    if not is_reference:
        sys.modules.update(torch=None, torchvision=None, migrator=None)  # type: ignore[call-overload]
    warnings.simplefilter("ignore")
    sys.path[0] = code
    framework, timm = importlib.import_module(framework_name), importlib.import_module("timm")
    if not models:
        found = {
            "failed": failed_imports(),
            "models": smallest_models(framework, timm) if is_reference else {},
        }
        Path(results, "imports.json").write_text(json.dumps(found))
    for name in models:
        if name.endswith(".safetensors"):
            np.save(Path(results, "logits.npy"), pretrained_logits(framework, timm, Path(reference, name)))
            continue
        error = Path(results, f"{name}.error")
        error.write_text("crashed or timed out")
        signal.alarm(SECONDS_PER_MODEL)
        try:
            given = {} if is_reference else dict(np.load(Path(reference, f"{name}.given.npz")))
            np.savez(Path(results, f"{name}.npz"), **run(framework, timm, name, given, 0.0))
            if is_reference:
                np.savez(Path(results, f"{name}.given.npz"), **given)
                nudge = 1e-14 if name.endswith(IN_FLOAT64) else 1e-6
                np.savez(Path(results, f"{name}.nudged.npz"), **run(framework, timm, name, given, nudge))
            error.unlink()
        except Exception:
            error.write_text(traceback.format_exc(limit=-5))
    os._exit(0)  # a framework's own teardown may hang


if __name__ == "__main__":
    main(*sys.argv[1:])
