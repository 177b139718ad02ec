"""What snapshots cost in a large repository: time against `git status`, room, and stalls of the event loop.

Run: python -m tests.benchmarks.checkpoints [FILES [TURNS]]
"""

import asyncio
import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sythoria_tui.features.checkpoints import all_stores
from sythoria_tui.features.checkpoints.snapshots import Snapshots
from sythoria_tui.features.checkpoints.undoing import Undoing
from sythoria_tui.store.sqlite import SqliteStore
from tests.benchmarks.worktree import TICK, make_repository, source
from tests.support.repositories import LINES
from tests.support.snapshots import disk_use

ROUNDS = 11
FIRST_ANSWER = 3  # seconds


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Clock:
    def __init__(self):
        self.stall = self.own_stall = 0

    async def time(self, work, ticking=True):
        """Wall seconds, and CPU seconds with those of git."""

        async def tick():
            while ticking:
                start, cpu = time.perf_counter(), time.process_time()
                await asyncio.sleep(TICK)
                self.stall = max(self.stall, time.perf_counter() - start - TICK)
                self.own_stall = max(self.own_stall, time.process_time() - cpu)

        ticker, start, cpu = asyncio.create_task(tick()), time.perf_counter(), cpu_seconds()
        self.result = await work
        ticker.cancel()
        return time.perf_counter() - start, cpu_seconds() - cpu


def show(name, times, goal=""):
    wall, cpu = (statistics.median(each) for each in zip(*times, strict=True))
    print(f"{name:<44}{wall * 1000:>7.0f} ms{cpu * 1000:>7.0f} ms CPU  {goal}")
    return wall, cpu


async def measure(user, database, files, turns):
    clock, root = Clock(), str(user.root)

    async def first(owner, wait):
        snapshots = Snapshots(database, owner, frozenset)
        if wait:
            await snapshots.prepare(root)
            await clock.time(asyncio.sleep(wait))
        times = await clock.time(snapshots.begin(0, root, [], whole=True))
        await snapshots.end(clock.result)
        return snapshots, [times]

    reader = Snapshots(database, "reader", frozenset)
    await reader.prepare(root)
    await clock.time(asyncio.sleep(FIRST_ANSWER))
    await reader.close()
    print(f"{'stored by a turn that only reads':<44}{disk_use(all_stores.place()):>7} bytes  (none)")

    cold, times = await first("cold", 0)
    show("first snapshot, with nothing to overlap", times)
    await cold.delete()
    snapshots, times = await first("one", FIRST_ANSWER)
    show(f"first snapshot, after an answer of {FIRST_ANSWER} s", times, "(at most 2,000)")
    base = disk_use(all_stores.place())
    show("first snapshot of a second conversation", (await first("two", FIRST_ANSWER))[1])

    ours, gits = [], []
    for number in range(ROUNDS):
        await clock.time(snapshots.begin(0, root, [], whole=True))
        began = clock.result
        user.write({source(number): f"round {number}\n"})
        ours.append(await clock.time(snapshots.end(began), ticking=False))
        gits.append(await clock.time(asyncio.to_thread(user.git, "status"), ticking=False))
    ratios = [a / b for a, b in zip(show("later snapshot", ours), show("git status", gits), strict=True)]
    print(f"{'snapshot / git status':<44}{ratios[0]:>7.2f}   {ratios[1]:>7.2f}         (at most 1.5)")

    async def edit(turn):
        path = source(turn * 7 % min(files, 300))
        began = await snapshots.begin(turn, root, [path], whole=False)
        user.write({path: f"# turn {turn}\n{LINES * 4}"})
        await snapshots.end(began)
        snapshots.tidy_soon()

    before = disk_use(all_stores.place())
    show("the snapshots around an edit", [await clock.time(edit(turn)) for turn in range(1, turns + 1)])
    show("undo", [await clock.time(Undoing(snapshots, []).undo()) for _ in range(ROUNDS)])
    await snapshots.close()
    print(f"{'stored by the first snapshot':<44}{base / 1e6:>7.1f} MB")
    print(f"{f'stored by {turns:,} turns':<44}{(disk_use(all_stores.place()) - before) / 1e6:>7.1f} MB  (under 50)")
    show("longest event loop stall", [(clock.stall, clock.own_stall)], "(under 50)")


def main():
    files, turns = (*map(int, sys.argv[1:]), *(20_000, 1000)[len(sys.argv) - 1 :])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(HOME=name, XDG_DATA_HOME=str(folder / "data"), XDG_CONFIG_HOME=str(folder / "config"))
        user = make_repository(folder / "repository", files)
        (folder / "data" / "sythoria").mkdir(parents=True)
        print(f"{files:,} files; load average {os.getloadavg()[0]:.1f}")
        asyncio.run(measure(user, SqliteStore(folder / "unused.db"), files, turns))


if __name__ == "__main__":
    main()
