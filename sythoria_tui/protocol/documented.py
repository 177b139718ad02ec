"""The events that docs/sdk.md promises to SDK hosts, --json and --rpc, derived from the engine's."""

from sythoria_tui.domain.details import Checked
from sythoria_tui.domain.entries import Closed, InboxItem, NoteToUser, Sent
from sythoria_tui.domain.events import Appended, Delta, Error, Event, Notice, Opened

_AS_THEY_ARE = {"run", "call", "output", "todo", "result", "team", "usage", "retry", "notice", "error", "ready"}


class Ready(Event, frozen=True, tag="ready"):
    pass


class Text(Event, frozen=True, tag="text"):
    text: str


class Context(Event, frozen=True, tag="context"):
    omitted: int
    condensed: int
    summarized: int
    tokens: int
    window: int


class Session(Event, frozen=True, tag="session"):
    id: str


def documented(event: Event, with_posts: bool = False) -> Event | None:
    """`with_posts` makes notices of reports, mail, the output of the user's own commands and the closing card too."""
    match event:
        case Delta(run="", kind="text"):
            return Text(event.text)
        case Opened():
            return Session(event.id)
        case Appended(run="", entry=NoteToUser() as note) if note.level != "fragment":
            return Error(note.text) if note.level == "error" else Notice(note.text)
        case Appended(run="", entry=InboxItem(details=Checked() as found) as item) if with_posts:
            return Notice("\n".join(filter(None, [item.title, found.why, *(found.failing or [item.text])])))
        case Appended(run="", entry=InboxItem() as item) if with_posts:
            return Notice(f"{item.title}\n{item.text}".strip())
        case Appended(run="", entry=Closed() as closed) if with_posts:
            return Notice(closed.text)
        case Appended(run="", entry=Sent(counts=counts) as sent) if counts.changed:
            return Context(counts.omitted, counts.condensed, counts.summarized, sent.tokens, sent.window)
    return event if event.type in _AS_THEY_ARE else None
