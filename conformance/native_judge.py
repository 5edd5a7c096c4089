"""python -m conformance.native_judge JUDGE TARGET OUT [FOLDER...] [--every N]

Port folders of checks with `--native` into OUT, and let an outside judge compare the ports with PyTorch.
JUDGE holds `judge.py` and the folders. The command that gives the facts runs every Nth check; with N above
one, the others show what becomes of code that never ran.
"""

from __future__ import annotations

import argparse
import ast
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from conformance.libraries_used import MIGRATE
from migrator.environments import interpreter

SCRIPT = "run_checks.py"
_CALLS = {"case": "print({}())", "shape": "{}()", "model": "train(*{}())"}
_TRAIN = """

def train(model, make_inputs):
    args, kwargs = make_inputs()
    outputs = model(*args, **kwargs)
    loss = (outputs[0] if isinstance(outputs, tuple) else outputs).sum()
    if loss.requires_grad:
        loss.backward()
    print(model.eval()(*args, **kwargs))


"""


def script_for(folder: Path, every: int) -> str:
    files = sorted(folder.glob("*.py"))
    calls = [
        _CALLS[kind].format(f"{file.stem}.{node.name}")
        for file in files
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.FunctionDef) and (kind := node.name.partition("_")[0]) in _CALLS
    ]
    imports = "".join(f"import {file.stem}\n" for file in files)
    return imports + _TRAIN + "\n".join(calls[::every]) + "\n"


def passes(judge: Path, folder: str, target: str, out: Path, every: int) -> bool:
    source, port = out / f"{folder}-source", out / folder
    for each in (source, port):
        shutil.rmtree(each, ignore_errors=True)
    shutil.copytree(judge / folder, source)
    (source / SCRIPT).write_text(script_for(source, every))
    subprocess.run([*MIGRATE, source, "--target", target, "--out", port, "-j1", "--native", "--", SCRIPT])
    options = ["--target", target, "--target-python", interpreter(target)]
    options += [
        "--migrate",
        f"cp -r {shlex.quote(str(port))} {{out}}",
        "--at-least",
        "95" if every == 1 else "0",
    ]
    return subprocess.run([sys.executable, judge / "judge.py", judge / folder, *options]).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", type=Path)
    parser.add_argument("target")
    parser.add_argument("out", type=Path)
    parser.add_argument("folders", nargs="*", default=("semantics", "models"))
    parser.add_argument("--every", type=int, default=1)
    args = parser.parse_intermixed_args()
    verdicts = [
        passes(args.judge, each, args.target, args.out.resolve(), args.every) for each in args.folders
    ]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
