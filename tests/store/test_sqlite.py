import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sythoria_tui import SqliteStore
from sythoria_tui.domain.entries import UserMessage
from sythoria_tui.domain.errors import StoreError
from sythoria_tui.domain.records import Conversation
from sythoria_tui.protocol.requests import Draft
from sythoria_tui.store.schema import MIGRATIONS
from tests.support.model_server import calls, script
from tests.support.sessions import chatting

CHAT = Conversation(id="c", root="c", project="/project")
RELEASED_ENTRIES = {1: "user assistant result posted note remark preamble clip cut correction sent edited undone"}


@pytest.fixture
async def store(tmp_path):
    opened = SqliteStore(tmp_path / "data/sythoria.db")
    yield opened
    await opened.close()


async def test_only_its_owner_can_read_it(store, tmp_path):
    await store.save(CHAT, [UserMessage(seq=1, text="Hi")])
    assert {path.stat().st_mode & 0o077 for path in [tmp_path / "data", *tmp_path.glob("data/*")]} == {0}


async def test_a_save_is_all_or_nothing(store):
    with pytest.raises(StoreError):
        await store.save(CHAT, [UserMessage(seq=1, text="a"), UserMessage(seq=1, text="b")])
    assert await store.conversations() == await store.entries("c") == []


@pytest.mark.parametrize("word", ["AND", "NEAR(", '"', "a*", "text:", "\0", "'; DROP TABLE entries; --"])
async def test_a_search_word_is_never_an_operator(store, word):
    await store.save(CHAT, [UserMessage(seq=1, text="apples"), UserMessage(seq=2, text="pears")])
    assert await store.search("c", [word, "pear"], 5) == [2]


@pytest.mark.parametrize("newer", [True, False])
async def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path, newer):
    path = tmp_path / "sythoria.db"
    if newer:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 999")
    else:
        path.write_bytes(b"not a database" * 100)
    before = path.read_bytes()
    with pytest.raises(StoreError, match="Upgrade" if newer else "move it away"):
        await SqliteStore(path).conversations()
    assert path.read_bytes() == before


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
async def test_every_released_format_opens_whole(project, server, tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript(Path(__file__).with_name(f"format-{version}.sql").read_text())
    store = SqliteStore(tmp_path / "old.db")
    (record,) = await store.conversations()
    tags = {entry.__struct_config__.tag for entry in await store.entries(record.id)}
    assert tags == set(RELEASED_ENTRIES[version].split())
    server.respond = script(calls("recall", query="herons"))
    async with chatting(project, server.settings(), record.id, store=store) as chat:
        assert (chat.run("Ann").state, chat.run("Scout").state) == ("interrupted", "done")
        assert chat.board() == {"i1": ("doing", "Ann"), "i2": ("todo", "")}
        assert await chat.ask(Draft()) == "Half typed"
        await chat.send(f":project {project}")
        await chat.send("Go on.")
    await store.close()
    assert all(words in server.requests[0].text for words in ("Use tabs.", "The gist of it.", "Review quotes"))
    assert "A heron stands still." in server.requests[1].last
