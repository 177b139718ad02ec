"""What snapshots cost under auto in a large project: the wait for the first command, a step, an undo, and room.

The project has 20,000 source files, 1 GB of packages, 5 GB of ignored data in sparse files and a database of 50 MB.
The model answers at once, so no reading can hide behind it.

Run: python -m tests.benchmarks.checkpoints [FILES [TURNS]]
"""

import asyncio
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from sythoria_tui.features.checkpoints import all_stores
from sythoria_tui.folders import data_folder
from sythoria_tui.store.sqlite import SqliteStore
from tests.benchmarks.worktree import TICK, make_repository, source
from tests.support.model_server import ModelServer, calls, script
from tests.support.sessions import chatting, shell
from tests.support.snapshots import disk_use

ROUNDS = 11
DATA_FILES = 2000


def make_project(root, files):
    user = make_repository(root, files)
    user.commit({".gitignore": f"{user.read('.gitignore')}data/\n*.db\n"})
    user.write({"dev.db": random.Random(0).randbytes(50_000_000)})
    for number in range(DATA_FILES):
        user.write({(name := f"data/part{number % 40}/{number}.parquet"): b""})
        os.truncate(root / name, 5 * 10**9 // DATA_FILES)
    return user


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def show(name, value, unit, goal=""):
    print(f"{name:<52}{value:>9.2f} {unit:<3} {goal}")


async def timed(work):
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def steps(chat, server, *answers):
    """The seconds from each request of one turn to the next."""
    times, turn = [], list(answers)
    server.respond = lambda _: times.append(time.perf_counter()) or (turn.pop(0) if turn else "Done.")
    await chat.send("Go.")
    return [later - earlier for earlier, later in pairwise(times)]


async def note_stalls(stalls):
    while True:
        stalls.append(await timed(asyncio.sleep(TICK)) - TICK)


async def measure(user, server, turns):
    settings, stalls, store = server.settings(auto=True), [], SqliteStore(data_folder() / "sythoria.db")
    async with chatting(user.root, settings, store=store) as chat:
        server.respond = script("Hello.")
        await chat.send("Hello.")
        show("stored by a turn that only reads", disk_use(all_stores.place()), "B", "(none)")
    async with chatting(user.root, settings, store=store) as chat:
        ticker, cpu = asyncio.create_task(note_stalls(stalls)), cpu_seconds()
        show("first answer to the first command's result", (await steps(chat, server, shell("true")))[0], "s", "(3)")
        show("  CPU time of that turn", cpu_seconds() - cpu, "s")
        show("stored by the first snapshot", (base := disk_use(all_stores.place())) / 1e6, "MB", "(300)")
        ticker.cancel()
        show("longest stall of the event loop meanwhile", max(stalls) * 1000, "ms")
        ours = statistics.median(await steps(chat, server, *(shell(f"true {number}") for number in range(20))))
        gits = statistics.median([await timed(asyncio.to_thread(user.git, "status", "-s")) for _ in range(ROUNDS)])
        show("a step with a command that does nothing", ours * 1000, "ms")
        show("  x git status", ours / gits, "", "(3)")
        for turn in range(turns):
            await steps(
                chat,
                server,
                calls("edit_file", path=source(100 + turn), old="line 1\nline 2\n", new="new\n", replace_all=True),
            )
        show(f"stored by {turns:,} turns of one edit each", (disk_use(all_stores.place()) - base) / 1e6, "MB")
        show("an undo of one", statistics.median([await timed(chat.send(":undo")) for _ in range(ROUNDS)]) * 1000, "ms")
        await steps(chat, server, shell("rm -r dev.db package1"))
        show("an undo of the database and 1,000 deleted files", await timed(chat.send(":undo")), "s")
    async with chatting(user.root, settings, store=store) as chat:
        show("the first command of a second conversation", (await steps(chat, server, shell("true")))[0], "s")


def main():
    files, turns = (*map(int, sys.argv[1:]), *(20_000, 100)[len(sys.argv) - 1 :])
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, ModelServer(window=1_000_000) as server:
        folder = Path(name)
        (folder / "home").mkdir()
        os.environ.update(HOME=f"{name}/home", XDG_DATA_HOME=f"{name}/data", XDG_CONFIG_HOME=f"{name}/config")
        user = make_project(folder / "repository", files)
        print(f"{files:,} files; load average {os.getloadavg()[0]:.1f}")
        asyncio.run(measure(user, server, turns))


if __name__ == "__main__":
    main()
