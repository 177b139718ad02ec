"""Asking for a summary, and waiting for it."""

import threading

import pytest

from sythoria_tui.context import pending
from sythoria_tui.domain.entries import AssistantMessage, Cut, NoteToModel, ToolResult, UserMessage
from sythoria_tui.domain.model import ToolCall
from tests.support.bare_engine import Summarizer, bare_run
from tests.support.model_server import Answer, calls, script
from tests.support.sessions import chatting, prose, until


@pytest.fixture
def slow(server):
    answer = Answer("Late gist.", gate=threading.Event())
    server.respond, server.summarize, server.window = lambda seen: prose(1, 700), lambda seen: answer, 8192
    return answer


async def talk_until_it_waits(chat):
    while chat.status.phase != "summary":
        await chat.session.submit("More.")
        await until(lambda: not chat.status.busy or chat.status.phase == "summary")


async def test_a_run_waits_for_its_summary_and_says_so(project, server, slow, monkeypatch):
    monkeypatch.setattr(pending, "_NOTICED_SECONDS", 0)
    async with chatting(project, server.settings()) as chat:
        await talk_until_it_waits(chat)
        await until(lambda: any(":skip" in event.text for event in chat.of("notice")))
        slow.gate.set()
        await chat.session.wait()
        assert chat.of("context")[-1].omitted == 0 < chat.of("context")[-1].summarized
    assert "Late gist." in server.requests[-1].text


async def test_a_skipped_summary_is_used_and_paid_for_when_it_comes(project, server, slow):
    async with chatting(project, server.settings()) as chat:
        await talk_until_it_waits(chat)
        await chat.session.submit(":skip")
        await chat.session.wait()
        omitted = chat.of("context")[-1].omitted
        assert omitted > 0
        slow.gate.set()
        await until(lambda: not chat.status.summarizing)
        await chat.send("More.")
        assert chat.of("context")[-1].omitted < omitted
        assert chat.of("usage")[-1].input == sum(seen.tokens for seen in server.requests + server.summaries)
    assert "Late gist." in server.requests[-1].text


async def test_the_wait_ends_by_itself_and_an_abandoned_summary_is_counted(project, server, slow, monkeypatch):
    monkeypatch.setattr(pending, "WAIT_SECONDS", 0.05)
    async with chatting(project, server.settings()) as chat:
        while not await chat.entries(Cut):
            await chat.send("More.")
        await until(lambda: server.summaries)
    async with chatting(project, server.settings(), "latest") as chat:
        chats = sum(seen.tokens for seen in server.requests)
        assert chat.status.totals.input - chats > server.summaries[0].tokens * 0.7


async def test_the_chats_own_model_is_asked_after_the_chats_own_prefix(project, server):
    server.respond = script(prose(1, 300), prose(2, 300), "The gist.")
    async with chatting(project, server.settings(summary_model=None)) as chat:
        for typed in ("One.", "Two.", ":compact"):
            await chat.send(typed)
    _, last, summary = server.requests
    assert summary.messages[: len(last.messages)] == last.messages
    assert all(summary.body.get(name) == last.body.get(name) for name in ("tools", "tool_choice"))


async def test_compact_does_not_call_unfinished_work_handled(project, server):
    server.respond = script(calls("glob", pattern="*"), prose(1, 300))
    async with chatting(project, server.settings(max_steps=1)) as chat:
        for typed in ("Fix all of it.", ":compact", ""):
            await chat.send(typed)
    assert server.requests[-1].last == "Fix all of it."
    assert "already handled" not in server.requests[-1].text


@pytest.mark.parametrize(
    ("answers", "summary"),
    [
        ([calls("read_file", path="app.py"), "Notes."], "Notes."),
        (['{"name": "read_file", "arguments": {"path": "app.py"}}', "Notes."], "Notes."),
        (["<think>Hm.</think>Notes."], "Notes."),
        (["", "Notes."], "Notes."),
        ([Answer("One. Two. Thr", finish="length"), "Notes."], "Notes."),
        ([Answer("One. Two. Thr", finish="length"), Answer("One. Tw", finish="length")], "One. Two."),
    ],
    ids=["a call", "a call as text", "thinking", "empty", "cut off once", "cut off twice"],
)
async def test_compact_gets_a_summary_out_of_a_sloppy_model(project, server, answers, summary):
    server.respond = script(prose(1, 300), *answers)
    async with chatting(project, server.settings(summary_model=None)) as chat:
        await chat.send("One.")
        await chat.send(":compact")
        assert await chat.send(":summary") == f"{summary}\n"


@pytest.mark.parametrize("sent_on", [False, True])
async def test_all_that_was_typed_in_a_stopped_turn_is_quoted_as_stopped_unless_it_went_on(sent_on):
    call = ToolCall("c", "glob", "{}")
    async with bare_run(Summarizer(), 8192) as run:
        await run.transcript.append(
            UserMessage(text="Look."),
            AssistantMessage(text=prose(1, 300)),
            UserMessage(text="Delete it."),
            AssistantMessage(calls=(call,)),
            ToolResult(call_id="c", tool="glob", text="a.py"),
            UserMessage(text="And its tests."),
            NoteToModel(text="Stopped.", stops=True),
            *[AssistantMessage(text="Deleted.")] * sent_on,
        )
        await run.engine.compact(run.model, "")
        head = run.transcript.view.cut.head
    assert "<user>Look.</user>" in head
    assert [f"<user>{text}</user>" in head for text in ("Delete it.", "And its tests.")] == [sent_on] * 2
    assert head.count("stopped by the user") == (0 if sent_on else 2)
