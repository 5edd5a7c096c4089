"""After a failed trial: the changes that are worth trying next, likelier ones first."""

from __future__ import annotations

import itertools
import math
import re
from typing import Any, Dict, Iterable, Iterator

from .choices import Default, Fill
from .trial import Slot, Trial
from .vocabulary import TENSORS, role

Move = Dict[str, Any]

_SIDES = [
    (16, 24),
    (32, 32),
    (16, 16),
    (8, 8),
    (28, 28),
    (64, 64),
    (4, 4),
    (14, 14),
    (7, 7),
    (56, 56),
    (128, 128),
    (224, 224),
    (84, 84),
    (96, 96),
    (256, 256),
    (48, 48),
    (1, 1),
]
_SMALL = {
    "depth": 2,
    "classes": 7,
    "vocabulary": 23,
    "length": 16,
    "heads": 4,
    "width": 32,
    "image": 32,
    "patch": 4,
}


def in_turn(sources: Iterable[Iterable[Move]]) -> Iterator[Move]:
    """Interleave the sources, round robin."""
    return (move for row in itertools.zip_longest(*sources) for move in row if move)


def moves(trial: Trial) -> Iterator[Move]:
    slots = trial.slots
    settings = {path: slot for path, slot in slots.items() if not slot.in_call}
    inputs = {path: slot for path, slot in slots.items() if slot.in_call}
    if trial.too_large:
        return itertools.chain(_shrink(settings), _ladders(trial), _alternatives(_required(settings)))
    blamed = {path: slot for path, slot in slots.items() if slot.name in trial.words}
    if not trial.built:
        rest = [_alternatives(blamed), _substitutions(trial), _alternatives(_required(settings))]
        return itertools.chain(
            _missing(trial), _fill_in(settings, blamed), in_turn(rest), _optional(settings)
        )
    likely = [
        _substitutions(trial),
        _alternatives(_required(inputs)),
        _alternatives(blamed, 8),
        _together(inputs),
        _ladders(trial),
        in_turn([_alternatives(_required(settings), 5), _optional(inputs)]),
    ]
    first = itertools.chain(_missing(trial), _kinds(trial, inputs))
    return itertools.chain(first, in_turn(likely), _fill_in(settings, {}), _optional(settings))


def _required(slots: dict[str, Slot]) -> dict[str, Slot]:
    return {path: slot for path, slot in slots.items() if slot.choice != Default()}


def _alternatives(slots: dict[str, Slot], most: int = 60) -> Iterator[Move]:
    def each(path: str, slot: Slot) -> Iterator[Move]:
        return ({path: guess} for guess in slot.guesses()[:most] if repr(guess) != repr(slot.choice))

    return in_turn(each(path, slot) for path, slot in slots.items())


def _optional(slots: dict[str, Slot]) -> Iterator[Move]:
    unset = {path: slot for path, slot in slots.items() if slot.choice == Default()}
    flips = ({path: not slot.default} for path, slot in unset.items() if isinstance(slot.default, bool))
    return in_turn([_alternatives({path: s for path, s in unset.items() if s.default is None}, 3), flips])


def _fill_in(settings: dict[str, Slot], blamed: dict[str, Slot]) -> Iterator[Move]:
    """Propose values for arguments that default to None, as such sizes are often required all the same."""
    for slots in (blamed, settings):
        unset = {path: s for path, s in slots.items() if s.default is None and s.choice == Default()}
        yield {path: s.guesses()[0] for path, s in unset.items() if role(s.name)[0] in _SMALL}


def _missing(trial: Trial) -> Iterator[Move]:
    """Propose the arguments that an error says `**kwargs` must hold."""
    failure = trial.failure
    if failure and (failure.kind == "KeyError" or re.search(r"missing \d+ required", failure.message)):
        prefix = "call.**" if trial.built else "**"
        names = re.findall(r"'(\w+)'", failure.message)
        known = {name: trial.slots[name].guesses()[0] for name in names if name in trial.slots}
        unknown = [name for name in names if name not in known]
        yield {
            **known,
            **{prefix + n: (role(n)[1] or [TENSORS[0] if trial.built else 2])[0] for n in unknown},
        }


