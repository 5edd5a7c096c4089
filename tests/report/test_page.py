"""The HTML report, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import migrator
from migrator.report.html import write_html
from migrator.verify.results import Check, LayerError, Line, Location, LossCurves, Side, Verification
from tests.project.helpers import MARKED, NATIVE, SUPPORT

MARKUP = "</script><img src=x onerror=document.title='ran'><!--{0}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Without a Chromium on the PATH, this is the one from `playwright install chromium`.
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser, tmp_path):
    page, faults = browser.new_page(), []
    url = (tmp_path / "report.html").as_uri()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url == url or faults.append(request.url))

    def open_with(**contents):
        write_html(tmp_path / "report.html", **contents)
        page.goto(url)
        return page

    yield open_with
    page.close()
    assert not faults


def test_summary_diffs_filters_and_marks(migrate, open_page):
    migration = migrate({"a.py": NATIVE, "lib/b.py": SUPPORT, "lib/c.py": MARKED})
    page = open_page(migration=migration)
    expect(page.locator(".tiles b")).to_have_text(["3", "2", "1", "1", "1"])

    page.click("#show-changes")
    expect(page.locator("aside .item span:first-child")).to_have_text(["b.py", "c.py", "a.py"])
    page.click("aside >> text=b.py")
    edit = page.locator(".edit", has_text="x.max(1)")
    expect(edit.locator(".removed").last).to_have_text("return x.max(1)")
    expect(edit.locator(".added").last).to_have_text("return compat.max(x, 1)")
    expect(edit.locator(".why")).to_contain_text(migration.reasons["torch.Tensor.max"].replace("`", ""))

    for kind in ("support", "native", "other"):
        page.click(f".filters .{kind}")
    expect(page.locator("aside .item span:first-child")).to_have_text(["c.py"])
    page.fill("input", "nothing has this")
    expect(page.locator("section")).to_have_text("No edit matches.")

    page.click("#show-marks")
    page.click("text=lib/c.py:5:12")
    expect(page.locator(".why.marked")).to_contain_text("M101 torch.no_such_function")


def test_names_and_source_stay_text(migrate, open_page):
    name = "<img src=x onerror=alert(1)>.py"
    page = open_page(migration=migrate({name: MARKED.replace("(x)\n", f"(x)  # {MARKUP}\n")}))
    page.click("#show-marks")
    page.click("button.link")
    expect(page.locator("h2")).to_have_text(name)
    expect(page.locator(".diff")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0 and page.title() == "repo → Paddle"


def test_only_a_part_of_a_large_repository_is_drawn(migrate, open_page):
    files = {f"package{number % 9}/m{number}.py": NATIVE for number in range(300)}
    page = open_page(migration=migrate(files | {"long.py": NATIVE + "kind = torch.int64\n" * 400}))
    page.click("#show-changes")
    expect(page.locator("aside .item")).to_have_count(301)
    expect(page.locator(".edit")).to_have_count(2)
    page.click("aside >> text=long.py")
    expect(page.locator(".edit")).to_have_count(250)
    page.click("text=Show more")
    expect(page.locator(".edit")).to_have_count(402)


def test_verdicts_with_the_layer_plot_and_both_loss_curves(migrate, out, open_page):
    migrate({"a.py": NATIVE})
    errors = [0.0, 1e-7, 0.3, float("nan")]
    layers = [LayerError(f"blocks.{index}", "Linear", error, 1e-5) for index, error in enumerate(errors)]
    losses = LossCurves([2.0, 1.0, None, 0.5], [2.0, 1.1, float("inf"), 0.7])
    checks = [
        Check("train.py", "script", "match", losses=losses),
        Check(
            "a:Net", "module", "mismatch", MARKUP, layers=layers, location=Location(port=Line("a.py", 3, "x"))
        ),
    ]
    sides = [Side(str(out), name, "1", "python", "cpu") for name in ("torch", "paddle")]
    page = open_page(verification=Verification(*sides, checks, not_executed={"a.py": [3]}, rewritten_lines=2))

    expect(page.locator("nav button")).to_have_count(4)  # The port's own migration is shown too.
    page.click("#show-verification")
    expect(page.locator("section")).to_contain_text(MARKUP)
    bars = page.locator(".layers rect").all()
    assert [bar.get_attribute("class") for bar in bars] == ["match", "match", "mismatch", "mismatch"]
    heights = [bar.bounding_box()["height"] for bar in bars]
    assert heights == sorted(set(heights))
    page.click("aside >> text=train.py")
    expect(page.locator(".losses path")).to_have_count(2)
    expect(page.locator(".losses circle")).to_have_count(6)


def test_the_api_writes_the_page_of_an_earlier_run(migrate, out, tmp_path):
    migrator.write_report(tmp_path / "now.html", migrate({"a.py": SUPPORT, "b.py": MARKED}))
    migrator.write_report(tmp_path / "later.html", migrator.load_migration(out))
    assert (tmp_path / "now.html").read_bytes() == (tmp_path / "later.html").read_bytes()
