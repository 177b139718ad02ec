"""One command's way out of the sandbox: its own proxy, its questions, and what its result says of them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from sythoria_tui.agent.call import Call
from sythoria_tui.domain.confinement import Loopback, Port
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.hosts import Host, Reach
from sythoria_tui.domain.waiting import stop
from sythoria_tui.features.network.asking import HostConsent
from sythoria_tui.sandbox.gateway.ports import publish_ports
from sythoria_tui.sandbox.gateway.proxy import Proxy, Refused
from sythoria_tui.sandbox.gateway.registries import proxy_variables
from sythoria_tui.sandbox.gateway.sockets import Listener, bound

_MOST_QUESTIONS = 16  # of one command
_MOST_NAMED = 10
_UNANSWERED = "the command ended before the user had answered"


class CommandPassage:
    """A port for each command tells whose request it is, and needs no login that a client might not send."""

    def __init__(self, call: Call, consent: HostConsent, loopback: Loopback) -> None:
        self.variables: Mapping[str, str] = {}
        self.notes: list[str] = []
        self.port_faults: list[str] = []
        self.afterwards: Callable[[], Awaitable[object]] | None = None
        self._call, self._consent, self._loopback = call, consent, loopback
        self._listener: Listener | None = None
        self._publishing: asyncio.Task[None] | None = None
        self._questions: dict[Host, asyncio.Task[Reach | str]] = {}
        self._waiting: set[Host] = set()
        self._waiting_since, self._waited = 0.0, 0.0
        self._refused: dict[str, str] = {}
        self._failed: dict[str, str] = {}
        self._has_more = False

    async def open(self) -> None:
        try:
            door = await asyncio.to_thread(bound, "127.0.0.1", 0, self._loopback.socket)
        except OSError as error:
            raise ToolError(f"Not run, because the sandbox's proxy could not be opened: {error}.") from error
        self._listener = listener = Listener([door], Proxy(self, self._loopback).serve)
        self.variables = await asyncio.to_thread(proxy_variables, listener.port, self._call.agent.project)

    def clock(self) -> float:
        return (self._waiting_since if self._waiting else time.monotonic()) - self._waited

    def publish(self, pid: int, changed: Callable[[tuple[Port, ...]], None]) -> None:
        def note(ports: tuple[Port, ...]) -> None:
            self.port_faults = [f"The user cannot open port {number}: {fault}." for number, fault in ports if fault]
            changed(ports)

        if self._listener:
            self._publishing = asyncio.create_task(publish_ports(self._loopback, pid, note))

    def withdraw(self) -> None:
        for question in self._questions.values():
            question.cancel()

    async def close(self, failed: bool) -> None:
        if listener := self._listener:
            self._listener = None
            listener.close()
        unanswered = set(self._waiting)
        try:
            await stop(self._publishing)
            if failed and unanswered:  # most clients give up within minutes, and the answer is still needed
                await asyncio.wait(self._questions.values())
        finally:
            await stop(*self._questions.values())
            if self.afterwards:
                await self.afterwards()
        if late := [host for host in unanswered if isinstance(_answer(self._questions[host]), Reach)]:
            self._consent.keep_for_the_turn(late)
            names = ", ".join(sorted(map(str, late)))
            self.notes.append(f"The user allowed {names} after the command had given up. Run it again.")

    def said(self) -> list[str]:
        return [
            *self.notes,
            *self.port_faults,
            *_by_cause("The sandbox refused", self._refused),
            *_by_cause("The sandbox could not reach", self._failed),
            *["Further hosts were refused or not reached."] * self._has_more,
        ]

    async def admit(self, wanted: Host) -> Reach:
        answer = await self._consent.known_answer(wanted)
        if answer is None:
            await asyncio.wait([question := self._question(wanted)])  # it outlasts a client that hangs up
            answer = _answer(question)
        if isinstance(answer, str):
            raise Refused(answer)
        return answer

    def refused(self, name: str, why: str) -> None:
        if self._note(self._refused, name, why):
            chat = self._call.agent.lineage()[-1]
            chat.refused_hosts.append(chat.clean(name))

    def failed(self, name: str, why: str) -> None:
        self._note(self._failed, name, why)

    def _note(self, table: dict[str, str], name: str, why: str) -> bool:
        if name in table:
            return False
        if len(table) == _MOST_NAMED:
            self._has_more = True
            return False
        table[name] = why
        return True

    def _question(self, wanted: Host) -> asyncio.Task[Reach | str]:
        if wanted not in self._questions:
            if not self._listener:
                raise Refused("it is not allowed, and the command has ended")
            if len(self._questions) == _MOST_QUESTIONS:
                raise Refused(f"one command may ask for at most {_MOST_QUESTIONS} new hosts")
            if not self._waiting:
                self._waiting_since = time.monotonic()
            self._waiting.add(wanted)
            self._questions[wanted] = question = asyncio.create_task(self._consent.ask(self._call, wanted))
            question.add_done_callback(partial(self._answered, wanted))
        return self._questions[wanted]

    def _answered(self, wanted: Host, question: asyncio.Task[Reach | str]) -> None:
        self._waiting.remove(wanted)
        if not self._waiting:
            self._waited += time.monotonic() - self._waiting_since
        if isinstance(answer := _answer(question), str):
            self.refused(str(wanted), answer)


def _answer(question: asyncio.Task[Reach | str]) -> Reach | str:
    if question.cancelled():
        return _UNANSWERED
    return f"the question failed ({error})" if (error := question.exception()) else question.result()


def _by_cause(start: str, causes: dict[str, str]) -> list[str]:
    return [
        f"{start} {', '.join(name for name in causes if causes[name] == cause)}: {cause.rstrip('.')}."
        for cause in dict.fromkeys(causes.values())
    ]
