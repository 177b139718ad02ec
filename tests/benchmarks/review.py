"""The review screen in tmux, on 500 files and 50,000 changed lines: python -m tests.benchmarks.review

It times `:diff` until the first hunk is drawn, and then each key until the screen has changed.
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.benchmarks.terminal import Tmux, app
from tests.support.model_server import ModelServer, calls, script

FILES, FUNCTIONS, STEPS = 500, 5, 10  # each step is one removed and one added line
MOST_SECONDS, MOST_MILLISECONDS = 1, 16
KEYS = ["]"] * 60 + ["["] * 20 + ["Down"] * 60 + ["NPage"] * 30 + ["}"] * 30 + ["End", "Home"]


def source(file):
    def function(number):
        steps = (f"    total += before({file}, 'step {step}', limit={number})  # one more\n" for step in range(STEPS))
        return f"def part_{number}(total: int) -> int:\n{''.join(steps)}    return total\n" + "\n# Unchanged.\n" * 4

    return "".join(map(function, range(FUNCTIONS)))


def key_milliseconds(tmux, key):
    time.sleep(0.05)
    before, started = tmux.screen(), time.monotonic()
    tmux.ask("send-keys", key)
    tmux.wait(lambda screen: screen != before, 0.001)
    return (time.monotonic() - started) * 1000


def main():
    change = script(calls("shell", command="perl -pi -e s/before/after/ *.py"), "Renamed them.")
    with tempfile.TemporaryDirectory() as folder, closing(Tmux(Path(folder))) as tmux, ModelServer(change) as server:
        for file in range(FILES):
            (tmux.project / f"module_{file:03}.py").write_text(source(file))
        tmux.launch(*app(server), "--yes", showing="128.0k")
        tmux.say("Rename before")
        tmux.wait(lambda screen: "500 files" in screen, 0.1)
        tmux.settle()
        started = time.monotonic()
        tmux.say(":diff")
        tmux.wait(lambda screen: "Hunk 1 of 2,500" in screen, 0.005)
        seconds = time.monotonic() - started
        keys = [key_milliseconds(tmux, key) for key in KEYS]
        started = time.monotonic()
        tmux.ask("send-keys", "x")
        tmux.wait(lambda screen: "Hunk 1 of 2,499" in screen, 0.005)
        taking_back = time.monotonic() - started
        tmux.stop()
    slow = statistics.quantiles(keys, n=20)[-1]
    print(f"opening: {seconds:.2f} s (target {MOST_SECONDS})")
    print(f"a key: median {statistics.median(keys):.1f} ms, p95 {slow:.1f} ms (target {MOST_MILLISECONDS})")
    print(f"taking back a hunk: {taking_back:.2f} s")
    return seconds > MOST_SECONDS or slow > MOST_MILLISECONDS


if __name__ == "__main__":
    sys.exit(main())
