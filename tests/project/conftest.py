from types import SimpleNamespace

import pytest

import migrator
from migrator.commands import main
from tests.project.helpers import write_tree


@pytest.fixture(autouse=True)
def _private_cache(tmp_path_factory, monkeypatch):
    """Conversions are cached away from the user's cache, whose interpreters stay in reach."""
    from migrator.environments import cache_folder

    cache = tmp_path_factory.getbasetemp() / "cache"
    if not cache.exists():
        (cache / "migrate").mkdir(parents=True)
        (cache / "migrate" / "envs").symlink_to(cache_folder() / "envs")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "repo").mkdir()
    return tmp_path / "repo"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def migrate(source, out):
    """Write files into the source, and migrate it."""

    def run(files=(), target="paddle", **options):
        write_tree(source, dict(files))
        destination = {} if options.get("in_place") else {"out": out}
        return migrator.migrate(source, target, jobs=1, **destination | options)

    return run


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `migrate` in this process, from the folder that holds the source."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return SimpleNamespace(status=exit.value.code, out=captured.out, err=captured.err)

    return run
