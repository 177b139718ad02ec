"""What holds for every wire protocol."""

import asyncio
import json
import random

import pytest

from sythoria_tui.domain.errors import ContextOverflow, ProviderError
from sythoria_tui.domain.model import Message, Opaque, TextDelta, ToolCall
from tests.support.loopback import Answer
from tests.support.services import SERVICES, Turn, hear, request, retried

ASK = Message("user", "Read both.")


@pytest.fixture(params=SERVICES)
def service(request, server):
    return request.param(server)


@pytest.fixture
async def provider(service, open_provider):
    return await open_provider(service.provider)


async def test_text_reasoning_and_usage_arrive(service, provider):
    service.turns = [Turn("Grüße\u2028 🦆\n[/usr]", thought="Hm.")]
    heard = await hear(provider)
    assert (heard.text, heard.reasoning, heard.end.stop) == ("Grüße\u2028 🦆\n[/usr]", "Hm.", "done")
    usage = heard.end.usage
    assert (usage.input, usage.output, usage.cost) == (50, 7, None)
    assert usage.cached == (0 if service.provider == "ollama" else 30)


async def test_a_tool_loop_sends_calls_results_and_reasoning_back(service, provider, server, monkeypatch):
    monkeypatch.setattr("sythoria_tui.providers.reply._DRAIN_SECONDS", 30)
    service.turns = [Turn("Looking.", "Two files.", ["a.py", "é.py"])]
    first = await hear(provider, ASK)
    assert [json.loads(arguments) for _, arguments in first.calls] == [{"path": "a.py"}, {"path": "é.py"}]
    assert (await hear(provider, ASK, first.message, *first.results)).text == "Done."
    assert "Two files." in json.dumps(server.posts[1].body)
    assert [post.connection for post in server.posts] == [server.posts[0].connection] * 2


async def test_reasoning_of_another_model_or_provider_stays_home(service, provider, server):
    service.turns = [Turn(thought="Private.", paths=["a.py"])]
    first = await hear(provider, ASK)
    foreign = Message("assistant", "Hello.", reasoning="Private.", opaque=Opaque("elsewhere", {"x": "Private."}))
    await hear(provider, ASK, foreign, ASK, first.message, *first.results, model="another")
    assert "Private." not in json.dumps(server.posts[-1].body)


async def test_any_history_is_put_in_a_form_that_the_service_takes(provider, server):
    chance = random.Random(7)
    ids = ["", "call_0", "call_0", "functions.read:0", "x" * 90, "abcDEF123", "é"]
    for _ in range(25):
        messages = [ASK]
        for _ in range(8):
            calls = [ToolCall(chance.choice(ids), chance.choice(["read", "a.b", ""]), "{}") for _ in range(3)]
            results = [Message("tool", chance.choice(["", "ok"]), call_id=call.id) for call in calls]
            step = [Message("assistant", chance.choice(["", " \n", "So."]), tuple(calls)), *results]
            messages += chance.choice([[ASK], [Message("assistant", "Hm.")], [Message("assistant", "\n")], step])
        assert (await hear(provider, *messages, ASK)).text == "Done."
    assert len(server.posts) == 25


async def test_calls_can_be_forbidden(service, provider, server):
    service.turns = [Turn("Hi."), Turn("One more.", paths=["a.py"])]
    await hear(provider)
    assert (await hear(provider, allow_calls=False)).calls == []
    await hear(provider, tools=(), allow_calls=False)
    assert [service.may_call(post.body) for post in server.posts] == [True, False, False]


async def test_a_call_cut_off_by_the_output_limit_is_not_done(service, provider):
    service.turns = [Turn(paths=["a.py"], cut=True)]
    assert (await hear(provider)).end.stop == "length"


async def test_an_empty_reply_is_passed_on_so_that_the_loop_can_ask_again(service, provider):
    service.turns = [Turn(" \n")]
    heard = await hear(provider)
    assert (heard.text.strip(), heard.calls, heard.end.stop) == ("", [], "done")


@pytest.mark.parametrize("then", ["end", "drop"])
async def test_a_stream_without_a_finish_is_a_failure_and_never_doubles_text(service, provider, server, then):
    server.routes[service.path] = Answer(service.unfinished(Turn("Half")), then=then)
    chunks = []
    with pytest.raises(ProviderError, match=r"cut its reply off|broke"):
        async for chunk in retried(provider).stream(request()):
            chunks.append(chunk)
    assert "".join(chunk.text for chunk in chunks) == "Half"
    assert len(server.posts) == 1


