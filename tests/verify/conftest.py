from tests.project.conftest import _private_cache  # noqa: F401
