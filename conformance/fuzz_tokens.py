"""Fuzz the repair of `async=`: `python -m conformance.fuzz_tokens [SECONDS]`.

A valid program must stay as it is. One that is valid but for `async` as a name must become exactly the
program that says `non_blocking` there. On other text the repair must not raise, nor change anything else.
"""

from __future__ import annotations

import random
import sys
import time
from collections import Counter

from migrator.project.syntax import parse_or_none
from migrator.rewrite.legacy_tokens import repair

NAME = "\ue000"  # stands for the argument's name
STATEMENTS = [
    f"x = x.cuda({NAME}=True)",
    f"é = f('ü', {NAME} = 1).cuda(0,{NAME}=False)",
    f"y = x.cuda(\n    {NAME}=True,  # async=True\n)",
    f"y = x.cuda(0, \\\n\t{NAME}=True)",
    f"def move(x, {NAME}=False):\n\treturn x.cuda({NAME}={NAME})",
    f"z = [t.cuda({NAME}=True) for t in x if {NAME}]",
    f"move = lambda {NAME}=True: {NAME}",
    "async def f():\n    async with a as b:\n        return [c async for c in b]",
    "async \\\n def g(): pass",
    "text = 'async=True', \"\"\"\nasync=1\n\"\"\", f'{a} async={b}', rb'async='",
    "# x.cuda(async=True)",
    "is_async = asynchronous = 1",
    "\x0cpage = '\u2028\x0b\x85'",
]
NOISE = [*"()[]{}'\"\\#=,:\t\n\r\0\x0c é\u2028\ufeff", "'''", "async", "async=", " def ", "f'{", "\n  "]


def main(seconds: float) -> None:
    chance, counts = random.Random(0), Counter[str]()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        template = "\n".join(chance.choices(STATEMENTS, k=chance.randint(1, 6))) + chance.choice(["", "\n"])
        template = template.replace("\n", chance.choice(["\n", "\n", "\r\n", "\r"]))
        text = template.replace(NAME, "async")
        mutations = chance.choice([0, 1, 1, 2, 8])
        for _ in range(mutations):
            at = chance.randint(0, len(text))
            text = text[:at] + chance.choice(NOISE) * chance.randint(0, 2) + text[at + chance.randint(0, 3) :]
        repaired = repair(text)
        assert repaired.replace("non_blocking", "async") == text, ascii(text)
        if not mutations:
            assert repaired == template.replace(NAME, "non_blocking") and parse_or_none(repaired), ascii(text)
        elif repaired != text:
            assert not parse_or_none(text), ascii(text)
        counts["unchanged" if repaired == text else "repaired"] += 1
    print(f"{counts.total():,} inputs in {seconds:.0f} s, no fault: {dict(counts)}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 300)
