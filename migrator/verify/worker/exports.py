"""Export a module as it would be deployed, and call what comes out."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import os
import tempfile
from collections.abc import Mapping
from typing import Any, Callable, Iterator

import numpy as np

from .running import CaseRun
from .runtime import Runtime
from .values import Call, Case, Stage, TensorValue, Variant, leaves, transform

PADDLE_INFERENCE, ONNX_RUNTIME, GRAPH = "Paddle Inference", "ONNX Runtime", "nn.Graph"
Program = Callable[["list[np.ndarray]"], "list[np.ndarray]"]


def routes(runtime: Runtime) -> list[str]:
    if runtime.framework.name != "paddle":
        return [GRAPH] * (runtime.framework.name == "oneflow")
    has_onnx = all(map(importlib.util.find_spec, ("paddle2onnx", "onnxruntime")))
    return [PADDLE_INFERENCE] + [ONNX_RUNTIME] * has_onnx


def fallback(runtime: Runtime, route: str) -> str:
    """What to tell the user if a route works only when it is not `optimised`. Empty if it has no such way."""
    has_one = route == PADDLE_INFERENCE and runtime.setup.device == "cpu"
    return "It runs only after config.disable_onednn()." * has_one


def run(
    runtime: Runtime, route: str, case: Case, leader: Stage, axes: list[int | None], optimised: bool
) -> list[Stage]:
    """A stage for each call in eval mode. Calls in train mode come first, and run as they are."""
    eager = CaseRun(
        runtime, dataclasses.replace(case, calls=[c for c in case.calls if c.training]), leader, Variant()
    )
    failure = next((stage.failure for stage in eager.run() if stage.failure), None)
    if failure:
        return [Stage(route, failure=failure, absent=f"the port fails before it is exported: {failure}")]
    eager.subject.eval()
    calls = [call for call in case.calls if not call.training]
    with tempfile.TemporaryDirectory() as folder, _unhooked(runtime):
        exported = _Exported(runtime, route, eager.subject, calls[0], folder, optimised)
        return [exported.stage(call, axes) for call in calls]


@contextlib.contextmanager
def _unhooked(runtime: Runtime) -> Iterator[None]:
    hooks, runtime.call_hooks[:] = list(runtime.call_hooks), []
    runtime.draws.busy = True
    if runtime.framework.name == "paddle":
        runtime.framework.native.jit.enable_to_static(True)
    try:
        yield
    finally:
        if runtime.framework.name == "paddle":
            runtime.framework.native.jit.enable_to_static(False)
        runtime.call_hooks[:], runtime.draws.busy = hooks, False


def _tensors(call: Call) -> list[TensorValue]:
    return [leaf for leaf in leaves((call.args, call.kwargs)) if isinstance(leaf, TensorValue)]


def _outputs(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The tensors of a result, named as `Codec.flatten` names them. They may be symbolic."""
    if isinstance(value, Mapping):
        parts = [(f"[{key!r}]", item) for key, item in value.items()]
    elif isinstance(value, (list, tuple)):
        parts = [(f"[{index}]", item) for index, item in enumerate(value)]
    elif dataclasses.is_dataclass(value):
        parts = [(f".{key}", item) for key, item in vars(value).items()]
    else:
        parts = []
        if hasattr(value, "dtype") and not isinstance(value, (np.ndarray, np.generic)):
            yield name, value
    for suffix, item in parts:
        yield from _outputs(name + suffix, item)


