"""Which stored conversation a name means."""

from collections.abc import Sequence
from pathlib import Path

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.text import one_line
from sythoria_tui.store.sqlite import SqliteStore, default_database

LATEST = "latest"


def find_chat(chats: Sequence[Conversation], name: str, project: Path, in_app: bool) -> Conversation | None:
    """By the start of its id, among chats that are newest first. Only the latest may be missing."""
    if name == LATEST:
        here = [chat for chat in chats if chat.project == str(project)]
        return next(
            (chat for chat in here if not (chat.side_of or (chat.scripted and in_app))), here[0] if here else None
        )
    matches = [chat for chat in chats if chat.id.startswith(name.strip().lower())]
    if len(matches) != 1:
        problem = "More than one conversation starts with" if matches else "There is no conversation"
        raise UsageError(f"{problem} {one_line(name)!r}. :sessions lists them, and --continue opens the latest.")
    return matches[0]


async def stored_conversations() -> list[Conversation]:
    """The chats of every project in the user's own store, the latest first."""
    store = SqliteStore(default_database())
    try:
        return await store.conversations()
    finally:
        await store.close()
