"""One tool call on its way through the pipeline."""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from msgspec import Struct

from sythoria_tui.agent.agent import Agent
from sythoria_tui.domain.consent import ConsentRequest
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.events import CallChanged
from sythoria_tui.domain.records import CallState
from sythoria_tui.domain.tools import Arguments, Preview, Scope, Tool, ToolContext, ToolOutput


class Denied(ToolError):
    """A call that the user, or something in their place, would not allow."""


class Unasked(Denied):
    """It needs consent, and nobody can give it."""


class Delivery(ToolOutput, frozen=True):
    """A result that carries posts from the agent's inbox, so that they are not delivered again."""

    delivers: tuple[int, ...] = ()


class CallReporter(Struct, frozen=True):
    """Tells clients the states of one call, which need not have parsed."""

    agent: Agent
    id: str
    tool: str
    arguments: dict[str, Any]

    def report(self, state: CallState, result: str | None = None, consent: ConsentRequest | None = None) -> None:
        self.agent.services.emit(
            CallChanged(
                id=self.id,
                run=self.agent.channel,
                tool=self.tool,
                arguments=self.arguments,
                state=state,
                result=result,
                consent=consent,
            )
        )


@dataclass(eq=False)
class Call:
    """A plug-in may change `arguments`, `context` and `verdict` before the call is permitted, and add addenda."""

    reporter: CallReporter
    tool: Tool
    arguments: Any
    context: ToolContext
    origin: Literal["model", "check", "goal"] = "model"  # a check is a model's command, and a goal the user's
    verdict: Literal["allow", "ask"] | None = None  # a hook's word on consent
    why_ask: str = ""  # for the user, with the verdict "ask"
    addenda: list[str] = field(default_factory=list)  # the model reads them after the result
    output: ToolOutput | None = None  # once the tool has returned, or has been stopped with something to show

    @property
    def agent(self) -> Agent:
        return self.reporter.agent

    @property
    def needs_consent(self) -> bool:
        return self.tool.effect != "read" or self.tool.asks or self.verdict == "ask"

    @property
    def scope(self) -> Scope:
        return self.arguments.grant_scope() if isinstance(self.arguments, Arguments) else Scope()

    def insist_on_asking(self, why: str) -> None:
        self.verdict, self.why_ask = "ask", "\n".join(filter(None, [self.why_ask, why]))

    async def preview(self) -> Preview:
        if self.tool.preview:
            return await self.tool.preview(self.arguments, self.context)
        detail = msgspec.json.format(msgspec.json.encode(self.arguments)).decode()
        return Preview(f"Call {self.tool.name}", detail=detail)
