"""Formats with one requirement on a line: pip's files, setup.cfg and conda environments."""

from __future__ import annotations

import re
import shlex

from migrator.analysis.dependents import wheel_command
from migrator.project.dependencies.replacer import Replacer
from migrator.project.text import position, splice
from migrator.rewrite.marks import split_lines

_PIP_LINE = re.compile(
    r"(?m)^(?P<indent>[ \t]*)(?P<requirement>[^\s#](?:\\\n|[^\n])*?)"
    r"(?P<options>(?:(?:\s|\\\n)+--(?:hash|no-binary|config-settings)[= ]\S+)*)"
    r"(?P<comment>[ \t]+#.*|[ \t]*)(?P<end>\n|\Z)"
)
_PYTORCH_INDEX = re.compile(r"(-f|-i|--find-links|--(extra-)?index-url)\b.*download\.pytorch\.org")
_INI_LISTS = re.compile(r"(install|setup)_requires|tests_require|deps")
_CONDA_ITEM = re.compile(r"(?P<lead>[ \t]*- +)(?P<quote>['\"]?)(?P<value>.*?)(?P=quote)(?P<tail> +#.*| *)\n?")
_CONDA_SPEC = re.compile(r"(?:[\w/.-]+::)?(?P<name>[\w.-]+) *(?P<operator>[<>=!~]*) *(?P<version>[^ =]*).*")
_CONDA_NAMES = {
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "torchvision-cpu": "torchvision",
}
_CONDA_BUILD_SWITCHES = {"cpuonly", "pytorch-cuda", "pytorch-mutex", "torchtriton", "libtorch"}


def rewrite_requirements(text: str, replacer: Replacer) -> str:
    lines = list(_PIP_LINE.finditer(text))
    requirements = [re.sub(r"^(-e|--editable)[ =]+|\\\n", "", line["requirement"]) for line in lines]
    edits = []
    for line, requirement in zip(lines, requirements):
        number = position(text, line.start())[0]
        if _PYTORCH_INDEX.match(requirement):
            if replacer.target != "torch":  # That index has none of the target's packages.
                edits.append((*line.span(), ""))
        elif (new := replacer.replace(requirement, number, requirements)) is not None:
            if "--hash" in line["options"]:
                replacer.report(number, "the new requirements have no hashes", "compile this file again")
            edits.append((*line.span(), _lines(line["indent"], new, line["comment"], line["end"])))
    return _with_wheel_lines(splice(text, edits), replacer)


def _with_wheel_lines(text: str, replacer: Replacer) -> str:
    """Tell pip where the migrated libraries are, and a reader how to build them."""
    names = " ".join(dict.fromkeys([*replacer.from_wheels, *replacer.lacking_wheels]))
    if not names or replacer.target == "torch":
        return text
    command = wheel_command(names, replacer.target)
    lines = [
        f"# These need PyTorch as they are. Where it is installed, run `{command}`,",
        "# then `pip install wheels/*.whl` before you install this file.",
    ]
    if not replacer.lacking_wheels:
        lines = [f"# Built by `{command.rpartition(' --out')[0]}`."]
    if replacer.from_wheels:
        lines.append(f"--find-links {shlex.quote(replacer.wheel_folder)}")
    missing = "".join(f"{line}\n" for line in lines if line not in text)
    return text + ("\n" if missing and not text.endswith("\n") else "") + missing


def _lines(lead: str, items: list[str], comment: str, end: str) -> str:
    """One line for each item. The comment stays with the first."""
    if not items:
        return ""
    return "\n".join([lead + items[0] + comment, *(lead + item for item in items[1:])]) + end


