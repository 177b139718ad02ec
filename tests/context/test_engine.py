import json
import re
import threading

import pytest

from sythoria_tui.context.tokens import count
from sythoria_tui.domain.entries import Cut, Sent, ToolResult
from sythoria_tui.protocol.requests import Conversations, Inspect
from tests.support.model_server import Answer, calls, script, stalls
from tests.support.sessions import READ, chatting, prose, until

RULE = "Never touch legacy.py, whatever I ask later."


def talkative(seen):
    return prose(len(seen.messages), 500)


def lines(seed, number):
    return "".join(f"{seed} {prose(seed + line, 10)}\n" for line in range(number))


async def talk(chat, turns):
    for number in range(turns):
        await chat.send(RULE if number == 1 else f"Question {number}")


@pytest.mark.parametrize("window", [4096, 8192])
async def test_a_long_conversation_fits_and_what_was_dropped_comes_back(project, server, window):
    server.respond, server.window = script("The deploy port is 48213. " + prose(1, 300)), window
    async with chatting(project, server.settings()) as chat:
        await chat.send("Which port?")
        server.respond = talkative
        await talk(chat, 30)
        assert "48213" not in server.requests[-1].text
        assert all(words in server.requests[-1].text for words in (RULE, "The gist of it.", ".sythoria/transcripts/"))
        assert chat.of("context")[-1].summarized > 0
        server.respond = script(calls("recall", query='deploy "port* OR (NEAR'))
        await chat.send("Look it up.")
    assert "48213" in server.requests[-1].last
    assert "48213" in next(project.glob(".sythoria/transcripts/*")).read_text()
    assert (project / ".sythoria/.gitignore").read_text() == "*\n"
    assert not any("Context:" in seen.text for seen in server.requests)
    assert server.refusals == []


@pytest.mark.parametrize(
    ("summarize", "requests_a_try"),
    [
        (lambda seen: Answer("down", status=401), 1),
        (lambda seen: "", 1),
        (lambda seen: "WORDY " + seen.text * 2, 1),
        (lambda seen: Answer("WORDY", finish="length"), 2),
    ],
    ids=["down", "empty", "longer", "cut off"],
)
async def test_a_bad_summarizer_costs_only_quality_and_is_tried_three_times(project, server, summarize, requests_a_try):
    server.respond, server.summarize, server.window = talkative, summarize, 8192
    async with chatting(project, server.settings()) as chat:
        await talk(chat, 30)
        assert chat.of("context")[-1].summarized == 0 < chat.of("context")[-1].omitted
        assert len(server.summaries) == 3 * requests_a_try
        assert "Nothing was compacted" in await chat.refused(":compact")
    assert RULE in server.requests[-1].text
    assert not any("WORDY" in seen.text for seen in server.requests)


async def test_the_chat_goes_on_while_a_summary_is_written(project, server):
    slow = Answer("Late gist.", gate=threading.Event())
    server.respond, server.summarize, server.window = lambda seen: prose(1, 200), lambda seen: slow, 8192
    async with chatting(project, server.settings()) as chat:
        while not chat.status.summarizing:
            await chat.send("More")
        await until(lambda: server.summaries)
        await chat.send("Still here")
        assert not await chat.entries(Cut)
    await until(server.summaries[0].disconnected.is_set)
    assert server.refusals == []


@pytest.mark.parametrize("compaction", ["basic", "off"])
async def test_without_agentic_compaction_no_summary_is_asked_for(project, server, compaction):
    server.respond, server.window = talkative, 4096
    async with chatting(project, server.settings(compaction=compaction)) as chat:
        await chat.send(":pin Use tabs.")
        await talk(chat, 12)
    assert server.summaries == server.refusals == []
    assert "Use tabs." in server.requests[-1].text


async def test_an_overflow_lowers_the_window_for_good(project, server):
    server.respond, server.window = talkative, 6000
    async with chatting(project, server.settings(context_size=None)) as chat:
        await talk(chat, 12)
        assert (chat.status.window, chat.status.window_source) == (6000, "overflow error")
    async with chatting(project, server.settings(context_size=None), "latest") as chat:
        await talk(chat, 3)
    assert len(server.refusals) == 1


