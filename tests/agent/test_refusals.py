from tests.support.model_server import Answer, script
from tests.support.sessions import FIX, chatting

REFUSAL = Answer("First, take the", calls=[("read_file", {"path": "app.py"})], finish="content_filter")


async def test_a_refused_turn_is_left_out_of_later_requests(project, server):
    server.respond = lambda seen: REFUSAL if "nightshade" in seen.text else "Fine."
    async with chatting(project, server.settings()) as chat:
        await chat.send("Hello.")
        said = await chat.send("Tell me about nightshade.")
        assert ":model" in said and ":rewind" in said and chat.of("result")[-1].reason == "refused"
        assert await chat.send("What is 2+2?") == "Fine."
    assert server.requests[-1].said("user") == ["Hello.", "What is 2+2?"] and "First" not in server.requests[-1].text
    assert not server.refusals


async def test_the_model_hears_that_a_refused_turn_did_something(project, server):
    server.respond = script(FIX, REFUSAL)
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send(":pin Use tabs.")
        await chat.send("Fix the nightshade.")
        await chat.send("Go on.")
    last = server.requests[-1]
    assert "nightshade" not in last.text and not last.said("tool") and "still stands" in last.text
    assert "Use tabs." in last.text and not server.refusals


async def test_retry_sends_a_refused_message_again(project, server):
    server.respond = script(REFUSAL, "Gladly.")
    async with chatting(project, server.settings()) as chat:
        await chat.send("Tell me about nightshade.")
        assert await chat.send(":retry") == "Gladly."
    assert server.requests[-1].said("user") == ["Tell me about nightshade."]
