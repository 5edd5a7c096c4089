"""A package whose `__init__.py` files lose imports still loads."""

import subprocess
import sys

import pytest

from tests.project.helpers import read_tree, write_tree

CYCLE = {
    "__init__.py": "from kit import hooks\nfrom kit.core import run\n",
    "core/__init__.py": "from kit.core.loop import run\n",
    "core/loop.py": "from kit.hooks.clock import TICK\n\n\ndef run():\n    return TICK\n",
    "core/state.py": "STATE = 1\n",
    "hooks/__init__.py": "from kit.hooks import first\nfrom .clock import TICK\nfrom . import unused\n",
    "hooks/first.py": "import kit.core.state\n",
    "hooks/clock.py": "from kit.core.state import STATE\n\nTICK = STATE\n",
    "hooks/unused.py": "",
}
STAR = {
    "__init__.py": "from .sub import *\n",
    "sub/__init__.py": "from .a import run\nfrom .unused import other\n\n__all__ = ['run', 'other']\n",
    "sub/a.py": "def run():\n    return 1\n",
    "sub/unused.py": "other = 2\n",
}


@pytest.mark.parametrize("files", [CYCLE, STAR], ids=["cycle", "star"])
def test_a_pruned_package_loads(migrate, out, tmp_path, files):
    package = write_tree(tmp_path / "lib/kit", files)
    migrate({"main.py": "import kit\n\nprint(kit.run())\n"}, with_packages=[str(package)])
    assert not any("unused" in path for path in read_tree(out))
    assert subprocess.check_output([sys.executable, out / "main.py"], text=True) == "1\n"


def test_a_method_that_tensors_lack_is_not_marked_on_a_parameter(migrate):
    code = (
        "import torch\n\n\ndef f(cache: torch.Tensor):\n    return cache.get_length(), torch.ones(1).odd()\n"
    )
    assert [finding.message.split()[0] for finding in migrate({"a.py": code}).findings] == [
        "torch.Tensor.odd"
    ]
