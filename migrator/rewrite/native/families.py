"""Settle which families of names are native in a project. One file's sites can rule a family out for all."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from migrator.model import Libraries, Options
from migrator.rewrite.native.effects import find_effects
from migrator.rewrite.native.scope import GENERAL, Demands, Scope, exact_by_traits
from migrator.rewrite.native.traits import find_traits
from migrator.table.entries import read_rules
from migrator.table.native import load_native_table

_WRITES = re.compile(r"(?!init_|clip_grad|requires_grad)\w+_|followed")  # general definitions


def first_scope(options: Options, texts: Iterable[str]) -> Scope:
    """Every family is native that neither the project's text nor an earlier verdict rules out."""
    table = load_native_table(options.target)
    overridden = tuple(sorted(rule.name for path in options.rule_files for rule in read_rules(path)))
    if options.evidence is None and meets_unseen_code(options):
        return Scope(exact=("module",), overridden=overridden)
    texts = tuple(texts)
    traits = find_traits(table, texts)
    exact = exact_by_traits(table.families, traits)
    exact.update(
        options.evidence.exact_families
        if options.evidence
        else exact_by_traits(table.default_families, traits)
    )
    return Scope(
        traits, tuple(sorted(exact)), (), overridden, find_effects(texts) if options.evidence else ()
    )


def meets_unseen_code(options: Options) -> bool:
    """A library's users, and the libraries that a project uses, may ask anything of its modules."""
    is_library = options.installable or options.package_name is not None or options.shared_support
    return is_library or options.libraries != Libraries()


def next_scope(scope: Scope, options: Options, demands: Demands, general: Collection[str]) -> Scope:
    """The scope under which all these demands are met. Both sets only grow, so repeating this ends."""
    if options.evidence is None:
        return replace(scope, exact=tuple(sorted((demands.general & demands.own).union(scope.exact))))
    exact = demands.exact(load_native_table(options.target), general).union(scope.exact)
    if general and "second_derivatives" in scope.traits:
        exact.add(GENERAL)
    if any(map(_WRITES.fullmatch, general)) or (general and "inplace_layers" in scope.traits):
        exact.add("writes")
    return replace(
        scope, exact=tuple(sorted(exact)), valued=tuple(sorted(demands.valued.union(scope.valued)))
    )
