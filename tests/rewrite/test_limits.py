"""A bad file is kept as it is, and the others are migrated."""

import pytest

from migrator.convert import MAX_FILE_CHARACTERS
from migrator.model import MigrateError
from tests.rewrite.pairs import file, project


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("print 'two'\n", "M201"),
        ("x = 1\0\n", "M201"),
        ("x = " + "(" * 500 + ")" * 500, "M202"),
        ("x = " + " + ".join(["a"] * 30_000), "M202"),
        ("#" * MAX_FILE_CHARACTERS, "M202"),
    ],
    ids=["python2", "binary", "brackets", "operators", "size"],
)
def test_refused(text, code):
    bad = "import torch\n" + text
    files = project({"bad.py": bad, "good.py": "import torch\ntorch.float32\n"}).files
    assert (files["bad.py"].text, [found.code for found in files["bad.py"].findings]) == (bad, [code])
    assert files["good.py"].text == "import paddle\npaddle.float32\n"


def test_long_chain_within_the_limit_is_migrated():
    assert file("import torch\nx = " + " + ".join(["torch.tanh(a)"] * 900)).text.count("paddle.tanh") == 900


def test_deeply_nested_loops_are_followed():
    loops = "".join(f"{' ' * depth}a{depth} = 1\n{' ' * depth}for a{depth} in b:\n" for depth in range(60))
    assert "paddle.tanh" in file(f"import torch\n{loops}{' ' * 60}torch.tanh(a1)\n").text


def test_skipped_file_is_left_alone():
    text = "# migrate: skip-file\nimport torch\ntorch.float32\n"
    assert file(text).text == text


def test_syntax_too_new_for_oneflow_is_marked():
    result = file("import torch\ntry:\n    pass\nexcept* OSError:\n    pass\n", "oneflow")
    assert [found.code for found in result.findings] == ["M105"]


def test_bad_source_version_is_refused():
    with pytest.raises(MigrateError, match="source version"):
        file("import torch\n", source_version="latest")


def test_parallel_and_cached_runs_agree_with_a_plain_one(tmp_path):
    files = {f"m{index}.py": f"import torch\ny = x.max({index})\n" for index in range(30)}
    assert project(files, jobs=2, cache=tmp_path) == project(files)
    files["m3.py"] += "torch.nn.Linear\n"
    assert project(files, cache=tmp_path) == project(files)


def test_workers_agree_with_a_plain_run_over_several_waves(monkeypatch):
    """Only some trees are kept, and the helpers import no PyTorch, so they come in a later wave."""
    monkeypatch.setattr("migrator.workers._MOST_KEPT_CHARACTERS", 200)
    files = {f"helper{index}.py": "def best(x):\n    return x.max(1)\n" for index in range(3)}
    for index in range(30):
        files[f"m{index}.py"] = f"import torch\nfrom helper{index % 3} import best\nbest(torch.ones(2, 2))\n"
    files["broken.py"] = "def ("
    result = project(files, jobs=4)
    assert "compat.max(x, 1)" in result.files["helper2.py"].text
    assert result == project(files)
