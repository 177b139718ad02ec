import sqlite3

import pytest

from sythoria_tui import SessionBusy, SqliteStore, SythoriaError
from sythoria_tui.protocol.requests import Conversations, Draft, SaveDraft, Suggest
from sythoria_tui.store.sqlite import default_database
from tests.support.model_server import calls, script, stalls
from tests.support.sessions import READ, chatting, prose, until


async def test_continue_opens_the_latest_of_this_project(project, server, tmp_path):
    for folder, word in ((project, "heron"), (project, "egret"), (tmp_path, "stork")):
        async with chatting(folder, server.settings()) as chat:
            await chat.send(word)
    async with chatting(project, server.settings(), "latest") as chat:
        await chat.send("Which?")
        assert server.requests[-1].said("user") == ["egret", "Which?"]
        heron = (await chat.send(":sessions")).splitlines()[1].split()[0]
        await chat.send(f":resume {heron[:6]}")
        await chat.send("And here?")
        assert server.requests[-1].said("user") == ["heron", "And here?"]
        await chat.send(":new")
        await chat.send("Fresh")
        assert server.requests[-1].said("user") == ["Fresh"]


async def test_a_second_session_is_refused_and_can_fork(project, server):
    async with chatting(project, server.settings()) as first:
        await first.send("Shared")
        with pytest.raises(SessionBusy, match="--fork"):
            async with chatting(project, server.settings(), "latest"):
                pass
        async with chatting(project, server.settings(), "latest", fork=True) as copy:
            await copy.send("Only in the copy")
            assert server.requests[-1].said("user") == ["Shared", "Only in the copy"]
        await first.send("Only in the first")
    assert server.requests[-1].said("user") == ["Shared", "Only in the first"]


async def test_commands_and_prompts_are_told_apart(project, server):
    async with chatting(project, server.settings()) as chat:
        assert "Did you mean :compact?" in await chat.refused(":compcat")
        assert "takes nothing" in await chat.refused("/new idea")
        assert ":team start" in await chat.send("/HELP")
        prompts = ["/usr/bin is where?", "/tmp", ":) thanks", "!important is CSS"]
        for text in prompts:
            await chat.send(text)
        assert "at most 4,000,000" in await chat.refused("x" * 4_000_001)
    assert server.requests[-1].said("user") == prompts


async def test_the_users_own_command_is_added_and_starts_no_turn(project, server):
    async with chatting(project, server.settings(mode="plan")) as chat:
        chat.attend()
        await chat.send("!echo $((6 * 7))")
        assert server.requests == []
        await chat.send("Why?")
    assert "42" in server.requests[0].text


async def test_leaving_is_refused_while_the_chat_works(project, server):
    server.respond = script(stalls())
    async with chatting(project, server.settings()) as chat:
        await chat.session.submit("Go.")
        await until(lambda: server.requests)
        for command in (":new", ":delete", ":undo", ":retry", ":resume x"):
            assert "still working" in await chat.refused(command)


async def test_export_writes_the_whole_conversation_and_overwrites_nothing(project, server):
    server.respond = script(READ, "It \x1b[31msubtracts.")
    async with chatting(project, server.settings()) as chat:
        await chat.send("What does add do?")
        await chat.send(':export "my notes.md"')
        assert "exists" in await chat.refused(":export app.py")
        await chat.send(":export")
        await chat.send(":export")
    text = (project / "my notes.md").read_text()
    assert all(words in text for words in ("What does add do?", "return a - b", "It subtracts."))
    assert len(list(project.glob("sythoria-*.md"))) == 2
    assert "a - b" in (project / "app.py").read_text()


