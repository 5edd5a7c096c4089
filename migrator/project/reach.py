"""Which modules of a third-party package a project needs.

A package's `__init__.py` tends to import all of the package. So an import there is followed only if
something asks for a name that it binds, and the others are dropped from the copy.
"""

from __future__ import annotations

import ast
import importlib.util
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from migrator.analysis.summary import first_line
from migrator.project.import_order import imports_to_restore
from migrator.project.syntax import parse_or_none
from migrator.table import TORCH_ROOTS, is_torch_name

EVERYTHING = "*"
Import = ast.Import | ast.ImportFrom
_NAMING = frozenset({ast.Import, ast.ImportFrom, ast.Attribute, ast.Name})
_WITHOUT_EXTENSION = b"""_HAS_OPS = True


def _has_ops():
    return True


def _assert_has_ops():
    pass
"""


def _absolute(node: ast.ImportFrom, package: str) -> str:
    try:
        return importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    except ImportError:
        return ""


def _targets(node: Import, package: str) -> Iterator[tuple[ast.alias, str, str]]:
    """For each alias: the name that it binds, and the dotted name that it imports."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias, alias.asname or alias.name, f"{_absolute(node, package)}.{alias.name}"
        else:
            yield alias, alias.asname or alias.name.partition(".")[0], alias.name


def _walk(statements: Iterable[ast.AST]) -> list[ast.AST]:
    """Three times as fast as `ast.walk`."""
    nodes = list(statements)
    for node in nodes:
        if type(node) not in (ast.Name, ast.Constant):
            for name in node._fields:
                value = getattr(node, name, None)
                if type(value) is list:
                    nodes += [item for item in value if isinstance(item, ast.AST)]
                elif isinstance(value, ast.AST):
                    nodes.append(value)
    return nodes


def _run_at_import(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            yield from _run_at_import(node.orelse)
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            for block in ("body", "orelse", "finalbody"):
                yield from _run_at_import(getattr(node, block, []))


def names_used(statements: Iterable[ast.AST], package: str) -> set[str]:
    """The dotted names that the code imports or reaches. A module used as a value gives `module.*`."""
    nodes = [node for node in _walk(statements) if type(node) in _NAMING]
    used: set[str] = set()
    bound: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, Import):
            for alias, name, dotted in _targets(node, package):
                used.add(dotted)
                bound[name] = name if isinstance(node, ast.Import) and not alias.asname else dotted
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Name) and node not in inner:
            attributes = [EVERYTHING]
            while isinstance(node, ast.Attribute):
                attributes.append(EVERYTHING if node.attr == "__dict__" else node.attr)
                node = node.value
            if isinstance(node, ast.Name) and node.id in bound:
                used.add(".".join([bound[node.id], *reversed(attributes)]))
    return used


@dataclass(eq=False)
class Module:
    name: str
    path: Path
    tree: ast.Module
    kept: set[ast.alias] = field(default_factory=set)  # of the prunable imports
    # An import whose name is not needed may still be what makes a submodule an attribute of the package.
    submodules: dict[ast.alias, str] = field(default_factory=dict)

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py"

    @property
    def package(self) -> str:
        return self.name if self.is_package else self.name.rpartition(".")[0]

    @cached_property
    def prunable(self) -> list[Import]:
        """The top-level imports of an `__init__.py` from its own distribution."""
        root = self.name.partition(".")[0] + "."
        return [
            node
            for node in (self.tree.body if self.is_package else ())
            if isinstance(node, Import)
            and all(f"{dotted}.".startswith(root) for _, _, dotted in _targets(node, self.package))
        ]

    @cached_property
    def prunable_targets(self) -> list[tuple[ast.alias, str, str]]:
        return [target for node in self.prunable for target in _targets(node, self.package)]

    def is_dropped(self, alias: ast.alias) -> bool:
        return alias not in self.kept and any(alias is each for each, _, _ in self.prunable_targets)

    @cached_property
    def imports(self) -> list[Import]:
        """Those that run when it is loaded, in their order."""
        return [node for node in _run_at_import(self.tree.body) if isinstance(node, Import)]

    @cached_property
    def eager_imports(self) -> list[tuple[ast.alias, str]]:
        targets = (target for node in self.imports for target in _targets(node, self.package))
        root = self.name.partition(".")[0] + "."
        return [(alias, dotted) for alias, _, dotted in targets if f"{dotted}.".startswith(root)]

    @cached_property
    def exported(self) -> set[object] | None:
        """The names in `__all__`, if it is a plain list that nothing extends."""
        statements = [node for node in _run_at_import(self.tree.body) if not hasattr(node, "body")]
        match [node for node in statements if any(_is_all(part) for part in _walk([node]))]:
            case [ast.Assign(targets=[ast.Name(id="__all__")], value=ast.List(elts) | ast.Tuple(elts))]:
                names = [item.value for item in elts if isinstance(item, ast.Constant)]
                # A registering decorator may add to it, as timm's does.
                functions = (each for each in self.tree.body if isinstance(each, ast.FunctionDef))
                defined = (each.name for each in functions if each.decorator_list)
                return {*names, *defined} if len(names) == len(elts) else None
        return None

    @cached_property
    def bound_names(self) -> set[str]:
        statements = list(_run_at_import(self.tree.body))
        names = {name for node in self.imports for _, name, _ in _targets(node, self.package)}
        names.update(getattr(node, "name", "") for node in statements)
        plain = _walk(node for node in statements if not hasattr(node, "name"))
        return names | {node.id for node in plain if type(node) is ast.Name and type(node.ctx) is ast.Store}

    @cached_property
    def uses(self) -> set[str]:
        return names_used([self.tree], self.package)

    @cached_property
    def registries(self) -> set[str]:
        """The modules whose registry it fills when it is imported, as `@register_model` does."""
        decorators = (each for node in self.tree.body for each in getattr(node, "decorator_list", ()))
        callees = (ast.unparse(each).partition("(")[0] for each in decorators)
        names = {callee.partition(".")[0] for callee in callees if "register" in callee.lower()}
        imports = (node for node in self.tree.body if isinstance(node, Import))
        targets = (target for node in imports for target in _targets(node, self.package))
        return {dotted.rpartition(".")[0] for _, name, dotted in targets if name in names}


class Reach:
    def __init__(self, folder: Path, is_provided: Callable[[str], bool]) -> None:
        """`folder` holds the package. `is_provided` tells the names that the rule table has."""
        self.folder = folder
        self.is_provided = is_provided
        self.reached: dict[str, Module] = {}
        self.compiled: set[str] = set()
        self._loaded: dict[str, Module | None] = {}
        self._asked: set[str] = set()
        self._taken: set[tuple[object, ...]] = set()
        self._pending: list[str] = []

    def follow(self, root: str, names: Iterable[str]) -> None:
        names = sorted(name for name in names if name.partition(".")[0] == root)
        self._pending += names
        self._follow_pending(root)
        # torchvision's copy leans on the rules, and has no cycle.
        while root not in TORCH_ROOTS and any(map(_is_pruned, self.reached.values())):
            steps = imports_to_restore(
                self._load, [*(name for name in names if name in self._asked), *self.reached]
            )
            if not steps:
                break
            for step in steps:
                step.module.kept.add(step.alias)
                self._pending.append(step.dotted)
            self._follow_pending(root)

    def _follow_pending(self, root: str) -> None:
        while self._pending:
            dotted = self._pending.pop()
            if dotted.partition(".")[0] == root and dotted not in self._asked:
                self._asked.add(dotted)
                # Of torchvision's modules, each name that is used is asked for by itself.
                is_path = is_torch_name(dotted) and self._load(dotted) is not None
                if not (is_path or self.is_provided(dotted.removesuffix(".*"))):
                    self._ask(dotted)

    def source(self, name: str, path: Path) -> bytes:
        """In torchvision, the support code stands for the compiled operators and each name with a rule."""
        if name == "torchvision.extension":
            return _WITHOUT_EXTENSION
        data = path.read_bytes()
        tree = parse_or_none(data) if is_torch_name(name) and path.name != "__init__.py" else None
        lines = data.splitlines(keepends=True)
        for node in reversed(tree.body) if tree else ():
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and self.is_provided(f"{name}.{node.name}"):
                line = f"from {name.rpartition('.')[0]} import {node.name}\n"
                lines[first_line(node) - 1 : node.end_lineno] = [line.encode()]
        return b"".join(lines)

    def _load(self, name: str) -> Module | None:
        if name not in self._loaded:
            base = self.folder.joinpath(*name.split("."))
            path = next(filter(Path.is_file, (base / "__init__.py", base.with_name(base.name + ".py"))), None)
            tree = path and parse_or_none(_listing(base) if name in TORCH_ROOTS else self.source(name, path))
            self._loaded[name] = Module(name, path, tree or ast.Module([], [])) if path else None
        return self._loaded[name]

    def _ask(self, dotted: str) -> None:
        parts = dotted.split(".")
        parent: Module | None = None
        for count, part in enumerate(parts, 1):
            name = ".".join(parts[:count])
            if parent:
                self._take(parent, part, parts[count:])
            if part == EVERYTHING:
                return
            parent = self._load(name)
            base = self.folder.joinpath(*parts[:count])
            if parent:
                self._enter(parent)
            elif not base.is_dir():
                if any(path.suffix in (".so", ".pyd") for path in base.parent.glob(f"{part}.*")):
                    self.compiled.add(name)
                return

    def _enter(self, module: Module) -> None:
        if module.name in self.reached:
            return
        self.reached[module.name] = module
        prunable = module.prunable
        rest = [node for node in module.tree.body if node not in prunable]
        self._pending += names_used(rest, module.package) if prunable else module.uses
        if prunable:
            names = {node.id for node in _walk(rest) if isinstance(node, ast.Name)}
            self._pending += (f"{module.name}.{name}.*" for name in names)
            if "globals" in names:
                self._pending.append(f"{module.name}.*")

    def _take(self, module: Module, wanted: str, rest: list[str]) -> None:
        """Keep the imports of an `__init__.py` that bind `wanted`, and ask for what they import."""
        if (module, wanted, *rest) in self._taken:
            return
        self._taken.add((module, wanted, *rest))
        imports = module.prunable_targets
        is_submodule = wanted != EVERYTHING and self._load(f"{module.name}.{wanted}")
        for alias, name, dotted in imports:
            home = self._load(dotted.rpartition(".")[0])
            if wanted == EVERYTHING:
                self._pending.append(dotted if name == EVERYTHING else f"{dotted}.*")
            elif name == wanted:
                # A name may hide the submodule that it comes from, and then `rest` would grow for ever.
                is_followed = self._load(dotted) and not dotted.startswith(f"{module.name}.{wanted}.")
                self._pending.append(".".join([dotted, *(rest if is_followed else [EVERYTHING])]))
            elif name == EVERYTHING and home and self._binds(home, wanted, set()):
                self._pending.append(f"{home.name}.{wanted}.*")
            else:
                if is_submodule and dotted.startswith(f"{module.name}.{wanted}."):
                    module.submodules[alias] = wanted
                continue
            module.kept.add(alias)
            if home and not is_submodule and self._may_read_registry(home, imports):
                self._pending.append(f"{module.name}.*")

    def _may_read_registry(self, home: Module, imports: list[tuple[ast.alias, str, str]]) -> bool:
        """A name such as `create_model`, from beside modules that register themselves, needs them all."""
        if home.is_package or home.registries:
            return False
        siblings = (self._load(dotted.rpartition(".")[0]) for _, _, dotted in imports)
        registries = {registry for sibling in siblings if sibling for registry in sibling.registries}
        return home.name in registries or any(name.rpartition(".")[0] in registries for name in home.uses)

    def _binds(self, module: Module, wanted: str, seen: set[str]) -> bool:
        """Say whether `from module import *` can give `wanted`."""
        seen.add(module.name)
        if module.exported is not None:
            return wanted in module.exported
        stars = (node for node in module.imports if node.names[0].name == EVERYTHING)
        inner = (self._load(_absolute(node, module.package) or module.name) for node in stars)  # type: ignore[arg-type]
        return wanted in module.bound_names or any(
            each and each.name not in seen and self._binds(each, wanted, seen) for each in inner
        )


def _is_all(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "__all__"


def _is_pruned(module: Module) -> bool:
    return any(alias not in module.kept for alias, _, _ in module.prunable_targets)


def _listing(folder: Path) -> str:
    """Stands in for torchvision's `__init__.py`, which loads compiled operators."""
    names = sorted({path.stem for path in folder.iterdir() if path.stem.isidentifier()})
    return f"from . import {', '.join(names)}"
