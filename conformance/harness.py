"""Migrate PyTorch code, run both sides in their own interpreters, and compare the results."""

import ast
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from migrator.analysis.evidence import Evidence
from migrator.convert import convert
from migrator.environments import interpreter
from migrator.model import Options
from migrator.native.recording import record
from migrator.targets import FRAMEWORKS
from migrator.verify import Settings

TARGETS = FRAMEWORKS
HERE = Path(__file__).parent
PRELUDE = (HERE / "prelude.py").read_text()

_TOLERANCE = {"float16": 1e-2, "bfloat16": 2e-2, "float64": 1e-7, "complex128": 1e-7}


def migrated(sources, target, **options):
    """Every file of the output, by path."""
    conversion = convert(sources, Options(target, **options))
    return {path: result.text for path, result in conversion.files.items()} | conversion.support_files


def write_tree(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return folder


def facts_of_script(sources, script):
    """What `--native` records while a script runs beside these files."""
    found = Evidence()
    with tempfile.TemporaryDirectory() as folder:
        source = write_tree(Path(folder, "source"), sources | {"run.py": script})
        other = write_tree(Path(folder, "port"), sources)
        record(source, other, sources, Settings(("run.py",), target="paddle", device="cpu"), found)
    return found


def case_names(module, text):
    body = ast.parse(text).body
    return [
        f"{module}:{n.name}" for n in body if isinstance(n, ast.FunctionDef) and n.name.startswith("case_")
    ]


def reference_python(topic):
    """torchvision's reference has an environment of its own."""
    return os.environ["MIGRATE_VISION_PYTHON"] if topic.startswith("vision") else sys.executable


def run_cases(files, cases, framework, python=None, apart=False):
    """Each case's `{"value": ...}` or `{"error": ...}`. A crash costs only the case that crashed.

    Cases that run `apart` each find the framework without the patches of those before.
    """
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, results = write_tree(Path(scratch, "code"), files), Path(scratch, "results")
        while len(outcomes) < len(cases):
            results.write_bytes(b"")
            command = [python or interpreter(framework), HERE / "probe.py", framework, folder, results]
            run = subprocess.run(
                [*command, *cases[len(outcomes) :]],
                cwd=scratch,
                capture_output=True,
                env={**os.environ, "OMP_NUM_THREADS": "1", "CASES_APART": "1" if apart else ""},
            )
            with results.open("rb") as file:
                while file.peek(1):
                    outcomes.append(pickle.load(file))
            if len(outcomes) < len(cases):
                outcomes.append({"error": f"crashed: {run.stderr.decode(errors='replace')[-1500:]}"})
    return dict(zip(cases, outcomes))


def assert_same_outcome(want, got):
    assert "value" in want, f"PyTorch cannot run this:\n{want['error']}"
    assert "value" in got, got["error"]
    assert_same(want["value"], got["value"])


def assert_same(want, got, where="result"):
    assert type(got) is type(want), f"{where} is {_describe(got)}, not {_describe(want)}"
    if isinstance(want, tuple):
        assert _describe(got) == _describe(want), f"{where} is {_describe(got)}, not {_describe(want)}"
        expected, actual = _array(want), _array(got)
        if expected.dtype.kind in "fc":
            tolerance = _TOLERANCE.get(want[1], 1e-4)
            ordinary = np.abs(expected[np.abs(expected).astype("float64") < 1e8])
            scale = max(float(ordinary.mean()) if ordinary.size else 0.0, 1e-2)
            np.testing.assert_allclose(
                actual, expected, rtol=tolerance, atol=tolerance * scale, err_msg=where
            )
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=where)
    elif isinstance(want, dict):
        assert list(got) == list(want), f"{where} has keys {list(got)}, not {list(want)}"
        for key in want:
            assert_same(want[key], got[key], f"{where}[{key!r}]")
    elif isinstance(want, list):
        assert len(got) == len(want), f"{where} has {len(got)} items, not {len(want)}"
        for index, pair in enumerate(zip(want, got)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(want, float | complex):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-7, err_msg=where)
    else:
        assert got == want, f"{where} is {got!r}, not {want!r}"


def _array(value):
    dtype, shape, data = value[2]
    return np.frombuffer(data, dtype).reshape(shape)


def _describe(value):
    return f"{value[0]} {value[1]}{list(value[2][1])}" if isinstance(value, tuple) else type(value).__name__


def support_text(folder):
    """All support code below a folder, whether it is one file or a package."""
    paths = (path for path in sorted(folder.rglob("*.py")) if "_compat" in str(path.relative_to(folder)))
    return "".join(path.read_text() for path in paths)
