"""Pair the numbers in printed lines. Times, memory, paths and versions are passed over."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from migrator.targets import TARGETS
from migrator.verify.outputs.pairs import Pair, Pairs, number_gap
from migrator.verify.tolerance import Gap
from migrator.verify.worker.values import Observation

_NOT_RESULTS = re.compile(
    r"""
      \x1b\[[\d;]*[A-Za-z]                                          # colours
    | \b\d{4}[-/.]\d\d[-/.]\d\d(?:[T_\ -]?\d\d[-:_]?\d\d(?:[-:_]?\d\d)?(?:[.,]\d+)?)?  # dates
    | \b\d+:\d\d(?::\d\d)?(?:[.,]\d+)?\b                            # times of day, and durations
    | \b\d{8}[-_T]\d{4,6}\b
    | \b0x[0-9a-f]+\b | \b\d+\.\d+\.\d[\w.+]*                       # addresses and versions
    | \b(?:cuda|gpu|cpu|xpu|npu|localhost):\d+\b
    | (?<![\w.~/-])(?=[\w.~/-]*/)(?=[\w.~/-]*[A-Za-z])(?!\d[\d./]*e[-+]?\d)[\w.~/-]+  # paths
    | (?<![\w.-])[\w.-]*\w\.[A-Za-z]{2,}\w*\b                       # file names
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"(?i)(?<![\w.])[-+]?(?:(?:\d+\.\d*|\.\d+|\d+)(?:e[-+]?\d+)?|(?:nan|inf)\b)")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_MEASURE = re.compile(
    r"times?|timestamp|runtime|elapsed|took|duration|eta|dt|latency|speed|throughput|fps|ips|mfu|t?flops|"
    r"seconds?|secs?|ms|minutes?|mins|hours?|mem|memory|ram|vram|rss|[kmgt]i?b|bytes|"
    r"pid|port|threads|version|python"
)
_FILLERS = frozenset("in is of per total avg average mean max peak used usage taken allocated s".split())
_UNIT = re.compile(
    r"(?i) ?(?:(?:[mnuµ]?s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|[kmgt]i?b|bytes|fps|threads)\b"
    r"(?! ?[:=]| +[-+]?\d)|\w+ per s(?:ec(?:ond)?)?\b)"
)
_RATE = re.compile(r"(?i)[\d.]+(?:e[-+]?\d+)? ?(?:\w*/(?:s|secs?|second)|(?:m?s|secs?)/\w+)\b|\b\d+m ?\d+s\b")
_FRAMEWORK_WORDS = {"pytorch", "size", *TARGETS, *(target.alias for target in TARGETS.values())}
_RELATIVE = 1e-4  # printed numbers are often sums or exponentials of results
_FEW = 0.05  # the share of a series whose last digit may be rounded the other way
_WITH_RESULTS = (".json", ".jsonl", ".csv", ".tsv")


@dataclass(frozen=True)
class Number:
    text: str
    label: str

    @property
    def value(self) -> float:
        return float(self.text)

    @property
    def unit(self) -> float:
        """What its last digit is worth; 0 for a whole number."""
        digits, _, exponent = self.text.lower().partition("e")
        is_rounded = "." in digits and abs(int(exponent or 0)) < 300
        return 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2])) if is_rounded else 0.0


@dataclass(eq=False)
class Row:
    """A printed line."""

    observation: Observation
    text: str
    wording: tuple[str, ...]  # its words, with `#` for each number
    numbers: list[Number]

    @property
    def step(self) -> int:
        return self.observation.position[0]


def is_measurement(words: list[str]) -> bool:
    """Say whether a label, as lower-case words, ends in one for time, memory or the machine."""
    while len(words) > 1 and (words[-1] in _FILLERS or words[-2] == "per"):
        words = words[:-1]
    return bool(words and _MEASURE.fullmatch(words[-1]))


