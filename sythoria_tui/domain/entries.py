"""The entries of a transcript. They are stored as they stand, so a field is never renamed or removed."""

from typing import Literal

from msgspec import Struct

from sythoria_tui.domain.card import Card, FileLines, card_text
from sythoria_tui.domain.details import Details
from sythoria_tui.domain.model import Image, Opaque, ToolCall, ToolSpec, Usage
from sythoria_tui.domain.text import compact_number, counted

Shape = Literal["text", "file", "search", "output", "report", "instructions"]
OutlineRow = tuple[int, int, str]  # a definition's line, depth and name
Fate = Literal["verbatim", "condensed", "summarized", "omitted"]


class _Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="entry"):
    seq: int = 0  # the place in its transcript, from 1
    at: float = 0


class Attachment(Struct, frozen=True, omit_defaults=True):
    path: str
    text: str
    image: Image | None = None
    lines: str = ""  # such as "10-20", where it holds only those

    @property
    def name(self) -> str:
        return f"{self.path}:{self.lines}" if self.lines else self.path


class Excerpt(Struct, frozen=True, omit_defaults=True):
    """Which lines of which version of a file a result holds."""

    digest: str  # the SHA-256 of the file's text, as the model would get it
    first: int
    last: int
    total: int
    column: int = 1  # where the first line starts
    next_column: int = 0  # where the rest starts, if it holds only a piece of that line
    edited: str = ""  # for an edit, which holds no lines: the digest from before it
    outline: tuple[OutlineRow, ...] = ()  # of a long read, for a page that ends early


class UserMessage(_Entry, frozen=True, tag="user"):
    text: str
    attachments: tuple[Attachment, ...] = ()
    pinned: bool = False


class AssistantMessage(_Entry, frozen=True, tag="assistant"):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    opaque: Opaque | None = None
    stop: Literal["done", "length", "refused", "cancelled"] = "done"
    model: str = ""
    usage: Usage | None = None


class ToolResult(_Entry, frozen=True, tag="result"):
    call_id: str
    tool: str
    text: str
    is_error: bool = False
    shape: Shape = "text"
    path: str = ""  # the file that was read or changed
    first_line: int = 1
    diff: str = ""  # for the user; the model wrote the change and does not get it back
    delivers: tuple[int, ...] = ()  # the InboxItem entries that it carries
    denied: bool = False  # by the user, so it never ran
    excerpt: Excerpt | None = None
    images: tuple[Image, ...] = ()
    addendum: str = ""  # for the model alone, after the text: a folder's instructions, a hook's words, a warning
    cancelled: bool = False
    details: Details | None = None
    advice: str = ""  # the end of the text, where that is for the model alone

    @property
    def shown(self) -> str:
        return self.text.removesuffix(self.advice).rstrip()


class InboxItem(_Entry, frozen=True, tag="posted"):
    """Something for an agent to read at its next step. It is shown at once, and sent as a NoteToModel."""

    kind: Literal["report", "mail", "plan", "command", "handoff", "event"]
    title: str
    text: str
    sender: str = ""  # an agent's id
    team: str = ""
    details: Details | None = None
    advice: str = ""  # the end of the text, where that is for the model alone
    label: str = ""  # the title for the user, where it differs
    by_user: bool = False  # the user did it or asked for it

    @property
    def shown(self) -> str:
        return self.text.removesuffix(self.advice).rstrip()


def users_deed(deed: str, text: str = "") -> InboxItem:
    """Tells an agent what the user did, such as "discarded the worktree's changes"."""
    return InboxItem(kind="event", title=f"The user {deed}", label=f"You {deed}", text=text, by_user=True)


class NoteToModel(_Entry, frozen=True, tag="note"):
    """A message to the model that the user did not type. The chat does not show it."""

    text: str
    delivers: int = 0  # the InboxItem entry that it carries
    stops: bool = False  # it says that the user stopped the turn
    calls_up: bool = False  # after its first line, it holds the skill or command that the user's message names


class NoteToUser(_Entry, frozen=True, tag="remark"):
    """Words for the user alone. A fragment is the start of an answer whose stream failed."""

    text: str
    level: Literal["notice", "error", "fragment"] = "notice"


class Preamble(_Entry, frozen=True, tag="preamble"):
    """The system prompt and tools of the requests from here on."""

    system: str
    tools: tuple[ToolSpec, ...] = ()


class Afresh(_Entry, frozen=True, tag="afresh"):
    """The model sees nothing from before this: a builder has taken its next item."""


class Clip(_Entry, frozen=True, tag="clip"):
    """The shorter form in which one message is sent from here on."""

    of: int
    text: str
    calls: tuple[ToolCall, ...] = ()
    fate: Fate = "condensed"
    lines: int | None = None  # of a read that is cut before the model has seen it: how many whole lines it gets
    images: tuple[Image, ...] = ()  # those that stay


