"""Write the samples of op_db as source text, and record what PyTorch computes from that text."""

from __future__ import annotations

import contextlib
import functools
import math
import random
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db

from conformance.op_db.calls import OUT_UNWRITTEN, TIED_INDICES, UNINITIALISED, UNSTABLE_ORDERS
from conformance.op_db.cases import Case, Operator, recipe
from conformance.op_db.worker import Plain, Runner, unpack

DTYPES = ("float32", "int64", "bool")
SAMPLES_FOR_RARE_FORMS = 3  # aliases and `out=` share their code with the function form

_TORCH = Runner("torch")


def _is_public(name: str) -> bool:
    return not any(part.startswith("_") for part in name.split("."))


ENTRIES = {
    entry.full_name: entry
    for entry in op_db
    if (_is_public(entry.name) or recipe(entry.name)[0])
    and not entry.name.startswith("jiterator")  # CUDA only
}


class _Writer:
    """Writes arguments as literals. Tensors become the parameters `t0`, `t1`..."""

    def __init__(self) -> None:
        self.inputs: list[Plain] = []

    def tensor(self, value: torch.Tensor) -> str:
        if value.layout != torch.strided:
            method = "to_sparse" if value.is_sparse else f"to_{str(value.layout).removeprefix('torch.')}"
            return f"{self.tensor(value.to_dense())}.{method}()"
        data = value.detach()
        if data.numel() and (data.storage_offset() or not data.is_contiguous()):
            memory = data.as_strided([data.untyped_storage().nbytes() // data.element_size()], [1], 0)
            spec = _TORCH.pack(memory) | {
                "view": (list(data.shape), list(data.stride()), data.storage_offset())
            }
        else:
            spec = _TORCH.pack(data)
        self.inputs.append(spec | {"requires_grad": value.requires_grad})
        return f"t{len(self.inputs) - 1}"

    def text(self, value: Any) -> str:
        if isinstance(value, torch.Tensor):
            return self.tensor(value)
        if isinstance(value, np.generic | np.ndarray):
            return self.text(value.tolist())
        if isinstance(value, list | tuple):
            items = ", ".join(map(self.text, value))
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        if isinstance(value, torch.device):
            return f'torch.device("{value}")'
        is_of_nn = isinstance(value, torch.nn.Module | torch.nn.LinearCrossEntropyOptions)
        return f"torch.nn.{value}" if is_of_nn else repr(value)


def _is_function(name: str) -> bool:
    return callable(functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), torch))


def _forms(entry: Any, sample: Any, rare: bool) -> Iterator[tuple[str, str]]:
    """The name and the call template of each form that a sample can take."""
    name, special = entry.name, recipe(entry.full_name)[0]
    on_tensor = isinstance(sample.input, torch.Tensor)
    if special or _is_function(name) and not name.endswith("_"):
        yield "function", special or f"torch.{name}({{0}}, {{rest}})"
    if special and name not in ("where", "polygamma"):
        return
    names = [name, *(alias.name.removeprefix("torch.") for alias in entry.aliases if rare and not special)]
    for other in names:
        if other != name and _is_function(other):
            yield "alias", f"torch.{other}({{0}}, {{rest}})"
        if on_tensor and not other.endswith("_") and callable(getattr(torch.Tensor, other, None)):
            yield "method", f"{{0}}.{other}({{rest}})"
        writing = other.removesuffix("_") + "_"
        if on_tensor and not sample.broadcasts_input and hasattr(torch.Tensor, writing):
            yield "in-place", f"{{0}}.{writing}({{rest}})"
    if rare and entry.supports_out and not special and name not in OUT_UNWRITTEN:
        yield "out", f"torch.{name}({{0}}, {{rest}}, out=out)"


def _filled(template: str, positional: list[str], keywords: list[str]) -> str:
    used = 1 + max(map(int, re.findall(r"\{(\d)\}", template)))
    rest = ", ".join(positional[used:] + keywords)
    return (template if rest else template.replace(", {rest}", "")).format(*positional, rest=rest)


def _function(lines: list[str], count: int) -> Any:
    names: dict[str, Any] = {"torch": torch}
    parameters = ", ".join(f"t{number}" for number in range(count))
    exec("\n    ".join([f"def case({parameters}):", *lines]), names)
    return names["case"]


