"""List the modules and functions of the original that can be checked. Nothing is run."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from migrator.verify.trees import CodeTree, parse
from migrator.verify.worker.values import Ref

INPUTS_FILE = "verify_inputs.py"

_TEST_FILE = re.compile(
    rf"(^|/)(tests?/|test_[^/]*$|[^/]*_test\.py$|conftest\.py$|setup\.py$|{INPUTS_FILE}$)"
)
_TENSOR_METHODS = re.compile(
    r"view|permute|unsqueeze|contiguous|masked_fill|masked_fill_|softmax|log_softmax|clamp|"
    r"clamp_|expand|expand_as|type_as|detach|gather|scatter|scatter_|topk|matmul|bmm|"
    r"sigmoid|float|long|numel|dim|chunk|unbind|narrow|new_zeros|new_ones|new_empty|"
    r"new_full|mul|mul_|add_|div_|pow|norm|movedim"
)
# Names that NumPy arrays have too. They count only in a file that imports PyTorch.
_ARRAY_METHODS = re.compile(r"shape|size|reshape|transpose|sum|mean|std|var|squeeze|flatten|cumsum|argmax")
_TENSOR_LIBRARIES = ("torch", "torchvision", "einops")
_NOT_COMPUTING = re.compile(
    r"cuda|distributed|dist|backends|hub|onnx|jit|utils|optim|manual_seed|device|__version__|set_\w+"
)
_EFFECTS = re.compile(
    r"open|save|load|dump|savefig|imwrite|imsave|imshow|show|makedirs|mkdir|remove|unlink|"
    r"rmtree|rename|system|Popen|check_call|check_output|urlopen|urlretrieve|download|"
    r"load_url|load_state_dict_from_url|DataLoader|parse_args|input|exit|spawn|"
    r"init_process_group|SummaryWriter|add_scalar"
)


@dataclass(frozen=True)
class Subject:
    name: str  # `pkg.module:Qualname`
    ref: Ref
    kind: Literal["module", "function"]
    line: int
    not_tried: str = ""  # why no trial call is made
    body: range = range(0)  # the lines of a function's statements


def module_name(tree: CodeTree, path: str) -> str:
    parts = path.removesuffix(".py").split("/")
    if tree.given.is_dir() and "__init__.py" in tree.files:
        parts.insert(0, tree.root.name)
    elif parts[0] == "src" and len(parts) > 2 and "src/__init__.py" not in tree.files:
        del parts[0]
    return ".".join(parts).removesuffix(".__init__")


def readable(tree: CodeTree, path: str) -> ast.Module | None:
    """Parse a file, also one that passes `async=True`, which is no longer valid Python."""
    return tree.parsed(path) or parse(re.sub(r"\basync(?=\s*=)", "async_", tree.texts[path]))


def _definitions(body: list[ast.stmt]) -> Iterator[ast.ClassDef | ast.FunctionDef]:
    for node in body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield node
        elif isinstance(node, ast.If | ast.Try) and "__main__" not in ast.unparse(
            getattr(node, "test", ast.Pass())
        ):
            yield from _definitions([*node.body, *node.orelse])


def _library_names(module: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                dotted = getattr(node, "module", None) or alias.name
                if dotted.partition(".")[0] in _TENSOR_LIBRARIES and not getattr(node, "level", 0):
                    names.add(alias.asname or alias.name.partition(".")[0])
    return names


def find_subjects(tree: CodeTree, paths: list[str]) -> list[Subject]:
    modules = {
        path: found for path in tree.texts if not _TEST_FILE.search(path) and (found := readable(tree, path))
    }
    libraries = {path: _library_names(module) for path, module in modules.items()}
    nodes = [(path, node) for path, module in modules.items() for node in _definitions(module.body)]
    classes = _module_classes(
        [(node, libraries[path]) for path, node in nodes if isinstance(node, ast.ClassDef)]
    )
    subjects, wanted = {}, set(paths)
    for path, node in nodes:
        if path not in wanted:
            continue
        name, ref = f"{module_name(tree, path)}:{node.name}", Ref("", node.name, path)
        if isinstance(node, ast.ClassDef):
            if node in classes:
                is_function = any(ast.unparse(base).endswith("Function") for base in node.bases)
                subjects[name] = Subject(name, ref, "function" if is_function else "module", node.lineno)
        elif _handles_tensors(node, libraries[path]):
            body = range(node.body[0].lineno, (node.end_lineno or 0) + 1)
            subjects[name] = Subject(name, ref, "function", node.lineno, _reason_not_to_try(node), body)
    return list(subjects.values())


def _module_classes(classes: list[tuple[ast.ClassDef, set[str]]]) -> set[ast.ClassDef]:
    """Find the module classes by the names of their bases. The worker drops any that proves not to be one."""
    found: set[ast.ClassDef] = set()
    while True:
        names, before = {node.name for node in found}, len(found)
        for node, library in classes:
            has_forward = any(getattr(member, "name", "") == "forward" for member in node.body)
            for base in map(ast.unparse, node.bases):
                first, last = base.partition(".")[0], base.rpartition(".")[2]
                is_data = re.search(
                    r"Dataset|Sampler|Loader|Optimizer|LR|Folder|Tensor|Parameter$|optim|data", base
                )
                if (
                    has_forward
                    or last in names
                    or last.endswith("Module")
                    or (first in library and not is_data)
                ):
                    found.add(node)
        if len(found) == before:
            return found


def _handles_tensors(function: ast.FunctionDef, library: set[str]) -> bool:
    settings = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Attribute):
            if _TENSOR_METHODS.fullmatch(node.attr) or (
                library and _ARRAY_METHODS.fullmatch(node.attr) and _is_of_argument(node, function)
            ):
                return True
            if _NOT_COMPUTING.fullmatch(node.attr):
                settings.add(node.value)
        elif (
            isinstance(node, ast.Name)
            and node.id in library
            and node not in settings
            and not _NOT_COMPUTING.fullmatch(node.id)
        ):
            return True
    return False


def _is_of_argument(node: ast.Attribute, function: ast.FunctionDef) -> bool:
    names = {inner.id for inner in ast.walk(node.value) if isinstance(inner, ast.Name)}
    return any(argument.arg in names for argument in function.args.args)


def _called(node: ast.AST) -> set[str]:
    calls = (inner.func for inner in ast.walk(node) if isinstance(inner, ast.Call))
    return {getattr(function, "attr", None) or getattr(function, "id", "") for function in calls}


def _reason_not_to_try(function: ast.FunctionDef) -> str:
    called = _called(function)
    if function.name == "main" or "step" in called:
        return "it runs a program or a training loop; give a command to check it"
    if effects := sorted(filter(_EFFECTS.fullmatch, called)):
        return (
            f"it calls {effects[0]}, so it is not tried with invented arguments; give a command to check it"
        )
    if any(re.search("loader|batches|data_?iter", argument.arg) for argument in function.args.args):
        return "it loops over a data loader; give a command to check it"
    return ""


def is_script(module: ast.Module | None) -> bool:
    """Say whether a file does its work as it is imported."""
    body = module.body if module else []
    own = {node.name for node in body if isinstance(node, ast.FunctionDef) and _reason_not_to_try(node)}
    for node in body:
        is_guard = isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)
        runs = not isinstance(node, ast.FunctionDef | ast.ClassDef) and not is_guard
        if runs and _called(node) & {"parse_args", "backward", "step", "DataLoader", "fit", "save", *own}:
            return True
    return False
