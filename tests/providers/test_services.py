"""What one service or model does in a way of its own, as its documentation or SDK describes it."""

import asyncio
import socket

import pytest

from sythoria_tui.domain.errors import ProviderError, Transient
from sythoria_tui.domain.model import Message
from sythoria_tui.domain.settings import Settings
from sythoria_tui.providers import transport
from sythoria_tui.providers.connect import connect
from sythoria_tui.providers.endpoint import resolve
from tests.support.loopback import Answer
from tests.support.services import (
    ChatService,
    MessagesService,
    ResponsesService,
    Turn,
    as_for_a_run,
    events,
    hear,
    request,
    retried,
)
from tests.support.sessions import chatting

ASK = Message("user", "Read it.")
NOTES_BETA = "thinking-display-updates-2026-08-18"


def said(text, phase):
    item = {"type": "message", "id": f"msg_{len(text)}", "phase": phase, "content": [{"text": text}]}
    return [{"type": "response.output_text.delta", "delta": text}, {"type": "response.output_item.done", "item": item}]


def response(*frames):
    return Answer(events(*frames, {"type": "response.completed", "response": {}}))


async def test_claude_streams_arguments_eagerly_where_the_server_knows_how(server, open_provider):
    claude, provider = MessagesService(server), await open_provider("anthropic")
    await hear(provider)
    assert server.posts[0].body["tools"][0]["eager_input_streaming"] is True
    refusal = "tools.0.custom.eager_input_streaming: Extra inputs are not permitted"
    claude.rules = [lambda body: "eager_input_streaming" in body["tools"][0] and refusal]
    assert [(await hear(provider)).text for _ in range(2)] == ["Done."] * 2 and len(server.posts) == 4


@pytest.mark.parametrize("text", ["", "Here it comes."])
async def test_claudes_notes_are_text_and_go_back_as_the_thinking_they_were(server, open_provider, monkeypatch, text):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "anthropic-beta: own-beta")
    MessagesService(server).turns = [Turn(text, "I will read a.py first.", ["a.py"])]
    provider = await open_provider("anthropic")
    heard = await hear(provider, ASK, model="claude-opus-5-5")
    assert (heard.text, heard.reasoning) == (f"I will read a.py first.\n\n{text}".strip(), "")
    await hear(provider, ASK, heard.message, *heard.results, model="claude-opus-5-5")
    last = server.posts[-1]
    assert (last.body["thinking"]["display"], last.headers["anthropic-beta"]) == ("updates", f"own-beta,{NOTES_BETA}")
    blocks = [block.get("thinking") or block.get("text") for block in last.body["messages"][1]["content"]]
    assert blocks == ["I will read a.py first.", *filter(None, [text]), None]


async def test_a_server_without_the_beta_for_notes_gives_summaries(server, open_provider):
    claude = MessagesService(server)
    claude.rules = [lambda body: body["thinking"]["display"] == "updates" and "thinking.adaptive.display: invalid"]
    claude.turns = [Turn("Yes.", "Hm.")]
    heard = await hear(await open_provider("anthropic"), model="claude-fable-5")
    assert (heard.text, heard.reasoning) == ("Yes.", "Hm.") and "anthropic-beta" not in server.posts[-1].headers


