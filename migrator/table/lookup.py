"""The rule table: every rule, found by any of its dotted names."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path

from migrator.model import MigrateError
from migrator.table.entries import TENSOR, Rule, read_rules

# Every name below these belongs to PyTorch, whether it has a rule or not.
TORCH_ROOTS = ("torch", "torchvision", "torch_npu", "einops.layers.torch", "einx", "safetensors.torch")
_ROOT_PATHS = tuple(root + "." for root in TORCH_ROOTS)

_PACKAGE = Path(__file__).parents[1]
RULES_FOLDER = _PACKAGE / "rules" if (_PACKAGE / "rules").is_dir() else _PACKAGE.parent / "rules"


def is_torch_name(dotted: str) -> bool:
    """torchvision's models are migrated from their source, like any other library."""
    path = dotted + "."
    return path.startswith(_ROOT_PATHS) and not path.startswith("torchvision.models.")


class Table:
    def __init__(self, rules: dict[str, Rule]) -> None:
        self.rules = {name: rule for name, rule in rules.items() if rule.kind != "namespace"}
        self.namespace_rules = {name: rule for name, rule in rules.items() if rule.kind == "namespace"}
        self.namespaces = {*TORCH_ROOTS, *self.namespace_rules}
        for name in self.rules:
            while (name := name.rpartition(".")[0]) and name not in self.namespaces:
                self.namespaces.add(name)
        self.members = {
            rule.leaf: rule for name, rule in self.rules.items() if name == f"{TENSOR}.{rule.leaf}"
        }
        self.derived = {rule.support: rule for rule in self.rules.values() if rule.derived}
        self.roots = {name.partition(".")[0] for name in self.namespaces}
        self._homes = {
            name + ".": rule.flatten for name, rule in self.namespace_rules.items() if rule.flatten
        }
        self._found: dict[str, tuple[Rule | None, int]] = {}

    def find(self, dotted: str) -> Rule | None:
        """The rule for exactly this name, also when it is reached through a module that re-exports it."""
        if dotted in self.rules:
            return self.rules[dotted]
        for prefix, home in self._homes.items():
            if dotted.startswith(prefix):
                *modules, leaf = dotted.removeprefix(prefix).split(".")
                if all(module.islower() for module in modules) and f"{home}.{leaf}" in self.rules:
                    return self.rules[f"{home}.{leaf}"]
        return None

    def longest(self, dotted: str) -> tuple[Rule | None, int]:
        """The rule for the longest start of a name, and how many of the name's parts are left over."""
        if dotted not in self._found:
            parts = dotted.split(".")
            starts = ((self.find(".".join(parts[: len(parts) - left])), left) for left in range(len(parts)))
            self._found[dotted] = next(((rule, left) for rule, left in starts if rule), (None, 0))
        return self._found[dotted]

    def covers(self, dotted: str) -> bool:
        """Say whether a name must not stay as it is."""
        return is_torch_name(dotted) or self.longest(dotted)[0] is not None

    def is_namespace(self, dotted: str) -> bool:
        return dotted in self.namespaces and dotted not in self.rules

    def children(self, namespace: str) -> list[Rule]:
        home = self._homes.get(namespace + ".", namespace)
        return [rule for name, rule in self.rules.items() if name.rpartition(".")[0] in (namespace, home)]


def rule_paths() -> list[Path]:
    return sorted(RULES_FOLDER.glob("*.toml"))


def target_rule_paths(target: str) -> list[Path]:
    """Rules that hold for one target only."""
    return sorted((RULES_FOLDER / target).glob("*.toml"))


def load_table(rule_files: Iterable[Path] = ()) -> Table:
    """The built-in rules, overridden by the user's."""
    own = [rule for path in rule_files for rule in read_rules(path)]
    return Table({**_built_in_rules(), **_by_name(own)}) if own else _built_in_table()


@functools.cache
def _built_in_table() -> Table:
    return Table(_built_in_rules())


@functools.cache
def _built_in_rules() -> dict[str, Rule]:
    return _by_name(rule for path in rule_paths() for rule in read_rules(path))


def _by_name(rules: Iterable[Rule]) -> dict[str, Rule]:
    """Index rules by name. An entry under that name wins over an alias or another form that reaches it."""
    found: dict[str, Rule] = {}
    for rule in rules:
        earlier = found.get(rule.name)
        if earlier and earlier.entry == rule.entry == rule.name and earlier.topic != rule.topic:
            raise MigrateError(f"{rule.name} has an entry in both {earlier.topic}.toml and {rule.topic}.toml")
        if earlier is None or (rule.entry == rule.name and earlier.entry != earlier.name):
            found[rule.name] = rule
    return found
