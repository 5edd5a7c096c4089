"""A second run into the same output."""

import json
import shutil
import subprocess

import pytest

import migrator
from conformance.harness import TARGETS, interpreter, support_text
from migrator import MigrateError
from migrator.project.planning import _cache_for
from migrator.rewrite.needs import Needs
from tests.project.helpers import NATIVE, SUPPORT, edit, places, read_tree, write_tree

LONG = NATIVE + "".join(f"line_{number} = {number}\n" for number in range(10))


@pytest.mark.parametrize("name", ["a.py", "notes.txt"])
def test_edits_on_both_sides_are_merged(migrate, source, out, name):
    migrate({name: LONG})
    edit(out / name, "line_1 = 1", "line_1 = 'mine'")
    assert migrate().hand_edits == {name: "kept"}
    for number in (5, 8):
        edit(source / name, f"line_{number} = {number}", f"line_{number} = 'theirs'")
        assert migrate().hand_edits == {name: "merged"}
    text = (out / name).read_text()
    assert (text.count("'mine'"), text.count("'theirs'")) == (1, 2)


def test_changed_line_ends_are_no_conflict(migrate, source, out):
    migrate({"a.py": LONG})
    expected = (out / "a.py").read_bytes().replace(b"\n", b"\r\n")
    (out / "a.py").write_bytes(expected)
    edit(source / "a.py", "= 5", "= 55")
    migrate()
    assert (out / "a.py").read_bytes() == expected.replace(b"= 5", b"= 55")


def test_a_conflict_is_shown_until_it_is_resolved(migrate, command, source, out):
    migrate({"a.py": LONG})
    edit(out / "a.py", "= 1\n", "= 'mine'\n")
    edit(source / "a.py", "= 1\n", "= 'theirs'\n")
    mine, conflict = (out / "a.py").read_text(), out / "a.py.migrate-conflict"

    for _ in range(2):
        run = command("repo", "--target", "paddle", "--out", "out")
        assert run.status == 1
        assert all(text in run.out for text in ("M309", "line_1 = 'mine'", "line_1 = 'theirs'"))
        assert (out / "a.py").read_text() == mine

    edit(conflict, "line_9", "half_resolved")
    edit(source / "a.py", "= 5", "= 55")
    assert migrate().hand_edits == {"a.py": "conflict"}
    assert "half_resolved" in conflict.read_text()

    conflict.unlink()
    assert not migrate().findings
    assert (out / "a.py").read_text() == mine.replace("= 5", "= 55")


def test_a_conflict_ends_when_the_source_is_put_back(migrate, out):
    migrate({"a.py": LONG})
    edit(out / "a.py", "= 1\n", "= 'mine'\n")
    migrate({"a.py": LONG.replace("= 1\n", "= 2\n")})
    assert migrate({"a.py": LONG}).hand_edits == {"a.py": "kept"}
    assert not (out / "a.py.migrate-conflict").exists()


def test_a_merge_that_is_not_python_is_a_conflict(migrate, source, out):
    migrate({"a.py": "if True:\n    a = 1\n    b = 2\n    c = 3\n"})
    (out / "a.py").write_text("while True:\n    a = 1\n    b = 2\n    c = 3\n")
    (source / "a.py").write_text("if True:\n    a = 1\n    b = 2\n    c = 3\nelif False:\n    pass\n")
    assert migrate().hand_edits == {"a.py": "conflict"}


def test_added_and_deleted_files(migrate, source, out):
    migrate(dict.fromkeys(["stays.py", "old/gone.py", "edited.py", "deleted.py"], NATIVE) | {"blob": b"\0a"})
    shutil.rmtree(source / "old")
    (source / "edited.py").unlink()
    (out / "deleted.py").unlink()
    mine = {"edited.py": b"mine = 1\n", "own.py": b"own = 1\n", "both.py": b"mine = 2\n", "blob": b"\0mine"}
    write_tree(out, mine)

    migration = migrate({"both.py": NATIVE, "blob": b"\0theirs"})

    assert {name: (out / name).read_bytes() for name in mine} == mine
    assert not (out / "old").exists() and not (out / "deleted.py").exists()
    assert sorted(path for path, _, _ in places(migration)) == ["blob", "both.py", "edited.py"]
    migrate(include=["deleted.py"])
    assert (out / "deleted.py").exists()


def test_an_emptied_output_is_written_afresh(migrate, out):
    migrate({"a.py": SUPPORT})
    expected = read_tree(out)
    for name in expected:
        (out / name).unlink()
    migrate()
    assert read_tree(out) == expected


def test_nothing_is_written_through_a_link_in_the_output(migrate, source, out):
    migrate({"a.py": NATIVE, "lib/b.py": NATIVE})
    shutil.rmtree(out / "lib")
    (out / "lib").symlink_to(source / "lib")
    assert places(migrate({"lib/b.py": LONG})) == [("lib/b.py", 1, "M309")]
    assert (source / "lib/b.py").read_text() == LONG


def test_a_support_class_outlives_its_last_use(migrate, out):
    migrate({"a.py": "import torch\n\nlayer = torch.nn.Linear(2, 2)\n"})
    migrate({"a.py": SUPPORT})
    assert "class Linear(" in support_text(out)


@pytest.mark.parametrize("name", ["a.py", "added.py", None])
def test_support_code_stays_while_hand_written_code_may_use_it(migrate, out, name):
    migrate({"a.py": LONG, "b.py": "import torch\n\ny = torch.hstack(x).new_zeros(1)\n"})
    if name:
        with (out / name).open("a") as file:
            file.write("z = compat.hstack(x).new_zeros(1)\n")
    for _ in range(2):
        migrate({"b.py": "import torch\n\ny = torch.vstack(x)\n"})
        support = support_text(out)
        assert "def vstack(" in support
        assert ("def hstack(" in support) == ('patch_method("new_zeros"' in support) == bool(name)


