"""Creating a worktree of a large repository, against a plain `git worktree add`.

Run: python -m tests.benchmarks.worktree [FILES]
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from sythoria_tui.features.worktrees import lifecycle
from tests.support.repositories import LINES, Checkout, edited

ROUNDS = 3
TICK = 0.002


def source(number):
    return f"package{number // 1000}/module{number // 50}/file{number}.py"


def make_repository(root, files):
    user = Checkout.new(root, {})
    user.git("config", "gc.auto", "0")
    user.commit({source(number): f"# {number}\n{LINES * 4}" for number in range(files)})
    user.git("repack", "-adq", "--window=0")
    user.write({source(number): "uncommitted\n" for number in range(10)})
    user.write({f"untracked{number}.txt": LINES for number in range(10)})
    return user


async def measure(user, folder, files):
    seconds, stalls, reports = defaultdict(list), [], []

    async def timed(name, work):
        async def tick():
            while True:
                start = time.perf_counter()
                await asyncio.sleep(TICK)
                stalls.append(time.perf_counter() - start - TICK)

        ticker, start = asyncio.create_task(tick()), time.perf_counter()
        result = await work
        seconds[name].append(time.perf_counter() - start)
        ticker.cancel()
        return result

    # Nothing is removed until all are made: a file system that has just deleted many files is slow to make more.
    worktrees = []
    for number in range(ROUNDS):
        start = time.perf_counter()
        user.git("worktree", "add", "-q", str(folder / f"plain{number}"))
        seconds["git worktree add"].append(time.perf_counter() - start)
        creating = lifecycle.create(user.root, f"owner{number}", (), lambda *step: reports.append(step))
        worktrees.append(await timed("create", creating))
    for number, worktree in enumerate(worktrees):
        mine = range(10 + number, files, files // 20)
        Checkout(worktree.folder).write({source(each): edited(5) for each in mine})
        await timed("pending, first", worktree.pending())
        await timed("pending, again", worktree.pending())
        await timed("diffs of 20 files", worktree.changes())
        await timed("apply and remove", worktree.apply())
    return {name: statistics.median(each) for name, each in seconds.items()}, max(stalls), len(reports) // ROUNDS


def main():
    files = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(HOME=name, XDG_DATA_HOME=str(folder / "data"), XDG_CONFIG_HOME=str(folder / "config"))
        seconds, stall, reports = asyncio.run(measure(make_repository(folder / "repository", files), folder, files))
    print(f"{files:,} files, 20 of them uncommitted; median of {ROUNDS}")
    for step, each in seconds.items():
        print(f"{step:<28}{each * 1000:>8.0f} ms")
    print(f"{'create / git worktree add':<28}{seconds['create'] / seconds['git worktree add']:>8.2f}     (at most 2)")
    print(f"{'longest event loop stall':<28}{stall * 1000:>8.0f} ms  (at most 100)")
    print(f"{'progress reports a create':<28}{reports:>8}")


if __name__ == "__main__":
    main()
