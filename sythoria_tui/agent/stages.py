"""The stages at which a feature can take part in a conversation.

The stages run in the order in which they stand here. Within one stage, no plug-in may rely on coming before another:
what must come later has a later stage.
"""

from collections.abc import Sequence
from typing import ClassVar

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.answer import Asked
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.course import Course
from sythoria_tui.domain.card import Card
from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.events import Status
from sythoria_tui.domain.records import AgentSpec, Outcome
from sythoria_tui.domain.tools import Tool, ToolOutput


class Stages:
    SERVES_EVERY_HOST: ClassVar[bool] = False  # its tools are also offered beside those that an SDK host names

    # A message of the user's, before it is committed. A SythoriaError refuses it. Any text goes to the model after it.

    async def message_came(self, text: str, attachments: Sequence[Attachment]) -> None:
        """Reads what the later stages go by."""

    async def vet_message(self, text: str) -> str:
        """Guards. Nothing that the message calls up has run yet."""
        return ""

    async def user_says(self, text: str) -> str:
        """The guards have let it through."""
        return ""

    # An agent: the chat for one turn, or a child from each wake.

    async def turn_begins(self) -> None:
        """Of the chat alone. Its folder may still be chosen."""

    async def agent_prepares(self, agent: Agent) -> None:
        """Its spec is set. Reads what the later stages go by, and runs nothing."""

    async def agent_began(self, agent: Agent) -> None:
        """Its tools are not gathered yet."""

    def tools(self, agent: Agent) -> Sequence[Tool]:
        """Bound to the agent, which gets those that its spec names. The chat's include all that a child may inherit."""
        return ()

    async def work_begins(self, course: Course) -> None:
        """The agent has its tools, and has taken no step."""

    async def stepping(self, course: Course) -> None:
        """Before each step. The calls of the last one have all ended."""

    def halting(self, agent: Agent) -> str:
        """Asked before each step. Any text ends the work as partial, and tells the user why."""
        return ""

    def runs_unattended(self) -> bool:
        """Whether the user has handed the work over, so that all of the conversation's runs wait out an outage."""
        return False

    def briefing(self, agent: Agent) -> str:
        """What the model should know as it stands now. It is sent when it changes, and after a compaction."""
        return ""

    async def compacting(self, agent: Agent, manual: bool, focus: str) -> None:
        """Older turns are about to be replaced."""

    def live_work(self, agent: Agent) -> str | Sequence[str]:
        """What a summary turn must hold. Each text gets a fair share of the room."""
        return ""

    async def shape_child(self, spec: AgentSpec, role: str) -> AgentSpec:
        """May narrow what a new child gets."""
        return spec

    async def take_step(self, course: Course) -> Asked | None:
        """May commit and give an answer in the model's place."""
        return None

    async def stopping(self, agent: Agent) -> str:
        """The model has answered without a call. Any text is sent to it, and it goes on."""
        return ""

    async def judge(self, course: Course, outcome: Outcome) -> Outcome | None:
        """The steps have ended like that. Gives what the work comes to, or None to send the model on."""
        return outcome

    async def conclude(self, course: Course, outcome: Outcome) -> Outcome:
        """Nothing sends the model on. May still find the work unfinished."""
        return outcome

    async def agent_ended(self, agent: Agent, report: str) -> None:
        """However it ended; its record has the state. No cancel cuts this short."""

    async def fill_card(self, card: Card) -> Card:
        """The chat's turn has ended. Fills in the fields that are this feature's."""
        return card

    # A call. Up to `starting`, a ToolError keeps it from running, and is its result.

    async def rewrite(self, call: Call) -> None:
        """The only stage that may change the arguments, so that all guards judge what will run."""

    async def before(self, call: Call) -> None:
        """May add to the call's context."""

    async def vet(self, call: Call) -> None:
        """Guards: they raise Denied, or insist on a question. Nobody has been asked yet."""

    async def permit(self, call: Call) -> None:
        """Consent, which also decides whether a command is confined."""

    async def starting(self, call: Call) -> None:
        """The call is permitted, and runs next."""

    async def wrote(self, call: Call, output: ToolOutput) -> None:
        """A tool that writes or executes has returned or was stopped. No cancel cuts this short, so it is quick."""

    async def after(self, call: Call, output: ToolOutput) -> ToolOutput:
        """May add to the output. A cancel skips it."""
        return output

    async def vet_output(self, call: Call, output: ToolOutput) -> ToolOutput:
        """Guards: they see the output whole, and give what is recorded. A cancel skips it."""
        return output

    # The conversation.

    async def load(self) -> None:
        """It was stored, and its transcript has been read."""

    async def opened(self) -> None:
        """It has become the session's chat, and clients have been told."""

    def status(self, status: Status) -> Status:
        """Fills in the fields that are this feature's."""
        return status

    async def interrupt(self) -> None:
        """The children have stopped: ends whatever else still runs for them or the chat."""

    async def deleted(self) -> None:
        """It is being deleted. `closing` and `closed` follow."""

    async def closing(self) -> None:
        """It is being left. The last stage at which files may change."""

    async def closed(self) -> None:
        """Lets go of all that it holds."""


class Plugins(list[Stages]):
    """One conversation's."""

    def live_work(self, agent: Agent) -> list[str]:
        works = [plugin.live_work(agent) for plugin in self]
        return [text for work in works for text in ([work] if isinstance(work, str) else work) if text]

    def runs_unattended(self) -> bool:
        return any(plugin.runs_unattended() for plugin in self)

    async def compacting(self, agent: Agent, manual: bool, focus: str) -> None:
        for plugin in self:
            await plugin.compacting(agent, manual, focus)

    async def agent_ended(self, agent: Agent, report: str) -> None:
        for plugin in self:
            await plugin.agent_ended(agent, report)
