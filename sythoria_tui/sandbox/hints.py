"""Telling the model when the sandbox may be why a command failed."""

import os
import re
from collections.abc import Mapping

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line

_ENDS = 20_000  # characters at either end of the output
_PLAIN_SIGNS = lazy_re(  # enough where a pipe into `tail` or an `|| true` hides the exit code
    r"(?i:read-only file ?system|readonly database|network is unreachable|could(?: not|n't) (?:resolve|connect)"
    r"|in name resolution|name or service not known|connection refused|operation not permitted|permission denied"
    r"|resource busy|cannot connect to|failed to (?:connect|lookup|establish)|no matching distribution|dns error"
    r"|no such process)|\bE(?:AI_AGAIN|ROFS|PERM|ACCES|BUSY|NOTFOUND|NETUNREACH|CONNREFUSED)\b"
)
_UNWRITABLE = r"read-only file ?system|readonly database|EROFS|resource busy|EBUSY"
_REMOVAL = lazy_re(r"resource busy|EBUSY", re.IGNORECASE)
_MOUNT_POINT = (
    "an ignored folder or large file, such as node_modules, may be a mount point, "
    "which can be emptied or overwritten but not removed or renamed"
)
_MOST_NAMED = 3
_CAUSES = (
    (
        _UNWRITABLE,
        "only the project and new paths in /tmp can be written, but not .git, protected files or data beyond undo",
    ),
    (_REMOVAL.pattern, _MOUNT_POINT),
    (
        r"network is unreachable|could(?: not|n't) (?:resolve|connect)|name resolution|name or service not known"
        r"|connection refused|failed to (?:connect|lookup|establish)|E(?:AI_AGAIN|NOTFOUND|NETUNREACH|CONNREFUSED)"
        r"|dial (?:tcp|udp)|dns error|UnknownHost|no matching distribution",
        "only allowed hosts can be reached, through $HTTPS_PROXY, and localhost has only what sandboxed commands "
        "serve, unless the user allows a port of the machine with :allow-host localhost:PORT",
    ),
    (
        r"operation not permitted|permission denied|EPERM|EACCES|cannot connect to|no such process",
        "{sockets}, and the machine's processes are out of reach",
    ),
    (
        r"credential|\.env\b|\.pem\b|\.ssh\b|\bssl\b|api[ _]key|_token\b|_secret\b|secret_|_password\b",
        "secret files read as empty, and secret variables are unset",
    ),
    (r"^(?:bwrap|nsenter|mounter): ", "it could not start"),
)


def hint(output: str, failed: bool, own_sockets: bool, read_only: Mapping[str, str]) -> str:
    """`read_only` has the reasons for some paths."""
    sockets = "the machine's Unix sockets are closed" if own_sockets else "no Unix socket can be opened"
    ends = _ends(output)
    if not failed and not _PLAIN_SIGNS.search(ends):
        return ""
    causes = [
        cause.format(sockets=sockets)
        for signs, cause in _CAUSES
        if re.search(signs, ends, re.IGNORECASE | re.MULTILINE)
    ]
    if re.search(_UNWRITABLE, ends, re.IGNORECASE):
        named = [path for path in read_only if os.path.basename(path) in ends][:_MOST_NAMED]
        causes += [f"{one_line(path, 200)} is read-only, because {read_only[path]}" for path in named]
    if not causes:
        return ""
    return (
        f"The sandbox may be the cause: {'; '.join(causes)}. If so, unsandboxed=true asks the user to run it outside."
    )


def mount_point_hint(output: str) -> str:
    return f"In a worktree, {_MOUNT_POINT}." if _REMOVAL.search(_ends(output)) else ""


def _ends(output: str) -> str:
    return output if len(output) <= 2 * _ENDS else f"{output[:_ENDS]}\n{output[-_ENDS:]}"
