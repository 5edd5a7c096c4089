"""The command line, its configuration, its reports and the Python API."""

import json
import shlex
import subprocess
import sys

import pytest
import yaml

import migrator
from migrator import codes
from tests.project.helpers import MARKED, NATIVE, ROOT, SUPPORT, commit_all, edit, git, read_tree, write_tree


def test_help_loads_no_engine():
    program = "import sys, migrator.commands as c\ntry: c.main(['--help'])\nfinally: print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True).stdout
    assert "migrate review" in output
    assert not {"libcst", "rich", "numpy", "migrator.convert", "migrator.project"} & set(output.split())


def test_the_summary_and_the_default_output(command, source, tmp_path):
    write_tree(source, {"a.py": NATIVE, "plain.py": "x = 1\n"})
    run = command("repo", "--target", "oneflow")
    assert run.status == 0
    assert "flow.float32" in (tmp_path / "repo_oneflow/a.py").read_text()
    for text in ("1 of 2 changed", "1 native, 0 support, 0 marked", "migrate verify repo repo_oneflow"):
        assert text in run.out


def test_a_mark_is_listed_and_the_output_is_still_written(command, source, out):
    write_tree(source, {"a.py": MARKED})
    run = command("repo", "--target", "paddle", "--out", out)
    assert run.status == 1
    assert run.out.startswith("a.py:5:12 M101 torch.no_such_function")
    assert "TODO(migrate)" in (out / "a.py").read_text()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("repo", "No target"),
        ("missing --target paddle", "does not exist"),
        ("repo --target jax", "jax"),
        ("repo --target paddle --diff --in-place", "exclude each other"),
        ("repo --target paddle --check --verify", "--verify needs"),
        ("repo --target paddle --report a.pdf", ".sarif"),
        ("repo --target paddle --source-version old", "X.Y"),
        ("repo --target paddle --with not_installed", "no such package"),
        ("repo --target paddle --out repo/a.py", "is a file"),
        ("review repo", "no finished migration"),
    ],
)
def test_a_job_that_cannot_be_done_says_why_and_writes_nothing(command, source, tmp_path, arguments, message):
    write_tree(source, {"a.py": NATIVE})
    run = command(*arguments.split())
    assert run.status == 2 and message in run.err and "Traceback" not in run.err
    assert list(read_tree(tmp_path)) == ["repo/a.py"]


def test_the_pre_commit_hook_checks_without_writing(command, source, tmp_path, monkeypatch):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    check = shlex.split(hook["entry"])[1:]
    write_tree(source, {"a.py": SUPPORT, "pyproject.toml": '[tool.migrate]\ntarget = "paddle"\n'})
    monkeypatch.chdir(source)
    before = read_tree(tmp_path)
    run = command(*check)
    assert run.status == 1 and "Would change a.py" in run.out
    assert read_tree(tmp_path) == before

    command(".", "--in-place", "--allow-dirty")
    assert command(*check).status == 0
    write_tree(source, {"new.py": "import torch\n\nlayer = torch.nn.Linear(2, 2)\n"})
    assert command(*check).status == 1


def test_git_applies_the_patch_also_in_a_subfolder(migrate, source, out, tmp_path):
    files = {
        "a.py": SUPPORT,
        'odd "name" é.py': NATIVE.replace("\n", "\r\n"),
        "latin 1.py": b"# coding: latin-1\nimport torch\nx = '\xe9\x0c', torch.int64",
        "requirements.txt": "torch\n",
    }
    write_tree(source, files)
    commit_all(tmp_path)
    git(source, "apply", input=migrator.diff(source, "paddle"))
    patched = read_tree(source)
    (source / "paddle_compat.py").unlink()
    migrate(files)
    assert patched == read_tree(out)


def test_a_piped_diff_holds_only_the_patch(command, source):
    write_tree(source, {"a.py": MARKED})
    run = command("repo", "--target", "paddle", "--diff")
    assert run.out.encode() == migrator.diff(source, "paddle")
    assert "a.py:5:12 M101" in run.err


