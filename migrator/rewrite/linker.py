"""Find the support definitions that a port reaches, and put them in an order in which they load."""

from __future__ import annotations

import functools
import graphlib
from collections.abc import Iterable, Set

from migrator.rewrite.autocast_lists import autocast_decorators, decorated
from migrator.rewrite.class_members import named_by, names_in, with_members
from migrator.rewrite.definitions import GENERATED, Definition, definitions, generated
from migrator.rewrite.switches import Switches, switch_names
from migrator.rewrite.unpatched import EXACT_DETACH, with_exact_detach
from migrator.support import LAYERS
from migrator.table import Table


class Linker:
    def __init__(self, target: str, table: Table, usage: Set[str] | None, *, is_unpatched: bool) -> None:
        self.target, self.derived, self.usage = target, table.derived, usage
        self.known = dict(definitions(target))
        self.autocast_decorators = autocast_decorators(table)
        self._decorated = functools.cache(decorated)  # each round of linking asks again
        self.mends_detach = is_unpatched and EXACT_DETACH in self.known
        self._with_exact_detach = functools.cache(with_exact_detach)
        self.missing: set[str] = set()

    def add(self, text: str) -> str:
        definition = generated(text, self.target)
        self.known[definition.name] = definition
        return definition.name

    def assign(self, name: str, value: str) -> None:
        """Give a constant of the support package another value."""
        self.known[name] = Definition(name, f"{name} = {value}", self.known[name].file)

    def find(self, name: str) -> Definition | None:
        if name not in self.known and (rule := self.derived.get(name)) and rule.derived:
            generator, base = rule.derived
            self.add(f'{name} = {generator}("{rule.leaf}", {base})')
        return self.known.get(name)

    def link(self, roots: Iterable[str]) -> list[Definition]:
        """A branch may depend on what else is reached, so this goes on until nothing is added."""
        reached = set(roots)
        while True:
            found = self._reach(reached)
            if reached >= found.keys():
                return _in_loading_order(found, list(definitions(self.target)))
            reached |= found.keys()

    def _reach(self, names: set[str]) -> dict[str, Definition]:
        layers = {f"{self.known[name].file.layer}/" for name in names if name in self.known}
        switches = Switches(self.target, self.usage, names | layers)
        found: dict[str, Definition] = {}
        whole: dict[str, Definition] = {}
        named = named_by(self.usage)
        pending = sorted(names - switch_names())
        while pending:
            name = pending.pop()
            if name not in found and (definition := self.find(name)):
                whole[name] = switches.fold(definition)
                if self.mends_detach:
                    whole[name] = self._with_exact_detach(whole[name])
                if "autocast" in names and name in self.autocast_decorators:
                    whole[name] = self._decorated(whole[name], self.autocast_decorators[name])
                found[name] = whole[name] if named is None else with_members(whole[name], named)
                pending += found[name].needs
            elif name not in found:
                self.missing.add(name)
            if named is not None and not pending:
                pending = sorted(_add_named_members(found, whole, named) - self.missing)
        return found


def _add_named_members(
    found: dict[str, Definition], whole: dict[str, Definition], named: set[str]
) -> set[str]:
    """Give classes the methods that the definitions name, and return what these need besides."""
    while fresh := set().union(*map(names_in, found.values())) - named:
        named |= fresh
        found |= {name: with_members(whole[name], named) for name in found if found[name] is not whole[name]}
    return {need for each in found.values() for need in each.needs} - found.keys()


def _in_loading_order(found: dict[str, Definition], package_order: list[str]) -> list[Definition]:
    """Layer by layer, each file after those that it imports, as the package itself loads."""
    written = [found[name] for name in package_order if name in found and found[name].file.name != GENERATED]
    imported: dict[str, list[str]] = {}
    for definition in written:
        run_time_uses = (use.name.id for use in definition.uses if not use.annotation)
        homes = (
            found[name].file.name for name in run_time_uses if name in definition.needs and name in found
        )
        imported.setdefault(definition.file.name, []).extend(set(homes) - {definition.file.name})
    sorter = graphlib.TopologicalSorter({name: sorted(homes) for name, homes in imported.items()})
    rank = {name: place for place, name in enumerate(sorter.static_order())}
    if "shared" in found:  # the bundler puts it on classes, whose files do not import it
        rank[found["shared"].file.name] = -1
    written.sort(key=lambda definition: (LAYERS.index(definition.file.layer), rank[definition.file.name]))
    made = {name: found[name].needs for name in sorted(found) if found[name].file.name == GENERATED}
    return written + [found[name] for name in graphlib.TopologicalSorter(made).static_order() if name in made]
