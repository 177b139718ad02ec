"""Editing the draft in the user's own editor."""

import asyncio
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from textual.app import SuspendNotSupported

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.protocol.requests import AsAttachment
from sythoria_tui.ui.host import Host


async def edit_outside(app: Host, text: str) -> str:
    """The text as the user saved it. Runs go on meanwhile."""
    try:
        with app.batch_update(), app.suspend():
            editing = asyncio.ensure_future(asyncio.to_thread(_edit, text))
            await asyncio.wait([editing])  # an exception raised in this block would leave the app suspended
        return (await app.link.ask(AsAttachment("The file", editing.result()))).text.rstrip("\r\n")
    except (OSError, SythoriaError, SuspendNotSupported) as error:
        raise SythoriaError(f"The draft could not be edited, and is unchanged: {error}") from error


def _edit(text: str) -> bytes:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    with tempfile.TemporaryDirectory(prefix="sythoria-") as folder:
        path = Path(folder, "draft.md")
        path.write_text(text, encoding="utf-8", errors="replace")
        quoted = subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(str(path))
        # Through the shell, as git does it: the variable may hold flags and quotes.
        if code := subprocess.call(f"{editor} {quoted}", shell=True):
            raise SythoriaError(f"{editor} ended with code {code}. $VISUAL or $EDITOR chooses the editor.")
        return path.read_bytes()
