"""Creating a worktree of a large repository with a 1 GB environment, against a plain `git worktree add`.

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

from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.features.worktrees import lifecycle
from sythoria_tui.tools.shell import run_command
from tests.support.repositories import LINES, Checkout, edited

ROUNDS = 3
ENVIRONMENT_FILES = 20_000
TICK = 0.002


def source(number):
    return f"package{number // 1000}/module{number // 50}/file{number}.py"


def make_repository(root, files):
    user = Checkout.new(root, {})
    user.git("config", "gc.auto", "0")
    user.commit({source(number): f"# {number}\n{LINES * 4}" for number in range(files)})
    add_environment(user)
    user.git("repack", "-adq", "--window=0")
    user.write({source(number): "uncommitted\n" for number in range(10)})
    user.write({f"untracked{number}.txt": LINES for number in range(10)})
    return user


def add_environment(user):
    """As many files as the source has, and 1 GB in all. They are sparse, but a copy of them would not be."""
    user.commit({".gitignore": ".venv/\nnode_modules/\n"})
    user.write({".venv/pyvenv.cfg": "home = /usr/bin\n"})
    for number in range(ENVIRONMENT_FILES):
        path = user.root / (".venv/lib/site-packages", "node_modules")[number % 2] / source(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "wb") as file:
            file.truncate(10**9 // ENVIRONMENT_FILES)


def added_bytes(worktree):
    """All that the worktree's folder holds beside the source and git's index of it."""
    home, tree = worktree.folder.parent, worktree.folder
    entries = [*home.iterdir(), *(path for path in tree.iterdir() if not path.name.startswith("package"))]
    paths = [each for path in entries if path not in (tree, home / "base.index") for each in (path, *path.rglob("*"))]
    return sum(max(status.st_size, status.st_blocks * 512) for status in map(os.lstat, paths))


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
    added = added_bytes(worktrees[0])
    for number, worktree in enumerate(worktrees):
        context = ToolContext(root=worktree.folder, checkout=user.root)
        assert not (await timed("a command in it", run_command("test -s .venv/pyvenv.cfg", context))).is_error
        mine = range(10 + number, files, files // 20)
        Checkout(worktree.folder).write({source(each): edited(5) for each in mine})
        await timed("pending, first", worktree.pending())
        await timed("pending, again", worktree.pending())
        await timed("diffs of 20 files", worktree.pairs())
        await timed("apply and remove", worktree.apply())
    return {name: statistics.median(each) for name, each in seconds.items()}, max(stalls), len(reports) // ROUNDS, added


def main():
    files = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(HOME=name, XDG_DATA_HOME=str(folder / "data"), XDG_CONFIG_HOME=str(folder / "config"))
        user = make_repository(folder / "repository", files)
        seconds, stall, reports, added = asyncio.run(measure(user, folder, files))
    print(f"{files:,} files, 20 of them uncommitted; median of {ROUNDS}")
    for step, each in seconds.items():
        print(f"{step:<28}{each * 1000:>8.0f} ms")
    print(f"{'create / git worktree add':<28}{seconds['create'] / seconds['git worktree add']:>8.2f}     (at most 1.5)")
    print(f"{'the environment adds':<28}{added / 1000:>8.0f} kB  (at most 1,000)")
    print(f"{'longest event loop stall':<28}{stall * 1000:>8.0f} ms  (at most 100)")
    print(f"{'progress reports a create':<28}{reports:>8}")


if __name__ == "__main__":
    main()