class _Exported:
    def __init__(
        self, runtime: Runtime, route: str, module: Any, call: Call, folder: str, optimised: bool
    ) -> None:
        self.runtime, self.native, self.route = runtime, runtime.framework.native, route
        self.module, self.folder, self.optimised = module, folder, optimised
        self.names: list[str] = []
        self.programs: dict[Any, Program] = {}
        self.is_open = route != GRAPH  # one program takes every batch size; a graph is built for each
        self.has_run = False
        # Everything but the tensors is built once, outside the compiler.
        self.arguments = runtime.codec.decode((call.args, call.kwargs), lambda value: value)

    def stage(self, call: Call, axes: list[int | None]) -> Stage:
        stage, given = Stage(self.route), _tensors(call)
        try:
            results = self._program(given, axes)([value.array for value in given])
        except Exception as error:
            stage.failure = self.runtime.tree.failure(error)
            stage.absent = "" if self.has_run else f"it cannot be exported: {_cause(error)}"
            stage.failure.message = _cause(error)
            return stage
        self.has_run = True
        stage.values = {
            name: TensorValue(array, str(array.dtype)) for name, array in zip(self.names, results)
        }
        if not self.is_open and self.route != GRAPH:
            stage.notes.append("It can be exported only for a fixed batch size.")
        return stage

    def _program(self, given: list[TensorValue], axes: list[int | None]) -> Program:
        if self.is_open and None not in self.programs:
            try:
                self.programs[None] = self._from_paddle(given, axes)
            except Exception:
                self.is_open = False
        key = None if self.is_open else tuple(value.array.shape for value in given)
        if key not in self.programs:
            self.programs[key] = (
                self._graph() if self.route == GRAPH else self._from_paddle(given, [None] * len(given))
            )
        return self.programs[key]

    def fill(self, tensors: Any) -> Any:
        remaining = iter(tensors)
        return transform(
            self.arguments, lambda leaf: next(remaining) if isinstance(leaf, TensorValue) else leaf
        )

    def pick(self, result: Any) -> list[Any]:
        found = dict(_outputs("output", result))
        self.names = list(found)
        return list(found.values())

    def _graph(self) -> Program:
        exported, framework = self, self.runtime.framework

        def start(self: Any) -> None:
            exported.native.nn.Graph.__init__(self)
            self.module = exported.module

        def build(self: Any, *tensors: Any) -> Any:
            args, kwargs = exported.fill(tensors)
            return exported.pick(self.module(*args, **kwargs))

        graph = type("Deployed", (self.native.nn.Graph,), {"__init__": start, "build": build})()

        def program(arrays: list[np.ndarray]) -> list[np.ndarray]:
            tensors = [framework.tensor(TensorValue(array, str(array.dtype))) for array in arrays]
            return [framework.array(each) for each in graph(*tensors)]

        return program

    def _from_paddle(self, given: list[TensorValue], axes: list[int | None]) -> Program:
        paddle, path = self.native, os.path.join(tempfile.mkdtemp(dir=self.folder), "model")
        specs = [
            paddle.static.InputSpec(
                [None if index == axis else size for index, size in enumerate(value.array.shape)],
                value.dtype,
                f"input_{number}",
            )
            for number, (value, axis) in enumerate(zip(given, axes))
        ]
        fill = paddle.jit.not_to_static(lambda tensors: self.fill(tensors))
        # Paddle refuses an input that no output depends on, and an output that is an input or comes twice.
        pick = paddle.jit.not_to_static(
            lambda result, tensors: [paddle.assign(each) for each in (*self.pick(result), *tensors)]
        )

        class Deployed(paddle.nn.Layer):  # type: ignore[name-defined]
            def forward(self, tensors: Any) -> Any:
                args, kwargs = fill(tensors)
                return pick(self.module(*args, **kwargs), tensors)

        deployed = Deployed()
        deployed.module = self.module
        deployed.eval()
        paddle.jit.save(paddle.jit.to_static(deployed, [specs], full_graph=True), path)
        return _onnx_runtime(path) if self.route == ONNX_RUNTIME else self._predictor(path)

    def _predictor(self, path: str) -> Program:
        config = self.native.inference.Config(path + ".json", path + ".pdiparams")
        config.disable_glog_info()
        if not self.optimised:
            config.disable_onednn()
        kind, _, index = self.runtime.framework.place.partition(":")  # type: ignore[attr-defined]
        if kind == "gpu":
            config.enable_use_gpu(100, int(index))
        predictor = self.native.inference.create_predictor(config)

        def program(arrays: list[np.ndarray]) -> list[np.ndarray]:
            for name, array in _fed(predictor.get_input_names(), arrays).items():
                predictor.get_input_handle(name).copy_from_cpu(array)
            predictor.run()
            return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]

        return program


def _onnx_runtime(path: str) -> Program:
    converter, onnx = importlib.import_module("paddle2onnx"), importlib.import_module("onnxruntime")
    converter.export(path + ".json", path + ".pdiparams", path + ".onnx", optimize_tool="None")
    session = onnx.InferenceSession(path + ".onnx", providers=["CPUExecutionProvider"])
    return lambda arrays: session.run(None, _fed([each.name for each in session.get_inputs()], arrays))


def _fed(names: list[str], arrays: list[np.ndarray]) -> dict[str, np.ndarray]:
    """A program may list its inputs in another order."""
    return {name: np.array(arrays[int(name.rpartition("_")[2])], order="C") for name in names}


def _cause(error: Exception) -> str:
    """The compilers' messages run to pages, and end with the cause."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    telling = [line for line in lines if "Error" in line or "TODO(migrate)" in line]
    return (telling[-1:] or lines[:1] or [type(error).__name__])[0][:300]
