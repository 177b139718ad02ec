import email.utils
import time

import pytest

from sythoria_tui.domain.errors import AllowanceExceeded, ContextOverflow, ProviderError, ToolsUnsupported
from sythoria_tui.domain.model import Retrying
from tests.support.loopback import Answer
from tests.support.services import ChatService, hear, request, retried
from tests.support.sites import free_port

CHAT = ChatService.path
MAXIMUM = "This model's maximum context length is 8192 tokens. However, "


def error(status, message, headers=None, **fields):
    return Answer({"error": {"message": message, **fields}}, status, headers or {})


@pytest.fixture
async def failure(server, open_provider):
    async def failure(answer):
        server.routes[CHAT] = answer
        with pytest.raises(ProviderError) as caught:
            await hear(await open_provider())
        return caught.value

    return failure


@pytest.mark.parametrize(
    ("message", "limit", "prompt_tokens"),
    [
        (MAXIMUM + "your messages resulted in 9000 tokens.", 8192, 9000),
        (MAXIMUM + "you requested 9000 tokens (8000 in the messages, 1000 in the completion).", 8192, 8000),
        (MAXIMUM + "you requested about 9,100 tokens.", 8192, 9000),
        (MAXIMUM + "you requested 100 output tokens and your prompt contains at least 8093 input tokens", 8192, None),
        ("Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 300000", 272000, 300000),
        ("Your input exceeds the context window of this model.", None, None),
        ("input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000", 200000, 199000),
        ("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", 1048576, 1200000),
        ("The input token count exceeds the maximum number of tokens allowed 131072.", 131072, None),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32768, 40000),
        ("Please reduce the length of the messages or completion.", None, None),
        ("The model is loaded with context length of only 4096 tokens, which is not enough.", 4096, None),
        ("The number of tokens to keep is greater than the context length (n_keep: 5000>= n_ctx: 4096)", 4096, None),
        ("Context size has been exceeded.", None, None),
    ],
)
async def test_each_services_overflow_is_recognized(failure, message, limit, prompt_tokens):
    caught = await failure(error(400, message))
    assert isinstance(caught, ContextOverflow)
    assert (caught.limit, caught.prompt_tokens) == (limit, prompt_tokens)


@pytest.mark.parametrize("status", [413, 429])
async def test_a_per_minute_allowance_is_not_the_window(failure, server, status):
    message = "Request too large for m on tokens per min (TPM): Limit 6000, Requested 9000. Reduce your message size."
    caught = await failure(error(status, message))
    assert (type(caught), caught.limit, len(server.posts)) == (AllowanceExceeded, 6000, 1)


@pytest.mark.parametrize(
    "answer",
    [
        Answer({"error": "registry.ollama.ai/library/m:latest does not support tools"}, 400),
        error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        error(500, "tools param requires --jinja flag"),
        error(404, "No endpoints found that support tool use."),
        error(400, "`tool calling` is not supported with this model"),
    ],
)
async def test_a_model_without_tools_is_told_apart(failure, answer):
    assert isinstance(await failure(answer), ToolsUnsupported)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (error(401, "Missing bearer"), "wants a key"),
        (Answer(b'[{"error": {"code": 400, "message": "API key not valid."}}]', 400), "(HTTP 400: API key not valid)"),
        (Answer({"error": "Incorrect API key provided."}, 400), "wants a key"),
        (error(402, "Insufficient Balance"), "billing"),
        (error(429, "You exceeded your current quota.", type="insufficient_quota"), "billing"),
        (error(429, "Stopped.", details={"error_code": "enforced_spend_limit_reached"}), "billing"),
        (error(429, "Exhausted.", details=[{"quotaId": "GenerateRequestsPerDayPerProject"}]), "quota"),
        (error(404, "The model `m` does not exist."), 'no model "m"'),
        (error(404, "model: m", type="not_found_error"), 'no model "m"'),
        (Answer({"object": "error", "message": {"detail": [{"msg": "Extra inputs"}]}}, 422), "422: Extra inputs)"),
        (error(500, "Broken.", {"x-should-retry": "false"}), "Broken"),
        (error(429, "Slow down.", {"retry-after": "7200"}), "120 minutes"),
        (Answer({"error": "Unexpected endpoint or method."}), "Unexpected endpoint"),
        (error(400, "\x1b[2Jred\n" + "long " * 9999), "400: red long"),
    ],
)
async def test_a_lasting_failure_is_one_short_message_and_no_retry(failure, server, answer, words):
    message = str(await failure(answer))
    assert words in message and len(message) < 600
    assert len(server.posts) == 1


async def test_words_in_a_models_own_malformed_call_decide_nothing(server, open_provider):
    malformed = error(400, "Failed.", code="tool_use_failed", failed_generation="grep context_length_exceeded")
    server.routes[CHAT] = [malformed, ChatService(server).answer]
    assert (await hear(await open_provider())).text == "Done."


async def test_retries_end(failure, server):
    assert "Overloaded" in str(await failure(error(529, "Overloaded")))
    assert len(server.posts) == 6


async def test_a_server_that_is_down_is_named(open_provider):
    provider = await open_provider(base_url=(url := f"http://127.0.0.1:{free_port()}"))
    with pytest.raises(ProviderError, match=f"Cannot connect to {url}.*is running"):
        await hear(provider)
    assert await provider.window("m") is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: error(429, "Slow down.", {"retry-after": "100"}),
        lambda: error(503, "Loading.", {"retry-after": "1", "retry-after-ms": "99999.5"}),
        lambda: error(429, "Slow down.", {"retry-after": email.utils.formatdate(time.time() + 100, usegmt=True)}),
        lambda: error(429, "Slow down.", details=[{"retryDelay": "100s"}]),
        lambda: error(429, "Rate limit reached. Please try again in 1m39.5s."),
        lambda: error(429, "Please retry after 100 seconds."),
        lambda: error(200, "Please try again in 99500ms. Visit the docs.", code="rate_limit_exceeded"),
        lambda: error(200, "Try again in 100 seconds.", code="slow_down"),
    ],
)
async def test_every_run_waits_as_long_as_the_service_asked_one_to(server, open_provider, make):
    server.routes[CHAT] = make()
    provider = retried(await open_provider())
    streams = [provider.stream(request()) for _ in range(2)]
    for stream in streams:
        wait = await anext(stream)
        assert isinstance(wait, Retrying) and 80 < wait.seconds <= 100
    for stream in streams:
        await stream.aclose()
    assert len(server.posts) == 1


async def test_the_next_try_comes_no_sooner_than_asked(server, open_provider):
    server.routes[CHAT] = [error(429, "Slow down.", {"retry-after": "0.2"}), ChatService(server).answer]
    provider, start = await open_provider(), time.monotonic()
    heard = await hear(provider)
    assert time.monotonic() - start >= 0.19
    assert [wait.reason for wait in heard.waits] == ["rate limit"]
