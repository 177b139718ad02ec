"""The chat's own to-do list. The last result of the tool is its record, so a fork or a rewind has the right one."""

from typing import Any, ClassVar

from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.card import Card
from sythoria_tui.domain.details import Planned
from sythoria_tui.domain.entries import ToolResult
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.events import TodoChanged
from sythoria_tui.domain.records import Todo, TodoState
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext, ToolOutput

_NAME = "todo"
_MOST_ITEMS = 32
_LONGEST_ITEM = 300
_BOXES: dict[TodoState, str] = {"todo": "[ ] ", "doing": "[>] ", "done": "[x] "}
_ITEM_NAMES = {**dict.fromkeys(("content", "step", "title", "description"), "text"), "status": "state"}
_STATES = {"pending": "todo", "in_progress": "doing", "completed": "done"}
_REMARKS = ("activeForm", "id", "priority")


class _Item(Todo, frozen=True, forbid_unknown_fields=True):  # a state under another name must not pass as "todo"
    pass


class _Items(Arguments, frozen=True):
    ALIASES: ClassVar = dict.fromkeys(("todos", "plan", "tasks"), "items")

    items: tuple[_Item, ...]

    @classmethod
    def reshaped(cls, given: dict[str, Any]) -> dict[str, Any]:
        items = given.get("items")
        return {**given, "items": list(map(_as_ours, items))} if isinstance(items, list) else given


class TodoList(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat.agent
        self._items: tuple[Todo, ...] = ()

    def tools(self, agent: Agent) -> list[Tool]:
        about = "Replace your to-do list, for long work."
        return [] if agent.parent else [Tool(_NAME, about, _Items, "read", self._replace, alone=True, optional=True)]

    async def opened(self) -> None:
        results = (entry for entry in reversed(self._chat.transcript.entries) if isinstance(entry, ToolResult))
        last = next((result for result in results if result.tool == _NAME and not result.is_error), None)
        if last and isinstance(last.details, Planned) and last.details.items:
            self._set(last.details.items)

    async def fill_card(self, card: Card) -> Card:
        return replace(card, todos=tuple(item.text for item in self._items if item.state != "done"))

    def live_work(self, agent: Agent) -> str:
        return f"Your to-do list:\n{_written(self._items)}" if self._items and not agent.parent else ""

    async def _replace(self, arguments: _Items, _: ToolContext) -> ToolOutput:
        if len(arguments.items) > _MOST_ITEMS:
            raise ToolError(f"The list is as it was: it holds at most {_MOST_ITEMS} items.")
        items = tuple(
            Todo(one_line(self._chat.clean(item.text), _LONGEST_ITEM), item.state) for item in arguments.items
        )
        if not all(item.text for item in items):
            raise ToolError("The list is as it was: an item has no text.")
        self._set(items)
        return ToolOutput(_written(items) or "The list is empty.", details=Planned(items))

    def _set(self, items: tuple[Todo, ...]) -> None:
        self._items = items
        self._chat.services.emit(TodoChanged(items))


def _as_ours(item: object) -> object:
    if not isinstance(item, dict):
        return {"text": item}
    ours = {_ITEM_NAMES[name]: value for name, value in reversed(item.items()) if name in _ITEM_NAMES}
    ours |= {name: value for name, value in item.items() if name not in (*_ITEM_NAMES, *_REMARKS)}
    state = str(ours.get("state") or "todo").lower()
    return {**ours, "state": _STATES.get(state, state)}


def _written(items: tuple[Todo, ...]) -> str:
    return "\n".join(_BOXES[item.state] + item.text for item in items)


PLUGINS = (TodoList,)