def rewrite_ini(text: str, replacer: Replacer) -> str:
    lines = split_lines(text)
    section = key = ""
    for index, line in enumerate(lines):
        if header := re.match(r"\[(.*)\]", line):
            section, key = header[1], ""
            continue
        option = re.match(r"([\w.-]+) *[=:] *", line)
        key = option[1] if option else key
        lead = option[0] if option else line[: len(line) - len(line.lstrip(" \t"))]
        value, comment, end = re.findall(r"(.*?)([ \t]+#.*|[ \t]*)(\n|\Z)", line[len(lead) :])[0]
        if key == "python_requires" and value:
            replacer.replace(f"python{value}", index + 1)
        if not (value and (section == "options.extras_require" or _INI_LISTS.fullmatch(key))):
            continue
        # On the option's own line, semicolons separate requirements, unless a marker follows.
        items = re.split(r"\s*;\s*(?!\s*(?:python_|sys_|platform_|os_))", value) if option else [value]
        new = [replacer.replace(item, index + 1) for item in items]
        if any(replacement is not None for replacement in new):
            flat = [each for item, made in zip(items, new) for each in ([item] if made is None else made)]
            start = lead.rstrip() + "\n" if option else ""
            lines[index] = start + _lines("    " if option else lead, flat, comment, end)
    return "".join(lines)


def rewrite_conda(text: str, replacer: Replacer) -> str:
    """The targets come from pip, since conda's channels do not have the supported releases."""
    lines = split_lines(text if text.endswith("\n") else text + "\n")
    for_pip: list[str] = []
    in_dependencies = has_pip = False
    lead, last_item = "", 0
    first_pip_item: tuple[int, str] | None = None
    for index, line in enumerate(lines):
        if re.match(r"\w", line):
            in_dependencies = line.startswith("dependencies")
        item = _CONDA_ITEM.fullmatch(line) if in_dependencies else None
        if item is None:
            if in_dependencies and re.match(r"[^#]*\[.*torch", line):
                replacer.report(
                    index + 1, "this list names PyTorch", "write one item a line, and migrate again"
                )
            continue
        lead, last_item = lead or item["lead"], index
        if len(item["lead"]) > len(lead):
            first_pip_item = first_pip_item or (index, item["lead"])
            if _PYTORCH_INDEX.match(item["value"]) and replacer.target != "torch":
                lines[index] = ""
            elif (new := replacer.replace(item["value"], index + 1)) is not None:
                lines[index] = _lines(item["lead"], new, item["tail"], "\n")
        elif spec := _CONDA_SPEC.fullmatch(item["value"]):
            has_pip = has_pip or (spec["name"] == "pip" and not item["value"].endswith(":"))
            if spec["name"] in _CONDA_BUILD_SWITCHES:
                lines[index] = line if replacer.target == "torch" else ""
            elif (new := replacer.replace(_pip_form(spec), index + 1)) is not None:
                for_pip += new
                lines[index] = ""
    if for_pip and first_pip_item:
        index, pip_lead = first_pip_item
        lines[index] = _lines(pip_lead, for_pip, "", "\n") + lines[index]
    elif for_pip:
        header = _lines(lead, ["pip:"] if has_pip else ["pip", "pip:"], "", "\n")
        lines[last_item] += header + _lines("    " + lead, for_pip, "", "\n")
    return "".join(lines) if text.endswith("\n") else "".join(lines).removesuffix("\n")


def _pip_form(spec: re.Match[str]) -> str:
    name = _CONDA_NAMES.get(spec["name"], spec["name"])
    version = re.match(r"\d+(\.\d+)*", spec["version"])
    operator = "==" if spec["operator"] in ("", "=") else spec["operator"]
    upper = re.search(r", *(<=? *\d+(\.\d+)*)", spec.string)
    return f"{name}{operator}{version[0]}{f',{upper[1]}' if upper else ''}" if version else name


def report_lock_file(text: str, replacer: Replacer) -> str:
    if found := re.search(r"(?m)(name = \"|name: |^ *\"|- )(py)?torch(?![\w-])", text):
        hint = "make it again from the migrated dependencies"
        replacer.report(position(text, found.end())[0], "this lock file or recipe names PyTorch", hint)
    return text