def _statements(entry: Any, form: str, call: str, inputs: list[Plain], dtype: str) -> list[str]:
    if form == "in-place":
        return ["t0 = t0.clone()", call, "return t0"]
    plain = call.removesuffix(", out=out)") + ")" if form == "out" else call
    result = _function([f"return {plain}"], len(inputs))(*(_TORCH.build(spec, False) for spec in inputs))
    invariant = recipe(entry.full_name)[1]
    if entry.name in TIED_INDICES and dtype != "float32":
        invariant = "(r[0], r[1] * 0)"
    if entry.name in UNSTABLE_ORDERS and "stable=True" not in call and math.prod(inputs[0]["shape"]) > 1000:
        invariant = UNSTABLE_ORDERS[entry.name] if len(inputs[0]["shape"]) == 1 else None
    if getattr(result, "layout", torch.strided) != torch.strided:
        invariant = "r.to_dense()"
    if form != "out":
        return [f"r = {call}", f"return {invariant}"] if invariant else [f"return {call}"]
    parts = [result] if isinstance(result, torch.Tensor) else result
    buffers = [f"torch.empty(0, dtype={part.dtype})" for part in parts]
    out = buffers[0] if isinstance(result, torch.Tensor) else f"({', '.join(buffers)},)"
    return [f"r = out = {out}", call, f"return {invariant or 'r'}"]


def _in_double(spec: Plain) -> Plain:
    if spec["dtype"] != "float32":
        return spec
    return spec | {"stored": "float64", "bytes": unpack(spec).astype("float64").tobytes()}


def _outcomes(function: Any, inputs: list[Plain], passes: list[bool]) -> list[Any]:
    """Run the passes up to the first that PyTorch rejects."""
    outcomes = []
    with contextlib.suppress(Exception):
        for with_grad in passes:
            outcomes.append(_TORCH.run(function, inputs, with_grad))
    return outcomes


def _with_one_gradient(inputs: list[Plain]) -> Iterator[list[Plain]]:
    """Gradient kernels take other paths for a frozen weight or a constant input."""
    places = [place for place, spec in enumerate(inputs) if spec["requires_grad"]]
    for only in places[:3] if len(places) > 1 else ():
        yield [spec | {"requires_grad": place == only} for place, spec in enumerate(inputs)]


def _sample_cases(entry: Any, sample: Any, dtype: str, rare: bool) -> Iterator[Case]:
    writer = _Writer()
    positional = [writer.text(value) for value in (sample.input, *sample.args)]
    keywords = [f"{key}={writer.text(value)}" for key, value in sample.kwargs.items()]
    forms = list(_forms(entry, sample, rare))
    variants = [(writer.inputs, *form) for form in forms]
    variants += [(inputs, *form) for inputs in _with_one_gradient(writer.inputs) for form in forms[:1]]
    for inputs, form, template in variants:
        differentiable = any(spec["requires_grad"] for spec in inputs)
        try:
            lines = _statements(entry, form, _filled(template, positional, keywords), inputs, dtype)
            function = _function(lines, len(inputs))
        except Exception:  # PyTorch does not take the sample in this form
            continue
        state = torch.get_rng_state()
        passes = [False, True] if differentiable and form != "out" else [False]
        if expected := _outcomes(function, inputs, passes):
            drew = not torch.equal(state, torch.get_rng_state())
            noise = _outcomes(function, list(map(_in_double, inputs)), passes) if dtype == "float32" else None
            yield Case(
                form,
                dtype,
                tuple(lines),
                inputs,
                expected,
                noise,
                drew or entry.name.startswith(UNINITIALISED),
            )


def record_operator(name: str, most_samples: int | None) -> Operator:
    entry, cases, dropped = ENTRIES[name], [], 0
    warnings.simplefilter("ignore")
    for dtype in DTYPES:
        if getattr(torch, dtype) not in entry.supported_dtypes("cpu"):
            continue
        torch.manual_seed(0)
        random.seed(0)
        np.random.seed(0)
        with_grad = dtype == "float32" and entry.supports_autograd
        samples = entry.sample_inputs("cpu", getattr(torch, dtype), requires_grad=with_grad, set_seed=False)
        if most_samples:
            every = list(samples)
            samples = random.Random(name).sample(every, min(most_samples, len(every)))
        for number, sample in enumerate(samples):
            found = list(_sample_cases(entry, sample, dtype, number < SAMPLES_FOR_RARE_FORMS))
            cases += found
            dropped += not found
    in_float32 = torch.float32 in entry.supported_dtypes("cpu")
    return Operator(name, _is_public(entry.name) and in_float32, cases, dropped)
