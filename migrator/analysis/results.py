"""What calls, operators and annotations give, where that can be told."""

from __future__ import annotations

import ast
import re
import sys
from typing import TYPE_CHECKING

from migrator.analysis import values as v
from migrator.analysis.summary import is_tensor_class_name
from migrator.analysis.values import Value

if TYPE_CHECKING:
    from migrator.table import Rule

_BUILTIN_RESULTS = {
    **dict.fromkeys(["int", "len", "ord"], v.INT),
    **dict.fromkeys(["bool", "isinstance", "hasattr", "callable", "any", "all"], v.BOOL),
    **dict.fromkeys(["str", "repr", "format", "input", "chr"], v.STR),
    **dict.fromkeys(["dict", "set", "frozenset", "open", "bytes", "bytearray", "slice", "object"], v.OTHER),
    **dict.fromkeys(["list", "tuple", "sorted"], v.sequence()),
    "float": v.FLOAT,
    "range": v.sequence(v.INT),
    "super": Value("super"),
}
_ARRAY_LIBRARIES = ("numpy", "scipy", "cv2", "skimage", "pandas", "PIL")
# Their results hold no tensor. Modules that pass objects through, such as `copy` or `random`, are not here.
_PLAIN_MODULES = frozenset(
    {"os", "re", "sys", "time", "json", "argparse", "logging", "pathlib", "glob", "string"}
)
_PASSED_THROUGH = re.compile(
    r"numpy\.(load|random\.choice|random\.permutation|vectorize)|pandas\.read_pickle"
)
_WHOLE_MATH = frozenset({"math.ceil", "math.floor", "math.gcd", "math.trunc", "math.lcm", "math.isqrt"})
_FLOAT_LAYER = re.compile(
    r"(Lazy)?(Conv(Transpose)?\dd|Linear|Bilinear|Embedding|\w*Norm(\dd)?|GELU|SiLU|Softmax)"
)
_TENSOR_LAYER = re.compile(
    r"\w*AvgPool\dd|\w*Pad\dd|Dropout(\dd)?|\w*LU6?|Sigmoid|Tanh|Flatten|Upsample|\w+Loss"
)
_ANNOTATED = {"int": v.INT, "float": v.NUMBER, "bool": v.BOOL, "str": v.STR, "dict": v.OTHER, "set": v.OTHER}
_SEQUENCE_TYPES = frozenset({"list", "tuple", "List", "Tuple", "Sequence"})
_LOGICAL = (ast.BitAnd, ast.BitOr, ast.BitXor)


def of_builtin(name: str, arguments: list[Value]) -> Value:
    if name in ("min", "max", "abs") and arguments and all(a.kind in v.NUMBER_KINDS for a in arguments):
        return v.join_all(arguments)
    if name in ("tuple", "reversed") and arguments:
        return v.sequence(arguments[0].item)
    if name == "enumerate":
        return v.sequence(Value("pair", (v.INT, arguments[0].item if arguments else v.UNKNOWN)))
    return _BUILTIN_RESULTS.get(name, v.UNKNOWN)


def of_library(dotted: str) -> Value:
    """The result of calling something outside the project that is not PyTorch's."""
    root, leaf = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if root == "math":
        return v.INT if dotted in _WHOLE_MATH else v.UNKNOWN if leaf == "prod" else v.NUMBER
    if root in _ARRAY_LIBRARIES:
        return v.UNKNOWN if _PASSED_THROUGH.fullmatch(dotted) else v.ARRAY
    is_class = leaf[:1].isupper() and not is_tensor_class_name(leaf)
    return v.OTHER if is_class or root in _PLAIN_MODULES else v.UNKNOWN


def may_be_tensor_constant(dotted: str) -> bool:
    """Say whether an outside name may be a tensor: a constant such as `MEAN` may, a function may not."""
    root, _, rest = dotted.partition(".")
    leaf = rest.rpartition(".")[2]
    return leaf.isupper() and root not in sys.stdlib_module_names and root not in _ARRAY_LIBRARIES


