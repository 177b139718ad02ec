"""How a command is put into a sandbox."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from socket import socket

    from sythoria_tui.domain.hosts import Host

# The names that steer us or git. Auto changes nothing under them without asking.
STEERING = frozenset({".git", ".claude", ".mcp.json", ".sythoria", ".sythoriaignore"})


class Launch(NamedTuple):
    program: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    descriptors: Sequence[int] = ()  # open files that the program inherits
    proxy: Mapping[str, str] = {}  # the variables that take the place of the user's own proxy, in a sandbox
    stopping: Callable[[], object] = tuple  # called just before it is stopped


class Loopback(Protocol):
    """A sandbox's private network. Its methods block."""

    def socket(self, family: int) -> "socket":
        """A new TCP socket that belongs to it."""

    def listening(self) -> "dict[int, Host]":
        """Where its sockets listen, by their inodes."""


class Port(NamedTuple):
    """One on which a background command listens."""

    number: int
    fault: str = ""  # why it is not open on the machine's loopback


class Passage(Protocol):
    """One confined command's way to the allowed hosts."""

    variables: Mapping[str, str]

    def clock(self) -> float:
        """Seconds, which stand still while the user is asked about a host."""

    def said(self) -> list[str]:
        """Notes for the command's result, as it stands."""

    def publish(self, pid: int, changed: Callable[[tuple[Port, ...]], None]) -> None:
        """From now on, the ports of this process and its descendants are open on the machine's loopback."""

    def withdraw(self) -> None:
        """Takes back its questions."""

    async def close(self, failed: bool) -> None:
        """The command has ended. If it failed while a question was open, this waits for the answer."""


class Confinement(Protocol):
    @property
    def loopback(self) -> Loopback | None:
        """None where commands have the machine's network."""

    def around(self, launch: Launch, notes: list[str]) -> AbstractContextManager[Launch]:
        """Blocks. The command runs within the context, whose end may add notes for the command's result."""

    def hint(self, output: str, failed: bool) -> str:
        """That the sandbox may be the cause of what a command printed. Else empty."""
