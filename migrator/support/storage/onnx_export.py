"""`torch.onnx.export`, through Paddle's own exporter."""

from __future__ import annotations

import importlib.util
import inspect
import os
import tempfile
from typing import Any

from ..backend import ON_PADDLE, TENSOR_TYPES, Tensor, native
from ..core.trees import tree_flatten, tree_leaves
from ..nn.modules.module import Module
from ..unsafe.errors import refuse


class _Traced(Module):
    """Takes the tensors among a model's arguments, and gives the tensors among its results."""

    def __init__(self, model: Any, arguments: Any) -> None:
        super().__init__()
        self.model = model
        leaves, self.structure = tree_flatten(arguments)
        self.leaves = [Tensor if isinstance(leaf, Tensor) else leaf for leaf in leaves]

    def forward(self, inputs: Any) -> Any:
        given = iter(inputs)
        leaves = [next(given) if leaf is Tensor else leaf for leaf in self.leaves]
        args, kwargs = self.structure.unflatten(leaves)
        return [leaf for leaf in tree_leaves(self.model(*args, **kwargs)) if isinstance(leaf, TENSOR_TYPES)]


def _open_axes(axes: Any, prefix: str) -> dict[int, str]:
    if isinstance(axes, dict):
        return {axis: getattr(name, "__name__", str(name)) for axis, name in axes.items() if name is not None}
    return {axis: f"{prefix}_dynamic_axes_{place}" for place, axis in enumerate(axes or (), 1)}


def _name_values(graph: Any, values: Any, names: Any, dynamic_axes: Any) -> None:
    renames = {value.name: name for value, name in zip(values, names)}
    for node in graph.node:
        node.input[:] = [renames.get(name, name) for name in node.input]
        node.output[:] = [renames.get(name, name) for name in node.output]
    for value, name in zip(values, names):
        value.name, dimensions = name, value.type.tensor_type.shape.dim
        for axis, label in _open_axes(dynamic_axes.get(name), name).items():
            dimensions[axis].dim_param = label


def onnx_export(
    model: Any,
    args: Any = (),
    f: Any = None,
    *,
    kwargs: Any = None,
    input_names: Any = None,
    output_names: Any = None,
    opset_version: int | None = None,
    dynamic_axes: Any = None,
    dynamic_shapes: Any = None,
    **options: Any,
) -> None:
    """Traces the model in evaluation mode, and converts it with paddle2onnx."""
    if not ON_PADDLE:
        refuse("export with the oneflow-onnx package")
    if importlib.util.find_spec("paddle2onnx") is None:
        refuse("ONNX export needs the package paddle2onnx; install it")
    if f is None or dynamic_shapes is not None or not options.get("export_params", True):
        refuse("give a file to export to, with the weights, and name open sizes by `dynamic_axes`")
    import onnx
    import paddle2onnx

    args = args if isinstance(args, tuple) else (args,)
    if kwargs is None and args and isinstance(args[-1], dict):
        args, kwargs = args[:-1], args[-1]
    bound = inspect.signature(model.forward).bind(*args, **(kwargs or {}))
    traced, dynamic_axes = _Traced(model, (bound.args, bound.kwargs)), dynamic_axes or {}
    examples = [leaf for leaf in tree_leaves((bound.args, bound.kwargs)) if isinstance(leaf, Tensor)]
    labelled = ((name, leaf) for name, value in bound.arguments.items() for leaf in tree_leaves(value))
    own = [name for name, leaf in labelled if isinstance(leaf, Tensor)]
    own = [name if own.count(name) == 1 else f"{name}_{place}" for place, name in enumerate(own)]
    names = [*(input_names or ()), *own[len(input_names or ()) :]]
    specs = []
    for name, example in zip(names, examples):
        open_axes = {axis % example.ndim for axis in _open_axes(dynamic_axes.get(name), name)}
        sizes = [None if axis in open_axes else size for axis, size in enumerate(example.shape)]
        specs.append(native.static.InputSpec(sizes, example.dtype))
    modes = [(module, module.training) for module in traced.modules()]
    with tempfile.TemporaryDirectory() as folder:
        stem = os.path.join(folder, "model")
        try:
            native.jit.save(traced.eval(), stem, [specs])
        finally:
            for module, was_training in modes:
                module.training = was_training
        paddle2onnx.export(
            f"{stem}.json",
            f"{stem}.pdiparams" if os.path.exists(f"{stem}.pdiparams") else "",
            f"{stem}.onnx",
            opset_version=opset_version or 18,
            optimize_tool=None,
        )
        exported = onnx.load(f"{stem}.onnx")
    _name_values(exported.graph, exported.graph.input, names, dynamic_axes)
    _name_values(exported.graph, exported.graph.output, output_names or (), dynamic_axes)
    onnx.save(exported, f if hasattr(f, "write") else os.fspath(f))
