"""Which stored conversation a name means. It imports little, so the app can show one before its session is up."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sythoria_tui.domain.entries import Entry
from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.text import one_line
from sythoria_tui.store.sqlite import default_database, glance
from sythoria_tui.workspace.files.typed_paths import project_folder

LATEST = "latest"
_ENDING = 150  # entries, which is more than a screen shows


def find_chat(chats: Sequence[Conversation], name: str, project: Path, in_app: bool) -> Conversation | None:
    """By the start of its id, among chats that are newest first. Only the latest may be missing."""
    if name == LATEST:
        here = [chat for chat in chats if chat.project == str(project)]
        return next((chat for chat in here if not (chat.scripted and in_app)), here[0] if here else None)
    matches = [chat for chat in chats if chat.id.startswith(name.strip().lower())]
    if len(matches) != 1:
        problem = "More than one conversation starts with" if matches else "There is no conversation"
        raise UsageError(f"{problem} {one_line(name)!r}. :sessions lists them, and --continue opens the latest.")
    return matches[0]


def ending_of(name: str, project: str) -> list[Entry]:
    """The last entries of the chat that the app is about to open. Opening it reports whatever is wrong."""
    with suppress(SythoriaError):
        folder = project_folder(project)
        return glance(default_database(), lambda chats: find_chat(chats, name, folder, in_app=True), _ENDING)
    return []
