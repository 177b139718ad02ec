"""Many jobs, a long history and a frozen app: python -m tests.benchmarks.jobs [--frozen SECONDS]"""

import argparse
import asyncio
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from sythoria_tui.agent.chat import new_record
from sythoria_tui.domain.entries import UserMessage
from sythoria_tui.jobs import roster
from sythoria_tui.protocol.jobs import JobRow
from sythoria_tui.store.sqlite import SqliteStore, default_database
from tests.support.jobs import end_jobs, processes
from tests.support.model_server import ModelServer, script
from tests.support.pty_app import PtyApp
from tests.support.sessions import COMMAND, READ, shell

JOBS, CONVERSATIONS = 20, 1000


def sythoria(project, *words):
    return subprocess.Popen(
        [*COMMAND, *words], cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    )


def many_at_once(project, server):
    """All wait in a command until the last has started, and then take ten steps each."""
    steps = [shell(f"echo step {n}") if n % 3 else READ for n in range(10)]
    answers = [shell("until [ -e go ]; do sleep 0.2; done"), *steps, "Finished."]
    server.respond = lambda seen: answers[len(seen.said("tool"))]
    started = time.monotonic()
    starting = [sythoria(project, *server.flags(), "--yes", "--detach", f"Job {n}") for n in range(JOBS)]
    names = [process.communicate()[0].strip() for process in starting]
    alive = sum(map(roster.is_live, names))
    (project / "go").touch()
    codes = [sythoria(project, "jobs", "wait", name).wait() for name in names]
    yield (
        f"of {JOBS} jobs at once, those that were not alive together or did not finish",
        JOBS - alive + sum(map(bool, codes)),
        0,
    )
    yield "until the last had finished, s", time.monotonic() - started, None
    time.sleep(2)
    yield "processes left", len(processes(os.environ["HOME"])), 0


def listing(project):
    async def fill():
        store = SqliteStore(default_database())
        for number in range(CONVERSATIONS):
            record = new_record(project, isolated=False)
            await store.save(record, [UserMessage(seq=1, text=f"Question {number}")])
            claim = roster.Claim.take(record.id)
            claim.publish(roster.Listing(row=JobRow(id=record.id, title=f"Question {number}", updated=time.time())))
            claim.release()
        await store.close()

    asyncio.run(fill())
    roster.prune()  # as each job does at its end
    times = []
    for _ in range(7):
        started = time.monotonic()
        rows = sythoria(project, "jobs", "--json").communicate()[0].splitlines()
        times.append((time.monotonic() - started) * 1000)
    assert len(rows) == 100 and all(json.loads(row)["state"] == "done" for row in rows)
    yield f"sythoria jobs with {CONVERSATIONS:,} conversations, ms", statistics.median(times), 300


def frozen(project, server, seconds):
    """A command prints as fast as it can, first with the app awake, and then with the app suspended."""
    server.respond = script(shell("until [ -e end ]; do seq 20000; sleep 0.02; done"), "All printed.")
    with PtyApp(project, [*server.flags(), "--yes", "Print"], SYTHORIA_COMMAND_TIMEOUT="3600") as app:
        app.sees("9999")
        time.sleep(5)
        (job,) = [psutil.Process(each.row.pid) for each in roster.listings() if each.row.pid]
        before = most = job.memory_info().rss
        app.process.send_signal(signal.SIGSTOP)
        for _ in range(seconds):
            time.sleep(1)
            most = max(most, job.memory_info().rss)
        yield f"what an app that is frozen for {seconds} s adds to its job, MB", (most - before) / 2**20, 20
        (project / "end").touch()
        time.sleep(2)
        thawing = app.milliseconds(lambda: app.process.send_signal(signal.SIGCONT), "All printed.")
        yield "from its thaw until it shows the answer, ms", thawing, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frozen", type=int, default=60)
    seconds, missed = parser.parse_args().frozen, False
    with tempfile.TemporaryDirectory() as home, ModelServer() as server:
        for name in [name for name in os.environ if name.startswith(("XDG_", "SYTHORIA_", "PYTHONDONTWRITE", "DBUS_"))]:
            del os.environ[name]
        os.environ["HOME"] = home
        (project := Path(home, "project")).mkdir()
        (project / "app.py").write_text("print('Hello')\n")
        try:
            for part in (many_at_once(project, server), listing(project), frozen(project, server, seconds)):
                for name, value, target in part:
                    print(f"{name}: {value:.1f}" + f" (target {target})" * (target is not None), flush=True)
                    missed |= target is not None and value > target
        finally:
            end_jobs()
    return missed


if __name__ == "__main__":
    sys.exit(main())
