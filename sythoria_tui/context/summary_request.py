"""The request for a summary, within the window of the model that writes it."""

from msgspec import Struct

from sythoria_tui.context.budget import SMALLEST_TURN, Budget
from sythoria_tui.context.draft import Draft
from sythoria_tui.context.head import SUMMARY_SHARE
from sythoria_tui.context.messages import FRAMING, Item
from sythoria_tui.context.shorten import fair_share, shortened
from sythoria_tui.context.tokens import count
from sythoria_tui.context.view import View, preamble_size
from sythoria_tui.domain.entries import speaker
from sythoria_tui.domain.model import Message, Request

_SYSTEM = "You summarize a conversation between a programmer and a coding assistant."
_INSTRUCTION = (
    "Summarize the conversation so far as notes for an assistant who will go on with the work and sees nothing else. "
    "Write a list. Go through the conversation from its first message to its last, and write one short line that "
    'starts with "- " for the goal and for every rule, decision and finding, with its exact names, numbers and paths. '
    "Keep the points of any earlier summary. End with what is done and what remains. Leave out general talk. "
    "At most {words} words. Write only the list, and call no tool."
)
_WORDS_A_TOKEN = 0.5  # names, numbers and paths take many tokens
_FEWEST_WORDS, _MOST_WORDS = 15, 1200
_SMALLEST_MESSAGE = 40


class SummaryJob(Struct, frozen=True):
    view: View
    end: int  # the messages before this one are summarized
    budget: Budget  # of the model that writes it
    reader: Budget  # of the model that will read it
    focus: str = ""
    cache_key: str = ""
    short_enough: int = 0  # a summary of fewer tokens need not be shorter than its source
    share_prefix: bool = True  # start as the chat's requests do, which the provider has in its cache
    brevity: int = 1  # divides the words that are asked for

    @property
    def room(self) -> int:
        """The tokens that the summary may take."""
        return Draft(self.view, self.reader).share(SUMMARY_SHARE)

    def source_tokens(self) -> int:
        earlier = count(self.view.cut.summary) if self.view.cut else 0
        return max(earlier + sum(item.size.tokens for item in self._items()), self.short_enough)

    def request(self, model: str) -> tuple[Request, int]:
        """The request, and the first message that it shows."""
        view, budget, items = self.view, self.budget, self._items()
        tokens = min(self.room, self.source_tokens() // 2, budget.output // 2)
        words = max(min(int(tokens * _WORDS_A_TOKEN), _MOST_WORDS) // self.brevity, _FEWEST_WORDS)
        instruction = _INSTRUCTION.format(words=words)
        if self.focus:
            instruction += f"\nAbove all: {shortened(self.focus, budget.input // 4, budget.cost)}"
        room = budget.input - budget.cost(instruction) - FRAMING
        shown = [view.head, *items] if view.head else items
        spare = room - budget.weigh(preamble_size(view.preamble), confirmed=bool(view.confirmed))
        spare -= sum(budget.weigh(item.size, item.seq < view.confirmed) for item in shown)
        first, system, tools, max_output = max(view.start, 1), view.preamble.system, view.preamble.tools, budget.output
        if self.share_prefix and spare >= -max_output // 3:
            messages = (*(item.message for item in shown), Message("user", instruction))
            max_output += min(spare, 0)
        else:
            record, first = self._flattened(items, room - budget.cost(_SYSTEM) - 2 * FRAMING, first)
            system, tools, messages = _SYSTEM, (), (Message("user", f"{record}\n\n{instruction}"),)
        request = Request(
            model=model,
            system=system,
            messages=messages,
            tools=tools,
            # Forbidding calls would cost the cache: Anthropic keys it on tool_choice, and Ollama drops the tools.
            allow_calls=bool(tools) and model == view.served_by,
            max_output=max_output,
            window=budget.window.tokens,
            cache_key=self.cache_key,
        )
        return request, first

    def _items(self) -> list[Item]:
        return [item for seq, item in self.view.items.items() if seq < self.end]

    def _flattened(self, items: list[Item], room: int, first: int) -> tuple[str, int]:
        cost = self.budget.cost
        if room < SMALLEST_TURN:
            raise self.budget.refusal(self.budget.input - room)
        earlier = self.view.cut.summary if self.view.cut else ""
        lead = [f"Earlier summary: {shortened(earlier, room // 3, cost)}"] if earlier else []
        room -= sum(map(cost, lead))
        lines: list[tuple[str, int]] = []
        least = 0
        for item in reversed(items):
            calls = "".join(f"\n{call.name} {call.arguments}" for call in item.message.calls)
            line = f"{speaker(item.entry)}: {item.message.text}{calls}"
            size = cost(line) + 1
            least += min(size, _SMALLEST_MESSAGE)
            if least > room:
                first = max(first, item.seq + 1)
                break
            lines.append((line, size))
        share = fair_share((size for _, size in lines), room)
        fitted = [line if size <= share else shortened(line, share - 1, cost) for line, size in reversed(lines)]
        return "\n\n".join(lead + fitted), first
