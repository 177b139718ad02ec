"""Telling a user who has walked away that a job has ended, or waits for them."""

import asyncio
import json
import logging
import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sythoria_tui.domain.text import one_line
from sythoria_tui.protocol.jobs import JobRow
from sythoria_tui.sandbox.processes import guarded

_PATIENCE = 10  # seconds
_APPLE_SCRIPT = "on run words\ndisplay notification (item 2 of words) with title (item 1 of words)\nend run"
_log = logging.getLogger(__name__)


def as_json(row: JobRow) -> str:
    """As `sythoria jobs --json` prints it."""
    totals = row.totals
    fields: dict[str, Any] = {name: getattr(row, name) for name in row.__struct_fields__ if name != "totals"}
    fields |= {"tokens": totals.input + totals.output, "cost": None if totals.unpriced else totals.cost}
    return json.dumps({name: value for name, value in fields.items() if name != "pid" or value})


async def notify(row: JobRow, command: str | None, environment: Mapping[str, str]) -> str:
    """Gives what went wrong, if anything did."""
    if not (program := _desktops(row) if command is None else command.strip() and ["/bin/sh", "-c", command]):
        return ""
    problem = ""
    try:
        process = await asyncio.create_subprocess_exec(
            *guarded(program),
            stdin=asyncio.subprocess.PIPE,
            cwd=row.project if await asyncio.to_thread(os.path.isdir, row.project) else "/",
            env=environment,
            start_new_session=True,
        )
        try:
            await asyncio.wait_for(process.communicate(f"{as_json(row)}\n".encode()), _PATIENCE)
            problem = f"ended with code {process.returncode}" if process.returncode else ""
        except TimeoutError:
            problem = f"was stopped after {_PATIENCE} s"
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
    except (OSError, ValueError) as error:
        problem = f"could not be started: {error}"
    if problem:
        _log.warning("The notifier of job %s %s", row.id, problem)
    return f"notify_command {problem}." if problem and command else ""


def _desktops(row: JobRow) -> list[str]:
    title, body = f"Sythoria: {row.state}", f"Job {row.id}: {one_line(row.title)}\n{one_line(row.question)}".strip()
    if sys.platform == "darwin" and (program := shutil.which("osascript")):
        return [program, "-e", _APPLE_SCRIPT, title, body]
    if program := shutil.which("notify-send"):  # its body is markup, in which a backslash escapes too
        return [program, "--", title, body.replace("\\", "\\\\").replace("&", "&amp;").replace("<", "&lt;")]
    return []
