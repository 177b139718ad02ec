"""The user's edits of what the model sees."""

import random
import threading
from contextlib import suppress

import pytest

from sythoria_tui.context.view import View
from sythoria_tui.domain.entries import AssistantMessage, Correction, ToolResult, UserMessage
from sythoria_tui.domain.errors import SythoriaError
from tests.support.bare_engine import Summarizer, bare_run
from tests.support.model_server import Answer, script
from tests.support.random_chat import check_request, step, text
from tests.support.sessions import READ, chatting, prose, shell, until


@pytest.mark.parametrize("seed", range(10))
async def test_every_request_after_random_edits(seed):
    pick = random.Random(seed)
    window, compaction = pick.choice([4096, 6000, 8192]), pick.choice(["agentic", "basic", "off"])
    async with bare_run(Summarizer(), window, compaction=compaction) as run:
        engine, view, entries = run.engine, run.transcript.view, run.transcript.entries
        await run.transcript.append(UserMessage(text="Begin."))
        for _ in range(20):
            for _ in range(pick.choice([0, 1, 4])):
                seq = pick.choice(view.between(0, view.end)).seq
                with suppress(SythoriaError):
                    await pick.choice([engine.drop, engine.keep])(run.model, seq)
            with suppress(SythoriaError):
                if pick.random() < 0.2:
                    await engine.replace_summary(run.model, text(pick, window))
                elif pick.random() < 0.1:
                    await engine.compact(run.model, "")
            await run.transcript.append(*step(pick, window, pin_chance=0))
            request = await run.request()
            check_request(view, entries, engine.budget(run.model, has_tools=False))
            assert all(view.fate(seq) == "verbatim" for group in view.kept for seq in group)
            assert all(view.fate(seq) == "omitted" for seq in view.dropped)
            marks = [said.text[:16] for seq in view.dropped if (said := entries[seq - 1]).text.startswith("<0.")]
            assert not any(mark in message.text for mark in marks for message in request.messages)
    replayed = View()
    for entry in entries:
        replayed.apply(entry)
    assert replayed.messages() == request.messages


async def test_a_dropped_result_takes_its_call_along_and_comes_back(project, server):
    server.respond = script(READ, "It subtracts.")
    async with chatting(project, server.settings()) as chat:
        await chat.send("Read it.")
        (result,) = await chat.entries(ToolResult)
        assert "with its results" in await chat.send(f":drop #{result.seq}")
        assert "Next request: 2 verbatim · 2 omitted" in await chat.send(":context")
    async with chatting(project, server.settings(), "latest") as chat:
        await chat.send("Go on.")
        assert "app.py" not in server.requests[-1].text
        await chat.send(f":keep {result.seq}")
        await chat.send("And on.")
    assert "a - b" in server.requests[-1].said("tool")[0]
    assert server.refusals == []


async def test_a_dropped_message_is_no_longer_quoted_in_the_summary_turn(project, server):
    server.respond = lambda seen: prose(1, 200)
    async with chatting(project, server.settings()) as chat:
        for typed in ("Use MySQL.", "Or not.", ":compact"):
            await chat.send(typed)
        assert "summary may still speak of it" in await chat.send(":drop 1")
        await chat.send("Go on.")
    assert "MySQL" not in server.requests[-1].text
    assert all(words in server.requests[-1].text for words in ("Or not.", "The gist of it."))


