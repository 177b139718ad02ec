"""Subagents, tasks and background commands: each a session of its own where the client has those, else one call."""

from acp import schema

from sythoria_tui.acp.editor import Editor
from sythoria_tui.acp.feed import Feed
from sythoria_tui.domain import events
from sythoria_tui.domain.records import AgentState
from sythoria_tui.domain.text import compact_number

_ACTIVE = ("queued", "running")
_STATUSES: dict[AgentState, schema.ToolCallStatus] = {
    "queued": "pending",
    "running": "in_progress",
    "done": "completed",
    "partial": "completed",
}
_STOP_REASONS: dict[AgentState, str] = {"done": "end_turn", "partial": "max_turn_requests", "failed": "error"}


class Children:
    def __init__(self, editor: Editor, chat: Feed) -> None:
        self._editor, self._chat = editor, chat
        self._feeds: dict[str, Feed] = {}
        self._states: dict[str, AgentState] = {}

    @property
    def feeds(self) -> list[Feed]:
        return list(self._feeds.values())

    def is_active(self, run: str) -> bool:
        return run in self._feeds and self._states[run] in _ACTIVE

    def show(self, run: events.ChildChanged) -> Feed | None:
        """Returns the feed of the child's own session, if it has one."""
        before, self._states[run.id] = self._states.get(run.id), run.state
        if run.kind == "command" or not self._editor.shows_subagents:
            if run.state != before or run.state in _ACTIVE:
                self._show_as_call(run)
            return None
        if run.id not in self._feeds:
            self._feeds[run.id] = Feed(self._editor, run.id, self._chat.folder)
        if run.state != before:
            idle = {"state": "idle", "stopReason": _STOP_REASONS.get(run.state, "cancelled")}
            update = {
                "sessionId": run.id,
                "title": run.title,
                "description": run.kind,
                "capabilities": {"cancel": {}},
                "state": {"state": "running"} if run.state in _ACTIVE else idle,
            }
            self._feeds.get(run.parent, self._chat).send(schema.SessionUpdateSubagentUpdate.model_validate(update))
        return self._feeds[run.id]

    def hear(self, event: events.Delta | events.Appended | events.CallChanged | events.Output | events.Retry) -> None:
        if feed := self._feeds.get(event.run):
            feed.hear(event)
        elif isinstance(event, events.Output):
            self._chat.hear(event)
        elif isinstance(event, events.CallChanged) and (event.consent or self._chat.calls.shows(event)):
            self._chat.hear(event)  # of a child's own calls, the chat shows those that the user is asked about

    def _show_as_call(self, run: events.ChildChanged) -> None:
        status = _STATUSES.get(run.state, "failed")
        if run.kind == "command":
            self._chat.calls.progress(run.id, f"In the background: {run.title}", "execute", status)
        else:
            doing = run.tool if run.state == "running" and run.tool else run.state
            detail = f"{doing} · {compact_number(run.tokens)} tokens"
            self._chat.calls.progress(run.id, f"{run.kind.capitalize()} {run.id}: {run.title}", "think", status, detail)
