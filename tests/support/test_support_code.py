"""The support code keeps the conventions that let the bundler flatten it."""

import ast
import collections

import pytest

from migrator.rewrite.bundle import build_bundle, bundle
from migrator.rewrite.definitions import defined_name, definitions, read_file, support_paths
from migrator.rewrite.needs import Needs
from migrator.table import load_table

pytestmark = pytest.mark.parametrize("target", ["paddle", "oneflow"])


def files(target):
    return [read_file(path) for path in support_paths(target)]


def test_names_are_unique(target):
    places = collections.defaultdict(list)
    for file in files(target):
        for found in file.definitions:
            places[found.name].append(file.name)
    assert {name: homes for name, homes in places.items() if len(homes) > 1} == {}


def test_imports_clash_with_no_other_name(target):
    found, sources = definitions(target), collections.defaultdict(set)
    for file in files(target):
        for name, lines in file.imports.items():
            if name in found:
                sources[name] |= {f"import in {file.name}", f"defined in {found[name].file.name}"}
            for line in lines:
                plain = line.startswith("import") and " as " not in line
                sources[name].add(f"import {name}" if plain else line.replace("collections.abc", "typing"))
    assert {name: lines for name, lines in sources.items() if len(lines) > 1} == {}


def test_top_level_holds_only_what_the_bundler_copies(target):
    stray = []
    for path in support_paths(target):
        for node in ast.parse(path.read_text(), feature_version=(3, 9)).body[1:]:
            for statement in node.body + node.orelse if isinstance(node, ast.If) else [node]:
                is_definition = statement is node and defined_name(node)
                if not (is_definition or isinstance(statement, ast.Import | ast.ImportFrom)):
                    stray.append(f"{path.name}:{statement.lineno}")
    assert stray == []


def calls_support(rule, target):
    always_fits = any(
        found.role == "exact" and not (found.receiver or found.use) for found in rule.spellings[target]
    )
    return not (always_fits or rule.spelling(target, "patch", "unsupported"))


def test_every_rule_has_its_support_definition(target):
    rules = load_table().rules.values()
    needs = Needs(
        names={rule.support.partition(".")[0] for rule in rules if calls_support(rule, target)},
        patches={rule.name for rule in rules if rule.spelling(target, "patch")},
    )
    assert sorted(build_bundle(target, needs, load_table()).missing) == []


def test_method_support_hands_other_objects_their_own_method(target):
    undecorated = []
    for name, rule in load_table().members.items():
        definition = definitions(target).get(rule.support)
        # One is a static method, and the others tell layers from other objects by themselves.
        is_exempt = name in ("_make_subclass", "xpu", "npu")
        if calls_support(rule, target) and isinstance(getattr(definition, "node", None), ast.FunctionDef):
            decorators = {ast.unparse(node) for node in definition.node.decorator_list}
            right = {f"op_named('{name}')", f"attribute('{name}')"} | (
                {"op"} if rule.support == name else set()
            )
            if decorators.isdisjoint(right) and not is_exempt:
                undecorated.append(name)
    assert undecorated == []


def test_bundle_holds_only_what_is_used(target):
    defined = {defined_name(node) for node in ast.parse(bundle(target, ["Namespace"])).body}
    assert "Namespace" in defined
    assert "Adam" not in defined
