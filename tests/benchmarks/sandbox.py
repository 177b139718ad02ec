"""What the sandbox adds to a command, and how many dialogs a job of 30 ordinary commands takes.

Run: python -m tests.benchmarks.sandbox [overhead|dialogs]
"""

import asyncio
import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sythoria_tui import Consent
from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.tools.shell import run_command
from tests.support.model_server import Answer, ModelServer, script
from tests.support.repositories import Checkout
from tests.support.sessions import chatting

ROUNDS, MOST_ADDED = 20, 0.030
FILES = {
    ".gitignore": "__pycache__/\n",
    "sub/calc.py": "def add(a, b):\n    return a + b\n",
    "sub/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
    "web/package.json": '{"scripts": {"test": "node test.js"}}\n',
    "web/test.js": "console.log('ok')\n",
    "main.c": "int main(void) { return 0; }\n",
}
JOB = """ls -la
git status
git log --oneline | head -5
cat sub/calc.py
grep -rn "def add" sub | head -20
find . -name "*.py" | sort
cd sub && pytest -q 2>&1 | tail -20
sed -n '1,20p' sub/test_calc.py
cd sub && pytest -q test_calc.py::test_add -x 2>&1 | tail -30
ruff check . 2>&1 | tail -10
git diff
cd sub && python -c "import calc; print(calc.add(1, 2))"
ls sub web
cd web && npm test 2>&1 | tail -20
cat web/package.json
grep -rn "add(" --include="*.py" . | wc -l
gcc -Wall -o main main.c && ./main
git diff --stat
cd sub && pytest -q -k add 2>&1 | grep -E "passed|failed"
sed -n '1,5p' sub/calc.py
ruff check . && ruff format --check .
find . -name "*.js" 2>/dev/null | head
git status --short && git diff | head -50
cd web && npm test
pytest -q sub
ls -la sub | head -20
cat sub/calc.py | wc -l
git log -1 --stat
ruff check sub && pytest -q sub 2>&1 | tail -5
git status -s""".splitlines()


async def dialogs(project, **settings):
    """The user takes each grant that is offered, for the session."""
    asked = []

    async def consent(request):
        asked.append(request)
        return Consent("session" if request.grant else "once")

    steps = [Answer(calls=[("shell", {"command": each}) for each in JOB[at : at + 5]]) for at in range(0, len(JOB), 5)]
    with ModelServer(script(*steps)) as server:
        async with chatting(project, server.settings(**settings), consent=consent) as chat:
            await chat.send("Go.")
        failed = [result for result in server.requests[-1].said("tool") if "[exit code 0]" not in result]
    print(f"{'auto' if settings else 'no auto'}: {len(asked)} dialogs; {len(JOB) - len(failed)} commands succeeded")
    print(*failed, sep="\n", end="")
    return not failed and not (settings and asked)


async def overhead(project, folders):
    from sythoria_tui.sandbox.bounds import Place
    from sythoria_tui.sandbox.box import Sandbox

    Checkout.new(project, {f"part{n // 50}/module{n}/file{m}.py": "" for n in range(folders) for m in range(2)})
    await asyncio.sleep(2)  # a folder that has just changed is searched again each time
    sandbox, start = Sandbox(), cpu_seconds()
    confined = ToolContext(root=project, confinement=sandbox.confinement(Place(project)))
    first, cpu, wall = cpu_seconds() - start, [], []
    for _ in range(ROUNDS):
        bare, inside = await timed(ToolContext(root=project)), await timed(confined)
        cpu.append(inside[0] - bare[0])
        wall.append(inside[1] - bare[1])
    sandbox.close()
    cpu, wall = statistics.median(cpu), statistics.median(wall)
    print(
        f"{folders:,} folders: adds {cpu * 1e3:.0f} ms of CPU, {wall * 1e3:.0f} ms elapsed; {first * 1e3:.0f} ms once"
    )
    return wall <= MOST_ADDED


def cpu_seconds():
    return sum(sum(resource.getrusage(whose)[:2]) for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


async def timed(context):
    cpu, wall = cpu_seconds(), time.perf_counter()
    assert not (await run_command("true", context)).is_error
    return cpu_seconds() - cpu, time.perf_counter() - wall


async def main(folder, parts):
    met = []
    if "overhead" in parts:
        met += [await overhead(folder / f"tree{folders}", folders) for folders in (20, 500, 2000, 5000)]
    if "dialogs" in parts:
        Checkout.new(folder / "job", FILES)
        met += [await dialogs(folder / "job"), await dialogs(folder / "job", auto=True)]
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ.update({f"XDG_{kind}_HOME": f"{name}/{kind}" for kind in ("CONFIG", "DATA", "CACHE")})
        sys.exit(not asyncio.run(main(Path(name).resolve(), sys.argv[1:] or ["overhead", "dialogs"])))
