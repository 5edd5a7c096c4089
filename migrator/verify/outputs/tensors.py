"""Pair the tensors that two runs saved or extracted, and the summaries of their later steps."""

from __future__ import annotations

import difflib
import math
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from migrator.verify.lines import Lines, plain_text
from migrator.verify.outputs.pairs import Pair, Pairs, excerpt_gap, number_gap
from migrator.verify.outputs.printed import is_measurement, words_of
from migrator.verify.tolerance import Gap
from migrator.verify.worker.values import Excerpt, Observation, Place

_MISSING = Gap("is missing in the port")
_STEP_ERROR = 0.05  # of a later step's gradients or updates, taken together
_MOMENTS = 1e-4  # kernels that take `1 - beta` in single precision are off by a tenth of this share
_ALIKE = 0.75  # two lines of a direct port that are this similar extract the same thing
_NOT_PORTABLE = re.compile(r"(?i)rng|random_?state|(^|/)_metadata/")
_ABOUT_GENERATORS = re.compile(r"(?i)rng|random|seed|generator")
_OPTIMISER_STATE = re.compile(r"(^|/)(state|param_groups)/\d+/")
_TIMING = re.compile(r"(?i)time|elapsed|duration|speed|memory")


def _grouped(
    observations: list[Observation], key: Callable[[Observation], Any]
) -> dict[Any, list[Observation]]:
    grouped = defaultdict(list)
    for each in observations:
        grouped[each.program, each.rank, key(each)].append(each)
    # Processes of one rank, such as a pool's, share their work in no fixed way.
    return {key: group for key, group in grouped.items() if len({each.process for each in group}) == 1}


def pair_extracted(
    original: list[Observation], other: list[Observation], lines: Lines, *, in_port: bool, direct: bool
) -> Pairs:
    """Pair what each line extracted, in order. A line that extracts more or less often is passed over."""

    def source_place(each: Observation) -> Place | None:
        if not in_port:
            return lines.statement(lines.source, each.place)
        place = lines.in_source(lines.statement(lines.port, each.place))
        return place and lines.statement(lines.source, place)

    theirs, pairs = _grouped(other, source_place), {}
    for key, ours in _grouped(original, lambda each: lines.statement(lines.source, each.place)).items():
        twins, text = theirs.get(key, []), plain_text(lines.source, key[2])
        if len(twins) != len(ours):
            continue
        if direct and in_port:
            own = plain_text(lines.port, lines.statement(lines.port, twins[0].place))
            if difflib.SequenceMatcher(None, text, own).ratio() < _ALIKE:
                continue
        for each, twin in zip(ours, twins):
            # The target's own layers may hold a matrix in another layout.
            if not (direct and len(each.value.shape) > 1 and re.search("weight|param|grad", text)):
                what = f"the tensor that {each.place[0]}:{each.place[1]} takes out of the framework"
                gap = excerpt_gap(each.value, twin.value)
                pairs[key, each.number] = Pair(what, gap, each, twin, is_tensor=not _TIMING.search(text))
    return pairs


def pair_saved(original: list[Observation], other: list[Observation], *, direct: bool) -> Pairs:
    """Pair the files that were saved at the same step, and their parts by name."""
    theirs = _grouped(other, lambda each: each.position[0])
    pairs: Pairs = {}
    for key, saves in _grouped(original, lambda each: each.position[0]).items():
        twins = theirs.get(key, [])
        for count, save in enumerate(saves):
            earlier = sum(_stem(each) == _stem(save) for each in saves[:count])
            namesakes = [each for each in twins if _stem(each) == _stem(save)][earlier:]
            twin = next(iter(namesakes or twins[count:] or twins), None)
            if twin is None:
                pairs[key, count] = Pair(f"the saved file {save.name}", _MISSING, save, None)
            elif twin.value or not direct:
                found = _pair_parts(save, twin, twins if direct else [twin], direct)
                pairs.update(((key, count, name), pair) for name, pair in found.items())
    return pairs


def _stem(save: Observation) -> str:
    return save.name.partition(".")[0]