async def test_an_overflow_is_retried_three_times_and_no_more(project, server):
    server.respond = lambda seen: Answer("context length exceeded", status=400)
    async with chatting(project, server.settings()) as chat:
        await chat.refused(prose(1, 60_000))
    sizes = [seen.tokens for seen in server.requests]
    assert len(sizes) == 4
    assert sizes == sorted(set(sizes), reverse=True)


@pytest.mark.parametrize(
    "line", ["8347561092 2938475610 ", "这个函数解析配置文件并返回结果。"], ids=["digits", "Chinese"]
)
async def test_a_tokenizer_that_counts_much_higher_refuses_nothing(project, server, line):
    def harsh(text):
        return (
            count(re.sub(r"\d", "", text)) + len(re.findall(r"\d", text)) + count(re.sub(r"[ -~]", "", text)) * 6 // 10
        )

    server.respond, server.tokenize, server.window = lambda seen: line * 20, harsh, 4096
    async with chatting(project, server.settings()) as chat:
        for size in (5, 400, 30, 30, 2000, 60, 60, 60):
            await chat.send(line * size)
    assert server.refusals == []


async def test_a_conversation_goes_on_with_a_much_smaller_model(project, server):
    server.respond = lambda seen: prose(1, 3000)
    async with chatting(project, server.settings()) as chat:
        await talk(chat, 15)
    server.window = 4096
    async with chatting(project, server.settings(), "latest") as chat:
        await chat.send("Still there?")
        await chat.send(":compact")
    assert server.summaries
    assert server.refusals == []
    assert RULE in server.requests[-1].text


async def test_a_window_too_small_names_one_that_will_do(project, server):
    server.window = 1024
    async with chatting(project, server.settings()) as chat:
        server.window = int(re.search(r"([\d,]+) would do", await chat.refused("Hello"))[1].replace(",", ""))
    async with chatting(project, server.settings(), "latest") as chat:
        assert (await chat.send(":retry")).endswith("Done.")


async def test_compact_and_new_task_keep_the_focus_the_files_and_the_pins(project, server):
    server.respond = script(READ, prose(1, 200), prose(2, 200))
    async with chatting(project, server.settings()) as chat:
        assert "nothing to summarize" in await chat.refused(":compact")
        await chat.send(":pin Use tabs.")
        await chat.send("Read it.")
        (project / "app.py").write_text("as it is today\n")
        await chat.send(":compact the parser decisions")
        assert len(server.requests) == 2
        assert "the parser decisions" in server.summaries[0].last
        await chat.send("Go on.")
        assert all(
            words in server.requests[-1].text for words in ("The gist", "Read: app.py", "as it is today", "Read it.")
        )
        await chat.send(":new-task validation")
        assert "The gist" in server.summaries[1].text
        await chat.send("Begin.")
        new, old = await chat.ask(Conversations())
    assert new.follows == old.id
    assert all(words in server.requests[-1].text for words in ("The gist", "Use tabs.", "validation"))
    assert "Go on." not in server.requests[-1].text


async def test_a_handoff_may_be_longer_than_a_short_conversation(project, server):
    server.summarize = lambda seen: "GIST " + prose(1, 60)
    async with chatting(project, server.settings()) as chat:
        for text in ("Hi", ":new-task", "Begin."):
            await chat.send(text)
    assert "GIST" in server.requests[-1].text


async def test_more_calls_than_the_window_can_answer_are_put_off(project, server):
    for number in range(60):
        (project / f"{number}.txt").write_text(lines(number, 500))
    reads = [("read_file", {"path": f"{number}.txt"}) for number in range(60)]
    server.respond, server.window = script(Answer(calls=reads)), 4096
    async with chatting(project, server.settings()) as chat:
        await chat.send("Read.")
    assert len(server.requests[1].said("tool")) == 20
    assert "first 20 of 60 calls" in server.requests[1].last


