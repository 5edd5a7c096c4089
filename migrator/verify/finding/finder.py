"""Direct the searches for inputs, so that what works for one subject helps with the others."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from migrator.verify.finding.cache import InputCache, Search
from migrator.verify.finding.hints import find_hints
from migrator.verify.lanes import Lanes
from migrator.verify.plan import Plan
from migrator.verify.processes import WorkerLost
from migrator.verify.sides import Side
from migrator.verify.subjects import Subject
from migrator.verify.worker.values import Built, Case, Found, Ref, calls_from

FIND_CASES = "finding.trials.cases:find_cases"
_GROUP = 25  # subjects of one file that are searched in order
_MOST_SEEN = 2
_MOST_MODULES = 400


def _folder(subject: Subject) -> str:
    return posixpath.dirname(subject.ref.path)


@dataclass
class Finder:
    plan: Plan
    lanes: Lanes
    original: Side
    modern: Callable[[], Side | None]
    given: dict[Ref, list[Case]]  # recorded and written
    found: dict[Subject, Found] = field(default_factory=dict)
    modernised: set[Subject] = field(default_factory=set)  # those that run only so

    def __post_init__(self) -> None:
        self._cache = InputCache(self.original)

    @cached_property
    def _hints(self) -> dict[str, list[object]]:
        return find_hints(self.plan.source)

    def find(self, subjects: list[Subject]) -> None:
        """Find inputs for the subjects.

        Those that fail are tried again with what their folder's searches found.
        """
        self._cache.prepare()
        self._search_files(subjects)
        stuck = [s for s in subjects if not (self.found[s].cases or self.found[s].final or self.given[s.ref])]
        folders = set(map(_folder, stuck))
        self._search_files([subject for subject in self.plan.everything if _folder(subject) in folders])
        known = dict(self.found)
        self.lanes.each(stuck, lambda lane, subject: self._search(lane, subject, known))

    def _search_files(self, subjects: list[Subject]) -> None:
        """Search each file from its last definition to its first.

        Later definitions call earlier ones, and so reveal real arguments for them.
        """
        by_file = defaultdict(list)
        for subject in reversed(self.plan.everything):
            by_file[subject.ref.path].append(subject)
        wanted = set(subjects) - set(self.found)
        groups = [each[at : at + _GROUP] for each in by_file.values() for at in range(0, len(each), _GROUP)]

        def search(lane: int, group: list[Subject]) -> None:
            last = max(index for index, subject in enumerate(group) if subject in wanted)
            for index, subject in enumerate(group[: last + 1]):
                if subject not in self.found:
                    self._search(lane, subject, {earlier: self.found[earlier] for earlier in group[:index]})
                    self.lanes.advance()

        self.lanes.each([group for group in groups if wanted.intersection(group)], search, least=2)

    def _search(self, lane: int, subject: Subject, known: dict[Subject, Found]) -> None:
        if subject.not_tried:
            self.found[subject] = Found(reason=subject.not_tried, final=True)
            return
        path, folder = subject.ref.path, _folder(subject)
        near = sorted(known, key=lambda s: (s.ref.path != path, _folder(s) != folder, s.name))
        seen = [case for s in near for case in known[s].within if case.owner == subject.ref][:_MOST_SEEN]
        recipes = (known[s].cases[0].subject for s in near if known[s].cases and s != subject)
        modules = [recipe for recipe in recipes if isinstance(recipe, Built)][:_MOST_MODULES]
        found = self.found.get(subject)
        if found is None or (found.wants_modules and not seen):
            found = self._recall_or_try(lane, subject, modules, bool(seen or self.given[subject.ref]))
        for case in seen:
            calls = calls_from(case.calls[0], isinstance(case.subject, Built), thorough=not found.cases)
            found = replace(found, cases=[*found.cases, replace(case, calls=calls)])
        self.found[subject] = found

    def _recall_or_try(self, lane: int, subject: Subject, modules: list[Built], seen: bool) -> Found:
        key = self._cache.key(modules, seen)
        search = self._cache.get(subject.ref, key)
        if search is None:
            search = self._try_both_originals(lane, subject, modules, seen)
            if search[0].repeatable:
                self._cache.put(subject.ref, key, search)
        if search[1]:
            self.modernised.add(subject)
        return search[0]

    def _try_both_originals(self, lane: int, subject: Subject, modules: list[Built], seen: bool) -> Search:
        def ask(side: Side) -> Found:
            try:
                return side.worker(lane).ask(
                    "apply", FIND_CASES, subject.ref, self._hints, modules, seen, side.settings.budget
                )
            except WorkerLost as lost:
                reason = f"a trial call ended the original: {lost}"
                return Found(reason=reason, details=lost.failure.details, repeatable=False)

        found = ask(self.original)
        modern = None if found.cases or found.irrelevant else self.modern()
        blamed = subject.ref.path + found.reason + found.details
        if modern and any(path in blamed for path in modern.tree.replaced):
            other = ask(modern)
            # How the original is modernised depends on the engine and on the port's --source-version.
            return replace(other if other.cases else found, repeatable=False), bool(other.cases)
        return found, False
