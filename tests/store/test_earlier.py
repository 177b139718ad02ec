import pytest
from msgspec.structs import replace

from sythoria_tui.domain.details import Answered, Exit, Found, Planned, Reported
from sythoria_tui.domain.entries import InboxItem, NoteToModel, ToolResult
from sythoria_tui.domain.records import Conversation, Todo
from sythoria_tui.store.earlier import with_details
from sythoria_tui.store.sqlite import SqliteStore


def test_a_skill_that_the_user_called_up_is_still_known():
    assert with_details(NoteToModel("[The user's message calls up this. Do as it says.]\n<skill>")).calls_up
    assert not with_details(NoteToModel("A hook's words")).calls_up


def output(text):
    return ToolResult("1", "shell", text, shape="output")


@pytest.mark.parametrize(
    ("entry", "details", "shown"),
    [
        (output("[ERROR: disk full.]\n[exit code 1]"), Exit("exited", 1), "[ERROR: disk full.]"),
        (output("[exit code 0]"), Exit("exited", 0), ""),
        (output("a\n[Cancelled by the user before it ended.]"), Exit("cancelled"), "a"),
        (output("a\n[Timed out after 1.5 s, and was stopped.]"), Exit("timed_out", seconds=1.5), "a"),
        (InboxItem("command", "The user ran: false", "[exit code 1]"), Exit("exited", 1), ""),
        (InboxItem("report", "Report of task b2, A: b: partial", "x"), Reported("task", "A: b", "partial"), "x"),
        (ToolResult("1", "todo", "[x] One"), Planned((Todo("One", "done"),)), "[x] One"),
        (ToolResult("1", "ask_user", "The user answered: Red"), Answered("Red"), "The user answered: Red"),
        (ToolResult("1", "grep", "No matches. Ignored folders are skipped."), Found(0, 0), ""),
        (ToolResult("1", "read_file", "[exit code 1]"), None, "[exit code 1]"),
    ],
)
async def test_an_entry_that_was_stored_as_words_gets_its_details(entry, details, shown):
    store = SqliteStore()
    await store.save(Conversation(id="a", root="a", project="p"), [replace(entry, seq=1)])
    (read,) = await store.entries("a")
    await store.close()
    assert (read.details, read.shown, read.text) == (details, shown, entry.text)