def _pair_parts(
    save: Observation, twin: Observation, saves: list[Observation], direct: bool
) -> dict[str, Pair]:
    """A direct port may name and nest the parts in its own way, and its optimisers have another state."""
    parts = [(name, part) for each in saves for name, part in each.value.items()]
    has_own_parts = any(name not in save.value for name, _ in parts)
    pairs = {}
    for name, wanted in save.value.items():
        got = twin.value.get(name)
        is_tensor = isinstance(wanted, Excerpt)
        if _NOT_PORTABLE.search(name) or (not is_tensor and is_measurement(words_of(name))):
            continue
        if _is_generator_state(wanted, f"{save.name}/{name}"):
            continue
        if has_own_parts and _OPTIMISER_STATE.search(name):
            continue
        if got is None:
            is_option = not is_tensor and ("/" in name or has_own_parts)  # of an optimiser or a scheduler
            is_elsewhere = direct and _is_among(wanted, [part for _, part in parts])
            if is_option or is_elsewhere or (direct and "num_batches_tracked" in name):
                continue
        share = _MOMENTS if _OPTIMISER_STATE.search(name) else 0.0
        gap = _MISSING if got is None else _part_gap(wanted, got, share)
        pairs[name] = Pair(
            f"{name or 'the tensor'} in the saved {save.name}", gap, save, twin, None, is_tensor
        )
    return pairs


def _is_generator_state(part: Excerpt | float, path: str) -> bool:
    """Each framework has bytes of its own for that."""
    is_bytes = isinstance(part, Excerpt) and part.dtype == "uint8" and len(part.shape) == 1
    return is_bytes and _ABOUT_GENERATORS.search(path) is not None


def _part_gap(wanted: Excerpt | float, got: Excerpt | float, share: float) -> Gap:
    if isinstance(wanted, Excerpt) and isinstance(got, Excerpt):
        is_float = "float" in wanted.dtype and wanted.sample.size > 1
        if is_float and wanted.dtype != got.dtype:
            return Gap(f"has dtype {got.dtype}, not {wanted.dtype}")
        return excerpt_gap(wanted, got, share)
    numbers = [_as_number(wanted), _as_number(got)]
    if numbers[0] is None or numbers[1] is None:
        return Gap("is a number on one side, and a tensor on the other")
    return number_gap(numbers[0], numbers[1], 0.0 if numbers[0].is_integer() else 1e-4 * abs(numbers[0]))


def _as_number(part: Excerpt | float) -> float | None:
    if isinstance(part, Excerpt):
        return float(part.sample[0].real) if part.sample.size == 1 else None
    return part


def _is_among(wanted: Excerpt | float, parts: list[Excerpt | float]) -> bool:
    """Say whether some part has the same values, in whatever layout."""
    if not isinstance(wanted, Excerpt):
        return wanted in parts
    alike = (part for part in parts if isinstance(part, Excerpt))
    return any(
        math.prod(part.shape) == math.prod(wanted.shape)
        and math.isclose(part.norm, wanted.norm, rel_tol=1e-4)
        for part in alike
    )


def pair_steps(original: list[Observation], other: list[Observation]) -> Pairs:
    """Pair the summaries of the optimiser steps that follow the compared ones."""
    ours, theirs = (_grouped(each, lambda each: each.position[0]) for each in (original, other))
    pairs: Pairs = {}
    for key, (step, *_) in ours.items():
        if key not in theirs:
            return pairs | {key: Pair("this optimiser step", _MISSING, step, None)}
        twin = theirs[key][0]
        for name in sorted(step.value.keys() & twin.value.keys()):
            wanted, got = step.value[name], twin.value[name]
            gap = number_gap(wanted, got, _STEP_ERROR if "error" in name else 1e-5 * abs(wanted) + 1e-12)
            pairs[key, name] = Pair(name, gap, step, twin)
    for key in sorted(theirs.keys() - ours.keys())[:1]:
        extra = theirs[key][0]
        pairs[key] = Pair("this optimiser step", Gap("exists only in the port"), extra, extra)
    return pairs
