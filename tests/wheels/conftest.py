from tests.project.conftest import _private_cache, command, migrate, out, source  # noqa: F401
