"""Turn `torchrun` and `torch.distributed.launch` in shell scripts into the target's launcher."""

from __future__ import annotations

import re
from dataclasses import dataclass

from migrator import codes
from migrator.model import Finding
from migrator.project.text import position, skipped_lines, splice
from migrator.targets import TARGETS, Launcher

_SCRIPT_NAME = re.compile(r"(\.(sh|bash|zsh|ksh|slurm|sbatch|pbs|mk)|(^|/)(gnu)?makefile)$")
_SHEBANG = re.compile(rb"(\xef\xbb\xbf)?#!.*\b(ba|z|k|da)?sh\b")
_GAP = r"(?:[ \t]|\\\n)+"
_WORD = (
    r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\$\(\([^\n]*?\)\)|\$\([^()\n]*\)|`[^`\n]*`|\\[^\n]|[^\s"'\\;&|<>()])+"""
)
_LAUNCHER = re.compile(
    rf"(?<![\w./$-])torchrun(?![\w.=/-])|-m{_GAP}(?P<module>torch\.distributed\.(?:launch|run))\b"
)
_NEXT_WORD = re.compile(rf"(?P<gap>{_GAP})(?P<word>{_WORD})")
_SWITCHES = {"standalone", "use_env", "no_python", "module", "m", "run_path"}  # the others take a value
_WITHOUT_EFFECT = {"standalone", "use_env", "rdzv_backend", "rdzv_id", "monitor_interval"}
_ADDRESS = {"master_addr", "master_port", "rdzv_endpoint"}


@dataclass(frozen=True)
class _Option:
    name: str
    value: str
    start: int  # of the gap before it
    name_span: tuple[int, int]
    end: int


def is_shell_script(path: str, head: bytes) -> bool:
    return bool(_SCRIPT_NAME.search(path.lower()) or _SHEBANG.match(head))


def rewrite_launchers(path: str, text: str, target: str) -> tuple[str, list[Finding]]:
    edits: list[tuple[int, int, str]] = []
    findings = []
    for launcher in _LAUNCHER.finditer(text):
        line, column = position(text, launcher.start())
        if line in skipped_lines(text):
            continue
        if re.search(r"(^|\s)#|^\s*@?echo [^;&|]*$", text[launcher.start() - column + 1 : launcher.start()]):
            continue
        if launcher["module"]:
            edits.append((*launcher.span("module"), f"{target}.distributed.launch"))
        else:
            edits.append((*launcher.span(), f"python -m {target}.distributed.launch"))
        options, rest = _read_options(text, launcher.end())
        problems = _translate(options, target, edits)
        if re.fullmatch(r"""["']?\$[{(]?\w*(ARGS|OPTS|OPTIONS|FLAGS)\W*|""", rest, re.IGNORECASE):
            hint = f"compare them with: python -m {target}.distributed.launch --help"
            problems.append(("the launcher's options are set elsewhere, and were not translated", hint))
        if (launcher["module"] or "").endswith("launch") and all(each.name != "use_env" for each in options):
            hint = 'give that argument the default int(os.environ.get("LOCAL_RANK", 0))'
            problems.append(("the target's launcher does not pass --local_rank to the script", hint))
        findings += [Finding(path, line, column, codes.LAUNCHER, *problem) for problem in problems]
    return splice(text, edits), findings


def _read_options(text: str, offset: int) -> tuple[list[_Option], str]:
    """The launcher's own options, and the word after them, which should be the script."""
    options = []
    while (word := _NEXT_WORD.match(text, offset)) and word["word"].startswith("-"):
        flag, equals, value = word["word"].partition("=")
        name, offset = flag.lstrip("-").replace("-", "_"), word.end()
        if not equals and name not in _SWITCHES and (following := _NEXT_WORD.match(text, offset)):
            value, offset = following["word"], following.end()
        name_span = (word.start("word"), word.start("word") + len(flag))
        options.append(_Option(name, value, word.start(), name_span, offset))
    return options, word["word"] if word else ""


def _translate(
    options: list[_Option], target: str, edits: list[tuple[int, int, str]]
) -> list[tuple[str, str]]:
    """Add the edits for one command. Returns a message and a hint for each thing that needs a person."""
    problems = []
    launcher = TARGETS[target].launcher
    assert launcher
    known = launcher.options
    values = {option.name: option.value for option in options}
    address = [option for option in options if option.name in _ADDRESS and option.name not in known]
    for option in options:
        if option in address:
            edits.append(
                (option.start, option.end, _address(values, launcher) if option is address[0] else "")
            )
        elif option.name in known:
            edits.append((*option.name_span, "-m" if option.name == "m" else f"--{known[option.name]}"))
        elif option.name in _WITHOUT_EFFECT:
            edits.append((option.start, option.end, ""))
        else:
            flag = "-m" if option.name == "m" else f"--{option.name}"
            hint = f"remove it, or find its like in: python -m {target}.distributed.launch --help"
            problems.append((f"the target's launcher has no {flag}", hint))
    if values.get("nproc_per_node") in ("gpu", "cpu", "auto"):
        problems.append(("the target's launcher needs a number for --nproc_per_node", "give the number"))
    if not launcher.has_rendezvous and "rdzv_endpoint" in values and values.get("nnodes", "1") != "1":
        problems.append(("the target's launcher has no rendezvous", "give each node its --node_rank"))
    return problems


def _address(values: dict[str, str], launcher: Launcher) -> str:
    host, port = values.get("master_addr", "127.0.0.1"), values.get("master_port", "29500")
    if endpoint := values.get("rdzv_endpoint"):
        host, colon, given_port = endpoint.strip("\"'").partition(":")
        if not colon and "$" in host and launcher.has_rendezvous:
            return f" --master={endpoint}"
        port = given_port if given_port not in ("", "0") else "29400"
    return " " + launcher.address.format(host=host, port=port)