@pytest.mark.parametrize(
    ("types", "effort", "sent"),
    [
        ("adaptive between_tools", "none", {"thinking": {"type": "between_tools"}}),
        ("adaptive disabled", "none", {"thinking": {"type": "disabled"}}),
        ("adaptive", "none", {"output_config": {"effort": "low"}}),
        ("adaptive", "max", {"output_config": {"effort": "high"}}),
        ("enabled disabled", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
    ],
)
async def test_claudes_entry_says_how_it_thinks(server, open_provider, types, effort, sent):
    def supported(names, known):
        return {name: {"supported": name in names.split()} for name in known.split()}

    thinking = {"types": supported(types, "adaptive between_tools disabled enabled")}
    capabilities = {"thinking": thinking, "effort": supported("low medium high", "low medium high max")}
    server.routes["/v1/models/claude-new"] = Answer({"max_input_tokens": 200_000, "capabilities": capabilities})
    MessagesService(server)
    provider = await open_provider("anthropic")
    await provider.window("claude-new")
    await hear(as_for_a_run(provider, effort=effort)[0], model="claude-new", max_output=8000)
    (post,) = server.posts
    assert sent.items() <= post.body.items()


@pytest.mark.parametrize(("other", "is_sent"), [("claude-sonnet-5", True), ("glm-5", False)])
async def test_one_claude_gets_anothers_thinking(server, open_provider, other, is_sent):
    MessagesService(server).turns = [Turn(thought="Hm.", paths=["a.py"])]
    provider = await open_provider("anthropic")
    heard = await hear(provider, ASK, model="claude-opus-5")
    await hear(provider, ASK, heard.message, *heard.results, model=other)
    assert (server.posts[-1].body["messages"][1]["content"][0]["type"] == "thinking") == is_sent


async def test_two_messages_of_one_response_stand_apart_and_go_back_as_they_came(server, open_provider):
    openai = ResponsesService(server)
    both = response(*said("Looking is done.", "commentary"), *said("It is 4.", "final_answer"))
    server.routes[openai.path] = [both, openai.answer]
    provider = await open_provider("openai")
    heard = await hear(provider, ASK)
    assert heard.text == "Looking is done.\n\nIt is 4." and not heard.end.interim
    await hear(provider, ASK, heard.message, ASK)
    sent = [(item["phase"], item["content"][0]["text"]) for item in server.posts[-1].body["input"][1:3]]
    assert sent == [("commentary", "Looking is done."), ("final_answer", "It is 4.")]


@pytest.mark.parametrize(("last", "requests"), [("final_answer", 2), ("commentary", 3)])
async def test_commentary_alone_is_not_the_answer(project, server, last, requests):
    server.routes[ResponsesService.path] = [response(*said("Let me see.", "commentary")), response(*said("4.", last))]
    async with chatting(project, Settings(provider="openai", base_url=server.url, model="m")) as chat:
        await chat.send("What is 2+2?")
    assert (chat.of("result")[-1].text, len(server.posts)) == ("4.", requests)


@pytest.mark.parametrize("in_stream", [True, False])
@pytest.mark.parametrize("code", ["cyber_policy", "bio_policy", "misalignment_policy_violation", "invalid_prompt"])
async def test_a_policy_block_is_a_refusal_with_its_explanation(server, open_provider, code, in_stream):
    error = {"code": code, "message": "Flagged. Try again.", "misalignment": {"detailed_explanation": "It sent a key."}}
    failed = Answer(events({"type": "response.failed", "response": {"error": error}}))
    server.routes[ResponsesService.path] = failed if in_stream else Answer({"error": error}, 400)
    end = (await hear(await open_provider("openai"))).end
    assert (end.stop, end.detail, len(server.posts)) == ("refused", "Flagged. Try again. It sent a key.", 1)


@pytest.mark.parametrize(
    ("settings", "limits"),
    [
        ({}, [50_000, 128_000, 50_000]),
        ({"effort": "max"}, [128_000] * 3),
        ({"effort": "max", "max_output": 9000}, [9000] * 3),
    ],
)
async def test_the_output_limit_rises_with_the_effort_and_after_a_cut(project, server, settings, limits):
    MessagesService(server).turns = [Turn(thought="Hm.", cut=True), Turn(paths=["app.py"])]
    usual = {"provider": "anthropic", "base_url": server.url, "model": "claude-opus-5", "context_size": 200_000}
    async with chatting(project, Settings(**usual, **settings)) as chat:
        await chat.send("Think.")
    assert [post.body["max_tokens"] for post in server.posts] == limits


async def test_a_raised_output_limit_still_fits_the_window(project, server):
    MessagesService(server)
    usual = {"provider": "anthropic", "base_url": server.url, "model": "claude-opus-5", "context_size": 40_000}
    async with chatting(project, Settings(**usual, effort="max")) as chat:
        await chat.send("word " * 15_000)
    assert 10_000 < server.posts[0].body["max_tokens"] < 24_000


@pytest.mark.parametrize(
    ("provider", "variable", "model", "url"),
    [
        ("azure", "AZURE_OPENAI_ENDPOINT=a.openai.azure.com", "claude-opus-5", "a.services.ai.azure.com"),
        ("azure", "ANTHROPIC_FOUNDRY_RESOURCE=a", "claude-opus-5", "a.services.ai.azure.com"),
        ("bedrock", "AWS_REGION=eu-west-1", "eu.anthropic.claude-opus-5", "bedrock-runtime.eu-west-1.amazonaws.com"),
        ("bedrock", "AWS_REGION=eu-west-1", "anthropic.claude-opus-5", "bedrock-mantle.eu-west-1.api.aws"),
    ],
)
def test_a_cloud_has_claude_at_an_address_of_its_own(monkeypatch, provider, variable, model, url):
    monkeypatch.setenv(*variable.split("="))
    endpoint = resolve(Settings(), provider)
    lane = endpoint.preset.lane(model)
    assert (endpoint.lane_urls.get(lane, endpoint.url).netloc, lane.wire) == (url, "messages")


@pytest.mark.parametrize(
    ("provider", "model", "key", "header"),
    [
        ("azure", "claude-opus-5", "made-up-0123", "x-api-key"),
        ("azure", "claude-opus-5", "eyJ-made-up-0123", "authorization"),
        ("bedrock", "global.anthropic.claude-opus-5", "made-up-0123", "x-api-key"),
    ],
)
async def test_a_cloud_gets_the_key_for_claude_in_one_header(
    server, open_provider, monkeypatch, provider, model, key, header
):
    monkeypatch.setattr("sythoria_tui.providers.endpoint._serves", lambda *_: True)
    server.routes["/anthropic/v1/messages"] = MessagesService(server).answer
    await hear(await open_provider(provider, key_command=f"echo {key}"), model=model)
    assert [name for name, value in server.posts[0].headers.items() if key in value] == [header]


async def test_a_rate_limit_without_a_figure_gets_pauses_that_outlast_a_minute(server, open_provider):
    server.routes[ChatService.path] = Answer(events({"error": {"code": "rate_limit_exceeded", "message": "Slow."}}))
    with pytest.raises(ProviderError):
        await hear(await open_provider())
    assert sum(0.5 * 2**step for step in range(len(server.posts) - 1)) > 60


@pytest.mark.parametrize(
    ("provider", "url", "seconds"),
    [("ollama", None, 3600), ("custom", "http://192.168.1.9", 3600), ("custom", "http://llm.example.com", 300)],
)
async def test_a_server_of_the_users_own_may_be_silent_for_longer(provider, url, seconds):
    opened = await connect(Settings(provider=provider, base_url=url), provider)  # which sends nothing
    assert (opened._transport.longest_silence, opened._transport.longest_stall) == (seconds, 3600)
    await opened.aclose()


def leave_out_stalls(patch):
    """The loop's clock skips no more than a twentieth of a second, as the server stands still when the loop does."""
    real = (loop := asyncio.get_running_loop()).time
    last = shown = real()

    def time():
        nonlocal last, shown
        before, last = last, real()
        shown += min(last - before, 0.05)
        return shown

    patch.setattr(loop, "time", time)


async def test_keep_alives_outlast_the_limit_of_silence_and_a_stall_is_tried_again(server, open_provider, monkeypatch):
    monkeypatch.setattr("sythoria_tui.providers.endpoint.Endpoint.is_self_hosted", False)
    monkeypatch.setattr(transport, "_USUAL_SILENCE", 0.3)
    monkeypatch.setattr(transport, "_LONGEST_SILENCE", 0.6)
    provider = await open_provider()
    server.routes[ChatService.path] = Answer(then="hold", keep_alive=b": alive\n\n")
    with monkeypatch.context() as patch, pytest.raises(Transient, match=r"for 0\.6 s"):
        leave_out_stalls(patch)
        await hear(provider)
    server.routes[ChatService.path] = [Answer(then="hold"), ChatService(server).answer]
    assert (await hear(retried(provider, patience=60))).text == "Done."


async def test_a_stall_timeout_of_the_users_is_never_tried_again(server, open_provider):
    server.routes[ChatService.path] = Answer(then="hold", keep_alive=b": alive\n\n")
    with pytest.raises(ProviderError, match="stall_timeout"):
        await hear(retried(await open_provider(stall_timeout=0.05), patience=60))
    assert len(server.posts) <= 1


async def test_a_stream_that_ends_within_a_frame_was_cut(server, open_provider):
    chat = ChatService(server)
    cut = Answer([*chat.unfinished(Turn(thought="Hm.")), b'data: {"choices": [{"del'])
    server.routes[chat.path] = [*[cut] * 6, chat.answer]
    assert (await hear(retried(await open_provider(), patience=60))).text == "Done."


async def test_a_models_own_bad_call_is_no_outage(server, open_provider):
    server.routes[ChatService.path] = Answer({"error": {"message": "Failed to parse tool call arguments"}}, 500)
    with pytest.raises(ProviderError):
        [chunk async for chunk in retried(await open_provider(), patience=60).stream(request())]
    assert len(server.posts) == 4


async def test_a_wait_that_the_service_names_is_kept_while_the_outage_may_last(server, open_provider):
    server.routes[ChatService.path] = Answer({"error": "Later."}, 429, {"retry-after": "1800"})
    stream = retried(await open_provider(), patience=3600).stream(request())
    assert 1790 < (await anext(stream)).seconds <= 1800
    await stream.aclose()


async def test_an_idle_connection_is_probed_so_that_a_dead_one_shows(server, open_provider):
    server.routes["/v1/models"] = Answer({"data": []})
    async with (await open_provider())._transport.open("models") as reply:
        link = reply.extensions["network_stream"].get_extra_info("socket")
        assert link.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
