"""Which files are carried over, and that their bytes survive."""

import os

import pytest

import migrator
from migrator.project import discovery
from tests.project.helpers import NATIVE, commit_all, git, places, read_tree, write_tree


def test_other_files_keep_bytes_modes_and_links(migrate, source, out, tmp_path):
    files = {".gitignore": "*.log\n", "run.sh": "echo hi\r\n", "logo.png": b"\x89PNG\0", "train.py": NATIVE}
    write_tree(source, files)
    write_tree(tmp_path / "elsewhere", {"secret.py": NATIVE})
    (source / "run.sh").chmod(0o750)
    (source / "train.py").chmod(0o555)
    (source / "logs").mkdir()
    links = {"main.py": "train.py", "far": "../elsewhere", "far.py": "../elsewhere/secret.py", "loop": "loop"}
    for name, destination in links.items():
        (source / name).symlink_to(destination)
    (source / "absolute.py").symlink_to(source / "train.py")
    os.mkfifo(source / "pipe")
    before = read_tree(source)

    migration = migrate()

    assert read_tree(source) == before
    assert all((out / name).read_bytes() == before[name] for name in (".gitignore", "run.sh", "logo.png"))
    assert [(out / name).stat().st_mode & 0o777 for name in ("run.sh", "train.py")] == [0o750, 0o555]
    assert {name: os.readlink(out / name) for name in links} == links
    assert os.readlink(out / "absolute.py") == "train.py"
    assert (out / "logs").is_dir()
    assert (tmp_path / "elsewhere/secret.py").read_text() == NATIVE
    assert places(migration) == [("far.py", 1, "M310")]
    assert migration.left_out == {"pipe": "not a regular file"}


def test_ignored_excluded_and_environments_are_left_out(migrate, source, out):
    kept = [".gitignore", "sub/.gitignore", "sub/keep.log", "env/cartpole.py", "lib/tracked.py", "a.tmp"]
    gone = [
        "a.log",
        "sub/b.tmp",
        "lib/untracked.py",
        "py/pyvenv.cfg",
        "py/x.py",
        "docs/a.md",
        "__pycache__/a.pyc",
    ]
    write_tree(source, dict.fromkeys(kept + gone, "x = 1\n"))
    write_tree(source, {".gitignore": "\ufeff*.log\r\nlib/\r\n!\r\n", "sub/.gitignore": "*.tmp\n!keep.log\n"})
    commit_all(source)
    git(source, "add", "-f", "lib/tracked.py")

    migration = migrate(exclude=["./docs"])

    assert sorted(read_tree(out)) == sorted(kept)
    assert not (out / ".git").exists()
    assert migration.left_out["py/"] == "virtual environment"
    migrate(include=["lib/untracked.py"])
    assert (out / "lib/untracked.py").exists()


def test_a_subfolder_obeys_the_ignore_files_above_it_unless_it_is_ignored_itself(source, out):
    write_tree(source, {".gitignore": "*.log\nthird/\n", "app/a.log": "", "app/a.py": "", "third/b.py": ""})
    commit_all(source)
    migrator.migrate(source / "app", "paddle", out=out / "app")
    migrator.migrate(source / "third", "paddle", out=out / "third")
    assert [list(read_tree(out / name)) for name in ("app", "third")] == [["a.py"], ["b.py"]]


