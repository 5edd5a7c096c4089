"""The entries of `rules/native/` name only tests, traits and helpers that exist."""

import ast

import pytest

from conformance.harness import TARGETS
from migrator.rewrite.native.conditions import Tests as Conditions
from migrator.rewrite.thin import thin_definitions
from migrator.table.native import load_native_table


def spellings(target):
    return [each for rule in load_native_table(target).rules.values() for each in rule.spellings]


def calls_in_conditions(target):
    nodes = (node for each in spellings(target) if each.condition for node in ast.walk(each.condition))
    return [node for node in nodes if isinstance(node, ast.Call)]


@pytest.mark.parametrize("target", TARGETS)
def test_conditions_call_known_tests(target):
    called = {call.func.id for call in calls_in_conditions(target)} - {"given", "ignored"}
    assert len(called) > 20
    assert {name for name in called if not hasattr(Conditions, name)} == set()


@pytest.mark.parametrize("target", TARGETS)
def test_traits_are_defined(target):
    table = load_native_table(target)
    asked = (call for call in calls_in_conditions(target) if call.func.id == "project")
    named = {argument.value for call in asked for argument in call.args}
    named = named.union(*table.families.values(), *table.default_families.values())
    assert named and named <= table.traits.keys()


@pytest.mark.parametrize("target", TARGETS)
def test_helpers_exist_and_the_default_mode_takes_none(target):
    nodes = (node for each in spellings(target) for node in ast.walk(each.template))
    helpers = {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "compat"
    }
    assert helpers and helpers <= thin_definitions(target).keys()
    assert not any(each.always and each.is_thin for each in spellings(target))
