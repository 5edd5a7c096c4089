"""Read one rule file, and expand each entry into a rule for each of its names and forms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli

from migrator.model import MigrateError
from migrator.table.spelling import Signature, Spelling, parse_signature, parse_spelling
from migrator.targets import FRAMEWORKS

TENSOR = "torch.Tensor"

_TENSOR_NAMESPACES = {"torch", TENSOR, "torch.nn.functional", "torch.linalg", "torch.fft", "torch.special"}
_CHOICES = {
    "kind": ("function", "class", "value", "attribute", "namespace"),
    "forms": ("function", "method", "inplace", "inplace_function"),
    "returns": (
        *("tensor", "float_tensor", "same", "mask", "tensors"),
        *("int", "float", "bool", "str", "shape", "array", "other", "unknown"),
    ),
}
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys([*_CHOICES, "support", "signature"], (str,)),
    **dict.fromkeys(["example", *FRAMEWORKS], (str, list)),
    "aliases": (list,),
    "flatten": (bool, str),
    "never_met": (bool,),
}


@dataclass(frozen=True)
class Rule:
    """What one PyTorch name becomes. Tensor methods and attributes are named `torch.Tensor.name`."""

    name: str
    entry: str  # the name under which the entry is written
    topic: str
    kind: str
    support: str
    signature: Signature | None
    returns: str
    examples: tuple[str, ...]
    spellings: dict[str, tuple[Spelling, ...]]
    derived: tuple[str, str] | None = None  # the generator of `support`, and the definition it starts from
    flatten: str | None = None
    never_met: bool = False  # where it is unsupported, no value equals it or is an instance of it

    @property
    def leaf(self) -> str:
        return self.name.rpartition(".")[2]

    def spelling(self, target: str, *roles: str) -> Spelling | None:
        """The first spelling that has one of these roles."""
        for found in self.spellings[target]:
            if found.role in roles:
                return found
        return None


def read_rules(path: Path) -> list[Rule]:
    try:
        namespaces = tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomli.TOMLDecodeError) as error:
        raise MigrateError(f"{path}: {error}") from None
    rules: list[Rule] = []
    for namespace, entries in namespaces.items():
        if not isinstance(entries, dict):
            raise MigrateError(
                f"{path}: `{namespace}` must stand below a namespace's header, such as [torch]"
            )
        prefix = entries.pop("prefix", "")
        for key, entry in entries.items():
            try:
                rules += _expand(namespace, key, _validated(entry), prefix, path.stem)
            except ValueError as error:
                raise MigrateError(f"{path}: {namespace}.{key}: {error}") from None
    return rules


def _validated(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise ValueError("an entry must be a table")
    for key, value in entry.items():
        if key not in _TYPES:
            advice = "quote a dotted namespace" if isinstance(value, dict) else f"use {', '.join(_TYPES)}"
            raise ValueError(f"unknown key `{key}`; {advice}")
        if not isinstance(value, _TYPES[key]) or any(not isinstance(item, str) for item in _listed(value)):
            raise ValueError(f"`{key}` must be of type {' or '.join(kind.__name__ for kind in _TYPES[key])}")
        if key in _CHOICES and not set(str(value).split() or [""]) <= set(_CHOICES[key]):
            raise ValueError(f"`{key}` must be among {', '.join(_CHOICES[key])}")
    return entry


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if isinstance(value, str) else []


def _expand(namespace: str, key: str, entry: dict[str, Any], prefix: str, topic: str) -> Iterator[Rule]:
    name, kind = f"{namespace}.{key}", entry.get("kind", "function")
    signature = parse_signature(entry["signature"]) if "signature" in entry else None
    gives_tensor = kind in ("function", "attribute") and namespace in _TENSOR_NAMESPACES
    base = Rule(
        name=name,
        entry=name,
        topic=topic,
        kind=kind,
        support=entry.get("support", prefix + key),
        signature=signature,
        returns=entry.get("returns", "tensor" if gives_tensor else "unknown"),
        examples=tuple(_listed(entry.get("example"))),
        spellings={
            target: tuple(parse_spelling(text, signature) for text in _listed(entry.get(target)))
            for target in FRAMEWORKS
        },
        flatten=name if entry.get("flatten") is True else entry.get("flatten") or None,
        never_met=entry.get("never_met", False),
    )
    forms = entry.get("forms", "method" if namespace == TENSOR else "function").split()
    for other in [name, *entry.get("aliases", [])]:
        home, _, leaf = (other if "." in other else f"{namespace}.{other}").rpartition(".")
        for form in ["method"] if home == TENSOR != namespace else forms:
            yield _form(base, home, leaf, form)


def _form(base: Rule, home: str, leaf: str, form: str) -> Rule:
    is_method, writes = form in ("method", "inplace") or home == TENSOR, form.startswith("inplace")
    support, derived = base.support, None
    # A method's support function needs the method's own name, to hand other objects their method.
    if writes or (is_method and leaf != base.leaf):
        stem = support.removesuffix(base.leaf) if support.endswith(base.leaf) else ""
        support, derived = stem + leaf + "_" * writes, ("in_place" if writes else "alias", base.support)
        if base.kind == "attribute":
            support, derived = base.support, None
    own_name = leaf + "_" * writes

    def applies(spelling: Spelling) -> bool:
        if spelling.role == "patch":
            return is_method and (own_name == base.leaf or not (spelling.text or writes))
        if spelling.role in ("exact", "call"):
            same_form = base.leaf.endswith("_") or spelling.text.endswith("_") == writes
            return spelling.is_method == is_method and same_form
        return True

    def size_of_change(spelling: Spelling) -> tuple[bool, bool]:
        return spelling.role == "patch", spelling.is_method and spelling.text != f".{own_name}"

    return replace(
        base,
        name=f"{TENSOR if is_method else home}.{own_name}",
        support=support,
        derived=derived,
        returns="same" if writes else base.returns,
        spellings={
            target: tuple(sorted(filter(applies, found), key=size_of_change))
            for target, found in base.spellings.items()
        },
    )
