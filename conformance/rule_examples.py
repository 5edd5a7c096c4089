"""Write the examples of the rule table as modules of `case_*` functions."""

import ast
import collections
import textwrap

from migrator.table import load_table

HEADER = """\
import math

import numpy as np
import torch
import torch.nn.functional as F
from prelude import filled, gradients, one_process, raises, sample
from torch import nn
"""
INPUTS = {
    "x": "sample(3, 4)",
    "y": "sample(3, 4, seed=1)",
    "pos": "torch.tensor(np.random.RandomState(2).uniform(0.1, 0.9, (3, 4)).astype('float32'))",
    "v": "sample(4, seed=3)",
    "square": "torch.tensor([[4.0, 1.0, 0.5], [1.0, 3.0, -0.25], [0.5, -0.25, 2.0]])",
    "signal": "sample(2, 3, 6, seed=4)",
    "image": "sample(2, 3, 5, 6, seed=5)",
    "volume": "sample(2, 3, 4, 5, 6, seed=6)",
    "n": "torch.tensor([[3, -7, 2, 5], [-1, 4, 8, -6], [9, -2, 1, 7]])",
    "index": "torch.tensor([2, 0, 1])",
    "mask": "torch.tensor(np.array([[1, 0, 1, 1], [0, 1, 0, 0], [1, 1, 0, 1]], dtype=bool))",
}
PACKAGES = ("torchvision", "einops", "einx", "safetensors", "io", "copy", "pickle", "os", "tempfile")


def as_function(name, example):
    """A function that sets the inputs which the example names, and returns its last expression."""
    *steps, last = ast.parse(textwrap.dedent(example)).body
    used = {node.id for step in [*steps, last] for node in ast.walk(step) if isinstance(node, ast.Name)}
    lines = [f"import {package}" for package in PACKAGES if package in used]
    if "torchvision" in used:
        lines.append("import torchvision.transforms.v2")
    if "einops" in used:
        lines.append("import einops.layers.torch")
    if "safetensors" in used:
        lines.append("import safetensors.torch")
    lines += [f"{key} = {value}" for key, value in INPUTS.items() if key in used]
    lines += [*map(ast.unparse, steps), f"return {ast.unparse(last)}"]
    return f"\n\ndef {name}():\n" + textwrap.indent("\n".join(lines), "    ") + "\n"


def example_modules():
    """The text of one module for each topic, and the rule behind each case in them."""
    modules, rule_of = collections.defaultdict(lambda: HEADER), {}
    for rule in {rule.entry: rule for rule in load_table().rules.values()}.values():
        for example in rule.examples:
            function = f"case_{len(rule_of)}"
            modules[f"{rule.topic}_examples"] += as_function(function, example)
            rule_of[f"{rule.topic}_examples:{function}"] = rule
    return dict(modules), rule_of
