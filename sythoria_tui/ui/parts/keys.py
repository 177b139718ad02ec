"""Key bindings, and the footer that lists them."""

from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from sythoria_tui.ui.parts.text import MUTED

_NAMES = {
    "escape": "Esc",
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "slash": "/",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
}
_GAP = 2
DIFF_KEY, ALLOW_KEY = "f3", "f4"
CONSENT_CHORDS = {
    "once": "alt+y",
    "session": "alt+s",
    "always": "alt+a",
    "auto": "alt+u",
    "registries": "alt+r",
    "deny": "alt+n",
}


def key(keys: str, action: str, description: str = "", shown_as: str | None = None) -> Binding:
    """A binding that the footer lists if it has a description.

    Textual runs a priority binding as its key arrives, and any other after a trip through several queues, by when
    later keys have overtaken it. So all of ours have priority.
    """
    return Binding(keys, action, description, show=bool(description), key_display=shown_as, priority=True)


def key_name(binding: Binding) -> str:
    name = binding.key_display or binding.key
    return name if len(name) == 1 else "+".join(_NAMES.get(part, part.title()) for part in name.split("+"))


class KeyBar(Widget):
    """The keys of the focused pane, as many as fit. Textual's Footer mounts a widget for each key."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "KeyBar { height: 1; padding: 0 1; }"

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())
        self.app.screen_change_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        if not self.screen.is_active:  # a dialog has the keys
            return Content()
        hints: dict[str, Content] = {}
        for active in self.screen.active_bindings.values():
            binding = active.binding
            if binding.show and active.enabled and binding.action not in hints:
                hints[binding.action] = Content.assemble(
                    (key_name(binding), "bold"), (f" {binding.description[0].lower()}{binding.description[1:]}", MUTED)
                )
        last = [hints.pop("help")] if "help" in hints else []
        room = self.size.width + _GAP - sum(hint.cell_length + _GAP for hint in last)
        shown = []
        for hint in hints.values():
            room -= hint.cell_length + _GAP
            if room >= 0:
                shown.append(hint)
        return Content(" " * _GAP).join(shown + last)
