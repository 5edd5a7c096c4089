"""Run cases on one framework. As a script it needs only that framework and NumPy, and it may crash.

Values cross between interpreters as plain data, since their NumPy versions differ.
"""

from __future__ import annotations

import gc
import importlib
import math
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

SECONDS_A_CASE = 60
READY = b"ready\n"

Plain = dict[str, Any]


def unpack(array: Plain) -> np.ndarray:
    return np.frombuffer(array["bytes"], array["stored"]).reshape(array["shape"]).copy()


class Runner:
    """Builds inputs, calls a case and packs its results, with the framework's own operations."""

    def __init__(self, framework: str) -> None:
        self.name = framework
        self.package = importlib.import_module(framework)
        self.from_array = self.package.to_tensor if framework == "paddle" else self.package.tensor

    def placed(self, array: np.ndarray, device: str) -> Any:
        """A tensor on `cpu` or `cuda:N`, where `cuda` is an accelerator of any kind."""
        if self.name != "paddle":
            return self.from_array(array).to(device)
        kind = next(iter(self.package.device.get_all_custom_device_type() or ()), "gpu")
        return self.from_array(array, place=device.replace("cuda", kind))

    def device_of(self, tensor: Any) -> str:
        name = str(tensor.place if self.name == "paddle" else tensor.device)
        return "cpu" if "cpu" in name or "pinned" in name else f"cuda:{name.rstrip(')').rpartition(':')[2]}"

    def build(self, spec: Plain, with_grad: bool) -> Any:
        tensor = self.placed(unpack(spec), spec.get("device", "cpu"))
        if "view" in spec:
            shape, strides, offset = spec["view"]
            offset *= tensor.element_size() if self.name == "paddle" else 1
            tensor = self.package.as_strided(tensor, shape, strides, offset).detach()
        if with_grad and spec["requires_grad"]:
            tensor.requires_grad = True
        return tensor

    def pack(self, value: Any) -> Any:
        if isinstance(value, (tuple, list)):
            return [self.pack(part) for part in value]
        if not hasattr(value, "detach"):
            return value if type(value) in (bool, int, float, complex, str, type(None)) else repr(type(value))
        dtype, value = str(value.dtype).rpartition(".")[2], value.detach()
        if self.name == "torch":
            value = value.resolve_conj().resolve_neg()
        if dtype in ("bfloat16", "complex32"):
            value = value.float() if dtype == "bfloat16" else value.cfloat()
        array = np.asarray(value.numpy())
        packed = {"dtype": dtype, "stored": array.dtype.name, "shape": array.shape, "bytes": array.tobytes()}
        return packed if self.name == "torch" else packed | {"device": self.device_of(value)}

    def real_parts(self, value: Any) -> Iterator[Any]:
        """The tensors in a result that a gradient can flow from."""
        if isinstance(value, (tuple, list)):
            for part in value:
                yield from self.real_parts(part)
        elif "complex" in str(getattr(value, "dtype", "")):
            yield from (part() if callable(part) else part for part in (value.real, value.imag))
        elif "float" in str(getattr(value, "dtype", "")):
            yield value

    def run(self, function: Callable[..., Any], specs: Sequence[Plain], with_grad: bool) -> list[Any]:
        """The result of a call, and the gradients of a fixed weighted sum of it."""
        inputs = [self.build(spec, with_grad) for spec in specs]
        result = function(*inputs)
        packed = self.pack(result)
        if not with_grad:
            return [packed]
        terms = []
        for number, part in enumerate(self.real_parts(result)):
            shape = tuple(part.shape)
            if part.requires_grad and 0 not in shape:
                weights = np.cos(np.arange(math.prod(shape)) + number).reshape(shape)
                part = part if "float64" in str(part.dtype) else part.float()
                factors = self.placed(np.asarray(weights, str(part.dtype)[-7:]), self.device_of(part))
                terms.append((part * factors).sum().float())
        if terms:
            sum(terms[1:], terms[0]).backward()
        return [packed, [self.pack(one.grad) for one, spec in zip(inputs, specs) if spec["requires_grad"]]]


def main(framework: str, folder: str, start: str) -> None:
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the framework prints stays out of the results
    warnings.simplefilter("ignore")
    sys.modules["torch"] = None  # type: ignore[assignment]  # migrated code must not need it
    sys.path[0] = folder
    if framework == "oneflow":  # its threads hand over at each result, which is far quicker on one core
        os.environ["ONEFLOW_VM_COMPUTE_ON_WORKER_THREAD"] = "0"
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[os.getpid() % len(cores)]])
    runner = Runner(framework)
    with open(os.path.join(folder, "jobs"), "rb") as file:
        jobs = pickle.load(file)
    importlib.import_module(jobs[0][0])  # a support module that cannot load stops the sweep at once
    gc.freeze()  # or each collection walks the framework and all jobs
    results.write(READY)
    for module, name, specs, passes in jobs[int(start) :]:
        results.flush()
        signal.alarm(SECONDS_A_CASE)
        try:
            function = getattr(importlib.import_module(module), name)
            outcome: Any = [runner.run(function, specs, with_grad) for with_grad in (False, True)[:passes]]
        except Exception as error:
            outcome = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        pickle.dump(outcome, results)
    results.flush()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