def words_of(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def read_line(line: str) -> tuple[tuple[str, ...], list[Number]]:
    """A line's wording, and those of its numbers that may be results."""
    text = _NOT_RESULTS.sub(" ", _RATE.sub(" ", line[:20_000]))
    wording: list[str] = []
    numbers, end, is_skipped = [], 0, False
    for found in _NUMBER.finditer(text):
        between, unit = text[end : found.start()], _UNIT.match(text, found.end())
        words = words_of(between)
        repeats = is_skipped and between.strip() in ("(", "/", "±")  # as in `Time 0.12 (0.15)`
        is_skipped = bool(unit) or repeats or is_measurement(words)
        wording += words + ["#"] * (not is_skipped)
        numbers += [] if is_skipped else [Number(found[0], " ".join(words[-3:]))]
        end = (unit or found).end()
    return tuple(word for word in [*wording, *words_of(text[end:])] if word not in _FRAMEWORK_WORDS), numbers


def _rows(observations: list[Observation]) -> dict[tuple[int, int, str, tuple[str, ...]], list[Row]]:
    grouped = defaultdict(list)
    for each in observations:
        for line in each.value.splitlines():
            wording, numbers = read_line(line)
            if numbers:
                key = each.program, each.rank, each.name.rpartition(".")[2], wording
                grouped[key].append(Row(each, line.strip(), wording, numbers))
    for rows in grouped.values():
        if len({row.observation.process for row in rows}) > 1:  # which print in no fixed order
            rows.sort(key=lambda row: (row.step, [number.value for number in row.numbers]))
    return grouped


def _gap(wanted: Number, got: Number, may_round: bool) -> Gap:
    """One unit of the last digit is rounding, if that digit is a late one or it seldom differs."""
    unit, size = max(wanted.unit, got.unit), abs(wanted.value)
    # A loss near zero is a difference of ordinary numbers, and has their rounding in its fifth decimal.
    is_fine = unit <= 1e-3 * size or (unit < 2e-5 and "e" not in wanted.text.lower())
    if wanted.unit != got.unit:  # the shorter one is rounded, or else exact, as 0.5 is
        unit = unit / 2 * (unit <= 1e-2 * max(size, 0.1)) + min(wanted.unit, got.unit) * is_fine
    elif not (is_fine or may_round):
        unit = 0.0
    is_whole = not (wanted.unit or got.unit)
    return number_gap(wanted.value, got.value, 0.0 if is_whole else 1.001 * unit + _RELATIVE * size)


def _pair(
    row: Row, index: int, other: Row | None, got: Number | None, series: object, may_round: bool
) -> Pair:
    wanted, file = row.numbers[index], row.observation.name
    what = f"{wanted.label or 'number'} in `{row.text[:120]}`"
    what = f"the {what} of {file}" if file else f"the printed {what}"
    gap = _gap(wanted, got, may_round) if got else Gap("is missing in the port")
    gap = replace(gap, shown=f"is {got.text}, not {wanted.text}") if got else gap
    return Pair(what, gap, row.observation, other.observation if other else None, (series, index))


def _matched(ours: list[Row], theirs: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Rows of one wording, in order; or step by step, if one side prints more of them."""
    if len(ours) == len(theirs):
        yield from zip(ours, theirs)
        return
    by_step = defaultdict(list)
    for row in reversed(theirs):
        by_step[row.step].append(row)
    yield from ((row, by_step[row.step].pop()) for row in ours if by_step[row.step])


def pair_printed(original: list[Observation], other: list[Observation]) -> Pairs:
    ours, theirs = _rows(original), _rows(other)
    pairs: Pairs = {}
    used: set[Row] = set()
    for series, rows in ours.items():
        matched = dict(_matched(rows, theirs.get(series, [])))
        used.update(matched.values())
        differing = Counter(
            index
            for row, twin in matched.items()
            for index, (wanted, got) in enumerate(zip(row.numbers, twin.numbers))
            if wanted.value != got.value
        )
        for count, row in enumerate(rows):
            for index, got in enumerate(matched[row].numbers if row in matched else ()):
                may_round = differing[index] <= _FEW * len(rows)
                pairs[series, count, index] = _pair(row, index, matched[row], got, series, may_round)
    spare: dict[tuple[int, int, int], list[tuple[Row, Number]]] = defaultdict(list)
    for row in (row for rows in theirs.values() for row in rows if row not in used):
        spare[row.observation.program, row.observation.rank, row.step] += [(row, n) for n in row.numbers]
    for series, rows in ours.items():
        for count, row in enumerate(rows):
            if (series, count, 0) not in pairs and _is_result(row):
                pairs.update(((series, count, index), pair) for index, pair in _reworded(row, series, spare))
    return pairs


def _is_result(row: Row) -> bool:
    """A port may leave out what the original says before it computes anything."""
    file = row.observation.name
    return row.observation.is_computed and (not file or file.endswith(_WITH_RESULTS))


def _reworded(
    row: Row, series: object, spare: dict[tuple[int, int, int], list[tuple[Row, Number]]]
) -> Iterator[tuple[int, Pair]]:
    """The port has no line of this wording, so look for each number among those that it printed meanwhile."""
    process = row.observation.program, row.observation.rank
    near = [each for step in (0, -1, 1) for each in spare.get((*process, row.step + step), [])[:2000]]
    has_fraction = any(number.unit for number in row.numbers)
    for index, wanted in enumerate(row.numbers):
        if wanted.unit or not has_fraction:  # beside a result, a whole number only counts steps

            def distance(candidate: tuple[Row, Number], wanted: Number = wanted) -> float:
                gap = _gap(wanted, candidate[1], False)
                return math.inf if gap.message else gap.excess

            other, got = min(near, key=distance, default=(None, None))
            yield index, _pair(row, index, other, got, series, False)
