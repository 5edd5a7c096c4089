"""The support code keeps the conventions that let the bundler flatten it."""

import ast
import collections

import pytest

from migrator.rewrite.bundle import Needs, build_bundle, bundle
from migrator.rewrite.definitions import defined_name, definitions, read_definitions, support_paths
from migrator.rewrite.entries import TENSOR
from migrator.rewrite.table import load_table

pytestmark = pytest.mark.parametrize("target", ["paddle", "oneflow"])


def test_names_are_unique(target):
    places = collections.defaultdict(set)
    for path in support_paths(target):
        for found in read_definitions(path):
            place = found.text(set()) if found.file.name == "generated" else found.file.name
            places[found.name, found.file.name.partition("/")[0]].add(place)
    assert {key: files for key, files in places.items() if len(files) > 1} == {}


def test_imports_clash_with_no_other_name(target):
    found, sources = definitions(target), collections.defaultdict(set)
    for definition in found.values():
        for name, lines in definition.file.imports.items():
            if definition.file.name != "generated" and name in found:
                sources[name] |= {f"import in {definition.file.name}", f"defined in {found[name].file.name}"}
            for line in lines:
                plain = line.startswith("import") and " as " not in line
                sources[name].add(f"import {name}" if plain else line.replace("collections.abc", "typing"))
    assert {name: lines for name, lines in sources.items() if len(lines) > 1} == {}


def test_top_level_holds_only_what_the_bundler_copies(target):
    stray = []
    for path in support_paths(target):
        for node in ast.parse(path.read_text(), feature_version=(3, 9)).body[1:]:
            for_mypy = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
            if not (defined_name(node) or for_mypy or isinstance(node, ast.Import | ast.ImportFrom)):
                stray.append(f"{path.name}:{node.lineno}")
    assert stray == []


def needs_of_every_rule(target):
    needs = Needs()
    for rule in load_table().rules.values():
        always_fits = any(found.role == "exact" and not found.receiver for found in rule.spellings[target])
        patch = rule.spelling(target, "patch")
        if patch:
            needs.patches.add(rule.name)
        elif not (always_fits or rule.spelling(target, "unsupported")):
            needs.names.add(rule.support.partition(".")[0])
    return needs


def test_every_rule_has_its_support_definition(target):
    assert sorted(build_bundle(target, needs_of_every_rule(target), load_table()).missing) == []


def test_method_support_hands_other_objects_their_own_method(target):
    found, used, undecorated = definitions(target), needs_of_every_rule(target).names, []
    for name, rule in load_table().rules.items():
        definition = found.get(rule.support)
        if name == f"{TENSOR}.{rule.leaf}" and rule.support in used and not rule.spelling(target, "patch"):
            if definition is None or not isinstance(definition.node, ast.FunctionDef):
                continue
            decorators = {ast.unparse(node) for node in definition.decorators}
            right = {f"op_named('{rule.leaf}')", f"attribute('{rule.leaf}')"}
            if decorators.isdisjoint(right | ({"op"} if rule.support == rule.leaf else set())):
                undecorated.append(name)
    assert undecorated == []


def test_bundle_holds_only_what_is_used(target):
    defined = {defined_name(node) for node in ast.parse(bundle(target, ["Namespace"])).body}
    assert "Namespace" in defined
    assert "Adam" not in defined
