"""What migrated files take from the support module, and the record of it that each copy carries."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field

EVERY_MEMBER = "*"
ANY_USE = "anything"

_RECORD = "# Needed by migrated files (format 2): "
_RECORD_LINE = re.compile(r"^# Needed by migrated files \(format [12]\): (.*)", re.MULTILINE)


@dataclass
class Needs:
    names: set[str] = field(default_factory=set)
    patches: set[str] = field(default_factory=set)  # names of rules
    members: set[tuple[str, str]] = field(default_factory=set)  # of namespaces that are used as values
    aliases: set[str] = field(default_factory=set)  # the names under which files import the module
    usage: set[str] = field(default_factory=set)  # what `uses` is true of in the support code, or `ANY_USE`
    thin: set[str] = field(default_factory=set)  # helpers of `support/native/`
    is_split: bool = False  # it is a package, and stays one, since pickles name the files of its classes
    is_unpatched: bool = False  # made with `--native`

    def update(self, other: Needs) -> None:
        for name, value in vars(other).items():
            vars(self)[name] |= value

    def record(self) -> str:
        """The last line of a support module. A later run in the same tree keeps what it lists."""
        record = {name: getattr(self, name) for name in ("names", "patches", "members", "aliases", "usage")}
        record |= {"layout": ["split"] * self.is_split + ["unpatched"] * self.is_unpatched, "thin": self.thin}
        return f"{_RECORD}{json.dumps({name: sorted(values) for name, values in record.items()})}\n"

    @classmethod
    def recorded_in(cls, text: str) -> Needs | None:
        """Format 1 lists no usage, as its ports had every patch, and one switch for second derivatives."""
        try:
            record = json.loads(_RECORD_LINE.findall(text)[-1])
            record = {"usage": [ANY_USE], "layout": [], "thin": [], **record}
            needs = cls(
                names=set(record["names"]),
                patches=set(record["patches"]),
                members={(namespace, name) for namespace, name in record["members"]},
                aliases=set(record["aliases"]),
                usage=set(record["usage"]),
                thin=set(record["thin"]),
                is_split="split" in record["layout"],
                is_unpatched="unpatched" in record["layout"],
            )
        except (ValueError, LookupError, TypeError):
            return None
        if "SECOND_DERIVATIVES" in needs.names:
            needs.names ^= {"SECOND_DERIVATIVES", "ALWAYS_SECOND_DERIVATIVES"}
        return needs
