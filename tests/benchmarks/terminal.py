"""The whole app in tmux, beside a bare Textual app: python -m tests.benchmarks.terminal [--large] [--only PART]

Times are multiples of the floor, which is the bare app's launch in the same run. --large runs the long jobs at ten
times the size, and takes minutes. CPU and memory (PSS) are sums over the app and its job.
It needs Linux, tmux and an otherwise idle machine.
"""

import argparse
import itertools
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from tests.benchmarks.chat_view import answer, chapter, fence
from tests.support.model_server import Answer, ModelServer, stalls

FLOOR_APP = (
    "from textual import app, widgets\n"
    "class Floor(app.App):\n"
    "    AUTO_FOCUS = 'TextArea'\n"
    "    def compose(self): return [widgets.Markdown('Floor'), widgets.TextArea()]\n"
    "Floor().run()\n"
)
KEY = "¤"


class Tmux:
    """Talks to tmux in control mode, so that looking at the screen starts no process."""

    def __init__(self, folder):
        self.project = folder / "project"
        self.project.mkdir()
        self.jobs = []  # that are meant to outlive an app
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8", "TERM": "xterm-256color"}
        self.env |= {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
        self.env |= {"SYTHORIA_DISCOVERY": "off", "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}
        self._client = self.start(["tmux", "-uC", "-f", os.devnull, "-S", folder / "tmux", "new-session", "cat"])
        self._reply()
        self.ask("refresh-client", "-f", "no-output", "-C", "120x40")

    def start(self, command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8", "bufsize": 1}
        return subprocess.Popen(command, cwd=self.project, env=self.env, **pipes)

    def close(self):
        self._client.communicate("kill-server\n")

    def ask(self, *words):
        print(shlex.join(words), file=self._client.stdin)
        return self._reply()

    def _reply(self):
        lines = itertools.dropwhile(lambda line: not line.startswith("%begin"), self._client.stdout)
        return "".join(itertools.takewhile(lambda line: not line.startswith(("%end", "%error")), lines)).split("\n", 1)[
            1
        ]

    def screen(self):
        return self.ask("capture-pane", "-p")

    def wait(self, condition, pause=0.002):
        deadline = time.monotonic() + 120
        while not condition(screen := self.screen()):
            if time.monotonic() > deadline:
                raise TimeoutError(screen)
            time.sleep(pause)

    def launch(self, *arguments, showing=""):
        """Seconds until the text is shown and the prompt takes a key."""
        started = time.monotonic()
        self.ask("respawn-pane", "-k", "sh", "-c", 'stty -echo; exec "$@"', "sh", sys.executable, *arguments)
        self.wait(lambda screen: screen.strip() and showing in screen)
        self.echo()
        seconds = time.monotonic() - started
        self.clear()
        return seconds

    def stop(self):
        self.ask("respawn-pane", "-k", "cat")
        psutil.wait_procs([each for each in self.processes() if each not in self.jobs], timeout=10)

    def processes(self):
        """The app and its job."""
        found = psutil.process_iter(["exe", "environ"])
        ours = os.path.realpath(sys.executable), self.env["HOME"]
        return [each for each in found if (each.info["exe"], (each.info["environ"] or {}).get("HOME")) == ours]

    def echo(self):
        """Milliseconds for a key to show."""
        before, started = self.screen().count(KEY), time.monotonic()
        self.ask("send-keys", "-l", KEY)
        self.wait(lambda screen: screen.count(KEY) > before, 0.001)
        return (time.monotonic() - started) * 1000

    def clear(self):
        self.ask("send-keys", "-N", str(self.screen().count(KEY)), "BSpace")
        self.wait(lambda screen: KEY not in screen)

    def say(self, text):
        self.ask("send-keys", "-l", text)
        self.ask("send-keys", "Enter")

    def cpu(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())

    def settle(self):
        """Waits until the app has stopped working."""
        before = None
        while before != (before := self.cpu()):
            time.sleep(0.3)

    def megabytes(self):
        return sum(process.memory_full_info().pss for process in self.processes()) / 2**20


def app(server):
    return "-m", "sythoria_tui", *server.flags()


def launch_floor(tmux):
    (tmux.project.parent / "floor.py").write_text(FLOOR_APP)
    seconds = tmux.launch("../floor.py")
    tmux.stop()
    return seconds


def beside_floor(tmux, launch):
    """The median of five ratios, each to a floor of the same moment. One launch before them fills the caches."""
    ratios = []
    for _ in range(6):
        ratios.append(1 / launch_floor(tmux) * launch())
        tmux.settle()
        tmux.stop()
    return statistics.median(ratios[1:])


def stream_cpu(tmux, server, text):
    """CPU seconds for typing a first message, and for its answer, sent a token at a time as fast as it is read."""
    server.respond = lambda seen: Answer(text + "\n\nThat is all.", piece=4)
    tmux.launch(*app(server))
    tmux.settle()
    launched = tmux.cpu()
    tmux.ask("send-keys", "-l", "Go on")
    tmux.settle()
    typed = tmux.cpu()
    tmux.ask("send-keys", "Enter")
    tmux.wait(lambda screen: "That is all." in screen, 0.05)
    tmux.settle()
    return typed - launched, tmux.cpu() - typed


def first_message(tmux, server):
    """Milliseconds for the slowest key of a first message, and from its Enter until its request arrives."""
    arrivals = []
    server.respond = lambda seen: arrivals.append(time.monotonic()) or "Heard."
    tmux.launch(*app(server))
    tmux.settle()
    tmux.ask("send-keys", "-l", "Go on")
    keys = [tmux.echo() for _ in range(10)]
    tmux.settle()
    sent = time.monotonic()
    tmux.ask("send-keys", "Enter")
    tmux.wait(lambda screen: "Heard." in screen, 0.05)
    tmux.stop()
    return max(keys), (arrivals[0] - sent) * 1000


def echo_times(tmux, server, text):
    """While an answer arrives at 2,000 tokens a second, or as much faster as ends it in about ten seconds."""
    server.respond = lambda seen: Answer(text + "\n\nNo more.", piece=max(40, len(text) // 2000), delay=0.005)
    tmux.say("Again")
    times = []
    while "No more." not in tmux.screen():
        times.append(tmux.echo())
        time.sleep(0.07)
        if len(times) % 50 == 0:
            tmux.clear()
    return times


def converse(tmux, server, turns):
    server.window = 16_384  # keeps requests small
    server.respond = lambda seen: chapter(0)
    with tmux.start([sys.executable, *app(server), "--rpc"]) as chat:
        readies = (line for line in chat.stdout if json.loads(line)["type"] == "ready")
        for turn in range(turns):
            next(readies)
            print(json.dumps({"input": f"Question {turn + 1}"}), file=chat.stdin)
            server.requests.clear()
        chat.communicate()


def launching(tmux, server, scale, floor):
    """Each part yields its figures' names, values and targets."""
    yield "launch, x floor", beside_floor(tmux, lambda: tmux.launch(*app(server))), 1.0
    server.respond = lambda seen: chapter(0) + "\n\nThat is all."
    first_answer = beside_floor(tmux, lambda: tmux.launch(*app(server), "Say hello", showing="That is all."))
    yield "launch to the first answer, x floor", first_answer, 1.8
    tmux.launch(*app(server))
    tmux.settle()
    yield "idle memory, MB", tmux.megabytes(), 75
    before = tmux.cpu()
    time.sleep(2)
    yield "idle CPU, %", (tmux.cpu() - before) / 2 * 100, 1


def streaming(tmux, server, scale, floor):
    text = answer(20_000 * scale)
    typing, answering = stream_cpu(tmux, server, text)
    yield "CPU while the first message is typed, x floor", typing / floor, None
    yield f"CPU for a {20_000 * scale:,}-token answer, x floor", answering / floor, scale
    yield "memory after it, MB", tmux.megabytes(), None
    times = echo_times(tmux, server, text)
    yield "key echo while streaming, p95, ms", statistics.quantiles(times, n=20, method="inclusive")[-1], 16
    yield "slowest key, ms", max(times), None
    tmux.stop()
    _, answering = stream_cpu(tmux, server, fence(500 * scale))
    yield f"CPU for a {500 * scale:,}-line fence, x floor", answering / floor, scale
    key, request = map(statistics.median, zip(*(first_message(tmux, server) for _ in range(5)), strict=True))
    yield "a first message: slowest key, ms", key, None
    yield "a first message: Enter until the request arrives, ms", request, None


def resuming(tmux, server, scale, floor):
    converse(tmux, server, 1000 * scale)
    yield from resumed(tmux, server, scale, floor, f"Question {1000 * scale}")


def resumed(tmux, server, scale, floor, last_question):
    def resume():
        return tmux.launch(*app(server), "--continue", showing=last_question)

    yield f"resume {2000 * scale:,} messages, x floor", beside_floor(tmux, resume), 1.3 if scale == 1 else 1.5
    resume()
    yield "slowest key while the earlier pages load, ms", max(tmux.echo() for _ in range(30)), None
    yield "memory after it, MB", tmux.megabytes(), None


def attaching(tmux, server, scale, floor):
    server.respond = lambda seen: stalls("Still thinking.\n\n")
    with tmux.start([sys.executable, *app(server), "--detach", "Think"]) as starting:
        name = starting.stdout.read().strip()
    tmux.settle()
    yield "a detached job, MB", tmux.megabytes(), 50
    (job,) = tmux.jobs = tmux.processes()
    try:
        attach = beside_floor(tmux, lambda: tmux.launch(*app(server), "--resume", name, showing="Still thinking."))
        yield "attach, x floor", attach, 1.2
    finally:
        job.terminate()
        tmux.jobs = []


PARTS = {"launch": launching, "attach": attaching, "stream": streaming, "resume": resuming}


def measure(tmux, server, scale, parts):
    floor = statistics.median([launch_floor(tmux) for _ in range(6)][1:])
    yield "floor, s", floor, None
    for part in parts:
        yield from PARTS[part](tmux, server, scale, floor)
        tmux.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    scale, missed = 10 if options.large else 1, False
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Tmux(Path(folder))) as tmux,
        ModelServer(window=1_000_000) as server,
    ):
        for name, value, target in measure(tmux, server, scale, [options.only] if options.only else PARTS):
            print(f"{name}: {value:.2f}" + (f" (target {target:g})" if target else ""), flush=True)
            missed |= bool(target and value > target)
    return missed


if __name__ == "__main__":
    sys.exit(main())
