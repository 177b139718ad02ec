"""Going back several turns, in the files, the conversation or both."""

import shutil

import pytest

from sythoria_tui.domain.entries import UserMessage
from sythoria_tui.features.checkpoints import all_stores
from sythoria_tui.protocol.requests import Draft
from tests.support.model_server import script
from tests.support.repositories import Checkout
from tests.support.sessions import chatting, shell

BIRDS = ("egret", "heron", "plover")


async def three_turns(chat, server):
    server.respond = script(*(each for name in "abc" for each in (shell(f"echo {name * 3} > {name}"), "Done.")))
    for bird in BIRDS:
        await chat.send(bird)


def made(project):
    return "".join(name for name in "abc" if (project / name).exists())


@pytest.mark.parametrize(
    ("words", "files", "messages"),
    [("", "ab", 2), ("2", "a", 1), ("2 files", "a", 3), ("CHAT 2", "abc", 1), ("3 both", "", 0)],
)
async def test_the_files_the_chat_or_both_go_back(project, server, words, files, messages):
    async with chatting(project, server.settings(yes=True)) as chat:
        await three_turns(chat, server)
        old = chat.session.conversation
        chat.attend(confirm=pytest.fail)  # only the app has a draft
        await chat.send(f":rewind {words}")
        assert made(project) == files
        assert await chat.ask(Draft()) == "".join(BIRDS[messages : messages + 1])
        await chat.send("What now?")
        asked = server.requests[-1].text
        assert [bird for bird in BIRDS if bird in asked] == list(BIRDS[:messages])
        assert "keep later changes]\nb\nc" in asked if files == "abc" else "c (removed)" in asked
        await chat.send(":undo" if files == "abc" else ":redo")
        assert made(project) == ("a" if files == "abc" else "abc")
        await chat.send(f":resume {old}")
        assert [message.text for message in await chat.entries(UserMessage)][:3] == list(BIRDS)
    assert server.refusals == []


async def test_the_copy_takes_over_the_worktree(project, server):
    Checkout.new(project, {})
    async with chatting(project, server.settings(yes=True, worktree=True)) as chat:
        await three_turns(chat, server)
        await chat.send(":rewind 1")
        await chat.send(":worktree apply")
        assert made(project) == "ab"
        await chat.send(":undo")
        assert made(project) == "a"


async def test_a_diff_shows_what_stands_of_the_last_turns(project, server):
    async with chatting(project, server.settings(yes=True)) as chat:
        await three_turns(chat, server)
        await chat.send(":undo")
        shown = [await chat.send(f":diff {count}") for count in ("", 1, 2, 99)]
    assert [[name for name in "abc" if f"+{name * 3}" in text] for text in shown] == [["a", "b"], [], ["b"], ["a", "b"]]
    assert "diff --git" not in shown[0]


async def test_what_cannot_be_done_says_why_and_changes_nothing(project, server):
    async with chatting(project, server.settings(yes=True)) as chat:
        assert "no turns yet" in await chat.refused(":rewind")
        await three_turns(chat, server)
        old = chat.session.conversation
        assert "only 3 turns" in await chat.refused(":rewind 4")
        for text in (":rewind 0", ":rewind -1", ":rewind 1 2", ":rewind all", ":rewind files chat", ":diff x"):
            assert "The form is" in await chat.refused(text)
        (project / "b").write_text("mine\n")
        assert "\n  b: " in await chat.refused(":rewind 3")
        assert chat.session.conversation == old
    shutil.rmtree(all_stores.place())
    async with chatting(project, server.settings(), "latest") as chat:
        for text in (":undo", ":rewind 2"):
            assert "snapshots are gone" in await chat.refused(text)
    assert made(project) == "abc"
