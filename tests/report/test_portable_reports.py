"""A report can be shared, and a long run shows in a log."""

import io
import json
import re
import threading

import pytest
from rich.console import Console

from migrator.report.portable import portable
from migrator.report.terminal import progress_log
from migrator.report.verdict import write_verification
from migrator.verify.results import Check, Side, Verification


@pytest.fixture
def verification(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    source, port = f"{tmp_path}/work/my repo", f"{tmp_path}/port"
    details = (
        'File "/home/ada/envs/x/lib/python3.11/site-packages/paddle/io.py", line 3\n'
        "OSError: [Errno 30] Read-only file system: '/home/ada/my runs/best.pt'\n"
        "see https://example.org/a/b, a/b/c.py and x /= y/2"
    )
    reproduce = f"migrate verify '{source}' {port} -- train.py --out=/home/ada/runs"
    check = Check("train.py --out=/home/ada/runs", "script", "error", details=details, reproduce=reproduce)
    sides = [Side(root, "torch", "2", "/home/ada/envs/x/bin/python", "cpu") for root in (source, port)]
    return Verification(*sides, [check])


def test_paths_become_relative_or_lose_their_start(verification):
    shared = portable(verification)
    assert shared.checks[0].reproduce == "migrate verify 'my repo' ../port -- train.py --out=.../runs"
    assert shared.checks[0].details == (
        'File "site-packages/paddle/io.py", line 3\n'
        "OSError: [Errno 30] Read-only file system: '.../best.pt'\n"
        "see https://example.org/a/b, a/b/c.py and x /= y/2"
    )


@pytest.mark.parametrize("name", ["r.json", "r.xml", "r.html"])
def test_no_format_holds_an_absolute_path(verification, tmp_path, name):
    write_verification(tmp_path / name, verification)
    text = (tmp_path / name).read_text()
    assert "best.pt" in text and "/home/ada" not in text and str(tmp_path) not in text


def test_json_keeps_every_field_of_version_1(verification, tmp_path):
    write_verification(tmp_path / "r.json", verification)
    document = json.loads((tmp_path / "r.json").read_text())
    top = "version passed counts source port checks notes not_executed rewritten_lines strict seconds"
    each = "name kind status reason origin inputs compared largest_error differences location layers losses"
    assert document["version"] == 1 and document.keys() >= set(top.split())
    assert document["checks"][0].keys() >= {*each.split(), "marked", "details", "reproduce", "notes"}


def test_progress_is_printed_where_there_is_no_terminal():
    printed = threading.Event()

    class Log(io.StringIO):
        def write(self, text):
            written = super().write(text)
            if "25%" in text:
                printed.set()
            return written

    log = Log()
    with progress_log(Console(file=log), "Verifying", seconds=0.01) as advance:
        advance(1, 4)
        assert printed.wait(60)
    assert re.search(r"(?m)^Verifying: 25% after \d+ s$", log.getvalue())
