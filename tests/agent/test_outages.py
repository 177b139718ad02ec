import asyncio
import socket
import threading

import pytest

from sythoria_tui.agent import outages
from sythoria_tui.domain.entries import AssistantMessage, NoteToUser
from sythoria_tui.domain.settings import Settings
from tests.support.model_server import Answer, by_prompt, calls, script
from tests.support.sessions import chatting, prose, until

DOWN = Answer("Back soon.", status=503)
CUT = Answer("Half an answer", finish=None)
GOAL = {"until": "true", "yes": True}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(outages, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(outages, "_LONGEST_PAUSE", 0.02)


@pytest.mark.parametrize("status", [429, 500, 503, 529])
async def test_work_with_a_goal_outlasts_an_outage(project, server, status):
    server.respond = script(*[Answer("Back soon.", status=status)] * 14, "Here.")
    async with chatting(project, server.settings(**GOAL)) as chat:
        assert "Here." in await chat.send("Go.")
    pauses = [event.seconds for event in chat.of("retry")]
    assert pauses == sorted(pauses) and (len(pauses), pauses[0], pauses[-1]) == (14, 0, 0.02)


async def test_without_a_goal_a_host_keeps_its_few_tries(project, server):
    server.respond = lambda seen: DOWN
    async with chatting(project, server.settings()) as chat:
        assert "Back soon" in await chat.refused("Go.")
    assert len(server.requests) == 6


async def test_the_wait_ends_at_its_limit(project, server, monkeypatch):
    monkeypatch.setattr(outages, "_LONGEST_TRY", 0.02)  # so that slow quick tries do not use up the limit
    server.respond = lambda seen: DOWN
    async with chatting(project, server.settings(**GOAL, outage_minutes=0.005)) as chat:
        assert "outage_minutes" in await chat.refused("Go.")
    assert len(server.requests) > 6


async def test_a_cancel_ends_the_wait(project, server):
    server.respond = lambda seen: DOWN
    async with chatting(project, server.settings(**GOAL)) as chat:
        sending = asyncio.ensure_future(chat.session.send("Go."))
        await until(lambda: len(chat.of("retry")) > 8)
        chat.session.cancel()
        await sending
    assert chat.of("result")[-1].status == "cancelled"


async def test_a_cut_answer_is_asked_for_again_and_stored_once(project, server):
    server.respond = script(CUT, CUT, "Half an answer, and the rest.")
    async with chatting(project, server.settings(**GOAL)) as chat:
        await chat.send("Go.")
        assert [answer.text for answer in await chat.entries(AssistantMessage)] == ["Half an answer, and the rest."]
        assert not [note for note in await chat.entries(NoteToUser) if note.level == "fragment"]
    assert server.requests[0].messages == server.requests[2].messages


async def test_cut_answers_count_against_the_budget(project, server):
    server.respond = lambda seen: CUT
    async with chatting(project, server.settings(**GOAL, token_budget=3000)) as chat:
        await chat.send("Go.")
    assert chat.of("result")[-1].reason == "budget" and len(server.requests) < 5


@pytest.mark.parametrize(("settings", "failures"), [(GOAL, [DOWN] * 9), ({}, [CUT])])
async def test_a_child_tries_again_too(project, server, settings, failures):
    ask = calls("task", description="Look", prompt="Look around.")
    server.respond = by_prompt({"Look": script(*failures, "Found it."), "": script(ask)})
    async with chatting(project, server.settings(**settings)) as chat:
        await chat.send("Go.")
    report = server.requests[-1].last
    assert "Found it." in report and "Half" not in report


async def test_an_address_that_never_answered_fails_at_once(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        async with chatting(project, Settings(base_url=url, model="m", context_size=8192, **GOAL)) as chat:
            assert "Cannot connect" in await chat.refused("Go.")
    assert not chat.of("retry")


async def test_a_summary_that_fails_alone_holds_nothing_up(project, server):
    server.respond, server.summarize = lambda seen: prose(1, 300), lambda seen: DOWN
    async with chatting(project, server.settings()) as chat:
        await chat.send("Talk.")
        await chat.send(":until false")
        assert "Back soon" in await chat.refused(":compact")
    assert len(server.summaries) == 6


async def test_a_summary_by_the_chats_own_model_waits_and_starts_over(project, server):
    server.respond = script(prose(1, 300), *[DOWN] * 9, CUT, "The gist.")
    async with chatting(project, server.settings(summary_model=None)) as chat:
        await chat.send("Talk.")
        await chat.send(":until false")
        await chat.send(":compact")
        summary = await chat.send(":summary")
    assert "The gist." in summary and "Half" not in summary


async def test_a_summary_that_fell_into_the_chats_outage_is_written_after_it(project, server):
    down, up, failures = threading.Event(), threading.Event(), []

    def summarize(seen):
        if up.is_set():
            return "The gist."
        down.set()
        return DOWN

    def respond(seen):
        if down.is_set() and not up.is_set():
            failures.append(seen)
            if len(failures) >= 8 and (len(server.summaries) > 6 or not chat.of("status")[-1].summarizing):
                up.set()
            return DOWN
        return prose(len(server.requests), 700)

    server.window, server.respond, server.summarize = 8192, respond, summarize
    async with chatting(project, server.settings(**GOAL)) as chat:
        while not failures:
            await chat.send(":until true")
            await chat.send("Talk.")
            await asyncio.sleep(0.02)
        failed = len(server.summaries)
        await until(lambda: len(server.summaries) > 6)
        for _ in range(4):
            await chat.send("More.")
    assert failed >= 6 and "The gist." in server.requests[-1].text


@pytest.mark.parametrize(
    ("again", "shown"),
    [
        ("One.\nHalf an answer, and the rest.", "One.\nHalf an answer, and the rest."),
        ("One.\nHalf a loaf.", "One.\nHalf an answer\nHalf a loaf."),
        ("Anew.", "One.\nHalf an answer\nAnew."),
    ],
)
async def test_a_host_is_not_given_the_repeated_half_again(project, server, again, shown):
    cuts = Answer("One.\nHalf an answer", piece=3, finish=None), Answer("One.", finish=None)
    server.respond = script(*cuts, Answer(again, piece=5, delay=0.002))
    async with chatting(project, server.settings(**GOAL)) as chat:
        chat.session.subscribe((heard := []).append)
        await chat.send("Go.")
    assert (
        "".join(event.text for event in heard if event.type == "text") == shown and chat.of("result")[-1].text == again
    )
