"""Files that depend on PyTorch and that no rule can migrate. Each finding says what to do."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass

from migrator import codes
from migrator.model import Finding
from migrator.project.text import position

_INSTALL = r"\b(?:pip3?|conda|mamba|uv|poetry)\b[^\n#]*?\b(?:install|add)\b(?:\\\n|[^\n#;&])*?[ \t'\"]"
_PYTORCH_PACKAGE = r"(?P<name>(?:py)?torch(?:vision|audio)?)(?![\w./-])"
_INSTALL_HINT = "install the migrated requirements instead"
_DOCKERFILE = r"(^|[/.])(docker|container)file([._-][^/]*)?$"
_CHECKPOINT_NAME = re.compile(r"\.(pt|pth|ckpt|pth\.tar)$|(^|/)pytorch_model[^/]*\.bin$")


@dataclass(frozen=True)
class _Notice:
    code: str
    paths: str
    pattern: str  # its group `name` is shown
    message: str
    hint: str
    once: bool = False


_NOTICES = (
    _Notice(
        codes.NAME_IN_CONFIG,
        r"\.(ya?ml|gin)$",
        r"(?m)^[^#\n]*?(?<![\w./-])(?P<name>torch(?:vision)?(?:\.(?!(?:org|html|py|txt|ya?ml)\b)[A-Za-z_]\w*)+)",
        "`{name}` is looked up when the program runs, and will not be there",
        "in a module of the source, write `{leaf} = {name}`, name that here, and migrate again",
    ),
    _Notice(
        codes.EXTENSION,
        r"\.(cu|cuh|c|cc|cpp|cxx|h|hpp)$",
        r"(?m)^[ \t]*#[ \t]*include[ \t]*[<\"](?P<name>(?:torch|ATen|c10|TH|THC)[/.][^>\"\n]*)",
        "this extension is built on PyTorch's `{name}`",
        "port it to the target's custom operator interface, or write the operator with tensor calls",
        once=True,
    ),
    _Notice(
        codes.CONTAINER,
        _DOCKERFILE + r"|compose[^/]*\.ya?ml$",
        r"(?im)^[ \t]*(?:FROM|image:|ARG)[ \t][^\n#]*?(?P<name>[^\s=\"']*pytorch[^\s\"']*)",
        "the image `{name}` has PyTorch, and not the target",
        "start from a Python or CUDA image, and install the migrated requirements",
    ),
    _Notice(
        codes.CONTAINER,
        _DOCKERFILE + r"|\.(sh|bash|ya?ml)$|makefile$",
        rf"(?m)^[^#\n]*?{_INSTALL}{_PYTORCH_PACKAGE}",
        "this command installs `{name}`",
        _INSTALL_HINT,
    ),
    _Notice(
        codes.LAUNCHER,
        _DOCKERFILE + r"|\.(ya?ml|bat|ps1)$",
        r"(?m)^[^#\n]*?(?<![\w./-])(?P<name>torchrun)(?![\w.-])",
        "`{name}` starts PyTorch processes",
        "use: python -m {target}.distributed.launch",
    ),
)


def has_notices(path: str) -> bool:
    return any(re.search(notice.paths, path.lower()) for notice in _NOTICES)


def find_notices(path: str, text: str, target: str) -> list[Finding]:
    findings = []
    for notice in (notice for notice in _NOTICES if re.search(notice.paths, path.lower())):
        for found in re.finditer(notice.pattern, text):
            fields = {"name": found["name"], "leaf": found["name"].rpartition(".")[2], "target": target}
            message, hint = notice.message.format(**fields), notice.hint.format(**fields)
            findings.append(Finding(path, *position(text, found.start("name")), notice.code, message, hint))
            if notice.once:
                break
    return findings


def checkpoint_notice(path: str, head: bytes, target: str) -> list[Finding]:
    """Report a checkpoint. Its first bytes tell it from other files with such a suffix."""
    if not (_CHECKPOINT_NAME.search(path.lower()) and head.startswith((b"PK", b"\x80"))):
        return []
    hint = f"for the target's own format: migrate weights {shlex.quote(path)} --target {target} --out FILE"
    return [
        Finding(path, 1, 1, codes.CHECKPOINT, "a PyTorch checkpoint; migrated code loads its tensors", hint)
    ]
