"""Every support definition, by name. The bundler picks the target's own, or else the common one."""

from typing import Any

def __getattr__(name: str) -> Any: ...
