"""Commands that add a folder, and write a project's first instructions."""

import asyncio

from sythoria_tui.agent.chat import Typed
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.model import NO_MODEL
from sythoria_tui.features.command import Command, Host
from sythoria_tui.workspace.files.typed_paths import readable_folder

_INIT = (
    "Write AGENTS.md at the top of this project, for a coding assistant that is new to it. First read the README, the "
    "build and CI files and a little of the code, and any CLAUDE.md, .cursorrules or .github/copilot-instructions.md. "
    "Give the exact commands to build, lint and test, also for a single test; the layout in a few lines; and the "
    "conventions that the code does not make obvious. Write only what you have seen, in under 60 lines. If the file "
    "exists, improve it and keep its rules. A CLAUDE.md is read too, so repeat nothing from it."
)


async def _add_dir(session: Host, text: str) -> None:
    folder = await asyncio.to_thread(readable_folder, text, session.chat.project)
    session.services.setups.add_folder(folder)
    session.notify(f"Until you quit, the model may read {folder}. It cannot change it.")


async def _init(session: Host, focus: str) -> None:
    if not session.chat.selection.current.provider:
        raise UsageError(NO_MODEL)
    if session.chat.selection.mode == "plan":
        raise UsageError("Plan mode cannot write AGENTS.md. Switch with :mode agent first.")
    session.say(Typed(f"{_INIT}\n\n{focus}".strip()))


COMMANDS = (
    Command("add-dir", "PATH", "Let the model read another folder", _add_dir),
    Command("init", "[what to cover]", "Have the model write a first AGENTS.md", _init),
)
