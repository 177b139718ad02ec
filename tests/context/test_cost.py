"""The price step, images in the budget, and what the cache did."""

import pytest
from msgspec.structs import replace

import sythoria_tui as sy
from sythoria_tui.context.budget import Budget
from sythoria_tui.context.cache import cache_miss, savings_lines
from sythoria_tui.domain.entries import AssistantMessage, CacheMiss, Counts, Cut, Dropped, Preamble, Sent, UserMessage
from sythoria_tui.domain.model import Prices, ToolSpec, Usage, Window
from tests.support.pictures import picture
from tests.support.sessions import chatting, prose

PRICES = Prices(input=3e-6, cached=0.3e-6, cache_write=3.75e-6)


class Host:
    def __init__(self, window, usages=()):
        self._window, self._usages, self.requests = window, iter(usages), []

    async def window(self, model):
        return self._window

    async def stream(self, request):
        self.requests.append(request)
        yield sy.TextDelta("Noted.")
        yield sy.Completion(usage=next(self._usages, None))


@pytest.mark.parametrize(("window", "output"), [(Window(8192), 2048), (Window(10**6, max_output=128_000), 64_000)])
def test_the_answer_gets_a_quarter_up_to_a_limit(window, output):
    assert Budget(window, has_tools=True).output == output


@pytest.mark.parametrize("context_size", [None, 60_000])
async def test_requests_stay_below_the_price_step_unless_the_size_is_set(project, context_size):
    host = Host(Window(200_000, price_step=10_000))
    async with chatting(project, sy.Settings(context_size=context_size, compaction="basic"), provider=host) as chat:
        for number in range(8):
            await chat.send(prose(number, 2000))
        largest = max(sent.tokens for sent in await chat.entries(Sent))
        assert chat.status.window_source == ("configured" if context_size else "below the price step")
    assert largest > 16_000 if context_size else 5000 < largest <= 10_000


async def test_old_images_are_the_first_thing_to_go(project):
    host = Host(Window(8192, vision=True))
    async with chatting(project, sy.Settings(), provider=host) as chat:
        for number in range(6):
            (project / f"{number}.png").write_bytes(picture((1000, 1000), colour=(number, 0, 0)))
            await chat.send(f"Look at @{number}.png")
            assert host.requests[-1].messages[-1].images
        assert chat.of("context")[-1].omitted == chat.of("context")[-1].summarized == 0
    messages = host.requests[-1].messages
    assert "1 image cut" in messages[0].text
    assert "Look at @0.png" in messages[0].text
    assert sum(image.tokens for message in messages for image in message.images) < 8192 - 2048


def two_requests(*between, cached=0, model="m", idle=1):
    sent = Sent(turn=1, model="m", counts=Counts(), tokens=0, window=10**5, window_source="", max_output=1)
    entries = [
        Preamble(system="Be exact."),
        UserMessage(text="One."),
        sent,
        AssistantMessage(model="m", usage=Usage(20_000, 1, cached=15_000)),
        *between,
        replace(sent, model=model, at=idle),
        AssistantMessage(model=model, usage=Usage(21_000, 1, cached=cached)),
    ]
    return [replace(entry, seq=seq) for seq, entry in enumerate(entries, 1)]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (two_requests(model="other"), "the model changed"),
        (two_requests(Preamble(system="Be brief.")), "the instructions changed"),
        (two_requests(Preamble(system="Be exact.", tools=(ToolSpec("a", "", {}),))), "the tools changed"),
        (two_requests(idle=600), "it expired in 10 idle minutes"),
        (two_requests(Dropped(group=(2,))), "your edit rewrote the history"),
        (two_requests(Cut(start=3, head="")), "compaction rewrote the history"),
        (two_requests(), "the provider no longer had it"),
    ],
)
def test_a_cache_miss_names_its_cause_and_cost(entries, cause):
    assert cache_miss(entries, PRICES).text == f"The cache missed 20.0k tokens ($0.07): {cause}"


def test_a_hit_is_no_miss_and_its_saving_is_priced():
    entries = two_requests(cached=20_000)
    assert cache_miss(entries, PRICES) is None
    assert savings_lines(entries, PRICES) == [
        "In the chat's own requests the cache served 35.0k of 41.0k input tokens (85%), which saved $0.09."
    ]


async def test_usage_shows_what_the_cache_and_compaction_saved(project):
    host = Host(Window(16_384), [Usage(7000, 1, cached=900), Usage(7100, 1, cached=7000), Usage(7200, 1)])
    async with chatting(project, sy.Settings(compaction="basic"), provider=host) as chat:
        for text in (prose(1, 6000), "Two.", "Three.", prose(2, 6000)):
            await chat.send(text)
        assert [miss.tokens for miss in await chat.entries(CacheMiss)] == [7100]
        said = await chat.send(":usage")
    assert all(words in said for words in ("the cache served 7.9k", "missed 1 time", "tokens out of requests"))


async def test_a_provider_without_a_cache_is_never_said_to_miss(project):
    host = Host(Window(100_000), [Usage(7000, 1)] * 3)
    async with chatting(project, sy.Settings(), provider=host) as chat:
        for text in (prose(1, 6000), "Two.", ":drop 1", "Three."):
            await chat.send(text)
        assert await chat.entries(CacheMiss) == []