async def test_delete_leaves_no_word_of_the_tree(project, server, home):
    server.respond = lambda seen: stalls() if "Stall" in seen.said("user")[0] else "Zanzibar " + prose(1, 100)
    async with chatting(project, server.settings()) as chat:
        await chat.send("Another conversation")
        await chat.send(":new")
        await chat.send("Quixotic question")
        await chat.send(":compact")
        await chat.send(":team start Quixotic || Ann | Stall quixotically.")
        await chat.send(":team message t1 Ann | Quixotic mail")
        assert list(project.glob(".sythoria/transcripts/*"))
        await chat.send(":delete")
        assert [each.title for each in await chat.ask(Conversations())] == ["Another conversation"]
        assert not chat.session.working
    assert not any(b"uixot" in path.read_bytes() for path in [*home.rglob("*"), *project.rglob("*")] if path.is_file())


async def test_a_store_that_cannot_be_written_gives_the_draft_back_and_recovers(project, server):
    async with chatting(project, server.settings()) as chat:
        await chat.send("First")
        with sqlite3.connect(default_database()) as database:
            database.execute(
                "CREATE TRIGGER full BEFORE INSERT ON entries BEGIN SELECT RAISE(ABORT, 'disk is full'); END"
            )
        assert not await chat.session.submit("Second")
        assert "disk is full" in chat.of("error")[-1].text
        database.execute("DROP TRIGGER full")
        database.close()
        await chat.send("Second")
    assert server.requests[-1].said("user") == ["First", "Second"]


async def test_a_result_that_cannot_be_stored_leaves_a_valid_transcript(project, server):
    server.respond = script(READ)
    async with chatting(project, server.settings(), "latest") as chat:
        database = sqlite3.connect(default_database())
        refusal = "WHEN new.body LIKE '%\"result\"%' BEGIN SELECT RAISE(ABORT, 'disk is full'); END"
        database.execute(f"CREATE TRIGGER full BEFORE INSERT ON entries {refusal}")
        assert "disk is full" in await chat.refused("Read it")
        database.execute("DROP TRIGGER full")
        database.close()
        assert await chat.send(":retry") == "Done."
    assert server.refusals == []


async def test_a_draft_belongs_to_its_conversation(project, server):
    async with chatting(project, server.settings()) as chat:
        await chat.ask(SaveDraft("Before any"))
    async with chatting(project, server.settings()) as chat:
        assert await chat.ask(Draft()) == "Before any"
        await chat.send("Before any")
        await chat.ask(SaveDraft("Half typed", over="Before any"))
    for resume, draft in (("", ""), ("latest", "Half typed")):
        async with chatting(project, server.settings(), resume) as chat:
            assert await chat.ask(Draft()) == draft


async def test_ids_complete(project, server):
    async def completed(text):
        return [text[: each.start] + each.text for each in await chat.ask(Suggest(text))]

    server.respond = lambda seen: stalls()
    async with chatting(project, server.settings()) as chat:
        await chat.send(":team start Review || Ann | Look.")
        assert await completed(":task cancel ") == [f":task cancel {chat.run('Ann').id} "]
        assert await completed("/team complete t1 ") == ["/team complete t1 i1 "]
        assert await completed(":team message t1 a") == [":team message t1 Ann | "]
        assert await completed(":comp") == [":compact "]
        assert await completed("See @ap") == ["See @app.py "]
        assert await completed("me@ap") == []


async def test_with_a_store_in_memory_nothing_is_left(project, server, home):
    server.respond = lambda seen: calls("glob", pattern="*") if len(seen.messages) == 2 else prose(1, 200)
    async with chatting(project, server.settings(), store=SqliteStore()) as chat:
        for text in ("Hello", ":compact", ":model other", ":team start T || A | Look."):
            await chat.send(text)
    assert list(home.iterdir()) == []
    assert [path.name for path in project.iterdir()] == ["app.py"]


async def test_a_folder_that_is_not_there_is_named(project, server):
    async with chatting(project, server.settings()) as chat:
        assert "not a folder" in await chat.refused(":project app.py")
    with pytest.raises(SythoriaError, match="nowhere"):
        async with chatting(project / "nowhere", server.settings()):
            pass
