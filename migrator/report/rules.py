"""The rule table, for a person: one rule in full, or many in a list."""

from __future__ import annotations

import difflib
import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from migrator.report.terminal import KIND_STYLES, counted, visible
from migrator.rewrite.bundle import docstring
from migrator.table import Rule, Table
from migrator.table.spelling import Spelling

_SHORT_NAMES = {"F": "torch.nn.functional", "": "torch.Tensor"}


def find_rule(table: Table, name: str) -> Rule | None:
    """Find a rule by its full name or a usual short one: `nn.Linear`, `F.relu`, `Tensor.view`, `.view`."""
    first, dot, rest = name.partition(".")
    return table.find(_SHORT_NAMES.get(first, first) + dot + rest) or table.find(f"torch.{name}")


def print_rules(console: Console, table: Table, name: str, targets: Sequence[str]) -> bool:
    """Say whether anything was found."""
    if rule := find_rule(table, name):
        _print_rule(console, rule, targets)
    elif matches := [rule for full, rule in sorted(table.rules.items()) if name.lower() in full.lower()]:
        _print_list(console, matches, targets)
    else:
        console.print(f"No rule matches {visible(name)}. A migration marks its uses.", soft_wrap=True)
        if close := difflib.get_close_matches(name, table.rules) or difflib.get_close_matches(
            f"torch.{name}", table.rules
        ):
            console.print(f"Similar names: {', '.join(close)}", soft_wrap=True)
        return False
    return True


def _print_list(console: Console, rules: list[Rule], targets: Sequence[str]) -> None:
    rows = [[Text(heading, "bold") for heading in ("PyTorch", *targets)]]
    rows += ([Text(visible(rule.name)), *(_headline(rule, target) for target in targets)] for rule in rules)
    widths = [min(max(map(len, column)), 46) for column in zip(*rows)]
    for row in rows:
        for cell, width in zip(row[:-1], widths):
            cell.pad_right(max(width - len(cell), 0))
        console.print(Text("  ").join(row), soft_wrap=True)
    console.print(Text(f"\n{counted(len(rules), 'name')}. For one in full: migrate rules NAME", "dim"))


def _headline(rule: Rule, target: str) -> Text:
    if rule.spelling(target, "unsupported"):
        return Text("unsupported", KIND_STYLES["marked"])
    native = rule.spelling(target, "exact", "call")
    if native:
        text = Text(visible(native.text), KIND_STYLES["native"])
    else:
        text = Text(
            "patch" if rule.spelling(target, "patch") else f"compat.{rule.support}", KIND_STYLES["support"]
        )
    return text.append(" (differs)", KIND_STYLES["marked"]) if rule.spelling(target, "differs") else text


def _print_rule(console: Console, rule: Rule, targets: Sequence[str]) -> None:
    console.print(
        Text.assemble((visible(rule.name), "bold"), (f"  {rule.kind}, in {rule.topic}.toml\n", "dim"))
    )
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for target in targets:
        ways = [_describe(spelling) for spelling in rule.spellings[target]]
        if not rule.spelling(target, "exact", "unsupported"):
            if not rule.spelling(target, "patch"):
                otherwise = " otherwise" if rule.spelling(target, "call") else ""
                ways.append(Text.assemble((f"compat.{rule.support}", KIND_STYLES["support"]), otherwise))
            if reason := docstring(target, rule.support):
                ways.append(Text(reason, "dim"))
        grid.add_row(target, Text("\n").join(ways).append("\n"))
    if rule.examples:
        grid.add_row(
            "example", Text("\n".join(map(visible, textwrap.dedent(rule.examples[0]).strip().splitlines())))
        )
    console.print(grid)


def _describe(spelling: Spelling) -> Text:
    text = visible(spelling.text)
    if spelling.role in ("unsupported", "differs"):
        return Text(f"{spelling.role}: {text}", KIND_STYLES["marked"])
    if spelling.role == "patch":
        return Text("stays as it is; the support module patches the tensor class", KIND_STYLES["support"])
    if spelling.role in ("marker", "false"):
        place = "as a decorator" if spelling.role == "marker" else "where it cannot decide an `and` or `or`"
        return Text.assemble(("dropped", KIND_STYLES["native"]), f" {place}")
    when = f" when the result is {spelling.use.replace('_', ' ')}" if spelling.use else ""
    if spelling.role != "call":
        use = {"type": " as a type", "annotation": " in annotations"}.get(spelling.role, when)
        return Text.assemble((text, KIND_STYLES["native"]), use)
    arguments = [
        slot.native if slot.native == slot.parameter else f"{slot.native}={slot.parameter}"
        for slot in spelling.slots
    ]
    arguments += (f"{name}={value}" for name, value in spelling.constants)
    known = [(slot.parameter, slot.conditions) for slot in spelling.slots] + [
        ("the receiver", spelling.receiver)
    ]
    conditions = " and ".join(f"{name} is {' or '.join(kinds)}" for name, kinds in known if kinds)
    call = f"{text}({', '.join(arguments)})"
    return Text.assemble((call, KIND_STYLES["native"]), f" where {conditions}" if conditions else "", when)
