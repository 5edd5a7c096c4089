"""Take one file through both stages: to current PyTorch, then to the target."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from migrator import codes
from migrator.analysis.evidence import units
from migrator.analysis.habits import Habits
from migrator.analysis.interpreter import analyse
from migrator.analysis.modules import Project
from migrator.analysis.source_version import Reading
from migrator.model import FileResult, Finding
from migrator.rewrite.context import FileContext
from migrator.rewrite.imports import ImportRewriter
from migrator.rewrite.legacy import modernise
from migrator.rewrite.marks import place_marks, placeholder, split_lines
from migrator.rewrite.native.scope import Demands, Scope
from migrator.rewrite.needs import Needs
from migrator.rewrite.parsing import Refused, parse, parse_source, parses_quickly, too_deep
from migrator.rewrite.sites import rewrite_sites
from migrator.rewrite.usage import usage_of_file
from migrator.targets import TARGETS, dotted
from migrator.workers import take

SKIP_FILE = re.compile(r"^[ \t]*#\s*migrate:\s*skip-file\b", re.MULTILINE)

# `except*`, type aliases and type parameters.
_MAY_BE_NEW = re.compile(r"except\s*\*|type \w+[ \[=]|def \w+\[|class \w+\[")


class Job(NamedTuple):
    path: str
    text: str
    target: str
    reading: Reading
    support_level: int
    may_run_alone: bool = False  # it lies in a package, and may also be run as a script
    habits: Habits = Habits()
    has_tensors: bool = True  # False: only names are rewritten, and no method or operator
    scope: Scope = Scope()


@dataclass
class Outcome:
    result: FileResult
    needs: Needs = field(default_factory=Needs)
    imports_support: bool = False
    reached: set[str] = field(default_factory=set)
    demands: Demands = field(default_factory=Demands)


def rewrite_file(job: Job, project: Project) -> Outcome:
    """A file that cannot be rewritten keeps its text, and gets a finding that says why."""
    try:
        return _rewrite(job, project)
    except Refused as refusal:
        finding = refusal.finding
    except RecursionError:
        finding = too_deep(job.path)
    except SyntaxError as error:
        message = f"the rewritten file would not parse: {error.msg}"
        hint = "put `# migrate: skip` on this line, and report it as a fault of migrate"
        finding = Finding(job.path, error.lineno or 1, 1, codes.REWRITE_FAILED, message, hint)
    return Outcome(FileResult(job.path, job.text, findings=[finding]))


def _rewrite(job: Job, project: Project) -> Outcome:
    text, tree = take(job.path) or parse_source(job.path, job.text)
    result = FileResult(job.path, text)
    context = _context(job, text, tree, project)
    if job.has_tensors:
        modernise(context, text, job.reading)
    _finish(context, result, keep_sites=job.target == "torch")
    if result.text != text:
        context = _context(job, result.text, parse(result.text), project)
    if job.target == "torch":
        return Outcome(result, reached=context.facts.reached)
    if job.scope.evidence:
        result.units = frozenset(key for key, _ in units(context.tree))
    context.facts.computes &= job.has_tensors
    rewrite_sites(context, has_tensors=job.has_tensors)
    if not project.libraries.every:  # The support code of wheels serves every use.
        context.needs.usage |= usage_of_file(context)
        # `divmod` and `operator` apply `//` too, which OneFlow rounds the other way.
        context.facts.computes |= job.has_tensors and "//" in context.needs.usage
    imports = ImportRewriter(context, job.support_level, job.may_run_alone)
    imports.run()
    _finish(context, result, keep_sites=True)
    if result.text != job.text or TARGETS[job.target].lacks_our_syntax:
        _check_syntax(job, context, result)
    return Outcome(result, context.needs, imports.uses_support, context.facts.reached, context.demands)


def _context(job: Job, text: str, tree: ast.Module, project: Project) -> FileContext:
    context = FileContext(
        job.path, text, tree, analyse(tree, job.path, project), project, job.target, job.scope
    )
    context.habits = job.habits
    return context


def _finish(context: FileContext, result: FileResult, *, keep_sites: bool) -> None:
    result.text = place_marks(
        context.edits.result(), context.findings, inside_strings=context.marks_in_strings
    )
    result.findings = sorted({*result.findings, *context.findings}, key=lambda f: (f.line, f.column, f.code))
    result.sites = sorted(context.sites if keep_sites else [], key=lambda site: (site.line, site.column))
    context.sites = []


def _check_syntax(job: Job, context: FileContext, result: FileResult) -> None:
    target = TARGETS[job.target]
    version = target.newest_python if target.lacks_our_syntax and _MAY_BE_NEW.search(result.text) else None
    # Marks are placed after the edits, so a file that has one is checked whole.
    checked = result.text if context.findings else context.edits.edited_parts(context.tree)
    if version is None and parses_quickly(checked):
        return
    try:
        parse(result.text, version)
    except SyntaxError as error:
        parse(result.text)
        lines = split_lines(result.text)
        row = min(error.lineno or 1, len(lines)) - 1
        hint = f"{target.title} runs on Python {dotted(version or ())} at most; write it the older way"
        finding = Finding(job.path, row + 1, 1, codes.SYNTAX_TOO_NEW, error.msg, hint)
        lines[row] = placeholder(0) + lines[row]
        result.text = place_marks("".join(lines), [finding])
        result.findings.append(finding)
