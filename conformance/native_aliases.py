"""python -m conformance.native_aliases TARGET [--count N] [--seed N] [--after-run]

Port seeded programs that write to one of two tensors which may share memory, as `--native` would if no run
had reached them. Each must then give PyTorch's values and gradients, be marked, or raise. With
`--after-run` the port has the facts of a run without gradients.
"""

from __future__ import annotations

import argparse
import random
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from conformance.harness import PRELUDE, facts_of_script, migrated, run_cases
from conformance.native_unseen import verdict
from migrator.analysis.evidence import Evidence

# Of `z`, which has three rows and four columns. Some are views in PyTorch, and some are copies.
RESULTS = """
    z[1]; z[0]; z[:, 1:3]; z[None]; z[...]; z[1, 2]; z[[0, 2]]; z.t(); z.T; z.view(-1); z.reshape(2, 6);
    z.t().reshape(-1); z.flatten(); z.permute(1, 0); z.transpose(0, 1); z.unsqueeze(0); z[None].squeeze(0);
    z.narrow(1, 1, 2); z.select(1, 2); z.diagonal(); z.chunk(2, 1)[1]; z.split(2, 1)[0]; z.unbind(0)[1];
    z.unflatten(1, (2, 2)); z.movedim(0, 1); z.expand(1, 3, 4); z.expand_as(z); z.view_as(z); z.contiguous();
    z.t().contiguous(); z[1:].contiguous();
    z.float(); z.clone(); z.repeat(1, 1); z.roll(0); z.flip(0); z.tril(9); z.double();
    torch.cat([z]); torch.stack([z]); torch.flatten(z); torch.chunk(z, 3)[0]; torch.transpose(z, 0, 1);
    torch.einsum('ij->ji', z); torch.broadcast_to(z, (3, 4)); F.dropout(z, 0.0); F.pad(z, (0, 0)); z * 1
"""
# How the result gets its name. HELPERS goes before the function, and LIBRARY into another file.
ROUTES = {
    "direct": "v = RESULT",
    "unpacked": "_, v = 0, RESULT",
    "lambda": "take = lambda z: RESULT\nv = take(z)",
    "list": "parts = [RESULT for _ in range(2)]\nv = parts[0]",
    "dict": "parts = {'one': RESULT}\nv = parts['one']",
    "second name": "u = RESULT\nv = u",
    "function": "v = take_N(z)\nHELPERS\ndef take_N(z):\n    return RESULT",
    "variable of a function": "v = take_N(z)\nHELPERS\ndef take_N(z):\n    y = RESULT\n    return y",
    "other file": "v = library.take_N(z)\nLIBRARY\ndef take_N(z):\n    return RESULT",
    "method": "v = Own_N().take_N(z)\nHELPERS\nclass Own_N:\n    def take_N(self, z): return RESULT",
    "layer": "f = Own_N()\nv = f(z)\nHELPERS\nclass Own_N(nn.Module):\n def forward(self, z): return RESULT",
    "kept": (
        "f = Own_N()\nf.z = z\nv = f.get_N()\nHELPERS\n"
        "class Own_N:\n    def get_N(self):\n        z = self.z\n        return RESULT"
    ),
    "attribute": "holder = nn.Module()\nholder.part = RESULT\nv = holder.part",
    "loop": "for v in [RESULT]:\n    pass",
    "branch": "v = RESULT if z.ndim else z + 1",
}
WRITES = {
    "operator": "W *= b",
    "method": "W.mul_(b)",
    "number": "W.add_(1)",
    "subscript": "W[...] = b",
    "element": "W[(0,) * W.ndim] += b",
    "activation": "F.leaky_relu(W, 0.5, inplace=True)",
    "layer": "nn.ReLU(inplace=True)(W)",
    "function": "edit_N(W, b)\nHELPERS\ndef edit_N(x, by):\n    x *= by",
    "other file": "library.edit_N(W, b)\nLIBRARY\ndef edit_N(x, by):\n    x.mul_(by)",
}
_HEADER = "import torch\nimport torch.nn as nn\nimport torch.nn.functional as F\n"
_CASE = """
def body_N(a, b, z):
{body}
    z = {base}
    loss = (z * z).sum() + (v * v * v).sum()
    if loss.requires_grad:
        loss.backward()
    return z.detach().clone(), v.detach().clone(), a.grad, b.grad


def case_N():
    a, b = sample(3, 4), sample(seed=1)
    {leaf}
    return body_N(a, b, a * 2)
"""
_RUN_ALL = """
import contextlib, programs
from prelude import sample

for number in range({count}):
    with contextlib.suppress(RuntimeError):
        getattr(programs, f"body_{{number}}")(sample(3, 4), sample(seed=1), sample(3, 4))
"""