async def test_an_archive_that_cannot_be_written_is_reported_once(project, server):
    (project / ".sythoria").write_text("in the way")
    server.respond, server.window = talkative, 4096
    async with chatting(project, server.settings()) as chat:
        await talk(chat, 12)
        assert sum("could not be written" in event.text for event in chat.of("notice")) == 1
    assert ".sythoria" not in server.requests[-1].text


async def test_recall_pages_through_an_entry_exactly(project, server):
    def respond(seen):
        if not seen.said("tool"):
            return calls("shell", command="seq 1 1500")
        if advice := re.search(r'recall "(#\d+)"(?: with offset=(\d+))?', seen.last):
            return calls("recall", query=advice[1], offset=int(advice[2] or 0))
        return "Read."

    server.respond, server.window = respond, 8192
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Count.")
        whole, *pages = await chat.entries(ToolResult)
    assert len(pages) > 2
    assert "".join(re.sub(r"\A.*\n|\n\[[\d,]+ more characters.*\Z", "", page.text) for page in pages) == whole.text


@pytest.mark.parametrize("command", ["", "cat {}", "sed -n 1,30p {}"], ids=["read_file", "cat", "sed"])
async def test_rereading_what_was_just_dropped_stops_the_run(project, server, command):
    def respond(seen):
        path = f"{len(server.requests) % 8}.txt"
        read = calls("shell", command=command.format(path)) if command else calls("read_file", path=path)
        return read if seen.tools else "So far."

    for number in range(8):
        (project / f"{number}.txt").write_text(lines(number, 35))
    server.respond, server.window = respond, 4096
    async with chatting(project, server.settings(compaction="basic", yes=True)) as chat:
        assert "keeps being read and dropped" in await chat.send("Compare them all.")
    assert len(server.requests) < 26


async def test_a_file_comes_in_few_pages_that_miss_no_line(project, server):
    def respond(seen):
        if not seen.said("tool"):
            return calls("read_file", path="long.txt")
        pages.append(seen.last)
        offsets = re.findall(r"offset=(\d+)", seen.last)
        assert len(offsets) <= 1
        return calls("read_file", path="long.txt", offset=int(offsets[0])) if offsets else "Read."

    pages = []
    (project / "long.txt").write_text(lines(7, 400))
    server.respond, server.window = respond, 8192
    async with chatting(project, server.settings()) as chat:
        await chat.send("Read it all.")
    assert re.findall(r"^ *(\d+)\t", "\n".join(pages), re.M) == [str(number) for number in range(1, 401)]
    assert len(pages) <= 3
    assert server.refusals == []


async def test_recall_does_not_find_what_only_it_asked(project, server):
    search = calls("recall", query="zebra crossing")
    server.respond = script(search, "No.", search)
    async with chatting(project, server.settings()) as chat:
        await chat.send("Look it up.")
        await chat.send("Again.")
    assert all("Nothing in this conversation matches" in text for text in server.requests[-1].said("tool"))


async def test_a_stopped_request_is_marked_so_in_the_summary_turn(project, server):
    server.respond = script(stalls(prose(1, 200)), prose(2, 200))
    async with chatting(project, server.settings()) as chat:
        await chat.session.submit("Delete the migrations.")
        await until(lambda: chat.of("text"))
        chat.session.cancel()
        await chat.session.wait()
        for text in ("Explain add.", ":compact", "Go on."):
            await chat.send(text)
    assert 'do not resume it">Delete the migrations.</user>' in server.requests[-1].text
    assert "<user>Explain add.</user>" in server.requests[-1].text


async def test_the_report_gives_each_request_as_it_was_sent(project, server):
    server.respond, server.window = talkative, 4096
    async with chatting(project, server.settings()) as chat:
        await talk(chat, 10)
    async with chatting(project, server.settings(), "latest") as chat:
        for sent, seen in zip(await chat.entries(Sent), server.requests, strict=True):
            report = await chat.ask(Inspect(sent.seq))
            assert [message["text"] for message in json.loads(report.request)["messages"]] == [
                m["content"] for m in seen.messages[1:]
            ]
            assert sum(tokens for _, tokens in report.parts) == 4096
            assert sum(each.fate != "verbatim" for each in report.fates) == sent.counts.changed
        assert "summarized; covered by the summary" in await chat.send(":context")
