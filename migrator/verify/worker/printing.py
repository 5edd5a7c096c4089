"""Record the lines that the user's code prints, logs or writes to text files."""

from __future__ import annotations

import contextlib
import logging
import re
import sys
from collections import deque
from types import FrameType
from typing import Any, Callable

from .tree import Tree, is_support
from .values import Place

# What these print is their own affair, even when the user's code called them.
_OWN_VOICES = frozenset(
    "torch torchvision paddle oneflow flowvision importlib _frozen_importlib logging loguru traceback "
    "warnings tqdm _migrate".split()
)
# The text of a module or an optimiser, which each framework words in its own way.
_OBJECT_TEXT = re.compile(r"(?ms)\w+ ?\(\n.*?^\)|\b[A-Z]\w*\(\w[^()\n]*=.*?\)$")


def author(tree: Tree, frame: FrameType | None) -> Place | None:
    """The line of the user's code on whose behalf a frame runs. None if a framework lies between."""
    while frame and not tree.path(frame.f_code.co_filename):
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        is_relay = package == "tqdm" and frame.f_code.co_name in ("write", "inner")
        if (package in _OWN_VOICES and not is_relay) or is_support(module):
            return None
        frame = frame.f_back
    return (tree.path(frame.f_code.co_filename), frame.f_lineno) if frame else None


class Printing:
    def __init__(self, tree: Tree, keep: Callable[[Place, str], None]) -> None:
        """`keep` gets each finished line that holds a number."""
        self.tree, self.keep = tree, keep
        self._unfinished: dict[int, tuple[Place, str]] = {}
        self._tensor_texts: deque[tuple[str, str]] = deque(maxlen=16)
        for stream in filter(None, (sys.stdout, sys.stderr)):
            self._watch(stream)
        self._watch_logging()

    def expect(self, text: str, plain: str) -> None:
        """Record `plain` wherever this text of a tensor is printed, as each framework has its own."""
        self._tensor_texts.append((text, plain))

    def finish(self) -> None:
        for stream, (place, _) in list(self._unfinished.items()):
            self._add(stream, place, "\n")

    def _watch(self, stream: Any) -> None:
        real = stream.write

        def write(text: str) -> Any:
            result = real(text)
            place = author(self.tree, sys._getframe().f_back)
            if place:
                self._add(id(stream), place, text)
            return result

        stream.write = write

    def _watch_logging(self) -> None:
        """Take the message alone: a handler adds the time and a line number."""
        real = logging.Logger.callHandlers

        def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
            real(logger, record)
            if self.tree.path(record.pathname):
                with contextlib.suppress(Exception):  # logging has reported a faulty format
                    self._add(0, (self.tree.path(record.pathname), record.lineno), record.getMessage() + "\n")

        logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign,assignment]

    def _add(self, stream: int, place: Place, text: str) -> None:
        for shown, plain in reversed(list(self._tensor_texts)):
            text = text.replace(shown, plain)
        place, begun = self._unfinished.pop(stream, (place, ""))
        *lines, rest = re.split("[\r\n]", begun + _OBJECT_TEXT.sub("", text))
        if rest:
            self._unfinished[stream] = place, rest
        for line in lines:
            if re.search(r"(?i)\d|\bnan\b|\binf\b", line):
                self.keep(place, line)