class Program(NamedTuple):
    result: str
    route: str
    write: str
    written: str  # `z` or `v`
    leaf: str  # `a`, from which `z` comes, `b`, which is written, or neither
    base: str  # `handed` in, `local`, or `dropped` after the write

    def parts(self, number: int) -> dict[str, str]:
        """Its text, and what it adds to the other file."""
        found = {"HELPERS": "", "LIBRARY": ""}
        lines = ["z = a * 3"] * (self.base != "handed")
        for step in (ROUTES[self.route], WRITES[self.write].replace("W", self.written)):
            for place in found:
                step, _, definition = step.partition(f"\n{place}\n")
                found[place] += definition + "\n\n\n" * bool(definition)
            lines.append(step)
        leaf = f"{self.leaf}.requires_grad_()" if self.leaf else "pass"
        found["HELPERS"] += _CASE.format(
            body=textwrap.indent("\n".join(lines), "    "),
            leaf=leaf,
            base="a * 2" if self.base == "dropped" else "z",
        )
        return {
            place: text.replace("RESULT", self.result).replace("_N", f"_{number}")
            for place, text in found.items()
        }


def programs(count: int, seed: int) -> list[Program]:
    results = [text.strip() for text in RESULTS.split(";")]
    choices = (results, [*ROUTES], [*WRITES], "zv", ("a", "b", ""), ("handed", "local", "dropped"))
    choose = random.Random(seed).choice
    return [Program(*map(choose, choices)) for _ in range(count)]


def verdicts(
    chosen: list[Program], *targets: str, after_run: bool = False
) -> Iterator[tuple[str, Program, str, str]]:
    """The target, the program, its verdict and its port, for each program that PyTorch runs."""
    parts = [program.parts(number) for number, program in enumerate(chosen)]
    sources = {
        "programs.py": f"{_HEADER}import library\nfrom prelude import sample\n"
        + "".join(f"\n# program\n{each['HELPERS']}" for each in parts),
        "library.py": _HEADER + "".join(f"\n# program\n{each['LIBRARY']}" for each in parts),
        "prelude.py": PRELUDE,
    }
    cases = [f"programs:case_{number}" for number in range(len(chosen))]
    wanted = run_cases(sources, cases, "torch")
    evidence = facts_of_script(sources, _RUN_ALL.format(count=len(chosen))) if after_run else Evidence()
    for target in targets:
        port = migrated(sources, target, evidence=evidence)
        found = run_cases(port, [case for case in cases if "value" in wanted[case]], target)
        texts = zip(*(port[path].split("\n# program\n")[1:] for path in ("programs.py", "library.py")))
        for program, case, (own, library) in zip(chosen, cases, texts, strict=True):
            if case in found:
                yield target, program, verdict(wanted[case], found[case], own + library)[0], library + own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--count", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--after-run", action="store_true")
    args = parser.parse_args()
    counts = Counter[str]()
    for _, program, kind, port in verdicts(
        programs(args.count, args.seed), args.target, after_run=args.after_run
    ):
        counts[kind] += 1
        if kind == "wrong":
            print(f"wrong: {program}\n{port}")
    print(f"{args.target}: {dict(counts)}")
    sys.exit(bool(counts["wrong"]))


if __name__ == "__main__":
    main()