def _shrink(settings: dict[str, Slot]) -> Iterator[Move]:
    def smaller(slot: Slot, divisor: int) -> Any:
        value, small = slot.default if slot.choice == Default() else slot.choice, _SMALL[role(slot.name)[0]]
        if isinstance(value, (list, tuple)) and all(type(item) is int for item in value):
            return type(value)(max(item // 8, min(item, small)) for item in value)
        if type(value) is not int or value <= small:
            return None
        return max(value // divisor, small) if divisor and role(slot.name)[0] == "width" else small

    sized = {path: slot for path, slot in settings.items() if role(slot.name)[0] in _SMALL}
    for kinds, divisor in (
        (set(_SMALL), 0),
        (set(_SMALL) - {"image", "patch"}, 0),
        (set(_SMALL) - {"image", "patch", "heads"}, 4),
        ({"depth", "classes", "vocabulary"}, 0),
    ):
        values = {path: smaller(slot, divisor) for path, slot in sized.items() if role(slot.name)[0] in kinds}
        yield {path: value for path, value in values.items() if value is not None}


def lighter(trial: Trial) -> Iterator[Move]:
    """Propose smaller sizes for a trial that works: all at once, and then one at a time."""
    settings = {path: slot for path, slot in trial.slots.items() if not slot.in_call}
    together = list(_shrink(settings))
    yield from together
    for path, small in together[0].items():
        yield {path: small}
        old = settings[path].default if settings[path].choice == Default() else settings[path].choice
        if type(old) is int:
            yield from ({path: old // divisor} for divisor in (4, 2) if old // divisor > small)
    for letters in (("H", "W"), ("N",), ("T",), ("D",), ("C",)):
        for divisor in (4, 2):
            if all(trial.letters.get(letter, 0) >= 8 * divisor for letter in letters):
                yield {"size." + letter: trial.letters[letter] // divisor for letter in letters}


def _kinds(trial: Trial, inputs: dict[str, Slot]) -> Iterator[Move]:
    """Propose other contents for the tensors, such as indices for floats, in the same shapes."""
    message = trial.failure.message if trial.failure else ""
    kinds = ["unit", "distribution"] if trial.flaw or "between 0 and 1" in message else []
    kinds += ["labels"] * bool(re.search(r"(?i)long|\bint\b|indices|index tensor", message))
    kinds += ["mask"] * bool(re.search(r"(?i)bool(?!ean value)|bitwise|`?~", message))
    kinds += ["binary", "normal"] * bool(re.search(r"(?i)float|dtype", message))
    fills = {path: slot.choice for path, slot in inputs.items() if isinstance(slot.choice, Fill)}
    for kind in kinds:
        yield {path: Fill(old.axes, kind) for path, old in fills.items() if old.kind == "normal"}
        yield from ({path: Fill(old.axes, kind)} for path, old in reversed(list(fills.items())))
    if re.search(r"requires.grad", message):
        yield {"inference": True}
    if re.search(r"(?i)out of (range|bounds)|smaller than num_classes", message):
        yield {"size.V": 2, "size.K": 2}


def _together(inputs: dict[str, Slot]) -> Iterator[Move]:
    """Propose one shape for several inputs, as a query and a key mostly have."""
    fills = {path: slot.choice for path, slot in inputs.items() if isinstance(slot.choice, Fill)}
    floats = [path for path, choice in fills.items() if choice.kind == "normal"]
    if len(fills) > 1:
        first = next(iter(fills.values()))
        yield dict.fromkeys(fills, first)
        yield {path: Fill(first.axes, choice.kind) for path, choice in fills.items()}
        yield from (dict.fromkeys(floats, tensor) for tensor in TENSORS)


def _ladders(trial: Trial) -> Iterator[Move]:
    ladders: list[Any] = []
    if "H" in trial.letters:
        ladders.append({"size.H": height, "size.W": width} for height, width in _SIDES)
    for letter, sizes in (
        ("N", (16, 17, 96, 8, 64, 49, 4, 1, 197, 1024)),
        ("C", (3, 32, 1)),
        ("T", (8, 2, 16)),
        ("B", (4, 1)),
    ):
        if letter in trial.letters:
            ladders.append([{"size." + letter: size} for size in sizes])
    # The first layer may be wider than the input, which then has the width that the constructor got.
    widths = [s.choice for s in trial.slots.values() if role(s.name)[0] == "width" and type(s.choice) is int]
    ladders.append(
        {"size." + letter: width} for width in widths for letter in "DC" if letter in trial.letters
    )
    return in_turn([*ladders[:1], in_turn(ladders[1:])])


def _substitutions(trial: Trial) -> Iterator[Move]:
    """Propose sizes from the numbers in an error, trying each as the given and as the wanted one."""
    numbers = [number for number in trial.numbers if number > 0]
    message = trial.failure.message if trial.failure else ""
    for found in re.findall(r"(?s)(\d+)\D*(?:in chunks of|divisible by)\D*(\d+)", message):
        yield from _make_divisible(trial, *map(int, found))
    if re.search(r"\bodd\b", message):
        yield from (move for number in numbers if number % 2 == 0 for move in _replace(trial, number, 3))
    for padding, length in re.findall(r"padding \((\d+), .*?(\d+)\]", message):
        yield from _replace(trial, int(length), 2 * int(padding))
    pairs = []
    for pattern in (
        r"\dx(\d+) and (\d+)x",
        r"tensor a \((\d+)\).*tensor b \((\d+)\)",
        r"have (\d+) channels, but got (\d+)",
        r"xpected (?:size )?(\d+),? (?:but )?got (?:size )?(\d+)",
        r"(\d+) != (\d+)",
        r"contain (\d+) elements not (\d+)",
    ):
        for found in re.findall(pattern, message):
            pairs += [(int(found[0]), int(found[1])), (int(found[1]), int(found[0]))]
    shapes = re.search(r"expected input with shape \[\*, (\d+)\].*?(\d+)\]", message)
    pairs += [(int(shapes.group(2)), int(shapes.group(1)))] if shapes else []
    view = re.search(r"shape '\[(.*)\]' is invalid for input of size (\d+)", message)
    if view:
        wanted = abs(math.floor(_product(int(size) for size in view.group(1).split(","))))
        pairs += [(int(view.group(2)), wanted), (int(view.group(2)), wanted * trial.letters.get("B", 1))]
    pairs = [(given, wanted) for given, wanted in pairs if given and wanted]
    for given, wanted in pairs:
        yield from _replace(trial, given, wanted)
    for given, wanted in pairs:
        yield from _rescale(trial, given, wanted)
    for given, wanted in itertools.permutations(list(dict.fromkeys(numbers))[:8], 2):
        yield from _replace(trial, given, wanted)


def _make_divisible(trial: Trial, size: int, divisor: int) -> Iterator[Move]:
    """Propose a larger image, by the factor that is missing: later stages see only a fraction of it."""
    for letters in (("H", "W"), ("N",)):
        if size and divisor and set(letters) <= set(trial.letters):
            for side in (trial.letters[letters[0]] * divisor // size, 32 * divisor):
                images = [path for path, slot in trial.slots.items() if role(slot.name)[0] == "image"]
                yield {**{"size." + letter: side for letter in letters}, **dict.fromkeys(images, side)}
    yield from _replace(trial, size, size * divisor)


def _product(numbers: Iterable[int]) -> int:
    total = 1
    for number in numbers:
        total *= number
    return total


def _replace(trial: Trial, given: int, wanted: int) -> Iterator[Move]:
    letters = [letter for letter, size in trial.letters.items() if size == given and letter != "B"]
    yield from ({"size." + letter: wanted} for letter in letters)
    if len(letters) > 1:
        yield {"size." + letter: wanted for letter in letters}
    for path, slot in trial.slots.items():
        items = slot.choice if isinstance(slot.choice, (list, tuple)) else [slot.choice]
        for index, item in reversed(list(enumerate(items))):
            changed: list[Any] = [wanted] if type(item) is int and item == given else []
            if isinstance(item, Fill) and (
                len(items) > 1 or sum(s.in_call for s in trial.slots.values()) > 1
            ):
                axes = [i for i, axis in enumerate(item.axes) if trial.size(axis) == given]
                changed = [Fill((*item.axes[:i], wanted, *item.axes[i + 1 :]), item.kind) for i in axes]
            for new in changed:
                whole = [*items[:index], new, *items[index + 1 :]]
                yield {path: type(slot.choice)(whole) if items is slot.choice else new}
    alike = [path for path, slot in trial.slots.items() if type(slot.choice) is int and slot.choice == given]
    if len(alike) > 1:
        yield dict.fromkeys(alike, wanted)


def _rescale(trial: Trial, given: int, wanted: int) -> Iterator[Move]:
    """Propose scaled sizes.

    The wrong number may be a multiple of a size or follow from an image's area.
    """
    if "H" in trial.letters and "W" in trial.letters:
        side = math.sqrt(trial.letters["H"] * trial.letters["W"] * wanted / given)
        yield from (
            {"size.H": size, "size.W": size} for size in (round(side), round(side * 0.85)) if 0 < size <= 512
        )
    for letter, size in trial.letters.items():
        if letter != "B":
            if size * wanted % given == 0:
                yield {"size." + letter: size * wanted // given}
            if 0 < size + wanted - given <= 4096:
                yield {"size." + letter: size + wanted - given}