def test_large_data_is_reported_and_copied_on_request(migrate, source, out, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_DATA_FILES", 3)
    write_tree(
        source, {f"data/images/{n}/a.jpg": b"\0" for n in range(4)} | {"data/load.py": "", "big.bin": ""}
    )
    os.truncate(source / "big.bin", discovery.MAX_DATA_BYTES + 1)

    assert places(migrate()) == [("big.bin", 1, "M307"), ("data/images/", 1, "M307")]
    assert list(read_tree(out)) == ["data/load.py"]
    assert places(migrate(include=["/data/images/"])) == [("big.bin", 1, "M307")]
    assert len(read_tree(out)) == 5


def test_an_output_inside_the_source_is_never_read(migrate, source):
    migrate({"a.py": NATIVE}, out=source / "first")
    assert migrate(out=source / "second").left_out == {"first/": "output of a migration"}
    assert read_tree(source / "second") == read_tree(source / "first")


def test_a_single_file_goes_to_a_sibling_folder(source):
    write_tree(source, {"model.py": NATIVE, "other.py": NATIVE})
    migrator.migrate(source / "model.py", "oneflow")
    assert "flow.float32" in (source / "model_oneflow/model.py").read_text()
    assert not (source / "model_oneflow/other.py").exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("latin-1").replace(b"utf-8", b"latin-1"),
        lambda text: text.encode("gbk").replace(b"utf-8", b"gbk"),
    ],
    ids=["crlf", "bom", "latin-1", "gbk"],
)
def test_a_file_keeps_the_form_in_which_it_was_saved(migrate, out, save):
    text = "# coding: utf-8\nimport torch\n\nname, kind = 'é', torch.float32\n"
    assert not migrate({"clean.py": text, "saved é.py": save(text)}).findings
    assert "paddle.float32" in (out / "clean.py").read_text()
    assert (out / "saved é.py").read_bytes() == save((out / "clean.py").read_text())


def test_a_script_without_the_usual_suffix_is_migrated(migrate, out):
    migrate({"bin/train": "#!/usr/bin/env python3\n" + NATIVE, "OLD.PY": NATIVE})
    assert "paddle.float32" in (out / "OLD.PY").read_text()
    assert (out / "bin/train").read_text().startswith("#!/usr/bin/env python3\nimport paddle\n")


BAD_FILES = {
    "syntax.py": (b"import torch\nx = (1 +\n", 2, "M201"),
    "python2.py": (b"import torch\n\nprint 'hi'\n", 3, "M201"),
    "binary.py": (b"\x7fELF\0\0", 1, "M201"),
    "utf16.py": (NATIVE.encode("utf-16"), 1, "M201"),
    "latin.py": (b"import torch\n\n\n# caf\xe9\n", 4, "M201"),
    "cookie.py": (b"# coding: nothing\nimport torch\n", 1, "M201"),
    "codec.py": (b"# coding: hex\nimport torch\n", 1, "M201"),
    "deep.py": (b"import torch\nx = torch.ones(1)" + b" + 1" * 30_000 + b"\n", None, "M202"),
    "huge.py": (b"import torch\n" + b"#" * 21_000_000, 1, "M202"),
    "cell.ipynb": (b'{"cells": [{"cell_type": "Code", "source": "import torch"}]}', 1, "M308"),
    "broken.ipynb": (b'{\n"cells": [', 2, "M308"),
    "requirements.txt": ("torch\n".encode("utf-16"), 1, "M308"),
}


def test_a_bad_file_is_copied_and_reported_and_the_run_goes_on(migrate, source, out):
    migration = migrate({name: data for name, (data, _, _) in BAD_FILES.items()} | {"good.py": NATIVE})
    found = {finding.path: finding for finding in migration.findings}
    assert found.keys() == BAD_FILES.keys()
    for name, (data, line, code) in BAD_FILES.items():
        assert (found[name].line, found[name].code) == (line or found[name].line, code), name
        assert (out / name).read_bytes() == data
    assert "paddle.float32" in (out / "good.py").read_text()


def test_skip_comments(migrate, out):
    files = {"whole.py": "# migrate: skip-file\n" + NATIVE, "requirements.txt": "torch  # migrate: skip\n"}
    migrate(files | {"line.py": NATIVE + "other = torch.int64  # migrate: skip\n"})
    assert {name: (out / name).read_text() for name in files} == files
    assert "paddle.float32\nother = torch.int64  # migrate: skip\n" in (out / "line.py").read_text()
