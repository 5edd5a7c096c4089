"""The support code keeps the conventions that let the bundler flatten it."""

import ast
import collections

import pytest

from migrator.rewrite.bundle import Needs, build_bundle, bundle
from migrator.rewrite.definitions import definitions, read_definitions, support_paths
from migrator.table import load_table

pytestmark = pytest.mark.parametrize("target", ["paddle", "oneflow"])


def defined_name(node):
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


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
        body = ast.parse(path.read_text(), feature_version=(3, 9)).body[1:]
        # The bundler cuts a file into its definitions without parsing it.
        cut = [found for found in read_definitions(path) if found.file.name != "generated"]
        assert [(found.name, found.line + found.node.end_lineno - 1) for found in cut] == [
            (defined_name(node), node.end_lineno) for node in body if defined_name(node)
        ], path
        assert all(found.runs_on_import == ("@on_import\n" in found.source) for found in cut), path
        for node in body:
            for_mypy = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
            if not (defined_name(node) or for_mypy or isinstance(node, ast.Import | ast.ImportFrom)):
                stray.append(f"{path.name}:{node.lineno}")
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
        is_static = name == "_make_subclass"
        if calls_support(rule, target) and isinstance(getattr(definition, "node", None), ast.FunctionDef):
            decorators = {ast.unparse(node) for node in definition.decorators}
            right = {f"op_named('{name}')", f"attribute('{name}')"} | (
                {"op"} if rule.support == name else set()
            )
            if decorators.isdisjoint(right) and not is_static:
                undecorated.append(name)
    assert undecorated == []


def test_bundle_holds_only_what_is_used(target):
    defined = {defined_name(node) for node in ast.parse(bundle(target, ["Namespace"])).body}
    assert "Namespace" in defined
    assert "Adam" not in defined
