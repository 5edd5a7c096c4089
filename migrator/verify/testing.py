"""The documented name of the pytest adapter. Nothing else in this package imports it."""

from migrator.testing import checks

__all__ = ["checks"]
