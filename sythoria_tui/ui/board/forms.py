"""The forms that start a team and change an item."""

from collections.abc import Iterable

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import TeamChanged
from sythoria_tui.domain.records import Item
from sythoria_tui.domain.text import one_line
from sythoria_tui.protocol.board import AgentFiles, EditItem, StartTeam
from sythoria_tui.protocol.requests import Request
from sythoria_tui.ui.parts.editor import Editor
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.parts.text import MUTED, label
from sythoria_tui.ui.parts.work import start_work
from sythoria_tui.ui.screens.dialogs import Dialog

_SPECIALISTS = 4


def _field(title: str, text: str = "", placeholder: str = "") -> Editor:
    editor = Editor(text, placeholder=placeholder)
    editor.border_title = title
    return editor


class _Form(Dialog[None]):
    """If the engine refuses it, it stays open with all that was typed."""

    DEFAULT_CSS = """
    _Form > #box { overflow-y: auto; padding-top: 0; }
    _Form .line { height: auto; layout: horizontal; }
    _Form .line > Editor { width: 1fr; }
    _Form .line > Editor.short { width: 22; }
    _Form .hint { padding: 0 1; height: auto; }
    """
    BINDINGS = [
        key("ctrl+s", "submit", "confirm"),
        key("tab", "field(1)", "next field"),
        key("shift+tab", "field(-1)"),
        key("enter", "next_or_submit"),
        key("ctrl+j,shift+enter,alt+enter", "new_line"),
    ]

    def __init__(self, title: str, hint: str) -> None:
        super().__init__(title)
        self.fields: list[Editor] = []
        self.hint = Static(Content.styled(hint, MUTED), classes="hint")
        self._is_trying = False

    def request(self) -> Request[None]:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.set_focus(self.fields[0])

    def action_field(self, way: int) -> None:
        shown = self._shown()
        place = next((place for place, field in enumerate(shown) if field is self.focused), 0)
        self.set_focus(shown[(place + way) % len(shown)])

    def action_next_or_submit(self) -> None:
        if self.focused is self._shown()[-1]:
            self.action_submit()
        else:
            self.action_field(1)

    def action_new_line(self) -> None:
        if isinstance(self.focused, Editor):
            self.focused.write("\n")

    def action_submit(self) -> None:
        if not self._is_trying:
            self._is_trying = True
            start_work(self, self._try, self.request())

    def _shown(self) -> list[Editor]:
        return [field for field in self.fields if field.parent is None or field.parent.display]

    async def _try(self, request: Request[None]) -> None:
        try:
            await self.app.link.ask(request)
            self.close()
        except SythoriaError as error:
            self.hint.update(label(str(error), "$error"))
        finally:
            self._is_trying = False


class TeamForm(_Form):
    BINDINGS = [key("ctrl+n", "add", "add a specialist"), key("ctrl+o", "offer", "your agents")]

    def __init__(self) -> None:
        super().__init__("New team", "Specialists only read. They share a board.")
        self._name_field = _field("Name", placeholder="Parser review")
        self._plan = _field("Plan (optional)")
        self._pairs = [
            (_field(f"Specialist {number}", placeholder="Tests"), _field("What it looks into"))
            for number in range(1, _SPECIALISTS + 1)
        ]
        self._lines = [Widget(*pair, classes="line") for pair in self._pairs]
        self._agents: list[tuple[str, str]] = []
        self.fields = [self._name_field, self._plan, *(field for pair in self._pairs for field in pair)]
        for field in (self._name_field, *(name for name, _ in self._pairs)):
            field.add_class("short")
        for line in self._lines[1:]:
            line.display = False

    def body(self) -> Iterable[Widget]:
        return Widget(self._name_field, self._plan, classes="line"), *self._lines, self.hint

    def on_mount(self) -> None:
        self.app.attempt(self._load_agents())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self._agents) if action == "offer" else action != "add" or not self._lines[-1].display

    def request(self) -> StartTeam:
        given = tuple((name.text, prompt.text) for name, prompt in self._pairs if (name.text + prompt.text).strip())
        return StartTeam(self._name_field.text, self._plan.text, given)

    def action_add(self) -> None:
        place = next(place for place, line in enumerate(self._lines) if not line.display)
        self._lines[place].display = True
        self.set_focus(self._pairs[place][0])
        self.refresh_bindings()

    def action_offer(self) -> None:
        """Puts the user's next agent into the specialist's name."""
        name, prompt = next((pair for pair in self._pairs if self.focused in pair), self._pairs[0])
        names = [agent for agent, _ in self._agents]
        agent, about = self._agents[(names.index(name.text) + 1) % len(names) if name.text in names else 0]
        name.text = one_line(agent)
        self.hint.update(label(f"{agent}: {one_line(about, 130)}", MUTED))
        self.set_focus(prompt)

    async def _load_agents(self) -> None:
        try:
            agents = await self.app.link.ask(AgentFiles())
        except SythoriaError:  # confirming the form will name the cause
            return
        if agents:
            self._agents, names = agents, one_line(", ".join(name for name, _ in agents), 100)
            self.hint.update(label(f"Ctrl+O goes through your agents: {names}", MUTED))
            self.refresh_bindings()


class ItemForm(_Form):
    def __init__(self, team: TeamChanged, item: Item) -> None:
        super().__init__(f"Item {item.id}", "Its builder sees the prompt, and none of the conversation.")
        self._team, self._item, build = team, item, item.build
        self.fields = [
            _field("Title", one_line(item.text, 200)),
            _field("Prompt", build.prompt if build else item.text, "All that its builder needs to know"),
            _field("Check (optional)", build.check if build else "", "A command that must pass before it lands"),
            _field("After (optional)", " ".join(build.after) if build else "", "The ids of other items, such as i1 i2"),
        ]

    def body(self) -> Iterable[Widget]:
        return *self.fields, self.hint

    def request(self) -> EditItem:
        title, prompt, check, after = (field.text for field in self.fields)
        ids = tuple(after.lower().replace(",", " ").split())
        return EditItem(team=self._team.id, item=self._item.id, title=title, prompt=prompt, check=check, after=ids)
