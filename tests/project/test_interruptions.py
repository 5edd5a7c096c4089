"""`--in-place`, and runs that stop half way. `python -m tests.project.kills` does it with real kills."""

import errno
import itertools
import os
import resource
import shutil
import subprocess

import pytest

import migrator
from conformance.harness import support_text
from migrator import MigrateError
from tests.project.helpers import COMMAND, NATIVE, SUPPORT, commit_all, edit, git, read_tree, write_tree

FILES = {
    "a.py": SUPPORT + "\n\nfirst = 1\n\n\nlast = 1\n",
    "b.py": NATIVE,
    "requirements.txt": "torch==1.4.0\n",
}


def test_in_place_needs_a_clean_tree(migrate, source):
    with pytest.raises(MigrateError, match="git repository"):
        migrate(FILES, in_place=True)
    commit_all(source)
    with pytest.raises(MigrateError, match="new.py is not committed"):
        migrate({"new.py": NATIVE}, in_place=True)
    assert (source / "b.py").read_text() == NATIVE
    migrate(in_place=True, allow_dirty=True)
    assert "paddle.float32" in (source / "new.py").read_text()


def test_in_place_gives_what_out_gives_and_again_changes_nothing(migrate, source, out):
    migrate(FILES)
    (source / "b.py").chmod(0o444)
    commit_all(source)
    migrate(in_place=True)
    assert read_tree(source) == read_tree(out)
    assert (source / "b.py").stat().st_mode & 0o777 == 0o444
    assert b".migrate" not in git(source, "status", "--porcelain")
    assert migrate(in_place=True).changed == []
    assert migrator.load_migration(source).changed


def test_in_place_on_single_files_keeps_what_the_first_needs(source):
    write_tree(source, {"a.py": SUPPORT, "b.py": "import torch\n\nlayer = torch.nn.Linear(2, 2)\n"})
    for name in ("a.py", "b.py"):
        migrator.migrate(source / name, "paddle", in_place=True, allow_dirty=True)
    support = support_text(source)
    assert "def max(" in support and "class Linear(" in support


@pytest.mark.parametrize("mode", ["first run", "merge", "in place"])
def test_a_full_disk_at_any_write_loses_nothing(migrate, source, out, tmp_path, monkeypatch, mode):
    write_tree(source, FILES)
    options, folder = ({"in_place": True}, source) if mode == "in place" else ({}, out)
    out.mkdir()
    if mode == "merge":
        migrate()
        edit(out / "a.py", "first = 1", "first = 'mine'")
        edit(out / "b.py", "kind", "mine")
        edit(source / "a.py", "last = 1", "last = 'theirs'")
        edit(source / "b.py", "kind", "theirs")
    commit_all(source)
    start = shutil.copytree(folder, tmp_path / "start")
    migrate(**options)
    old, new = read_tree(start), read_tree(folder)
    rename = os.replace

    for allowed in itertools.count():
        shutil.rmtree(folder)
        shutil.copytree(start, folder)
        budget = iter(range(allowed))

        def replace(origin, destination, budget=budget):
            if str(destination).startswith(str(folder)) and next(budget, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            rename(origin, destination)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", replace)
            try:
                migrate(**options)
                break
            except OSError:
                pass
        assert all(data in (old.get(name), new.get(name)) for name, data in read_tree(folder).items())
        migrate(**options)
        assert read_tree(folder) == new
    assert allowed > 5


def test_a_write_that_the_system_cuts_short_is_an_error_and_the_next_run_finishes(source, out):
    write_tree(source, {"a.py": NATIVE, "data.bin": b"\0" * 9_000_000})
    command = [*COMMAND, source, "--target", "paddle", "--out", out]

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8_000_000, 8_000_000))

    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
    assert run.returncode == 2 and "data.bin" in run.stderr and "Traceback" not in run.stderr
    assert list(read_tree(out)) == ["a.py"]
    migrator.migrate(source, "paddle", out=out)
    assert read_tree(out)["data.bin"] == read_tree(source)["data.bin"]
