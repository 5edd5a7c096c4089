"""Restrict where this process may write, then become the given command. Its children inherit the limits.

`isolation.py` runs this file as a script: `sandbox.py POLICY COMMAND...`. It needs only the standard library.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import re
import signal
import struct
import sys
from typing import Any

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_PRIVATE = 0x1000, 0x4000, 0x40000
_AT_FDCWD, _AT_RECURSIVE, _MOUNT_ATTR_RDONLY = -100, 0x8000, 1
_PR_SET_NO_NEW_PRIVS = 38
# These calls have the same numbers on every architecture, and older C libraries have no wrappers for them.
_MOUNT_SETATTR, _LANDLOCK_CREATE_RULESET, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 442, 444, 445, 446
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER, _TRUNCATE = 1 << 1, 0x1FF << 4, 1 << 13, 1 << 14
_SHARED_MEMORY = "/dev/shm"

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: Any) -> int:
    result: int = getattr(_libc, function)(
        *(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    )
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _handle(folder: str) -> str:
    """A name for a folder that still reaches it once something is mounted over it."""
    return f"/proc/self/fd/{os.open(folder, os.O_PATH)}"


def _mount(source: str, target: str, kind: str, flags: int = 0, options: str = "") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())


def _mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as file:
        escaped = [line.split()[4] for line in file]
    return [os.fsdecode(re.sub(rb"\\(\d{3})", lambda m: bytes([int(m[1], 8)]), each)) for each in escaped]


def _set_read_only(path: str, read_only: bool, flags: int = 0) -> None:
    changes = (_MOUNT_ATTR_RDONLY, 0) if read_only else (0, _MOUNT_ATTR_RDONLY)
    attributes = struct.pack("4Q", *changes, 0, 0)
    _call("syscall", _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), flags, attributes, len(attributes))


def _enter_mount_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", _CLONE_NEWNS)
    except PermissionError:
        _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _mount("none", "/", "", _MS_REC | _MS_PRIVATE)


def _overlay(folder: str, stores: list[str], name: str) -> bool:
    """Send the folder's changes to the first store that can hold them. Says whether one could."""
    for store in stores:
        with contextlib.suppress(OSError):
            upper, work = f"{store}/{name}-upper", f"{store}/{name}-work"
            os.mkdir(upper)
            os.mkdir(work)
            os.chmod(upper, os.stat(folder).st_mode | 0o700)
            # Without `volatile`, the end of the process would wait for the whole disk to sync.
            options = f"lowerdir={_handle(folder)},upperdir={upper},workdir={work},userxattr,volatile"
            _mount("overlay", folder, "overlay", 0, options)
            return True
    return False


def _restrict_by_mounts(writable: list[str], shadowed: list[str], store: str) -> None:
    """Make every mount read-only but the writable folders, and the shadowed ones copy-on-write."""
    _enter_mount_namespace()
    existing, handles = _mount_points(), {folder: _handle(folder) for folder in writable}
    os.mkdir(f"{store}/memory")
    _mount("tmpfs", f"{store}/memory", "tmpfs")  # for a scratch folder on NFS or in a container's overlay
    disk, memory = _handle(store), _handle(f"{store}/memory")
    overlaid: list[str] = []
    if os.path.isdir(_SHARED_MEMORY):
        overlaid.append(os.path.realpath(_SHARED_MEMORY))
        _overlay(overlaid[0], [memory], "shm")
    for number, folder in enumerate(sorted(shadowed)):
        hides_mounts = any(point != folder and is_within(point, folder) for point in existing)
        if not hides_mounts and not any(is_within(folder, done) for done in [*overlaid, *writable]):
            overlaid += [folder] * _overlay(folder, [disk, memory], str(number))
    for folder in sorted(writable):
        _mount(handles[folder], folder, "", _MS_BIND | _MS_REC)
    _set_read_only("/", True, _AT_RECURSIVE)
    inner = [point for point in existing if any(is_within(point, folder) for folder in writable)]
    for point in ["/proc", *overlaid, *writable, *inner]:
        with contextlib.suppress(OSError):  # it was read-only before
            _set_read_only(point, False)


def _restrict_by_landlock(writable: list[str]) -> None:
    version = _call("syscall", _LANDLOCK_CREATE_RULESET, None, 0, 1)
    changes = _WRITE_FILE | _REMOVE_AND_MAKE | _REFER * (version >= 2) | _TRUNCATE * (version >= 3)
    rules = _call("syscall", _LANDLOCK_CREATE_RULESET, struct.pack("Q", changes), 8, 0)
    # Accelerators are files in /dev, and their drivers name threads through /proc.
    allowed = dict.fromkeys(("/dev", "/proc"), changes & (_WRITE_FILE | _TRUNCATE))
    for folder, rights in (allowed | dict.fromkeys([_SHARED_MEMORY, *writable], changes)).items():
        if os.path.isdir(folder):
            rule = struct.pack("=Qi", rights, os.open(folder, os.O_PATH))
            _call("syscall", _LANDLOCK_ADD_RULE, rules, 1, rule, 0)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _LANDLOCK_RESTRICT_SELF, rules, 0)


def _seatbelt(writable: list[str]) -> list[str]:
    """The words that put a command in macOS's sandbox."""
    folders = " ".join(f"(subpath {json.dumps(each, ensure_ascii=False)})" for each in ["/dev", *writable])
    profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {folders})"
    return ["/usr/bin/sandbox-exec", "-p", profile]


def main() -> None:
    policy, command, start = json.loads(sys.argv[1]), sys.argv[2:], os.getcwd()
    if policy["mechanism"] == "mounts":
        _restrict_by_mounts(policy["writable"], policy["shadowed"], policy["store"])
    elif policy["mechanism"] == "landlock":
        _restrict_by_landlock(policy["writable"])
    else:
        command = [*_seatbelt(policy["writable"]), *command]
    os.chdir(start)  # the old working directory is on a mount that is now read-only
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and a shell would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