async def test_a_failure_before_any_text_is_retried(service, provider, server):
    cut = Answer(service.unfinished(Turn(thought="Hm.", paths=["a.py"])), then="drop")
    server.routes[service.path] = [cut, Answer(service.error("Overloaded")), Answer(status=502), service.answer]
    heard = await hear(provider)
    assert (heard.text, heard.calls) == ("Done.", [])
    assert [wait.attempt for wait in heard.waits] == [1, 2, 3]


async def test_an_overflow_inside_a_success_is_recognized(service, provider, server):
    server.routes[service.path] = Answer(service.error("prompt is too long: 5000 tokens > 4096 maximum"))
    with pytest.raises(ContextOverflow) as caught:
        await hear(provider)
    assert (caught.value.limit, caught.value.prompt_tokens) == (4096, 5000)


async def test_a_stalled_stream_times_out(service, open_provider, server):
    server.routes[service.path] = Answer(service.unfinished(Turn("Half")), then="hold")
    with pytest.raises(ProviderError, match="stall_timeout"):
        await hear(await open_provider(service.provider, stall_timeout=0.1))


@pytest.mark.parametrize(
    "sign",
    [
        b": keep-alive\n\n",
        b"\n",
        b'event: ping\ndata: {"type": "ping"}\n\n',
        b'data: {"type": "keepalive"}\n\n',
        b'data: {"choices": [{"delta": {"role": "assistant", "content": ""}}], "message": {"content": ""}}\n\n',
    ],
)
async def test_keep_alives_do_not_hide_a_stalled_model(service, open_provider, server, sign):
    server.routes[service.path] = Answer(then="hold", keep_alive=sign)
    with pytest.raises(ProviderError, match="stall_timeout"):
        await hear(await open_provider(service.provider, stall_timeout=0.05))


async def test_closing_the_stream_hangs_up(service, provider, server):
    server.routes[service.path] = Answer(service.unfinished(Turn("H")), then="hold")
    stream = provider.stream(request())
    assert await anext(stream) == TextDelta("H")
    await stream.aclose()
    await asyncio.wait_for(server.posts[0].hung_up.wait(), 10)


async def test_cancelling_hangs_up(service, provider, server):
    server.routes[service.path] = Answer(service.unfinished(Turn("H")), then="hold")
    stream = provider.stream(request())
    await anext(stream)
    reading = asyncio.ensure_future(anext(stream))
    await asyncio.sleep(0)
    reading.cancel()
    await asyncio.wait_for(server.posts[0].hung_up.wait(), 10)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1 "])
async def test_a_base_url_works_as_people_write_it(service, open_provider, server, path):
    provider = await open_provider(service.provider, base_url=server.url + path)
    assert (await hear(provider)).text == "Done."


@pytest.mark.parametrize("status", [200, 403, 404])
async def test_a_web_page_is_named_as_one(service, provider, server, status):
    server.routes[service.path] = Answer(b"<!DOCTYPE html>\n<title>Sign in</title>\n<p>Try again</p>", status)
    with pytest.raises(ProviderError, match=r'a web page titled "Sign in".*base URL'):
        await hear(provider)


@pytest.mark.parametrize("frame", [b'{"choices": 7, "message": 7, "type": "response.completed", "index": {', b"[]"])
async def test_a_malformed_frame_is_one_clear_failure(service, provider, server, frame):
    server.routes[service.path] = Answer(b"data: " + frame + b"\n\n")
    with pytest.raises(ProviderError, match="malformed"):
        await hear(provider)


async def test_a_value_of_any_shape_in_any_place_is_read_or_refused_cleanly(service, provider, server):
    chance = random.Random(3)
    lines = service.frames(Turn("A", "Hm.", ["a"]), {})
    refused = 0
    for _ in range(60):
        place = chance.randrange(len(lines) - 1)
        head, brace, rest = lines[place].partition(b"{")
        frame = holder = json.loads(brace + rest)
        while True:
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (holder[key] and isinstance(holder[key], dict | list)) or chance.random() < 0.2:
                break
            holder = holder[key]
        holder[key] = chance.choice([None, 7, -1.5, "x", [], [7], {"a": 1}, True])
        spoiled = [*lines[:place], head + json.dumps(frame).encode() + b"\n\n", *lines[place + 1 :]]
        server.routes[service.path] = Answer(b"".join(spoiled))
        try:
            heard = await hear(provider, ASK)
            server.routes[service.path] = service.answer
            await hear(provider, ASK, heard.message, *heard.results, ASK)
        except ProviderError:
            refused += 1
    assert 0 < refused < 60
