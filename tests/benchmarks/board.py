"""How much a board gains and costs: python -m tests.benchmarks.board [parallel|overhead]

The real app runs on a pseudo-terminal under auto, against the scripted server in this process.
"""

import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.support.builders import build, item, whose, write
from tests.support.model_server import ModelServer, calls
from tests.support.pty_app import PtyApp
from tests.support.repositories import LINES, Checkout
from tests.support.sessions import shell

ITEMS, SECONDS_AN_ANSWER, FILES = 12, 2, 20_000


class Measured(NamedTuple):
    whole: float  # seconds from the call to its result
    first: float  # until the first item's file was in the project
    echoes: list


class Model(ModelServer):
    """The coordinator has the items built. Each builder takes four steps, and notes when its first was asked for."""

    def __init__(self, count, pause):
        super().__init__(self._respond)
        self.count, self.pause, self.began, self.ended = count, pause, None, None

    def answer(self, seen):
        answer = super().answer(seen)
        time.sleep(self.pause * (whose(seen) != "chat"))
        return answer

    def _respond(self, seen):
        step, name = len(seen.said("tool")), whose(seen)
        if name != "chat":
            return [calls("read_file", path="notes.txt"), write(f"{name}.txt"), shell("true"), "Done."][step]
        if not step:
            self.began = time.monotonic()
            return build(*(item(f"part{number}") for number in range(self.count)))
        self.ended = time.monotonic()
        assert f"{self.count} of {self.count} items landed" in seen.last, seen.last
        return "All have landed."


@contextmanager
def repository(files):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:  # the sandbox has a /tmp of its own
        sources = {f"package{n // 1000}/module{n // 50}/file{n}.py": f"# {n}\n{LINES}" for n in range(files)}
        user = Checkout.new(Path(folder, "project"), {"notes.txt": LINES})
        user.git("config", "gc.auto", "0")
        user.commit(sources)
        user.git("repack", "-adq", "--window=0")
        yield user


def run_board(user, count, pause, builders):
    folder = user.root.parent
    own = {f"XDG_{name}_HOME": f"{folder}/{name}" for name in ("CONFIG", "DATA", "CACHE", "STATE")}
    with Model(count, pause) as server:
        variables = {"HOME": str(folder), "SYTHORIA_BUILDERS": str(builders), **own}
        with PtyApp(user.root, [*server.flags(), "--auto"], (120, 40), **variables) as app:
            app.sees("128.0k")
            app.type("Go\r")
            echoes = []
            while not server.ended:
                time.sleep(0.1)
                if server.began:
                    echoes.append(app.milliseconds(partial(app.type, "§"), "§"))
                    app.type("\x7f")
    landed = (user.root / "part0.txt").stat().st_ctime - time.time() + time.monotonic()
    user.git("clean", "-fq")
    return Measured(server.ended - server.began, landed - server.began, echoes)


def parallel():
    with repository(100) as user:
        alone, _, _ = run_board(user, ITEMS, SECONDS_AN_ANSWER, 1)
        together, _, echoes = run_board(user, ITEMS, SECONDS_AN_ANSWER, 3)
    print(f"{ITEMS} items: {alone:.1f} s with one builder, {together:.1f} s with three")
    yield "three builders against one", together / alone, 0.45
    yield "key echo meanwhile, p95, ms", statistics.quantiles(echoes, n=20)[-1], 16


def overhead():
    with repository(FILES) as user:
        runs = [run_board(user, 1, 0, 1) for _ in range(3)]
    whole = statistics.median(run.whole for run in runs)
    print(f"one item, with the removal of its worktree after it has landed: {whole:.2f} s")
    yield (
        f"from the call to its landing in {FILES:,} files, median of 3, s",
        statistics.median(r.first for r in runs),
        3,
    )
    yield "key echo meanwhile, p95, ms", statistics.quantiles([ms for run in runs for ms in run.echoes], n=20)[-1], 16


def main():
    missed = False
    for part in (parallel, overhead):
        for name, value, target in part() if sys.argv[1:] in ([], [part.__name__]) else ():
            print(f"{name}: {value:.2f} (at most {target})", flush=True)
            missed |= value > target
    return missed


if __name__ == "__main__":
    sys.exit(main())
