"""What a result or an inbox item says, as data. They are stored, so a field is never renamed or removed."""

from typing import Literal

from msgspec import Struct

from sythoria_tui.domain.card import Tests
from sythoria_tui.domain.records import AgentState, Todo


class _Details(Struct, frozen=True, omit_defaults=True, tag_field="of"):
    pass


class Exit(_Details, frozen=True, tag="exit"):
    """How a command ended, or that it has not."""

    how: Literal["exited", "running", "background", "stopped", "cancelled", "timed_out"]
    code: int | None = None  # where it exited; negative for a signal
    seconds: float = 0  # the time limit that it ran into
    id: str = ""  # under which it goes on in the background

    @property
    def words(self) -> str:
        """Empty for success."""
        if self.code is not None:
            return f"killed by signal {-self.code}" if self.code < 0 else f"exit code {self.code}" * bool(self.code)
        return {
            "running": "still running",
            "background": f"in the background as {self.id}",
            "timed_out": f"timed out after {self.seconds:g} s",
        }.get(self.how, self.how)


class Checked(_Details, frozen=True, tag="checked"):
    """What one run of a goal found."""

    passed: bool
    exit: Exit | None = None
    tests: Tests | None = None
    failing: tuple[str, ...] = ()  # the first of them, each with its reason
    why: str = ""  # where the exit code does not say it all


class Interrupted(_Details, frozen=True, tag="interrupted"):
    """The program ended in the middle of a turn."""


class Found(_Details, frozen=True, tag="found"):
    """What a search or a listing found."""

    files: int
    matches: int | None = None  # None for a listing
    more: bool = False  # it stopped at its limit


class Planned(_Details, frozen=True, tag="planned"):
    items: tuple[Todo, ...]


class Answered(_Details, frozen=True, tag="answered"):
    text: str  # empty where the user dismissed the question


class Reported(_Details, frozen=True, tag="reported"):
    """Whose report it is, and how that agent ended."""

    kind: str
    title: str
    state: AgentState


class Unfinished(_Details, frozen=True, tag="unfinished"):
    """The call itself went well, but the work that it is about was not done."""

    how_far: str = ""


Details = Exit | Checked | Interrupted | Found | Planned | Answered | Reported | Unfinished
