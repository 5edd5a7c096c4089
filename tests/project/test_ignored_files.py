"""Ignored files reach the port when the code names them, stay ignored, and leak nowhere."""

import os
import subprocess
import zlib

import pytest

import migrator
from migrator.project import discovery
from tests.project.helpers import NATIVE, commit_all, edit, git, places, read_tree, write_tree

SECRET = "TOKEN=hunter2\n"


def committed(out):
    """Each file that a commit of the output holds, with stored texts unpacked."""
    commit_all(out)
    files = {name: (out / name).read_bytes() for name in git(out, "ls-files", text=True).splitlines()}
    return {
        name: zlib.decompress(data) if "/objects/" in name and "." not in name[1:] else data
        for name, data in files.items()
    }


@pytest.fixture
def global_excludes(tmp_path, monkeypatch):
    write_tree(tmp_path, {"excludes": ".env\n", "gitconfig": f"[core]\nexcludesFile = {tmp_path}/excludes\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


def test_git_is_asked_what_is_ignored(migrate, source, out, global_excludes):
    write_tree(source, {"a.py": NATIVE, ".env": SECRET, "new/b.py": "", "new/.env": SECRET})
    git(source, "init", "-q")
    assert migrate().left_out == {".env": "ignored by git", "new/.env": "ignored by git"}
    assert sorted(read_tree(out)) == ["a.py", "new/b.py"]


def test_no_secret_is_committed_with_the_output(migrate, source, out):
    write_tree(source, {"a.py": NATIVE + "import local\n", ".gitignore": "*.json\nobjects/\n"})
    commit_all(source)
    write_tree(source, {".git/info/exclude": ".env\nlocal.py\n", ".env": SECRET, "local.py": NATIVE + SECRET})
    migrate(include=[".env"])
    edit(out / ".env", "2", "2mine")
    edit(source / ".env", "2", "2theirs")
    assert migrate(include=[".env"]).hand_edits == {".env": "conflict"}

    assert "paddle.float32" in (out / "local.py").read_text()
    files = committed(out)
    assert ".migrate/manifest.json" in files and any("/objects/" in name for name in files)
    assert [name for name, data in files.items() if b"hunter2" in data] == []
    assert all(path.stat().st_mode & 0o077 == 0 for path in out.glob(".migrate/private/*") if path.is_file())
    git(out, "clone", "-q", ".", "../clone")
    assert [change.path for change in migrator.load_migration(out.parent / "clone").changes] == ["a.py"]


def test_no_copy_is_stored_of_an_unchanged_file(migrate, out):
    config = "key: hunter2\nopt: torch.optim.Adam\n"
    migrate({"a.py": NATIVE, "notes.txt": SECRET, "conf.yaml": config})
    assert [name for name, data in committed(out).items() if b"hunter2" in data] == ["conf.yaml", "notes.txt"]
    assert migrator.load_migration(out).changes[1].before == config


@pytest.mark.parametrize("in_git", [True, False])
def test_ignored_files_that_the_code_names_are_copied(migrate, source, out, in_git):
    code = "import os\nos.path.join(d, 'meta.pkl'), 'corpus', f'fold{n}.csv', 'conf.yaml', 'runs'\n"
    rules = "*.pkl\n*.csv\n*.log\ncorpus/\ncache/\nconf.yaml\nruns/\nwandb/\nlabels.txt\n"
    named = ["sets/a/meta.pkl", "corpus/x/y.txt", "fold1.csv", "cache/meta.pkl", "labels.txt", "runs/1/loss"]
    others = ["other.pkl", "a.log", "cache/rest", "wandb/conf.yaml", "runs/1/train.py", "corpus/.DS_Store"]
    write_tree(source, {"train.py": code, ".gitignore": rules, "conf.yaml": "labels: ./labels.txt\n"})
    write_tree(source, dict.fromkeys(named + others, "x\n"))
    if in_git:
        commit_all(source)
    assert not migrate().findings
    assert sorted(read_tree(out)) == sorted([*named, "conf.yaml", "train.py", ".gitignore"])
    assert (out / ".gitignore").read_text() == rules
    assert [name for name in committed(out) if ".migrate" not in name] == [".gitignore", "train.py"]


def test_large_named_data_gets_a_command_that_links_it(migrate, source, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(discovery, "MAX_DATA_FILES", 3)
    data = ["my data/a/train.bin", "my data/a/meta.bin", "pictures/list.txt"]
    data += [f"{folder}/{number}.jpg" for folder in ("images", "pictures") for number in range(5)]
    write_tree(source, {"a.py": "'my data', 'images', 'pictures'\n", ".gitignore": "*.bin\n*.jpg\n"})
    write_tree(source, dict.fromkeys(data, "x"))
    os.truncate(source / data[0], discovery.MAX_DATA_BYTES + 1)
    commit_all(source)
    deep = out / "deeper"
    findings = migrate(out=deep).findings
    assert [finding.code for finding in findings] == ["M307"] * 3
    for finding in findings:
        subprocess.run(finding.hint.partition("link it: ")[2], shell=True, check=True)
    assert all((deep / path).is_file() for path in data)
    assert not migrate(out=deep).findings


def test_a_checkpoint_that_each_side_wrote_is_no_conflict(migrate, out):
    migrate({"a.py": "'last.bin'\n", ".gitignore": "*.bin\n", "last.bin": b"\0first"})
    (out / "last.bin").write_bytes(b"\0port")
    assert not migrate({"last.bin": b"\0original"}).findings
    assert (out / "last.bin").read_bytes() == b"\0port"


def test_links_out_of_the_tree_hold_at_another_depth(migrate, source, out, tmp_path):
    write_tree(tmp_path, {"disk/x.txt": "far", "repo/sub/a.py": NATIVE})
    for name, destination in {
        "sub/data": "../../disk",
        "via": "sub/data",
        "back.py": "../repo/sub/a.py",
    }.items():
        (source / name).symlink_to(destination)
    migrate(out=out / "a/b")
    assert [(out / "a/b" / name / "x.txt").read_text() for name in ("sub/data", "via")] == ["far", "far"]
    assert "paddle" in (out / "a/b/back.py").read_text()


def test_absolute_import_paths_are_reported(migrate, source):
    reported = [
        f"sys.path.insert(0, '{source}/lib')",
        "sys.path.append(os.path.join(ROOT, 'lib'))",
        "sys.path += [str(Path('~/code').expanduser() / 'lib')]",
        "site.addsitedir(f'{ROOT}/lib')",
    ]
    fine = [
        "sys.path.append('..')",
        "sys.path.insert(0, os.path.dirname(__file__) + '/lib')",
        "x.append('/a')",
    ]
    code = "\n".join([*reported, *fine, "ROOT = '/srv/repo'"])
    migration = migrate({"a.py": code, "run.sh": f"export PYTHONPATH={source}:$PYTHONPATH\n"})
    assert places(migration) == [*(("a.py", line, "M313") for line in (1, 2, 3, 4)), ("run.sh", 1, "M313")]
    assert "`lib` in the original" in migration.findings[0].message
