"""The snapshots and the database that commit b29b9ea stored for three turns, of which the last was undone.

In the archive the project's path is /project, and KEY stands for the digest of that path.
"""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

from sythoria_tui.features.checkpoints.folder_state import key_of
from sythoria_tui.folders import data_folder
from sythoria_tui.store.sqlite import SqliteStore
from tests.support.model_server import script
from tests.support.repositories import Checkout
from tests.support.sessions import chatting, shell


def unpacked(project):
    with zipfile.ZipFile(Path(__file__).with_name("format-b29b9ea.zip")) as archive:
        archive.extractall(folder := data_folder())
    for path in (*folder.glob("checkpoints/*/*-KEY"), *folder.glob("checkpoints/*/journal"), folder / "database.sql"):
        path.write_text(path.read_text().replace('"/project', f'"{project}'))
        path.rename(path.with_name(path.name.replace("KEY", key_of(project))))
    with closing(sqlite3.connect(folder / "old.db")) as database:
        database.executescript((folder / "database.sql").read_text())
    return SqliteStore(folder / "old.db")


async def test_they_are_still_redone_reviewed_and_undone(project, server):
    user, store = Checkout(project), unpacked(project)
    start = user.files() | {".gitignore": "local/\n", "local/db": "rows\n", "run.sh": "echo\n"}
    user.write(start | {"app.py": start["app.py"].replace("-", "+"), "link": Path("app.py")})
    (project / "run.sh").chmod(0o755)
    server.respond = script(shell("rm -r local"))
    async with chatting(project, server.settings(yes=True), "latest", store=store) as chat:
        await chat.send(":redo")
        assert user.read("new.txt") == "third\n" and "+    return a + b" in await chat.send(":diff")
        await chat.send("That version kept no ignored file.")
        for _ in range(4):
            await chat.send(":undo")
        assert user.files() == start | {"docs/a": "one\r\ntwo\xff"} and not (project / "run.sh").stat().st_mode & 0o100
    await store.close()
