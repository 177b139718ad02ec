"""The worktree's pending changes, to apply or discard."""

from sythoria_tui.protocol.requests import WorktreeChanges
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.screens.changes import Changes


class Review(Changes):
    BINDINGS = [key("a", "finish('apply')", "apply all"), key("d", "finish('discard')", "discard all")]

    def __init__(self) -> None:
        if_none = "Nothing is pending. With :worktree on, edits wait here."
        super().__init__("Worktree", lambda: self.app.link.ask(WorktreeChanges()), if_none, "pending")

    def action_finish(self, how: str) -> None:
        self.action_close()  # the chat shows the progress and the outcome
        self.app.link.act(f":worktree {how}")
