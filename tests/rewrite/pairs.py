"""Helpers for before-and-after pairs."""

import textwrap
from pathlib import Path

from migrator.convert import convert
from migrator.model import Options

RULES = (Path(__file__).with_name("rules.toml"),)
IMPORTS = ("import paddle\n", "import paddle_compat as compat\n", "\ncompat.enable_patches()\n")


def project(files, target="paddle", **options):
    sources = {path: textwrap.dedent(text) for path, text in files.items()}
    return convert(sources, Options(target, rule_files=RULES, **options))


def file(text, target="paddle", **options):
    return project({"main.py": text}, target, **options).files["main.py"]


def code(text, target="paddle", **options):
    """What code below `import torch` becomes, without the imports."""
    result = file("import torch\n" + textwrap.dedent(text), target, **options).text
    for line in (*IMPORTS, "import torch\n"):
        result = result.removeprefix(line)
    return result