class Cut(_Entry, frozen=True, tag="cut"):
    """Replaces all messages before `start` with `head`. It supersedes every earlier Cut."""

    start: int
    head: str
    kept_user: int = 0  # the newest user message, where it lies before start
    quoted: tuple[int, ...] = ()  # user messages that the head holds whole
    summary: str = ""
    summarized: tuple[tuple[int, int], ...] = ()  # half-open ranges that the summary covers
    archive: str = ""
    held: tuple[int, ...] = ()  # messages before start that stay because the user kept them


class Dropped(_Entry, frozen=True, tag="dropped"):
    """The user leaves one group of messages out of the requests from here on."""

    group: tuple[int, ...]
    by_user: bool = True  # otherwise it is a try that was taken back, and nothing stands in its place


class Kept(_Entry, frozen=True, tag="kept"):
    """The user has one group of messages sent whole from here on."""

    group: tuple[int, ...]


class Correction(_Entry, frozen=True, tag="correction"):
    """What a provider has taught us about one model."""

    model: str
    ratio: float = 1.0  # its tokens for one of ours
    window: int | None = None
    instead_of: int | None = None  # the window that was believed; another one makes `window` lapse


class Counts(Struct, frozen=True, omit_defaults=True):
    omitted: int = 0
    condensed: int = 0
    summarized: int = 0
    verbatim: int = 0

    @property
    def changed(self) -> int:
        return self.omitted + self.condensed + self.summarized

    @property
    def text(self) -> str:
        return f"{self.omitted} omitted · {self.condensed} condensed · {self.summarized} summarized"

    def differ_by(self, other: "Counts") -> int:
        """Leaving aside the verbatim messages."""
        return sum(abs(getattr(self, fate) - getattr(other, fate)) for fate in ("omitted", "condensed", "summarized"))


class Sent(_Entry, frozen=True, tag="sent"):
    """One request. The entries before it give its exact content."""

    turn: int  # the same for all requests of one turn
    model: str
    counts: Counts
    tokens: int
    window: int
    window_source: str
    max_output: int
    ratio: float = 1.0
    allow_calls: bool = True

    @property
    def notice(self) -> str:
        """Empty where the request was the transcript itself."""
        if not (counts := self.counts).changed:
            return ""
        return (
            f"Context: {counts.text}"
            f" — {compact_number(self.tokens)} of {compact_number(self.window)} tokens · transcript intact"
        )


class CacheMiss(_Entry, frozen=True, tag="cache_miss"):
    """The provider's cache served much less of the last request than it had been sent before."""

    turn: int
    cause: str
    tokens: int
    cost: float | None = None  # in US dollars, above what a hit would have cost

    @property
    def text(self) -> str:
        cost = "" if self.cost is None else f" ({dollars(self.cost)})"
        return f"The cache missed {compact_number(self.tokens)} tokens{cost}: {self.cause}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.005 else "under $0.01"


class Edited(_Entry, frozen=True, tag="edited"):
    """A file tool's change, with what it takes to undo it."""

    turn: int
    path: str  # absolute
    before: str  # the key of the earlier content in the store; empty for a new file
    after: str  # the SHA-256 of what was written


class Undone(_Entry, frozen=True, tag="undone"):
    turn: int


class Changed(_Entry, frozen=True, tag="changed"):
    """What a turn did to the project's files. The conversation's snapshots hold the changes themselves."""

    turn: int
    files: int
    added: int = 0  # lines
    removed: int = 0
    paths: tuple[FileLines, ...] = ()

    @property
    def text(self) -> str:
        lines = f", +{self.added:,} −{self.removed:,}" if self.added or self.removed else ""
        return f"{counted(self.files, 'file')} changed{lines}"


class Closed(_Entry, frozen=True, tag="closed"):
    """How a turn ended."""

    card: Card

    @property
    def text(self) -> str:
        return card_text(self.card)


MessageEntry = UserMessage | AssistantMessage | ToolResult | NoteToModel
Rewrite = Clip | Cut | Dropped | Kept  # these make the next request more than the last one continued
Entry = (
    MessageEntry
    | InboxItem
    | NoteToUser
    | Preamble
    | Afresh
    | Clip
    | Cut
    | Dropped
    | Kept
    | Correction
    | Sent
    | CacheMiss
    | Edited
    | Undone
    | Changed
    | Closed
)


def full_text(message: MessageEntry) -> str:
    """All that a message said, as it is searched, recalled and archived."""
    match message:
        case UserMessage():
            files = (f'<file path="{file.name}">\n{file.text}\n</file>\n\n' for file in message.attachments)
            return "".join(files) + message.text
        case AssistantMessage():
            return "\n".join(filter(None, [message.text, *(f"{call.name} {call.arguments}" for call in message.calls)]))
        case ToolResult():
            return appended(message.text, message.addendum)
    return message.text


def appended(text: str, addendum: str) -> str:
    return f"{text}\n\n{addendum}" if addendum else text


def speaker(message: MessageEntry) -> str:
    return f"{message.tool} result" if isinstance(message, ToolResult) else str(message.__struct_config__.tag)
