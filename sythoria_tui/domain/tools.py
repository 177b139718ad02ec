"""A tool is its arguments, an effect and a function."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from msgspec import Struct

from sythoria_tui.domain.confinement import Confinement, Loopback, Passage
from sythoria_tui.domain.consent import Preview as Preview
from sythoria_tui.domain.details import Details
from sythoria_tui.domain.entries import Excerpt, Shape
from sythoria_tui.domain.model import Image
from sythoria_tui.domain.secrets import Secrets

Effect = Literal["read", "write", "execute"]


class Scope(Struct, frozen=True):
    """What a standing grant must cover for a call to need no consent. None covers "nothing"."""

    kind: Literal["tool", "edits", "command", "host", "nothing"] = "tool"
    subject: str = ""  # the path, the command line, or the host with its port


class Arguments(Struct, frozen=True):
    """Of a built-in tool. What they declare also holds for a host's wrapper around that tool."""

    ALIASES: ClassVar[Mapping[str, str]] = {}  # other assistants' names, and ours

    @classmethod
    def reshaped(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Undoes what other assistants nest or word differently. The names at the top are ours already."""
        return given

    def grant_scope(self) -> Scope:
        return Scope()


class FileChange(Struct, frozen=True):
    path: str  # absolute, with symlinks resolved
    before: bytes | None  # None for a new file
    after: str  # the SHA-256 of what was written


class ToolOutput(Struct, frozen=True):
    text: str
    is_error: bool = False
    shape: Shape = "text"  # how to summarize the text if it does not fit
    path: str = ""  # relative to the project
    first_line: int = 1  # of a file's page, which starts at the first character of the text
    diff: str = ""
    change: FileChange | None = None
    excerpt: Excerpt | None = None
    images: tuple[Image, ...] = ()
    details: Details | None = None
    advice: str = ""  # the end of the text, where that is for the model alone


class Background(Protocol):
    """Takes over a command that is to outlast its call."""

    @property
    def requested(self) -> asyncio.Event:
        """The user wants the running command there."""

    def check_room(self) -> None: ...

    async def adopt(self, running: Any) -> ToolOutput:
        """Takes a RunningCommand, and gives the call's result."""


def nothing_denied(_: Path) -> bool:
    return False


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    root: Path  # where the agent works, resolved
    checkout: Path | None = None  # in a worktree, the user's own folder that root stands for
    seen: dict[Path, str] = field(default_factory=dict)  # the SHA-256 of each file as this agent last saw it
    previewed: dict[object, str] = field(default_factory=dict, init=False)  # what the user was shown of this call
    attached: set[Path] = field(default_factory=set)  # files that the user let in, resolved
    secrets: Secrets = field(default_factory=Secrets)
    result_tokens: int = 3000  # a longer result is summarized
    command_timeout: float = 120
    run: str = ""
    readable: tuple[Path, ...] = ()  # resolved folders beside the root that may be read
    legacy_encoding: str = "windows-1252"
    show_output: Callable[[str], None] = lambda _: None  # live, to the user; call it on the event loop
    denied: Callable[[Path], bool] = nothing_denied  # by the user's deny rules; searches skip such files
    edit_denied: Callable[[Path], bool] = nothing_denied  # by those for edits; no command may change such files
    rule_roots: tuple[Path, ...] = ()  # all that either covers lies in one of these
    background: Background | None = None
    confinement: Confinement | None = None  # the sandbox that a command runs in
    open_passage: Callable[[Loopback], Awaitable[Passage]] | None = None  # without one, it reaches no host


@dataclass(frozen=True)
class Tool:
    """`arguments` is a msgspec Struct, whose instance the functions get, or a JSON schema, and they get a dict.

    They raise ToolError for a call that fails. A tool that writes or executes runs only with consent.
    """

    name: str
    description: str
    arguments: type[Struct] | dict[str, Any]
    effect: Effect
    run: Callable[[Any, ToolContext], Awaitable[ToolOutput | str]]
    preview: Callable[[Any, ToolContext], Awaitable[Preview]] | None = None
    _: KW_ONLY
    full_name: str = ""  # for the user's rules and hooks, where `name` had to be changed to suit the providers
    alone: bool = False  # no call runs beside it, which always holds for one that writes or executes
    delegates: bool = False
    optional: bool = False  # left out in a small window
    waits: bool = False  # so calling it again is no repetition
    asks: bool = False  # it needs consent although it only reads, and read-only children lack it
    useful: Callable[[], bool] = lambda: True  # one that could do nothing is not offered
