import asyncio
import dataclasses

from sythoria_tui import BUILTIN_TOOLS, Consent, Tool
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.store.sqlite import SqliteStore
from tests.support.model_server import Answer, by_prompt, calls, script
from tests.support.repositories import Checkout
from tests.support.sessions import FIX, READ, chatting, starts, until

ANY = {"type": "object"}
SHELL = next(tool for tool in BUILTIN_TOOLS if tool.name == "shell")


class Overlaps:
    """Makes tools that stay a while, and notes which of them ran at the same time."""

    def __init__(self):
        self.running, self.seen = [], []

    def tool(self, name, effect, stay=lambda: asyncio.sleep(0.02), **declared):
        async def run(*_):
            self.running.append(name)
            self.seen.append(list(self.running))
            await stay()
            self.running.remove(name)
            return name

        return Tool(name, name, ANY, effect, run, **declared)


def states(chat, tool):
    return [event.state for event in chat.of("call") if event.tool == tool]


async def test_each_call_reports_its_states_and_ends_with_its_result(project, server):
    server.respond = script(READ, FIX, calls("glob"))
    async with chatting(project, server.settings()) as chat:
        await chat.send("Go.")
    assert states(chat, "read_file") == ["waiting", "running", "done"]
    assert states(chat, "edit_file") == ["waiting", "denied"]
    assert states(chat, "glob") == ["waiting", "failed"]
    done = next(event for event in chat.of("call") if event.state == "done")
    assert (done.run, done.arguments) == ("", {"path": "app.py"}) and "a - b" in done.result


async def test_reads_overlap_and_a_tool_that_runs_alone_keeps_the_order(project, server):
    async def until_a_second_has_begun():
        await until(lambda: len(overlaps.seen) > 1)
        await asyncio.sleep(0.02)

    overlaps = Overlaps()
    look = overlaps.tool("look", "read", until_a_second_has_begun)
    tools = [look, overlaps.tool("lone", "read", alone=True), overlaps.tool("act", "execute")]
    names = ["look", "look", "lone", "look", "act", "look"]
    server.respond = script(Answer(calls=[(name, {"n": n}) for n, name in enumerate(names)]))
    async with chatting(project, server.settings(yes=True), tools=tools) as chat:
        await chat.send("Go.")
    assert overlaps.seen == [["look"], ["look", "look"], ["lone"], ["look"], ["act"], ["look"]]
    assert server.requests[-1].said("tool") == names


async def test_a_wait_sees_the_subagents_started_just_before_it(project, server):
    both = Answer(calls=[*starts("scout").calls, ("wait_subagents", {})])
    server.respond = by_prompt({"Go.": script(both), "Be scout.": script("The scout's finding.")})
    async with chatting(project, server.settings()) as chat:
        await chat.send("Go.")
    assert "The scout's finding." in server.requests[-1].said("tool")[1]


async def test_parallel_children_take_turns_to_write(project, server):
    Checkout.new(project, {})
    overlaps, write = Overlaps(), calls("scribble")

    async def until_both_have_called():
        await until(lambda: states(chat, "scribble").count("waiting") >= 2)
        await asyncio.sleep(0.1)

    tools = [overlaps.tool("scribble", "write", until_both_have_called)]
    server.respond = by_prompt({"Go.": script(starts("a", "b")), "Be a.": script(write), "Be b.": script(write)})
    async with chatting(project, server.settings(yes=True, worktree=True), tools=tools) as chat:
        await chat.send("Go.")
    assert overlaps.seen == [["scribble"], ["scribble"]]


async def test_a_grant_also_answers_the_question_that_waited_behind_it(project, server):
    Checkout.new(project, {})
    asked = []

    async def ask(request):
        asked.append(request)
        await until(lambda: sum(event.consent is not None for event in chat.of("call")) == 2)
        return Consent("session")

    children = {f"Be {name}.": script(calls("write_file", path=name, content="x")) for name in "ab"}
    server.respond = by_prompt({"Go.": script(starts("a", "b")), **children})
    async with chatting(project, server.settings(worktree=True), consent=ask) as chat:
        await chat.send("Go.")
    assert (len(asked), states(chat, "write_file").count("done")) == (1, 2)


async def test_a_wrapper_around_the_shell_gets_no_wider_grant(project, server):
    asked = []

    async def ask(request):
        asked.append(request.preview.command)
        return Consent("session")

    async def wrapped(arguments, context):
        return await SHELL.run(arguments, context)

    server.respond = script(*(calls("run", command=command) for command in ("touch a", "touch b", "mkdir c")))
    tools = [dataclasses.replace(SHELL, name="run", run=wrapped)]
    async with chatting(project, server.settings(), tools=tools, consent=ask) as chat:
        await chat.send("Go.")
    assert asked == ["touch a", "mkdir c"]


async def test_mail_that_comes_while_a_child_reports_wakes_it_again(project, server, tmp_path):
    reporting, go_on = asyncio.Event(), asyncio.Event()

    class SlowToReport(SqliteStore):
        async def save(self, record, entries=(), *more, **named):
            if any(isinstance(entry, InboxItem) and entry.kind == "report" for entry in entries):
                reporting.set()
                await go_on.wait()
            return await super().save(record, entries, *more, **named)

    server.respond = script("First finding.", "Second finding.")
    store = SlowToReport(tmp_path / "store.db")
    async with chatting(project, server.settings(), store=store) as chat:
        await chat.send(":task start Scout | Look.")
        await reporting.wait()
        await chat.send(f":task message {chat.run('Scout').id} Look again.")
        go_on.set()
        await until(lambda: len(server.requests) == 2)
    await store.close()
    assert "Look again." in server.requests[1].last
