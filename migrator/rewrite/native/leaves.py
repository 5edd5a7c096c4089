"""Changes to a leaf of the graph that only a patch could follow: freezing it, and giving it new data."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from migrator.rewrite.context import Task
from migrator.rewrite.native.spelling import Speller
from migrator.rewrite.native.templates import Binding


def tasks(speller: Speller) -> Iterator[Task]:
    known, facts = speller.known, speller.context.facts
    for member in facts.of_type(ast.Attribute):
        assert isinstance(member, ast.Attribute)
        owner = member.value
        match member.attr, known.statement(member):
            case "data", ast.Assign([target], value) as statement if target is member:
                if known.may_be_tensor(owner) and getattr(owner, "id", "") != "self":
                    yield statement, partial(_write, speller, "assign_data", statement, owner, value)
            case ("requires_grad", ast.Assign([target], value) as statement) if target is member:
                yield statement, partial(_write, speller, "freeze", statement, owner, value)
            case "requires_grad_", ast.Expr(ast.Call(target, [value], [])) as statement if target is member:
                yield statement, partial(_write, speller, "freeze", statement, owner, value)


def _write(speller: Speller, name: str, statement: ast.stmt, owner: ast.expr, value: ast.expr) -> None:
    rule, passed = speller.table.rules[f"idioms.{name}"], {"input": [owner], "value": [value]}
    site = Binding(statement, passed, dict.fromkeys(passed))
    speller.write(rule.api, site, speller.fitting(rule, site, "call"))
