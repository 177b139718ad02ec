"""What a client can ask of the engine. A feature may define more requests in a module of its own beside this one."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from msgspec import Struct

from sythoria_tui.domain.consent import Consent
from sythoria_tui.domain.entries import Attachment, Entry, Sent
from sythoria_tui.domain.events import Asked
from sythoria_tui.domain.model import ModelInfo, Offer
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.views import CommandHelp, PastTurn, RequestReport, Snapshot, Suggestion

Reply = TypeVar("Reply")
Handler = TypeVar("Handler", bound=Callable[[Any, Any], Awaitable[object]])
HANDLERS: dict[type, Callable[[Any, Any], Awaitable[Any]]] = {}


class Request(Struct, Generic[Reply], frozen=True):
    """`class Turns(Request[list[PastTurn]], frozen=True)` says what comes back. A failure is a SythoriaError."""


def handles(kind: type[Request[Any]]) -> Callable[[Handler], Handler]:
    """Marks the function that answers a request. It gets what a command gets, and the request."""

    def register(handler: Handler) -> Handler:
        HANDLERS[kind] = handler
        return handler

    return register


# The conversation


class Attach(Request[None], frozen=True):
    """Sends the whole state as events, starting with Opened, and from then on every event."""


class Attend(Request[None], frozen=True, kw_only=True):
    """Says what the person behind the client does."""

    types: bool = True  # the input, so `!command` runs
    consents: bool = False
    answers: bool = False  # the model's questions
    in_app: bool = False  # and so confirms a command


class Open(Request[None], frozen=True):
    resume: str = ""  # a conversation's id, or "latest"; empty for a new one
    fork: bool = False
    scripted: bool = False  # a new conversation is one that --continue in the app passes over


class Taken(Struct, frozen=True):
    accepted: bool  # if not, an Error event has said why
    queued: bool = False  # it started work, or waits for the work before it


class Terminal(Struct, frozen=True):
    """How a `!command` gets the app's terminal, should it need one."""

    address: str  # a Unix socket, on which the app hands it over
    columns: int
    rows: int


class Submit(Request[Taken], frozen=True):
    """Text as typed. The reply does not wait for the model."""

    text: str
    attachments: tuple[Attachment, ...] = ()
    terminal: Terminal | None = None


class Wait(Request[None], frozen=True):
    """Until the chat has nothing to do. Tasks and teams go on."""


class Cancel(Request[tuple[str, ...]], frozen=True):
    """Stops the chat's run and the children that it started. The reply is the input that was still waiting."""


class Questions(Request[list[Asked]], frozen=True):
    """Those that are open, for a client that does not attach."""


class Answer(Request[bool], frozen=True):
    """To an Asked event. The first answer counts, and the reply says whether this was it."""

    id: int
    reply: Consent | str | bool | None


class Choose(Request[None], frozen=True, kw_only=True):
    """As :mode, :model and :effort do, but for this session alone and without a notice."""

    mode: str = ""
    model: str = ""
    effort: str = ""


# Transcripts and requests to the model. An empty `run` is the chat.


class TranscriptSoFar(Request[Snapshot], frozen=True):
    """The events after the reply continue it with no gap."""

    run: str = ""


class Earlier(Request[tuple[Entry, ...]], frozen=True):
    """The page of the chat's transcript that ends before this entry."""

    before: int


class Conversations(Request[list[Conversation]], frozen=True):
    """Those of this project, the latest first."""


class FindConversations(Request[dict[str, str]], frozen=True):
    """The ids of those in which all the words were said, each with a passage."""

    text: str


class EntriesOf(Request[list[Entry]], frozen=True):
    """Any stored conversation's, without opening it."""

    conversation: str


class RequestsOfTurn(Request[list[Sent]], frozen=True):
    seq: int | None = None  # an entry of the turn; None for the last turn
    run: str = ""


class Inspect(Request[RequestReport | None], frozen=True):
    seq: int | None  # None for the next request, which is given only if an edit or :compact has changed it
    run: str = ""


class Summary(Request[str], frozen=True):
    pass


# Changes to files


class Turns(Request[list[PastTurn]], frozen=True):
    pass


class Branch(Request[str], frozen=True):
    """The git branch of the project, if it has one."""


# The prompt


class Suggest(Request[list[Suggestion]], frozen=True):
    text: str  # up to the cursor


class Commands(Request[list[CommandHelp]], frozen=True):
    """Ours, and then the user's skills, commands and agents."""


class History(Request[list[str]], frozen=True):
    pass


class Remember(Request[None], frozen=True):
    """Adds to the history."""

    text: str


class Draft(Request[str], frozen=True):
    pass


class SaveDraft(Request[None], frozen=True):
    text: str
    over: str = ""  # what this client last saved or loaded. Any other draft is another client's


class AsAttachment(Request[Attachment], frozen=True):
    """A file's bytes, as text or as an image that suits the model's window."""

    name: str
    data: bytes
    is_image: bool = False
    hides_secrets: bool = False  # for text that nobody typed, and that will be the message itself


# Settings


class SaveTheme(Request[None], frozen=True):
    theme: str


class Offers(Request[list[Offer]], frozen=True):
    """The ways to a model that are found on this machine."""


class Providers(Request[list[str]], frozen=True):
    pass


class Models(Request[list[ModelInfo]], frozen=True):
    provider: str


class AddProvider(Request[None], frozen=True):
    """Either the address or the key may be empty."""

    name: str
    base_url: str
    key: str


class TrustOffer(Struct, frozen=True):
    code: str  # `:trust CODE` accepts exactly this
    text: str
    was_seen: bool  # all of it has been shown in the chat


class ToTrust(Request[TrustOffer | None], frozen=True):
    everything: bool  # and not only what waits
