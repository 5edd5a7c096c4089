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

_RENDEZVOUS_PORT = "29400"
_EXPANSION = re.compile(r"\$\{[^}]*\}|\$\([^)]*\)")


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
    spelling = TARGETS[target].launcher
    assert spelling
    for launcher in _LAUNCHER.finditer(text):
        line, column = position(text, launcher.start())
        if line in skipped_lines(text):
            continue
        if re.search(r"(^|\s)#|^\s*@?echo [^;&|]*$", text[launcher.start() - column + 1 : launcher.start()]):
            continue
        options, rest = _read_options(text, launcher.end())
        new = f"{target}.distributed.launch"
        if spelling.uses_every_gpu and all(each.name != "nproc_per_node" for each in options):
            new += " --nproc_per_node=1"
        edits.append(
            (*launcher.span("module"), new) if launcher["module"] else (*launcher.span(), f"python -m {new}")
        )
        problems = _translate(options, target, text, edits)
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
    options: list[_Option], target: str, script: str, edits: list[tuple[int, int, str]]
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
                (option.start, option.end, _address(values, launcher, script) if option is address[0] else "")
            )
        elif option.name == "nproc_per_node" and option.value in ("gpu", "auto") and launcher.uses_every_gpu:
            edits.append((option.start, option.end, ""))
            del values[option.name]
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
    host = values.get("rdzv_endpoint") or values.get("master_addr", "")
    if launcher.needs_ip_address and values.get("nnodes", "1") != "1" and _is_host_name(host, script):
        problems.append(
            (
                "the target's launcher finds the first node only by its IP address",
                "give that, and not its name",
            )
        )
    return problems


def _address(values: dict[str, str], launcher: Launcher, script: str) -> str:
    host, port = values.get("master_addr", "127.0.0.1"), values.get("master_port", "29500")
    if endpoint := re.sub("[\"']", "", values.get("rdzv_endpoint", "")):
        host, port = _split_endpoint(endpoint, script)
    host = "127.0.0.1" if host.strip("\"'") == "localhost" else host
    return " " + launcher.address.format(host=host, port=port)


def _split_endpoint(endpoint: str, script: str) -> tuple[str, str]:
    """The host and the port. A variable may hold a host, or both."""
    colon = _EXPANSION.sub(lambda found: "$" * len(found[0]), endpoint).find(":")
    if colon >= 0:
        return endpoint[:colon], _RENDEZVOUS_PORT if endpoint[colon + 1 :] == "0" else endpoint[colon + 1 :]
    assigned = _assigned(endpoint, script)
    if "$" not in endpoint or (
        assigned and not any(re.search(r":|^\W*\$\{?\w", value) for value in assigned)
    ):
        return endpoint, _RENDEZVOUS_PORT
    # Backquotes mean the same in a makefile.
    host, port = (f"`echo {endpoint}:{_RENDEZVOUS_PORT} | cut -d: -f{field}`" for field in (1, 2))
    return host, port


def _assigned(word: str, script: str) -> list[str]:
    """What the script assigns to the variable that `word` starts with."""
    name = re.match(r"""["']?\$[{(]?(\w+)""", word)
    return re.findall(rf"(?m)^\s*(?:export )?{name[1]} *[:?]?= *(.*)", script) if name else []


def _is_host_name(word: str, script: str) -> bool:
    """Say whether the script shows that a word holds a host's name."""
    values = _assigned(word, script) or [word]
    pattern = r"""^["']?(?!localhost)[A-Za-z]|\bhostnames?\b(?! +(-[iI]|--ip))"""
    return any(re.search(pattern, value) for value in values)
