"""One migration, from the settings to the written result."""

from __future__ import annotations

from dataclasses import replace

from migrator.project.discovery import discover
from migrator.project.in_place import check_in_place, undo_interrupted_run, write_in_place
from migrator.project.kept_support import KeptSupport, kept_support
from migrator.project.manifest import State
from migrator.project.output import check_output, write_output
from migrator.project.planning import Plan, Progress, make_plan
from migrator.project.same_source import check_same_source
from migrator.project.settings import Settings
from migrator.project.stored_facts import forget_facts, load_facts, save_facts
from migrator.targets import FRAMEWORKS
from migrator.workers import rare_collections


@rare_collections()
def run_migration(
    settings: Settings, *, write: bool = True, allow_dirty: bool = False, progress: Progress | None = None
) -> Plan:
    if settings.facts is None and not settings.forgets_facts and settings.target in FRAMEWORKS:
        settings = replace(settings, facts=load_facts(settings.out))
    if not write:
        return make_plan(settings, discover(settings, write=False), KeptSupport(), progress)
    previous = (
        check_in_place(settings, allow_dirty=allow_dirty) if settings.in_place else check_output(settings)
    )
    tree = discover(settings)
    if settings.in_place and previous and not previous.finished:
        undo_interrupted_run(tree, State(settings.root), previous)
    elif previous and not settings.in_place:
        check_same_source(settings, tree.entries, previous)
    plan = make_plan(settings, tree, kept_support(settings, tree.entries, previous), progress)
    (write_in_place if settings.in_place else write_output)(settings, plan, previous)
    if plan.facts:
        save_facts(settings.out, plan.facts)
    else:
        forget_facts(settings.out)
    return plan
