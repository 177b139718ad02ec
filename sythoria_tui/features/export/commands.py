"""`:export`."""

import asyncio

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.features.command import Command, Host
from sythoria_tui.features.export.markdown import export
from sythoria_tui.workspace.files.typed_paths import typed_path


async def _export(session: Host, text: str) -> None:
    agent = session.chat.agent
    if not agent.transcript.entries:
        raise SythoriaError("There is nothing to export yet.")
    wanted = typed_path(text, session.chat.project) if text else session.chat.project
    if wanted == session.chat.project and not await asyncio.to_thread(wanted.is_dir):
        raise SythoriaError(f"{wanted} was moved or deleted. Give another path.")
    session.notify(f"Exported to {await asyncio.to_thread(export, agent.record, agent.transcript.entries[:], wanted)}")


COMMANDS = (Command("export", "[PATH]", "Save the conversation as Markdown", _export),)
