"""Clients of one engine, over sockets."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
from msgspec import json

from sythoria_tui.domain.consent import Consent
from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.events import (
    Asked,
    CallChanged,
    ChildChanged,
    Delta,
    Event,
    Notice,
    Opened,
    Output,
    TodoChanged,
)
from sythoria_tui.protocol import wire
from sythoria_tui.protocol.client import Client, Disconnected
from sythoria_tui.protocol.jobs import Start
from sythoria_tui.protocol.requests import HANDLERS, Answer, Attach, Choose, Draft, Request, SaveDraft, Submit, Wait
from sythoria_tui.session.engine import Engine
from tests.support.model_server import Answer as Reply
from tests.support.model_server import by_prompt, calls, script, stalls
from tests.support.sessions import FIX, READ, shell, until


@asynccontextmanager
async def engine_for(project, settings, resume=""):
    engine, serving = Engine(project, settings), []

    async def line(most_behind=None):
        ends = [await asyncio.open_connection(sock=end, limit=wire.LONGEST_LINE) for end in socket.socketpair()]
        serving.append(asyncio.create_task(engine.serve(*ends[0], most_behind)))
        return ends[1]

    async def attach(streams=None):
        client = Client(*(streams or await line()))
        client.heard = []
        client.listeners.append(client.heard.append)
        await client.ask(Attach())
        return client

    engine.line, engine.attach = line, attach
    try:
        await engine.open_for_app(Start(project=str(project), settings=settings, resume=resume))
        yield engine
    finally:
        await engine.close()
        for task in serving:
            task.cancel()


def heard(client, kind):
    return [event for event in client.heard if isinstance(event, kind)]


async def test_a_late_client_gets_the_open_question_and_the_first_answer_counts(project, server):
    server.respond = script(READ, FIX)
    async with engine_for(project, server.settings()) as engine:
        first = await engine.attach()
        await first.ask(Submit("Fix it."))
        (asked,) = await until(lambda: first.state.all(Asked))
        late = await engine.attach()
        assert late.state.all(Asked) == [asked] and "+    return a + b" in asked.consent.preview.diff
        replies = late.ask(Answer(asked.id, Consent("once"))), first.ask(Answer(asked.id, Consent("deny")))
        assert sorted(await asyncio.gather(*replies)) == [False, True]
        await first.ask(Wait())
        assert not first.state.all(Asked)


async def test_attaching_gives_all_that_an_earlier_client_knows(project, server):
    chat = script(calls("todo", items=[{"text": "Build", "state": "doing"}]), shell("echo begun; sleep 60"))
    server.respond = by_prompt({"Build": chat, "Look": script(stalls())})
    async with engine_for(project, server.settings(yes=True)) as engine:
        first = await engine.attach()
        for text in (":task start Scout | Look", "Build"):
            await first.ask(Submit(text))
        await until(lambda: heard(first, Output))
        late = await engine.attach()
        assert isinstance(late.heard[0], Opened) and late.heard[0].ending.entries[0].text == "Build"
        assert [call.tool for call in heard(late, CallChanged)] == ["shell"]
        assert [piece.text for piece in heard(late, Output)] == ["begun\n"]
        assert [run.title for run in heard(late, ChildChanged)] == ["Scout"]
        assert heard(late, TodoChanged) == heard(first, TodoChanged) and late.state.working


async def test_a_stream_goes_on_from_where_attach_left_it(project, server):
    server.respond = script(answer := stalls(words := " ".join(map(str, range(300)))))
    answer.piece, answer.delay = 5, 0.001
    async with engine_for(project, server.settings()) as engine:
        first = await engine.attach()
        await first.ask(Submit("Count."))
        await until(lambda: heard(first, Delta))
        late = await engine.attach()
        answer.gate.set()
        await late.ask(Wait())
        assert late.heard[0].ending.text + "".join(piece.text for piece in heard(late, Delta)) == words


async def test_a_client_that_does_not_read_costs_little_and_then_starts_afresh(project, server):
    async with engine_for(project, server.settings()) as engine:
        reader, writer = await engine.line(most_behind=100_000)
        frozen = await engine.attach((reader, writer))
        writer.transport.pause_reading()
        for _ in range(200):
            engine.session.emit(Delta("", "text", "x" * 50_000))
            engine.session.emit(TodoChanged(()))
            await asyncio.sleep(0)
        writer.transport.resume_reading()
        await until(lambda: len(heard(frozen, Opened)) == 2)
        assert sum(len(piece.text) for piece in heard(frozen, Delta)) < 1_000_000
        assert await frozen.send(Submit("Hello"))


async def test_what_was_said_to_nobody_reaches_the_next_client_once(project, server):
    async with engine_for(project, server.settings(), resume="latest") as engine:
        assert "no earlier conversation" in heard(await engine.attach(), Notice)[0].text
        assert not heard(await engine.attach(), Notice)


async def test_a_command_whose_author_has_left_is_not_carried_out(project, server):
    async with engine_for(project, server.settings()) as engine:
        client = await engine.attach()
        await client.send(Submit("Hello"))
        client.post(Submit(":delete"))
        await until(lambda: client.state.all(Asked))
        await client.close()
        await until(lambda: not engine.state.all(Asked))
        assert (await engine.attach()).state.conversation == client.state.conversation


async def test_a_client_with_no_draft_leaves_anothers_and_clears_its_own(project, server):
    async with engine_for(project, server.settings()) as engine:
        writer, watcher = await engine.attach(), await engine.attach()
        await writer.ask(SaveDraft("Half typed"))
        await watcher.ask(SaveDraft(""))
        assert await watcher.ask(Draft()) == "Half typed"
        await writer.ask(SaveDraft("", over="Half typed"))
        assert await watcher.ask(Draft()) == ""


async def test_queued_input_comes_back_as_the_draft_only_if_it_was_never_sent(project, server):
    server.respond = script(stalls())
    async with engine_for(project, server.settings()) as engine:
        client = await engine.attach()
        await client.ask(Submit("First"))
        await until(lambda: server.requests)
        await client.ask(Submit("Second"))
        assert await client.ask(Draft()) == ""
    async with engine_for(project, server.settings(), resume="latest") as engine:
        assert await engine.ask(Draft()) == "Second"


@pytest.mark.parametrize("garbage", [b"\xff\x00\n", b"{}\n", b"[" * 100_000 + b"\n", b'["request", "one", "", 1]\n'])
async def test_garbage_drops_that_client_alone(project, server, garbage):
    async with engine_for(project, server.settings()) as engine:
        client = await engine.attach()
        reader, writer = await engine.line()
        writer.write(garbage)
        assert await reader.read() == b""
        writer.close()
        assert await client.send(Submit("Hello"))


async def test_failures_keep_their_kind_and_an_unknown_request_is_named(project, server):
    class Newer(Request[None], frozen=True):
        pass

    async with engine_for(project, server.settings()) as engine:
        client = await engine.attach()
        with pytest.raises(UsageError, match="plan and agent"):
            await client.ask(Choose(mode="ask"))
        with pytest.raises(SythoriaError, match=r"another version.*Newer"):
            await client.ask(Newer())
        assert await client.send(Submit("A lone \ud800"))
        await client.close()
        with pytest.raises(Disconnected):
            await client.ask(Wait())


def test_every_request_reply_and_event_can_be_decoded():
    def below(kind):
        ours = [each for each in kind.__subclasses__() if each.__module__.startswith("sythoria_tui.")]
        return ours + [deeper for each in ours for deeper in below(each)]

    assert set(HANDLERS) < set(below(Request))
    for kind in below(Request):
        assert json.Decoder(kind) and wire.reply_decoder(kind)
    for kind in below(Event) + below(Request):
        assert json.Decoder(kind) and kind.__module__.split(".")[1] in ("domain", "protocol")


@pytest.mark.parametrize("depth", [500, 950, 985])
async def test_deeply_nested_arguments_cut_no_client_off(project, server, depth):
    server.respond = script(Reply(calls=[("read_file", f'{{"path": {"[" * depth}{"]" * depth}}}')]))
    async with engine_for(project, server.settings()) as engine:
        client = await engine.attach()
        assert await client.send(Submit("Read."))
        assert client.heard[-1].type == "status" and not client.state.all(CallChanged)


async def test_a_later_client_is_told_how_long_a_child_has_run_by_now(project, server):
    async with engine_for(project, server.settings()) as engine:
        for state in ("running", "done"):
            engine.session.emit(ChildChanged(state, "Look", state, "task", "", seconds=7))
        await asyncio.sleep(0.05)
        running, done = heard(await engine.attach(), ChildChanged)
    assert running.seconds >= 7.04 and done.seconds == 7
