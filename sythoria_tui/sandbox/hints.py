"""Telling the model when the sandbox may be why a command failed."""

import re

_ENDS = 20_000  # characters at either end of the output
_PLAIN_SIGNS = re.compile(  # enough where a pipe into `tail` hides the exit code
    r"Read-only file system|Network is unreachable|Could not resolve host|in name resolution|EAI_AGAIN|EROFS"
    r"|Operation not permitted|EPERM|Device or resource busy"
)
_CAUSES = (
    (
        r"read-only file ?system|EROFS|(?:device or )?resource busy|EBUSY",
        "only the project and new paths in /tmp can be written, and not .git or protected files",
    ),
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
    (r"^(?:bwrap|nsenter): ", "it could not start"),
)


def hint(output: str, failed: bool, own_sockets: bool) -> str:
    sockets = "the machine's Unix sockets are closed" if own_sockets else "no Unix socket can be opened"
    ends = output if len(output) <= 2 * _ENDS else f"{output[:_ENDS]}\n{output[-_ENDS:]}"
    if not failed and not _PLAIN_SIGNS.search(ends):
        return ""
    causes = [
        cause.format(sockets=sockets)
        for signs, cause in _CAUSES
        if re.search(signs, ends, re.IGNORECASE | re.MULTILINE)
    ]
    if not causes:
        return ""
    return (
        f"The sandbox may be the cause: {'; '.join(causes)}. If so, unsandboxed=true asks the user to run it outside."
    )
