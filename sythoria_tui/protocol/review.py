"""What the review screen asks."""

from sythoria_tui.domain.review import Changes, Subject
from sythoria_tui.protocol.requests import Request


class Review(Request[Changes | None], frozen=True):
    subject: Subject
    unless: str = ""  # the stamp of the changes that the client has; the reply is None while it holds


class TakeBack(Request[None], frozen=True):
    """The model is told, and :redo brings it again."""

    subject: Subject
    path: str
    hunk: str = ""  # its id; empty for the whole file
    hunks: tuple[str, ...] = ()  # the file's, as the user saw them. A whole file with others is refused


class MarkSeen(Request[None], frozen=True):
    subject: Subject
    hunks: tuple[str, ...]


class PastChanges(Request[Changes], frozen=True):
    """As the Nth last turn left the files, whatever has become of them."""

    back: int
