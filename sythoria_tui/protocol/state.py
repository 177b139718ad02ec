"""How a conversation stands, folded from its events. The engine keeps one for clients that come later."""

import time
from collections.abc import Iterator
from typing import TypeVar

from msgspec.structs import replace

from sythoria_tui.domain.events import CallChanged, ChildChanged, Event, Opened, Output, Status
from sythoria_tui.domain.text import continued

Kind = TypeVar("Kind", bound=Event)
_OUTPUT_KEPT = 100_000  # characters of each open call


class State:
    def __init__(self) -> None:
        self.conversation = ""
        self.status = Status()
        self._standing: dict[str, Event] = {}
        self._heard_at: dict[str, float] = {}
        self._output: dict[tuple[str, str], str] = {}  # by agent and call

    def hear(self, event: Event) -> None:
        if about := event.about:
            if event.stands:
                self._standing[about], self._heard_at[about] = event, time.monotonic()
            else:
                self._standing.pop(about, None)
                self._heard_at.pop(about, None)
        if isinstance(event, Output) and (so_far := self._output.get((event.run, event.id))) is not None:
            so_far = continued(so_far, event.text)
            self._output[event.run, event.id] = so_far[-_OUTPUT_KEPT:] if len(so_far) > 2 * _OUTPUT_KEPT else so_far
        elif isinstance(event, CallChanged) and event.stands:
            self._output.setdefault((event.run, event.id), "")
        elif isinstance(event, CallChanged):
            self._output.pop((event.run, event.id), None)
        elif isinstance(event, Status):
            self.status = event
        elif isinstance(event, Opened):
            self.conversation, self._standing, self._heard_at, self._output = event.id, {}, {}, {}

    @property
    def working(self) -> bool:
        """Whether the chat or a child runs. A background command does not count: a server may run all day."""
        agents = (run for run in self.all(ChildChanged) if run.is_agent)
        return self.status.busy or self.status.other_work or any(run.active for run in agents)

    def all(self, kind: type[Kind]) -> list[Kind]:
        return [event for event in self._standing.values() if isinstance(event, kind)]

    def replay(self) -> Iterator[Event]:
        """Events that bring a client up to date, after Opened."""
        for about, event in self._standing.items():
            if isinstance(event, ChildChanged) and event.state == "running":
                event = replace(event, seconds=event.seconds + time.monotonic() - self._heard_at[about])
            yield event
            if isinstance(event, CallChanged) and (text := self._output[event.run, event.id]):
                yield Output(event.id, text, event.run)
