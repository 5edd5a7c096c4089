"""What a person sees on a terminal."""

import io
import shlex

from rich.console import Console

from migrator.report import terminal as display
from tests.project.helpers import MARKED, NATIVE, SUPPORT, write_tree
from tests.report.terminal import Terminal


def test_the_review_goes_by_need_opens_the_editor_and_resumes(migrate, out, tmp_path):
    migration = migrate({"a.py": NATIVE, "b.py": SUPPORT, "c.py": MARKED})
    editor = (
        write_tree(tmp_path, {"my editor": 'sed -i "${1#+}s/return.*/return by_hand(x)/" "$2"\n'})
        / "my editor"
    )

    with Terminal("review", out, EDITOR=f"sh {shlex.quote(str(editor))}") as terminal:
        terminal.wait_for("c.py:7", "M101 torch.no_such_function", "marks 0/1", "quit")
        terminal.press("e")
        terminal.wait_for("edited by you", "+     return by_hand(x)", "quit")
        terminal.press("a")
        terminal.wait_for("b.py", "marks 1/1", "→ compat.max", "quit")
        assert migration.reasons["torch.Tensor.max"][:30] in terminal.text
        terminal.press("s")
        terminal.wait_for("a.py:3", "torch.float32 → paddle.float32", "quit")
        terminal.press("A")
        terminal.wait_for("Imports", "quit")
        terminal.press("q")
        assert terminal.finish() == 0
        assert "Resume with" in terminal.text
    assert "by_hand" in (out / "c.py").read_text()

    migrate({"a.py": "# A new first line.\n" + NATIVE})
    with Terminal("review", out, EDITOR="/no/such/editor") as terminal:
        terminal.wait_for("b.py", "marks 1/1", "support calls 0/1", "renames 2/2", "quit")
        terminal.press("e")
        terminal.wait_for("Could not start the editor")
        terminal.press("\x03")
        assert terminal.finish() == 0


def test_without_a_terminal_the_review_reads_lines(migrate, command, monkeypatch):
    migrate({"a.py": MARKED, "bad.py": "print 1\n"})
    monkeypatch.setattr("sys.stdin", io.StringIO("a\n"))
    run = command("review", "out")
    assert run.status == 1 and "M201" in run.out and "Left: 1 mark" in run.out


def test_a_diff_is_coloured_and_text_stays_text(source):
    name = "[red]\x1b]0;title\x07.py"
    write_tree(source, {name: MARKED.replace("(x)\n", "(x)  # [bold]\x1b[2J:smile:\n")})
    with Terminal(source, "--target", "paddle", "--diff", columns=200, rows=60) as terminal:
        assert terminal.finish() == 1
    assert b"\x1b[31m-import torch" in terminal.raw and b"\x1b[32m+import paddle" in terminal.raw
    assert r"# [bold]\x1b[2J:smile:" in terminal.text and r"[red]\x1b]0;title\x07.py:5:12" in terminal.text
    assert terminal.screen.title == ""


def test_progress_shows_on_long_runs_only(monkeypatch):
    for seconds, is_shown in ((1000, False), (-1, True)):
        monkeypatch.setattr(display, "_SECONDS_BEFORE_PROGRESS", seconds)
        console = Console(file=io.StringIO(), force_terminal=True, _environ={})
        with display.progress_bar(console) as advance:
            advance(1, 4)
        assert ("25%" in console.file.getvalue()) == is_shown