def test_json_and_sarif_reports(command, source, tmp_path):
    write_tree(source, {"a b.py": MARKED, "b.py": NATIVE})
    command("repo", "--target", "paddle", "--check", "--report", "r.json", "--report", "r.sarif")
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["version"], report["summary"]["sites"]) == (1, {"native": 1, "support": 0, "marked": 1})
    assert [(each["path"], each["line"], each["code"]) for each in report["findings"]] == [
        ("a b.py", 5, "M101")
    ]
    assert report["files"][1]["sites"][0]["spelling"] == "paddle.float32"

    sarif = json.loads((tmp_path / "r.sarif").read_text())
    (run,) = sarif["runs"]
    (result,) = run["results"]
    location = result["locations"][0]["physicalLocation"]
    assert sarif["version"] == "2.1.0"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "M101"
    assert (location["artifactLocation"]["uri"], location["region"]) == (
        "a%20b.py",
        {"startLine": 5, "startColumn": 12},
    )


def test_verify_follows_the_migration_and_joins_its_report(command, source, out, tmp_path):
    write_tree(source, {"a.py": SUPPORT})
    run = command("repo", "--target", "paddle", "--out", out, "--verify", "--report", "r.json")
    assert run.status == 0, run.out
    checks = json.loads((tmp_path / "r.json").read_text())["checks"]
    assert [(check["name"], check["status"]) for check in checks] == [("a:best", "match")]

    edit(out / "a.py", "compat.max(x, 1)", "compat.max(-x, 1)")
    assert migrator.compare(source, out).counts["mismatch"] == 1


def test_the_configuration_is_found_above_the_source_and_flags_win(command, source):
    configuration = """[tool.migrate]
target = "paddle"
out = "port"
exclude = ["/app/old.py"]
rules = ["own.toml"]
ignore = ["M305"]
"""
    rules = '[torch]\nno_such_function = { paddle = "paddle.mine", oneflow = "flow.mine" }\n'
    files = {"app/a.py": MARKED, "app/old.py": NATIVE, "app/Dockerfile": "FROM pytorch/pytorch\n"}
    write_tree(source, files | {"pyproject.toml": configuration, "own.toml": rules})
    assert command("repo/app").status == 0
    assert "paddle.mine(x)" in (source / "port/a.py").read_text()
    assert not (source / "port/old.py").exists()
    command("repo/app", "--target", "oneflow")
    assert "flow.mine(x)" in (source / "app_oneflow/a.py").read_text()


@pytest.mark.parametrize(
    "line, message",
    [
        ('excludes = ["a"]', "Did you mean `exclude`?"),
        ('exclude = "a"', "must be a list of strings"),
        ('target = "jax"', "not a target"),
        ('ignore = ["X1"]', "`X1`"),
        ("target = ", "line 2"),
        ('target = "paddle"\nrules = ["own.toml"]', "own.toml: torch.f: unknown key `padle`"),
    ],
)
def test_a_wrong_configuration_names_the_fault(command, source, line, message):
    write_tree(
        source, {"pyproject.toml": f"[tool.migrate]\n{line}\n", "own.toml": '[torch]\nf = { padle = "g" }'}
    )
    run = command("repo")
    assert run.status == 2 and message in run.err


def test_rules(command):
    detail = command("rules", "nn.Linear", "--target", "paddle")
    assert detail.status == 0 and "compat.Linear" in detail.out and "oneflow" not in detail.out
    listing = command("rules", "batchnorm").out
    assert "torch.nn.BatchNorm1d" in listing and "torch.nn.BatchNorm2d" in listing
    missing = command("rules", "torch.nn.Linaer")
    assert missing.status == 1 and "torch.nn.Linear" in missing.out


def test_the_manual_lists_each_code_and_public_name():
    manual = (ROOT / "docs/command-line.md").read_text()
    assert all(f"| {code} | {title}" in manual for code, title in codes.TITLES.items())
    assert all(f"`{name}" in manual and getattr(migrator, name) for name in migrator.__all__)


def test_converting_needs_no_posix_module(source):
    write_tree(source, {"a.py": SUPPORT})
    program = (
        "import sys, subprocess\n"
        "sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'resource', 'pwd', 'grp', 'tty', 'pty']))\n"
        "import migrator.commands\n"
        "migrator.migrate(sys.argv[1], 'paddle')\n"
        "migrator.commands.main([sys.argv[1], '--target', 'paddle'])\n"
    )
    run = subprocess.run([sys.executable, "-c", program, source], cwd=ROOT, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