async def test_an_edit_acts_in_the_middle_of_a_turn_and_misleads_no_count(project, server):
    slow = Answer("Reading.", calls=READ.calls, gate=threading.Event())
    server.respond, server.window = script("DETOUR " + prose(1, 2500), slow), 8192
    async with chatting(project, server.settings()) as chat:
        await chat.send("Think.")
        (detour,) = await chat.entries(AssistantMessage)
        await chat.session.submit("Read it.")
        await until(lambda: len(server.requests) == 2)
        await chat.session.submit(f":drop {detour.seq}")
        await until(lambda: any("Dropped" in event.text for event in chat.of("notice")))
        slow.gate.set()
        await chat.session.wait()
        assert all(correction.ratio < 1.6 for correction in await chat.entries(Correction))
    assert "DETOUR" not in server.requests[2].text


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        (":drop 999", "no message 999"),
        (":keep 0", "no message 0"),
        (":drop two", "not the number"),
        (":drop -1", "not the number"),
        (f":keep {'9' * 5000}", "not the number"),
        (":drop 1", "your newest message"),
        (":drop {last}", "is the newest"),
        (":summary Mine.", "no summary to replace"),
        (f":pin {prose(1, 3000)}", "Not pinned"),
        (":skip", "Nothing is waiting"),
    ],
    ids=lambda value: value[:20],
)
async def test_a_bad_edit_is_refused_with_its_reason(project, server, typed, reason):
    server.window = 8192
    async with chatting(project, server.settings()) as chat:
        await chat.send("Hello.")
        (answer,) = await chat.entries(AssistantMessage)
        assert reason in await chat.refused(typed.format(last=answer.seq))
        await chat.send("Go on.")
    assert server.requests[1].messages[:-2] == server.requests[0].messages


async def test_keeps_that_fit_outlive_compaction_and_one_more_is_refused(project, server):
    server.respond, server.window = lambda seen: f"ANSWER-{len(server.requests)}. {prose(1, 500)}", 8192
    async with chatting(project, server.settings()) as chat:
        for _ in range(3):
            await chat.send("More.")
        first, second, third = await chat.entries(AssistantMessage)
        await chat.send(f":keep {first.seq}")
        await chat.send(f":keep {second.seq}")
        assert f"held now: {first.seq}, {second.seq}" in await chat.refused(f":keep {third.seq}")
        for _ in range(8):
            await chat.send("More.")
    assert server.requests[-1].said("assistant")[:2] == [first.text, second.text]
    assert "ANSWER-3." not in server.requests[-1].text
    server.window = 4096
    async with chatting(project, server.settings(), "latest") as chat:
        assert "too small for all that you pinned or kept" in await chat.send("More.")
    assert server.refusals == []


async def test_the_users_summary_replaces_the_models_unless_it_is_too_long(project, server):
    server.respond, server.window = lambda seen: prose(1, 200), 8192
    async with chatting(project, server.settings()) as chat:
        assert "no summary yet" in await chat.send(":summary")
        for typed in ("One.", ":compact"):
            await chat.send(typed)
        assert "too long for the budget" in await chat.refused(f":summary {prose(2, 3000)}")
        assert await chat.send(":summary") == "The gist of it.\n"
        for typed in (":summary We chose\nSQLite.", "Two.", ":compact"):
            await chat.send(typed)
    for seen in (server.requests[-1], server.summaries[-1]):
        assert "We chose\nSQLite." in seen.text
        assert "The gist" not in seen.text


async def test_a_dropped_pin_stays_out_of_a_new_task(project, server):
    async with chatting(project, server.settings()) as chat:
        for typed in (":pin Use MySQL.", ":pin Use tabs.", "Begin.", ":drop 1", ":new-task", "Go on."):
            await chat.send(typed)
    assert "MySQL" not in server.requests[-1].text
    assert "Use tabs." in server.requests[-1].text


@pytest.mark.parametrize("compacted", [False, True])
async def test_a_rewind_keeps_later_drops_and_the_news_of_an_undo(project, server, compacted):
    server.respond = script(shell("echo x > $(echo egret).txt"), prose(1, 200), prose(2, 200))
    async with chatting(project, server.settings(yes=True)) as chat:
        for typed in ("Make the file, my walrus.", "Explain it.", *[":compact"] * compacted, "Thanks."):
            await chat.send(typed)
        first = (await chat.entries(UserMessage))[0].seq
        for typed in (f":drop {first}", ":undo", ":rewind 1 chat", "Go on."):
            await chat.send(typed)
    sent = server.requests[-1].text
    assert "walrus" not in sent and "Thanks." not in sent and sent.count("egret.txt") == 1
