"""Small repositories, and the command run on them."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, str(ROOT / "cli.py")]

# One native site, one support call and one mark.
NATIVE = "import torch\n\nkind = torch.float32\n"
SUPPORT = "import torch\n\n\ndef best(x: torch.Tensor):\n    return x.max(1)\n"
MARKED = "import torch\n\n\ndef odd(x):\n    return torch.no_such_function(x)\n"


def write_tree(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def read_tree(root):
    """The bytes of each file, without git's and the tool's own folders."""
    paths = (path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
    names = {path.relative_to(root).as_posix(): path for path in paths}
    return {
        name: path.read_bytes() for name, path in names.items() if not name.startswith((".git/", ".migrate/"))
    }


def git(root, *arguments, **options):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=root, check=True, capture_output=True, **options
    ).stdout


def commit_all(root):
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Save")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def places(migration):
    return [(finding.path, finding.line, finding.code) for finding in migration.findings]


def notebook(*sources, **metadata):
    cells = [
        {
            "cell_type": "code",
            "execution_count": number,
            "metadata": {"tags": ["kept"]},
            "outputs": [{"name": "stdout", "output_type": "stream", "text": ["torch.Size([1e-05]) é\n"]}],
            "source": source.splitlines(keepends=True),
        }
        for number, source in enumerate(sources, 1)
    ]
    cells.insert(1, {"cell_type": "markdown", "metadata": {}, "source": ["import torch"]})
    document = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
