"""The whole of `--native`: record, convert, verify and fall back in a scratch folder, and then write once."""

from __future__ import annotations

import hashlib
import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from migrator import verify
from migrator.model import MigrateError
from migrator.native.fallback import Fallbacks
from migrator.native.recording import record
from migrator.project.in_place import check_in_place
from migrator.project.outcome import Migration
from migrator.project.output import check_output
from migrator.project.planning import Plan
from migrator.project.run import run_migration
from migrator.project.settings import Settings
from migrator.project.stored_facts import StoredFacts, load_facts
from migrator.targets import TORCH
from migrator.verify.trees import CodeTree, parse
from migrator.workers import rare_collections

_MOST_ROUNDS = 12

Say = Callable[[str], None]


@rare_collections()
def migrate_natively(
    settings: Settings, running: verify.Settings, *, allow_dirty: bool = False, say: Say = lambda text: None
) -> tuple[Plan, verify.Verification | None]:
    """The verification is None if stored facts were enough, so that nothing ran."""
    if settings.target == TORCH.name:
        raise MigrateError("--native needs another framework as its target.")
    check_in_place(settings, allow_dirty=allow_dirty) if settings.in_place else check_output(settings)
    stored = load_facts(settings.out)
    facts, verification = stored or StoredFacts(), None
    if stored is None or running.command:
        with tempfile.TemporaryDirectory(prefix="migrate-native-", ignore_cleanup_errors=True) as scratch:
            porter = _Porter(settings, running, facts, Path(scratch).resolve(), say)
            if porter.digest not in facts.verified_runs:
                verification = porter.run()
    plan = run_migration(replace(settings, facts=facts), allow_dirty=allow_dirty)
    if verification:
        verification.port = replace(verification.port, root=str(settings.out))
        for check in verification.checks:
            check.reproduce = check.reproduce.replace(porter.shown_port, str(settings.out))
    return plan, verification


class _Porter:
    def __init__(
        self, settings: Settings, running: verify.Settings, facts: StoredFacts, scratch: Path, say: Say
    ) -> None:
        self.facts, self.say, self.source = facts, say, settings.source
        self.running = replace(running, target=settings.target)
        self.trial = replace(settings, out=scratch / settings.out.name, in_place=False, facts=facts)
        self.port = self.trial.out if self.source.is_dir() else self.trial.out / self.source.name
        self.shown_port = str(self.trial.out)
        self.originals = CodeTree(self.source, settings.out).texts
        self.digest = hashlib.sha256(
            json.dumps([running.command, self.originals], sort_keys=True).encode()
        ).hexdigest()

    def run(self) -> verify.Verification:
        modern = run_migration(replace(self.trial, target=TORCH.name, facts=None), write=False).migration
        # The original imports what `--with` brings from elsewhere. So that has no facts, but can fall back.
        brought = {each.path: each.before for each in self._convert().changes if each.path.endswith(".py")}
        originals = brought | self.originals
        texts = originals | {each.path: each.after for each in modern.changes if each.path in originals}
        texts = {path: text for path, text in texts.items() if parse(text)}
        self.say("Running the original, to record facts.")
        own = {path: text for path, text in texts.items() if path in self.originals}
        record(self.source, self.port, own, self.running, self.facts.evidence)
        verification = self._verify_and_fall_back(Fallbacks(self.facts.evidence, originals, texts))
        self.facts.verified_runs += [self.digest] * verification.passed
        return verification

    def _convert(self) -> Migration:
        return run_migration(self.trial).migration

    def _verify(self, only: tuple[str, ...] = ()) -> verify.Verification:
        return verify.verify(self.source, self.port, replace(self.running, only=only or self.running.only))

    def _verify_and_fall_back(self, fallbacks: Fallbacks) -> verify.Verification:
        """Rounds repeat only the failed checks. A last one has them all, as a fall-back may touch others."""
        migration = self._convert()
        self.say("Verifying the port.")
        verification, is_whole = self._verify(), True
        for round_number in range(_MOST_ROUNDS):
            fallbacks.learn(verification.checks)
            failed = [check for check in verification.checks if check.status in ("mismatch", "error")]
            # What mends a part may mend the command too, so the parts go first.
            widened = [each for each in failed if each.kind != "script" and fallbacks.widen(each, migration)]
            widened = widened or [each for each in failed if fallbacks.widen(each, migration)]
            if not widened and is_whole:
                break
            migration = self._convert()
            again = tuple(check.name for check in widened if check.name not in fallbacks.hopeless)
            is_whole = not again or round_number == _MOST_ROUNDS - 1
            self.say(
                "Verifying the whole port again."
                if is_whole
                else f"Falling back for {', '.join(again[:3])}"
                + (f" and {len(again) - 3} more." if again[3:] else ".")
            )
            verification = self._verify(() if is_whole else again)
        fallbacks.learn(verification.checks)
        return verification
