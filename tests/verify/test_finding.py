"""Searches for inputs, and their reuse. PyTorch is on both sides."""

import contextlib
from dataclasses import replace

import pytest

from migrator.verify import Settings
from migrator.verify.finding.finder import FIND_CASES, Finder
from migrator.verify.plan import Plan
from migrator.verify.processes import Worker
from migrator.verify.session import Session
from tests.verify.trees import HEADER, write

MODELS = """
class Wide(nn.Module):
    def __init__(self, img_size=224, embed_dim=384):
        super().__init__()
        self.proj = nn.Conv2d(3, embed_dim, 4, 4)
        self.position = nn.Parameter(torch.zeros(img_size // 4, img_size // 4))

    def forward(self, x):
        return self.proj(x) + self.position

def ignores(x, mask_fn=None):
    return torch.relu(x)

class NetConfig:
    def __init__(self, hidden_size=8):
        self.hidden_size = hidden_size

class Configured(nn.Linear):
    def __init__(self, config):
        assert isinstance(config, NetConfig)
        super().__init__(config.hidden_size, 2)

def partly_written(x):
    y = torch.empty(500, 50)
    y[0] = x.sum()
    return y

def picky(x, key):
    assert key == "".join(reversed("emases"))
    return torch.relu(x)
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finding")
    source = write(folder / "repo", {"models.py": HEADER + MODELS})
    changed = MODELS.replace("x) + self", "x) - self").replace("empty(500, 50)", "full((500, 50), 7.0)")
    port = write(folder / "port", {"models.py": HEADER + changed})
    with contextlib.closing(Session(Plan(source, port, Settings(jobs=1, budget=0.5)))) as session:
        yield session


def test_argument_that_the_original_ignores_is_not_invented(session):
    (check,) = session.run(["models:ignores"]).checks
    assert check.status == "match" and all(text.count("float32") == 1 for text in check.inputs)


def test_memory_that_the_original_never_writes_proves_nothing(session):
    (check,) = session.run(["models:partly_written"]).checks
    assert check.status == "unverified"


def test_configuration_may_have_to_be_of_the_files_own_class(session):
    (check,) = session.run(["models:Configured"]).checks
    assert check.status == "match"


def test_searches_are_reused_and_verdicts_are_not(session, monkeypatch):
    searched, ask = [], Worker.ask

    def noting(worker, method, *args):
        searched.extend(args[1:2] if args[:1] == (FIND_CASES,) else ())
        return ask(worker, method, *args)

    def run(**changes):
        searched.clear()
        session.original.settings = replace(session.settings, **changes)
        session.finder = Finder(session.plan, session.lanes, session.original, session.modern, session.given)
        checks = session.run(["models:Wide", "models:picky"]).checks
        assert [check.status for check in checks] == ["mismatch", "unverified"]
        assert "embed_dim=32" in checks[0].inputs[0]  # the default sizes were reduced
        return {ref.name for ref in searched} & {"Wide", "picky"}

    monkeypatch.setattr(Worker, "ask", noting)
    assert run(budget=0.3, reuse="nothing") == {"Wide", "picky"}
    assert run(budget=0.3) == set()
    assert run(budget=0.31, reuse="found") == {"picky"}
    assert "Wide" in run(budget=0.31)
    for file in session.finder._cache._folder.iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    assert run(budget=0.3) == {"Wide", "picky"}
    session.plan.source.files["models.py"].write_text(HEADER + MODELS + "# edited\n")
    assert run(budget=0.3) == {"Wide", "picky"}
