"""Judge the outputs of a port by the original's, and by how far the original's move from run to run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable

from migrator.verify.comparison import ROUNDS, Suspect
from migrator.verify.lines import Lines
from migrator.verify.outputs.pairs import Pair, Pairs
from migrator.verify.outputs.printed import pair_printed
from migrator.verify.outputs.tensors import pair_extracted, pair_saved, pair_steps
from migrator.verify.recordings import Recording
from migrator.verify.tolerance import Gap, drift_of
from migrator.verify.worker.values import Observation, Variant

_VOLATILE = 0.2  # a printed number that the original mostly moves by this share of itself is no result
_UNSTABLE = 0.02
_HOPELESS = 0.25  # of a value's size: rounding will not explain this, so two runs of the original are enough
_KINDS = ("step", "printed", "extracted", "saved")


class OutputComparison:
    def __init__(self, original: Recording, port: Recording, lines: Lines, direct: bool) -> None:
        self.original, self.lines, self.direct = original, lines, direct
        self.pairs = self._paired(port, in_port=True)
        self.suspects = {
            key: Suspect("", pair.what, pair.gap) for key, pair in self.pairs.items() if not pair.gap.is_close
        }
        self.volatile: list[Pair] = []  # one pair of each series that was passed over

    @property
    def has_results(self) -> bool:
        """Say whether the outputs show that the command computed anything."""
        return any(pair.is_tensor or pair.original.is_computed for pair in self.pairs.values())

    @property
    def faults(self) -> list[tuple[Pair, Suspect]]:
        """The differences that nothing explains, earliest first."""
        found = [(self.pairs[key], each) for key, each in self.suspects.items() if not each.is_explained]
        return sorted(found, key=lambda fault: (fault[0].original.program, fault[0].original.position))

    def calibrate(self, rerun: Callable[[Variant], Recording]) -> None:
        """Run the original with changed last bits and faster clocks, until that explains all, or cannot."""
        for number, (noise, factor) in enumerate(ROUNDS):
            gaps = [suspect.gap for _, suspect in self.faults]
            if not gaps or (number >= 2 and any(map(_is_hopeless, gaps))):
                return
            moved = self._paired(rerun(Variant(noise=noise, noise_seed=number // 2)), in_port=False)
            for key in self.suspects.keys() & moved.keys():
                suspect = self.suspects[key]
                suspect.allowance = max(suspect.allowance, factor * drift_of(moved[key].gap))
            self._pass_over_volatile(moved)

    def random_tensor(self, rerun: Callable[[Variant], Recording]) -> Pair | None:
        """Find a tensor that the original does not reproduce even from the same bits."""
        keys = [key for key, each in self.suspects.items() if self.pairs[key].is_tensor and _is_far(each.gap)]
        again = self._paired(rerun(Variant(noise=1e-9)), in_port=False) if keys else {}
        return next((again[key] for key in keys if key in again and _is_far(again[key].gap)), None)

    def moves(self, pair: Pair, again: Recording) -> bool:
        """Say whether another run of the original differs at this pair too."""
        moved = self._paired(again, in_port=False)
        return any(
            each is pair and key in moved and not moved[key].gap.is_close for key, each in self.pairs.items()
        )

    def _pass_over_volatile(self, moved: Pairs) -> None:
        lengths = Counter(pair.series for pair in moved.values())
        moving = Counter(
            pair.series for pair in moved.values() if drift_of(pair.gap) > _VOLATILE * pair.gap.size
        )
        for key, suspect in self.suspects.items():
            pair = self.pairs[key]
            if pair.series and 2 * moving[pair.series] > lengths[pair.series]:
                suspect.allowance = math.inf
                self.volatile += [pair] * all(each.series != pair.series for each in self.volatile)

    def _paired(self, other: Recording, *, in_port: bool) -> Pairs:
        ours, theirs = (self._common(run, other) for run in (self.original, other))
        direct = self.direct and in_port
        found: dict[str, Pairs] = {
            "step": pair_steps(ours["step"], theirs["step"]),
            "printed": pair_printed(ours["printed"], theirs["printed"]),
            "extracted": pair_extracted(
                ours["extracted"], theirs["extracted"], self.lines, in_port=in_port, direct=direct
            ),
            "saved": pair_saved(ours["saved"], theirs["saved"], direct=direct),
        }
        return {(kind, key): pair for kind in _KINDS for key, pair in found[kind].items()}

    def _common(self, run: Recording, other: Recording) -> dict[str, list[Observation]]:
        """A run's observations by kind, as far as both runs got."""
        found: dict[str, list[Observation]] = {kind: [] for kind in _KINDS}
        for each in run.observations:
            if self.original.passed(each.program, each.position) and other.passed(
                each.program, each.position
            ):
                found[each.kind].append(each)
        return found


def _is_far(gap: Gap) -> bool:
    return bool(gap.message) or (not gap.is_close and gap.error > _UNSTABLE * gap.size)


def _is_hopeless(gap: Gap) -> bool:
    """Whole numbers that differ may come from one close decision, such as an `argmax`."""
    return not gap.message.startswith("differs in") and (
        bool(gap.message) or gap.error > _HOPELESS * gap.size
    )
