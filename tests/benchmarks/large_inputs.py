"""A command with 100 MB of output, and `@` completion in 200,000 files, each also at a tenth of the size.

Run: python -m tests.benchmarks.large_inputs
"""

import asyncio
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import psutil

from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.tools.shell import run_command
from sythoria_tui.workspace.files.completion import PathCompleter

WORDS = ["parser", "token", "value", "config", "error", "stream", "buffer", "index", "window", "result", "handler"]
TYPED = ["src/parser", "handler_index_77", "window_3/", "cfgstrm99", "nothing-like-it"]


async def watched(work):
    """The result, the seconds that it took, the most memory that it added in MB, and the loop's longest stall in ms."""
    process = psutil.Process()
    base = peak = process.memory_info().rss
    start = last = time.perf_counter()
    task, stall = asyncio.create_task(work), 0
    while not task.done():
        await asyncio.wait([task], timeout=0.005)
        stall, last = max(stall, time.perf_counter() - last - 0.005), time.perf_counter()
        peak = max(peak, process.memory_info().rss)
    return task.result(), last - start, (peak - base) / 1e6, stall * 1000


async def command_output(root, megabytes):
    command = f"echo FIRST; yes 'a line of a long build log' | head -c {megabytes}000000; echo LAST"
    output, seconds, memory, stall = await watched(run_command(command, ToolContext(root=root)))
    assert output.text.startswith("FIRST") and output.text.endswith("LAST\n[exit code 0]")
    print(f"{megabytes:>7} MB     {seconds:5.2f} s, +{memory:.0f} MB (target: under 20), longest stall {stall:.0f} ms")
    return memory < 20


def make_project(root, files):
    pick = random.Random(0)
    root.mkdir()
    (root / ".gitignore").write_text("*.pyc\nbuild/\nnode_modules/\n*.log\n")
    for number in range(files // 50):
        folder = root / "src" / f"{pick.choice(WORDS)}_{number % 20}" / f"{pick.choice(WORDS)}_{number}"
        folder.mkdir(parents=True)
        (first := folder / "__init__.py").touch()
        for each in range(49):
            os.link(first, folder / f"{'_'.join(pick.sample(WORDS, 2))}_{number + each}.py")  # quicker than a new file


async def completion(root, files):
    make_project(root, files)
    completer = PathCompleter(root)
    first, listing, memory, stall = await watched(completer.complete("", 20))
    assert "src/" in first
    keys = []
    for text in TYPED:
        for end in range(1, len(text) + 1):
            start = time.perf_counter()
            await completer.complete(text[:end], 20)
            keys.append((time.perf_counter() - start) * 1000)
    keys.sort()
    p95 = keys[len(keys) * 95 // 100]
    print(f"{files:>7,} files  first list {listing:.2f} s, +{memory:.0f} MB, longest stall {stall:.0f} ms")
    print(f"{'':15}a key: median {keys[len(keys) // 2]:.1f} ms, p95 {p95:.1f} ms (target: under 50)")
    return p95 < 50


async def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        await run_command("true", ToolContext(root=folder))  # imports are not part of the figures
        print("Command output")
        met = [await command_output(folder, megabytes) for megabytes in (10, 100)]
        print("Path completion")
        met += [await completion(folder / str(files), files) for files in (20_000, 200_000)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
