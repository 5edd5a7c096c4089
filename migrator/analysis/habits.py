"""What a project does somewhere, where that decides how a site in another file is read."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

_NAMES_TORCH = re.compile(r"""["']torch(?:["']|(?:\.[a-z_]+)+["']|\s*[<>=!~]=?\s*\d)""")
_SAVES_MODEL = re.compile(r"torch\.save\(\s*(?:\w+\.)*\w*(?:[Mm]odel|[Nn]et\w?|module)(?:\.module)?\s*,")
_ALLOWS_CLASSES = ("safe_globals", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
_SEEDS = re.compile(r"seed\w*\(")


class Habits(NamedTuple):
    names_torch: bool = False  # as a string, which a helper in any file may be handed
    saves_whole_models: bool = False
    allows_classes: bool = False  # it knows that `torch.load` refuses them since PyTorch 2.6
    seeds: bool = False


def habits_of(texts: Collection[str]) -> Habits:
    return Habits(
        names_torch=any(
            ('"torch' in text or "'torch" in text) and _NAMES_TORCH.search(text) for text in texts
        ),
        saves_whole_models=any(map(_SAVES_MODEL.search, texts)),
        allows_classes=any(word in text for text in texts for word in _ALLOWS_CLASSES),
        seeds=any(map(_SEEDS.search, texts)),
    )
