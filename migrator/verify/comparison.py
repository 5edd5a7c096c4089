"""Compare the stages of two runs, and ask the original how much of a difference is its own rounding."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from migrator.verify.initialisation import ENOUGH_VALUES, distribution_fault
from migrator.verify.results import Difference
from migrator.verify.tolerance import Gap, drift_of, gap, summing_error
from migrator.verify.worker.values import Stage, TensorValue, Variant

Stages = Mapping[str, Stage]

# The size of the change in last bits, and by how much the port may exceed the drift that it causes. Each is
# run in both directions, so that a value on the edge of a ReLU or a maximum falls to either side.
ROUNDS = ((1, 8.0), (-1, 8.0), (4, 3.0), (-4, 3.0), (16, 1.5), (-16, 1.5))
MISSING, _EXTRA = "is missing in the port", "exists only in the port"
_HOPELESS = 1000  # times the tolerance
_UNSTABLE = 0.02  # of a value's size
# A gradient this far below the largest, of which one bit moves this share, is rounding and nothing else.
_NEGLIGIBLE, _NO_DIGIT, _OTHER_ROUNDING = 1e-3, 0.1, 64
_FORGIVEN = "Some random initial values have another distribution, which was passed over."
# Shares of a value's size. A direct port has only the target's own reductions, which lose far more.
_LONG_SUM, _OWN_LONG_SUM = 1e-3, 0.05
_INEXACT = "On a very large input, the target's own sums are off by {:.2%}, which was passed over."
_UNSHARED = (
    "The original draws random values that the port does not, or not in a way that can be shared, such as "
    "from a generator of NumPy's or of Python's."
)
_SETTING = re.compile(r"^setting |of parameter group \d+$")


@dataclass
class Suspect:
    """A value that differs by more than a few roundings."""

    stage: str
    key: str
    gap: Gap
    allowance: float = 0.0
    is_random: bool = False

    @property
    def is_explained(self) -> bool:
        return self.allowance >= (math.inf if self.gap.message else self.gap.excess)

    @property
    def severity(self) -> float:
        return math.inf if self.gap.message else self.gap.error / (self.gap.floor + self.allowance or 1e-300)

    def difference(self, label: str) -> Difference:
        what = f"{label}: {self.key}"
        if self.gap.message:
            return Difference(what, self.gap.message)
        tolerance = self.gap.floor + self.allowance
        return Difference(
            what,
            f"{self.gap.shown or f'differs by {self.gap.error:.3g}'}; the tolerance is {tolerance:.3g}",
            self.gap.error,
            tolerance,
        )


def value_of(stage: Stage, key: str) -> object:
    return stage.values[key] if key in stage.values else stage.optional.get(key)


class Comparison:
    def __init__(self, original: Stages, port: Stages) -> None:
        self.original, self.port = original, port
        self.suspects: list[Suspect] = []
        self.compared = 0
        self.notes: dict[str, None] = {}  # in order, and each once
        self.largest_error = 0.0
        self._largest_gradient: dict[str, float] = {}
        for name in original:
            if name in port:
                wanted, got = original[name], port[name]
                self.notes |= dict.fromkeys(got.notes)
                if not wanted.failure and not got.failure:
                    self._compare(name, wanted, got)
                    self._compare_draws(name, wanted, got)

    @property
    def faults(self) -> list[Suspect]:
        return [suspect for suspect in self.suspects if not suspect.is_explained]

    @property
    def unstable(self) -> list[Suspect]:
        """The results that the original does not reproduce itself, and that therefore prove nothing."""
        results = (suspect for suspect in self.suspects if suspect.key.startswith(("output", "loss")))
        return [
            s for s in results if s.is_explained and (s.gap.message or s.gap.error > _UNSTABLE * s.gap.size)
        ]

    def _compare(self, name: str, wanted: Stage, got: Stage) -> None:
        largest = self._largest_gradient[name] = _largest_gradient(wanted)
        is_finite = math.isfinite(largest)
        most = max((v.array.size for v in wanted.values.values() if isinstance(v, TensorValue)), default=0)
        keys = [*wanted.values, *(key for key in got.values if key not in wanted.values)]
        for key in [*keys, *(key for key in wanted.optional if key in got.optional)]:
            if key in wanted.ignored or (key.startswith(("gradient", "update")) and not is_finite):
                continue
            if (key in wanted.values) != (key in got.values):
                found = Gap(MISSING if key in wanted.values else _EXTRA)
            else:
                found = self._gap(wanted, got, key, largest, most)
            self.compared += 1
            if not found.is_close:
                self.suspects.append(Suspect(name, key, found))
            if not key.startswith("initial"):
                self.largest_error = max(self.largest_error, found.error)

    def _compare_draws(self, name: str, wanted: Stage, got: Stage) -> None:
        """Report random masks that only one side draws.

        A dropout that only one side applies may happen to keep all of a few values.
        """
        unshared = set(wanted.draws) - set(got.draws)
        if unshared and any(each.stage == name and each.key.startswith("output") for each in self.suspects):
            self.notes[_UNSHARED] = None
        for side, ours, theirs in (("original", wanted, got), ("port", got, wanted)):
            made = set(theirs.draws)
            for key in ours.optional:
                what, _, draw = key.partition(" of draw ")
                if what in ("dropout rate", "probability") and draw not in made:
                    self.suspects.append(
                        Suspect(name, key, Gap(f"exists only in the {side}"), is_random=True)
                    )

    def _gap(self, wanted: Stage, got: Stage, key: str, largest_gradient: float, most_values: int) -> Gap:
        ours, theirs = value_of(wanted, key), value_of(got, key)
        if isinstance(ours, float) and isinstance(theirs, float) and key in wanted.optional:
            least = 1e-15 if key.startswith("lr ") else 1e-30  # a cosine's end is zero only on paper
            close = math.isclose(ours, theirs, rel_tol=1e-6 if _SETTING.search(key) else 1e-3, abs_tol=least)
            return Gap() if close else Gap(f"is {theirs:.6g}, not {ours:.6g}")
        if key.startswith("gradient"):  # one that is zero on paper holds the rounding of the others
            terms = most_values / max(ours.array.size, 1) if isinstance(ours, TensorValue) else 0
            return gap(ours, theirs, 1e-6 * largest_gradient + summing_error(ours, terms))
        if key.startswith(("update of", "updated ")) and isinstance(ours, TensorValue):
            name = key.removeprefix("update of ").removeprefix("updated ")
            share = _bias_correction_error(wanted) + _epsilon_error(wanted, got, name)
            slack = share * np.abs(wanted.values[f"update of {name}"].array)
            if key.startswith("update of"):  # it is the difference of two rounded weights
                slack = slack + 3 * np.spacing(np.abs(wanted.values[f"updated {name}"].array))
            return gap(ours, theirs, slack)
        variance = "running_mean" in key and value_of(wanted, key.replace("running_mean", "running_var"))
        if isinstance(variance, TensorValue):  # a mean that is zero on paper holds the last bit of its terms
            return gap(ours, theirs, np.spacing(np.sqrt(np.abs(variance.array))))
        return gap(ours, theirs)

    def judge_initialisation(
        self, again: Callable[[int], Stages], port_again: Callable[[int], Stages] | None
    ) -> None:
        """Clear the random initial weights that have the original's distribution.

        The callables construct the original, and the port, with another seed.
        """
        suspects = [
            s
            for s in self.suspects
            if s.key.startswith("initial")
            and not s.gap.message.startswith(("has shape", "has dtype", "is ", "exists"))
        ]
        if not suspects:
            return
        originals, ports = [self.original, again(1)], [self.port]
        for suspect in suspects:
            first, *second = _arrays(originals, suspect)
            suspect.is_random = bool(second) and first.tobytes() != second[0].tobytes()
        suspects = [suspect for suspect in suspects if suspect.is_random]
        smallest = min((_arrays(ports, suspect)[0].size for suspect in suspects), default=ENOUGH_VALUES)
        weights = (
            sum(
                v.array.size
                for s in self.port.values()
                for v in s.values.values()
                if isinstance(v, TensorValue)
            )
            if port_again
            else 0
        )
        if port_again:
            for seed in range(1, min(ENOUGH_VALUES // smallest, 24, 3_000_000 // max(weights, 1)) + 1):
                originals += [again(seed)] * (seed > 1)
                ports.append(port_again(seed))
        for suspect in suspects:
            fault = distribution_fault(_arrays(originals, suspect), _arrays(ports, suspect))
            if fault:
                suspect.gap = Gap(fault)
            else:
                self.suspects.remove(suspect)

    def forgive_initial_values(self, is_forgiven: Callable[[str], bool]) -> None:
        """Pass over the random weights, by name, whose distribution does not matter to the user."""
        for suspect in list(self.suspects):
            kind, _, name = suspect.key.partition(" ")
            if kind == "initial" and suspect.is_random and is_forgiven(name):
                self.suspects.remove(suspect)
                self.notes[_FORGIVEN] = None

    def forgive_long_sums(self, *, direct: bool) -> None:
        """Pass over what the target's own kernels lose by adding millions of terms one by one."""
        most = _OWN_LONG_SUM if direct else _LONG_SUM
        slight = [s for s in self.suspects if not s.gap.message and 0 < s.gap.error <= most * s.gap.size]
        for suspect in slight:
            suspect.allowance = math.inf
        if slight:
            self.notes[_INEXACT.format(max(s.gap.error / s.gap.size for s in slight))] = None

    def calibrate(self, rerun: Callable[[Variant], Stages]) -> None:
        """Run the original with changed last bits, until its drift explains every difference or cannot."""
        for number, (noise, factor) in enumerate(ROUNDS):
            open_ = [suspect for suspect in self.faults if not suspect.is_random]
            # A wrong gradient can be a ReLU that fell the other way. A far wrong result cannot.
            settled = [
                s
                for s in self.faults
                if s.severity > _HOPELESS and (s.gap.message or not s.key.startswith("gradient"))
            ]
            if any(
                s.gap.message.startswith((MISSING, _EXTRA, "has dtype", "is on ")) or _SETTING.search(s.key)
                for s in open_
            ):
                return
            if not open_ or (number >= 1 and settled):
                return
            moved = rerun(Variant(noise=noise, noise_seed=number // 2))
            for name in dict.fromkeys(suspect.stage for suspect in open_):
                if name not in moved or moved[name].failure:
                    continue
                before, after = self.original[name], moved[name]
                for suspect in (suspect for suspect in open_ if suspect.stage == name):
                    drift = drift_of(gap(value_of(before, suspect.key), value_of(after, suspect.key)))
                    suspect.allowance = max(suspect.allowance, factor * drift)
                    if abs(noise) == 1 and suspect.key.startswith("gradient"):
                        self._allow_if_zero(suspect, drift)

    def _allow_if_zero(self, suspect: Suspect, drift: float) -> None:
        """Widen the tolerance of a gradient that is zero in exact arithmetic.

        A bias before a norm has one. The port's must be negligible too, but need not be equal.
        """
        negligible, size = _NEGLIGIBLE * self._largest_gradient[suspect.stage], suspect.gap.size
        if size <= negligible and drift >= _NO_DIGIT * size:
            suspect.allowance = max(suspect.allowance, min(_OTHER_ROUNDING * drift, negligible))


def _bias_correction_error(stage: Stage) -> float:
    """The targets' own Adam takes `1 - beta ** step` in float32, where it has few digits left."""
    betas = [value for key, value in stage.optional.items() if key.startswith("betas") and value < 1]
    return 2.0**-23 / (1 - max(betas)) if betas else 0.0


def _epsilon_error(wanted: Stage, got: Stage, name: str) -> Any:
    """The targets' own RMSprop adds epsilon inside the root. Given its square, this share is the most."""
    alpha, epsilon = (wanted.optional.get(f"{key} of parameter group 1") for key in ("alpha", "eps"))
    gradient = wanted.values.get(f"gradient of {name}")
    if not (alpha and epsilon and gradient) or "eps of parameter group 1" in got.optional:
        return 0.0
    least_root = math.sqrt(1 - alpha) * np.abs(gradient.array)
    return epsilon / (least_root + epsilon)


def _largest_gradient(stage: Stage) -> float:
    gradients = (value for key, value in stage.values.items() if key.startswith("gradient"))
    return float(np.max([0, *(np.abs(each.array).max(initial=0) for each in gradients if each is not None)]))


def _arrays(runs: list[Stages], suspect: Suspect) -> list[np.ndarray]:
    values = (value_of(run[suspect.stage], suspect.key) for run in runs if suspect.stage in run)
    return [value.array for value in values if isinstance(value, TensorValue)]
