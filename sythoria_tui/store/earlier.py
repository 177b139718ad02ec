"""Gives typed details to the entries of releases that stored only words. Those words can no longer change."""

import re
from typing import Literal, cast

from msgspec.structs import replace

from sythoria_tui.domain.details import Answered, Exit, Found, Planned, Reported
from sythoria_tui.domain.entries import Entry, InboxItem, NoteToModel, ToolResult
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.records import AgentState, Todo

_ENDING = lazy_re(
    r"^\[(?:exit code (\d+)|(Still running|Stopped|Cancelled)\b.*|Timed out after ([\d.]+) s.*)\]\Z", re.M
)
_ENDINGS = {"Still running": Exit("running"), "Stopped": Exit("stopped"), "Cancelled": Exit("cancelled")}
_REPORT = lazy_re(r"Report of (\w+) \w+, (.*): (done|partial|failed|cancelled)", re.S)
_BOXES: dict[str, Literal["todo", "doing", "done"]] = {"[ ] ": "todo", "[>] ": "doing", "[x] ": "done"}


def with_details(entry: Entry) -> Entry:
    if isinstance(entry, NoteToModel) and entry.text.startswith("[The user's message calls up this. "):
        return replace(entry, calls_up=True)
    if not isinstance(entry, ToolResult | InboxItem) or entry.details:
        return entry
    if isinstance(entry, ToolResult):
        entry = _result(entry)
    elif entry.kind == "report" and (report := _REPORT.fullmatch(entry.title)):
        return replace(entry, details=Reported(report[1], report[2], cast(AgentState, report[3])))
    is_output = entry.shape == "output" if isinstance(entry, ToolResult) else entry.kind == "command"
    if is_output and (ending := _ENDING.search(entry.text, max(0, len(entry.text) - 400))):
        code, word, seconds = ending.groups()
        how = _ENDINGS[word] if word else Exit("exited", int(code)) if code else Exit("timed_out", None, float(seconds))
        entry = replace(entry, details=how, advice=ending[0])
        return replace(entry, cancelled=word == "Cancelled") if isinstance(entry, ToolResult) else entry
    return entry


def _result(result: ToolResult) -> ToolResult:
    text = result.text
    if result.is_error:
        return replace(result, cancelled=True) if text.startswith("No result: the run was") else result
    if result.tool == "todo":
        items = (Todo(line[4:], _BOXES[line[:4]]) for line in text.split("\n") if line[:4] in _BOXES)
        return replace(result, details=Planned(tuple(items)))
    if result.tool == "ask_user":
        return replace(result, details=Answered(text.partition("The user answered: ")[2]))
    if result.tool in ("grep", "glob") and text.startswith(("No matches. ", "No files match. ")):
        return replace(result, details=Found(0, 0), advice=text)
    return result
