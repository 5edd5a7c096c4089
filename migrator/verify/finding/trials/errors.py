"""What an exception says about the choices that caused it."""

from __future__ import annotations

import linecache
import re
import traceback

from ...worker.tree import Tree
from ...worker.values import Failure

_WORD = re.compile(r"[A-Za-z_]\w*")


def read_error(error: BaseException, tree: Tree) -> tuple[Failure, bool, set[str], list[int]]:
    """Describe an exception for the search.

    Returns the failure, whether the tree's code raised it on purpose, and the words and numbers around it.
    """
    message = str(error)[:600]
    failure, deliberate = Failure(type(error).__name__, message), False
    words = set(_WORD.findall(message))
    numbers = [int(text) for text in re.findall(r"(?<![A-Za-wyz_\d.])\d{1,9}(?![\d.]\d)", message)]
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [(frame, line) for frame, line in frames if tree.path(frame.f_code.co_filename)]
    for frame, line in own[::-1][:3]:
        filename = frame.f_code.co_filename
        text = linecache.getline(filename, line).strip()
        if text.startswith("raise"):
            text += linecache.getline(filename, line - 1)
        words.update(_WORD.findall(text))
        if failure.place is None:
            failure.place = tree.path(filename), line
            deliberate = frame is frames[-1][0] and text.startswith(("raise", "assert"))
            known = {**getattr(frame.f_locals.get("self"), "__dict__", {}), **frame.f_locals}
            for value in map(known.get, _WORD.findall(text)):
                numbers += [
                    item for item in (value if isinstance(value, tuple) else [value]) if type(item) is int
                ]
            numbers += [int(number) for number in re.findall(r"[=%] *(\d+)\b", text)]
    return failure, deliberate, words, numbers
