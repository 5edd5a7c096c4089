"""Build an original and a port for a test."""

import textwrap
from pathlib import Path

from migrator import migrate

FIXTURES = Path(__file__).parents[2] / "fixtures"
HEADER = "import torch\nimport torch.nn as nn\nimport torch.nn.functional as F\n"


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return folder


def ported(source, target, edits=()):
    """Migrate, then edit the result by hand."""
    port = source.with_name(f"{source.name}_{target}")
    migrate(source, target, out=port, jobs=1)
    for path, old, new in edits:
        text = (port / path).read_text()
        assert old in text, text
        (port / path).write_text(text.replace(old, new))
    return port


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