def of_rule(rule: Rule, first: Value, keywords: set[str | None]) -> Value:
    """The result of a PyTorch call or attribute. `first` is the receiver, or else the first argument."""
    if rule.kind == "class":
        if rule.leaf in ("BoolTensor", "FloatTensor"):
            return v.MASK if rule.leaf == "BoolTensor" else v.FLOAT_TENSOR
        return v.TENSOR if is_tensor_class_name(rule.leaf) else Value("object", rule.name)
    if rule.returns == "tensors":
        return v.sequence(v.TENSOR)
    if rule.returns in ("same", "float_tensor") and not keywords.isdisjoint(("dtype", "out", None)):
        return v.TENSOR
    if rule.returns == "same":
        return Value(first.kind) if first.is_tensor else v.TENSOR
    return Value(rule.returns)


def of_layer(dotted: str) -> Value:
    """The result of calling an instance of one of PyTorch's classes."""
    leaf = dotted.rpartition(".")[2]
    if not dotted.startswith("torch.nn.") or leaf.startswith("Adaptive") and leaf.endswith("Loss"):
        return v.UNKNOWN
    return (
        v.FLOAT_TENSOR
        if _FLOAT_LAYER.fullmatch(leaf)
        else v.TENSOR
        if _TENSOR_LAYER.fullmatch(leaf)
        else v.UNKNOWN
    )


def of_plain_method(receiver: Value, name: str) -> Value:
    if receiver.kind == "array":
        return v.UNKNOWN if name in ("item", "tolist", "get", "apply") else v.ARRAY
    if receiver.kind == "str" and hasattr(str, name):
        return (
            v.sequence(v.STR)
            if "split" in name
            else v.STR
            if name in ("strip", "format", "join")
            else v.OTHER
        )
    return v.UNKNOWN


def of_operator(operator: ast.operator, left: Value, right: Value) -> Value:
    kinds = {left.kind, right.kind}
    if left.kind == "str":
        return v.STR
    if left.is_tensor or right.is_tensor:
        if "float_tensor" in kinds or isinstance(operator, ast.Div):
            return v.FLOAT_TENSOR
        return v.MASK if kinds == {"mask"} and isinstance(operator, _LOGICAL) else v.TENSOR
    if kinds <= v.NUMBER_KINDS:
        if isinstance(operator, ast.Div) or "float" in kinds:
            return v.FLOAT
        return v.INT if kinds <= {"int", "bool"} and not isinstance(operator, ast.Pow) else v.NUMBER
    if left.kind == "shape" and isinstance(operator, ast.Add) and right.kind in ("shape", "sequence"):
        return v.SHAPE if right.item == v.INT else v.sequence()
    if kinds <= {"sequence", "shape", "int"}:
        return v.sequence(v.join_all(side.item for side in (left, right) if side.kind != "int"))
    return v.ARRAY if kinds <= {"array", "sequence", *v.NUMBER_KINDS} and "array" in kinds else v.UNKNOWN


def of_type(annotation: Value) -> Value:
    """What a value is, given the type that it is annotated with or tested against."""
    if annotation.kind == "class":
        return Value("instance")
    if annotation.kind not in ("builtin", "name"):
        return v.NONE if annotation == v.NONE else v.UNKNOWN
    root, leaf = annotation.detail.partition(".")[0], annotation.detail.rpartition(".")[2]
    if root == "torch":
        if is_tensor_class_name(leaf):
            return v.TENSOR
        return v.SHAPE if leaf == "Size" else v.OTHER if leaf in ("Module", "device", "dtype") else v.UNKNOWN
    if leaf in _SEQUENCE_TYPES:
        return v.sequence()
    if leaf in ("ndarray", "NDArray"):
        return v.ARRAY
    return v.OTHER if leaf in ("Dict", "Set", "Path", "Namespace") else _ANNOTATED.get(leaf, v.UNKNOWN)