@pytest.mark.parametrize("target", TARGETS)
def test_a_rerun_gives_hand_written_code_pytorchs_meaning(migrate, out, target):
    body = "x = T.tensor([-7, 7])\nprint((x // 2).tolist(), (x + T.ones(2)).tolist())\n"
    migrate({"a.py": SUPPORT}, target)
    write_tree(out, {"scripts/mine.py": f"import {target}_compat as T\n\n{body}"})
    migrate(target=target)
    run = subprocess.run([interpreter(target), "-m", "scripts.mine"], cwd=out, capture_output=True, text=True)
    assert run.stdout.splitlines()[-1:] == ["[-4, 3] [-6.0, 8.0]"], run.stderr


@pytest.mark.parametrize("in_place", [False, True])
def test_the_support_code_grows_with_an_edit_and_only_then(migrate, source, out, in_place):
    options, root = ({"in_place": True, "allow_dirty": True}, source) if in_place else ({}, out)

    def needs(files=()):
        migration = migrate(files, **options)
        assert not migration.findings
        return Needs.recorded_in(support_text(root))

    first = needs({"a.py": SUPPORT})
    assert needs() == first
    if not in_place:
        edit(root / "a.py", "    return", "    # A comment\n    return")
        assert needs() == first
    edit(root / "a.py", "    return", "    compat.add(x // 2, x.new_zeros(1), out=x)\n    return")
    grown = needs()
    assert {"//", "out="} <= grown.usage - first.usage
    assert "add" in grown.names - first.names
    assert "torch.Tensor.new_zeros" in grown.patches - first.patches
    assert needs() == grown


def test_a_cached_result_follows_what_another_file_exports(migrate, out):
    user = "from base import kind\n\nvalue = kind.float32\n"
    migrate({"base.py": "import torch\nimport numpy as kind\n", "user.py": user})
    assert (out / "user.py").read_text() == user
    migrate({"base.py": "import torch as kind\nimport numpy\n"})
    assert "value = paddle.float32" in (out / "user.py").read_text()


def test_the_state_is_versioned_and_moves_with_the_trees(migrate, source, out, tmp_path):
    migrate({"a.py": LONG})
    assert json.loads((out / ".migrate/manifest.json").read_text())["version"] == 1
    assert not any(str(tmp_path) in path.read_text() for path in out.glob(".migrate/*.json"))
    source, out = source.rename(tmp_path / "moved"), out.rename(tmp_path / "also moved")
    edit(out / "a.py", "= 1\n", "= 11\n")
    edit(source / "a.py", "= 8", "= 88")
    assert migrator.migrate(source, "paddle", out=out).hand_edits == {"a.py": "merged"}


@pytest.mark.parametrize(
    "manifest, message",
    [
        ("{", "damaged"),
        (
            '{"version": 1, "target": "paddle", "in_place": false, "support_classes": 3, "files": {}}',
            "damaged",
        ),
        (
            '{"version": 1, "target": "paddle", "in_place": false, "files": {"a.py": {"output": 1}}}',
            "damaged",
        ),
        ('{"version": 1, "target": ["paddle"], "in_place": false, "files": {}}', "damaged"),
        ('{"version": 99}', "format version 99"),
        ('{"version": 1, "target": "paddle", "in_place": false, "files": {"../repo/a.py": {}}}', "outside"),
        ('{"version": 1, "target": "oneflow", "in_place": false, "files": {}}', "migrated to oneflow"),
    ],
)
def test_an_unusable_manifest_is_refused(migrate, out, manifest, message):
    write_tree(out, {".migrate/manifest.json": manifest})
    with pytest.raises(MigrateError, match=message):
        migrate({"a.py": NATIVE})


def test_unsafe_outputs_are_refused(migrate, source, out, tmp_path):
    write_tree(tmp_path, {"repo/a.py": NATIVE, "theirs/thesis.txt": "mine", "other/b.py": NATIVE})
    migrate()
    before = read_tree(tmp_path)
    for folder, message in [
        (tmp_path, "holds the source"),
        (source, "holds the source"),
        (tmp_path / "theirs", "thesis.txt"),
    ]:
        with pytest.raises(MigrateError, match=message):
            migrate(out=folder)
    with pytest.raises(MigrateError, match="another source"):
        migrator.migrate(tmp_path / "other", "paddle", out=out)
    assert read_tree(tmp_path) == before


@pytest.mark.parametrize("shared", [{}, {"a.py": "import torch\n\nother = 1\nthings = 2\n"}])
def test_shared_names_do_not_make_another_source_the_same(migrate, out, tmp_path, shared):
    common = {"README.md": "Hello\n", "setup.py": "setup()\n", "pkg/__init__.py": ""}
    migrate(common | {"a.py": LONG})
    before = read_tree(out)
    other = write_tree(tmp_path / "other", common | shared | {"b.py": SUPPORT})
    with pytest.raises(MigrateError, match="another source"):
        migrator.migrate(other, "paddle", out=out)
    assert read_tree(out) == before


def test_a_damaged_cache_entry_that_still_loads_is_a_miss(migrate, source, out):
    migrate({"a.py": NATIVE + "rate = 0.125\n"})
    expected = read_tree(out)
    (cache,) = _cache_for(source).glob("*.pickle")
    assert b"0.125" in cache.read_bytes()
    cache.write_bytes(cache.read_bytes().replace(b"0.125", b"0.925"))
    migrate()
    assert read_tree(out) == expected
