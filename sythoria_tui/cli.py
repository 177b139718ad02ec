"""Flags and wiring. What a launch does not need is imported later, or never."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from sythoria_tui.domain.errors import SythoriaError, UsageError, how_to_install
from sythoria_tui.domain.text import printable

if TYPE_CHECKING:
    from sythoria_tui.domain.settings import Settings
    from sythoria_tui.protocol.client import Client

_NOT_SETTINGS = "print json rpc stdin detach resume fork cwd local command words tokens"
_COMMANDS = ("acp", "doctor", "jobs", "map")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(f"sythoria {version('sythoria-tui')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sythoria",
        usage="sythoria [options] [MESSAGE]\n       sythoria --detach [options] MESSAGE\n"
        "       sythoria jobs [--json] [wait ID | stop ID]\n       sythoria acp [options]\n"
        "       sythoria doctor [options]\n       sythoria map [PATH] [--tokens N]",
        description="A terminal coding assistant whose every request fits the model's window.",
        epilog="Most options are also settings in config.toml, and SYTHORIA_* variables. In the app, F1 is help.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "words",
        nargs="*",
        metavar="MESSAGE",
        help="the first message; or acp, to serve an editor; or doctor, to try the settings and the model; "
        "or jobs, to list them, wait for one or stop one; or map, to print a folder's signatures",
    )
    add("--tokens", type=int, metavar="N", help="for map: keep the most used names that fit in N tokens")
    add("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version")

    add = parser.add_argument_group("model").add_argument
    add("--provider", metavar="NAME", help="openai, anthropic, openrouter, gemini, ollama, vllm, …")
    add("--base-url", metavar="URL", help="the provider's address; alone, any OpenAI-compatible server")
    add("--model", metavar="NAME")
    add("--plan-model", metavar="NAME", help="the model of Plan mode")
    add("--summary-model", metavar="NAME", help="the model that writes summaries")
    add("--child-model", metavar="NAME", help="the model of tasks, subagents and specialists")
    add("--effort", metavar="LEVEL", help="reasoning: none, minimal, low, medium, high, xhigh or max")
    add(
        "--local",
        nargs="?",
        const="",
        metavar="MODEL",
        help="run the built-in model, a GGUF file or a Hugging Face name",
    )
    add("--context-size", metavar="TOKENS", help="the model's window")

    add = parser.add_argument_group("behaviour").add_argument
    add("--mode", metavar="plan|agent")
    add("--tools", metavar="LIST|none", help="the only tools to offer, separated by commas")
    add("--max-steps", metavar="N", help="tool rounds in a run, 1 to 25")
    add("--compaction", metavar="agentic|basic|off")
    add("--no-auto-compact", dest="compaction", action="store_const", const="off", help="the same as --compaction off")
    add("--no-sub-agents", dest="sub_agents", action="store_const", const=False, help="no tasks, subagents or teams")
    add("--worktree", action="store_const", const=True, help="work in a git worktree until you apply it")
    add("--yes", action="store_const", const=True, help="allow edits and commands without asking")
    add("--auto", action="store_const", const=True, help="allow edits, and commands inside a sandbox")
    add(
        "--allow-host",
        dest="allow_hosts",
        action="append",
        metavar="HOST[:PORT]",
        help="a host that the sandbox may reach; also *.DOMAIN, or registries",
    )
    add("--add-dir", dest="add_dirs", action="append", metavar="PATH", help="a further folder that may be read")
    add("--trust", action="store_const", const=True, help="run the hooks and MCP servers that are there at launch")
    add("--debug", action="store_const", const=True, help="write more to the log")

    add = parser.add_argument_group("finishing the work").add_argument
    add("--until", metavar="COMMAND", help="go on until this command succeeds")
    add("--allow-test-changes", action="store_const", const=True, help="the work may change that command's tests")
    add("--max-runs", metavar="N", help="runs in a turn: 8 with a goal or in the app, else 1")
    add("--max-cost", metavar="DOLLARS", help="start no request once this much is spent")
    add("--token-budget", metavar="N", help="the same, in tokens of input and output")

    add = parser.add_argument_group("conversation").add_argument
    add("-c", "--continue", dest="resume", action="store_const", const="latest", help="open the last one here")
    add("--resume", nargs="?", const="", metavar="ID", help="open that conversation; alone, choose one from a list")
    add("--fork", action="store_true", help="work on a copy of it")
    add("--cwd", metavar="PATH", default=".", help="the project's folder")

    add = parser.add_argument_group("without the app").add_argument
    add("--detach", action="store_true", help="start a job on the message, print its id and return")
    add(
        "-p",
        "--print",
        nargs="?",
        const="",
        metavar="TEXT",
        help="run one turn and print the answer; piped text is attached",
    )
    add("--stdin", action="store_true", help="wait for piped text, however slow")
    add("--json", action="store_true", help="print events instead, one object a line")
    add("--rpc", action="store_true", help='read {"input": "…"} lines and print events')
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack characters that a model or a path has
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    options = _options(sys.argv[1:] if arguments is None else list(arguments))
    try:
        with ExitStack() as at_exit:
            return _run(options, at_exit)
    except SythoriaError as error:
        print(f"sythoria: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return 1


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = _parser()
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_intermixed_args(arguments[:end])
    words = options.words or []
    options.command = words.pop(0) if words[:1] and words[0] in _COMMANDS else None
    if len(words) == 1 and not options.command and (meant := _mistyped(words[0])):
        parser.error(f"did you mean {meant}? To send {words[0]!r} as a message, put -- before it")
    options.words = words + arguments[end + 1 :]
    if mistake := _mistake(options):
        parser.error(mistake)
    return options


def _mistyped(word: str) -> str | None:
    if not word.isalpha():
        return None
    from difflib import get_close_matches

    return next(iter(get_close_matches(word.lower(), _COMMANDS, cutoff=0.8)), None)


def _prints(options: argparse.Namespace) -> bool:
    return bool(options.print is not None or options.json or options.rpc or options.stdin)


def _is_headless(options: argparse.Namespace) -> bool:
    return _prints(options) or not (sys.stdin and sys.stdin.isatty())


def _mistake(options: argparse.Namespace) -> str | None:
    if options.command and len(options.words) > {"map": 1, "jobs": 2}.get(options.command, 0):
        return f"too many words after {options.command}. To send them as a message, put them all in quotes"
    if options.command != "map" and options.tokens is not None:
        return "--tokens goes with map"
    if options.command == "acp" and (_prints(options) or options.resume is not None):
        return "acp gets its prompts and sessions from the editor: no -p, --json, --rpc, --stdin, -c or --resume"
    if options.detach and (options.command or _prints(options)):
        return "--detach takes a message and the app's options: no -p, --json, --rpc, --stdin or subcommand"
    if options.detach and not "".join(options.words).strip():
        return "--detach needs a message"
    if options.print and options.words and not options.command:
        return "there is a message both after -p and apart from it. Put all of it in quotes"
    if options.rpc and (options.print is not None or options.words or options.stdin):
        return "--rpc reads its input, and takes no message, -p or --stdin"
    if options.fork and options.resume is None:
        return "--fork needs --continue or --resume"
    if options.resume == "" and (options.detach or _is_headless(options)):
        return "outside the app, --resume needs an ID. --continue opens the last conversation"
    if options.local is not None and (options.base_url or options.provider not in (None, "local")):
        return "--local runs the model itself, so it takes no --provider or --base-url"
    return None


def _flags(options: argparse.Namespace) -> dict[str, Any]:
    others = _NOT_SETTINGS.split()
    flags = {name: value for name, value in vars(options).items() if value is not None and name not in others}
    if options.local is not None:
        flags["provider"] = "local"
        if options.local:
            flags["model"] = options.local
    return flags


def _keep_log(settings: "Settings", at_exit: ExitStack) -> None:
    from sythoria_tui.log import start_log
    from sythoria_tui.providers.keys import known_secrets

    at_exit.callback(start_log(settings.debug, lambda: known_secrets(settings)))


async def _engine_here(project: str, settings: "Settings", **parts: Any) -> "Client":
    from sythoria_tui.session.engine import Engine

    return await Engine(project, settings, **parts).connect()


def _serve_editor(flags: dict[str, Any], at_launch: "Settings") -> int:
    from importlib.util import find_spec

    if not find_spec("acp"):
        raise UsageError(f"The library of the Agent Client Protocol is missing; {how_to_install('acp')}")
    from sythoria_tui.acp.agent import Engines
    from sythoria_tui.acp.server import serve
    from sythoria_tui.agent.spending import Spending
    from sythoria_tui.config.load import load_settings
    from sythoria_tui.session.finding import stored_conversations

    spending = Spending(at_launch.max_cost, at_launch.token_budget)  # a budget bounds the whole process
    connect = partial(_engine_here, spending=spending)
    return serve(Engines(lambda: load_settings(flags).settings, connect, stored_conversations))


def _run(options: argparse.Namespace, at_exit: ExitStack) -> int:
    if options.command == "jobs":
        import asyncio

        from sythoria_tui.jobs.subcommand import jobs

        return asyncio.run(jobs(options.words, options.json))
    if options.detach or not (options.command or _is_headless(options)):
        return _run_as_job(options, at_exit)

    from sythoria_tui.config.load import load_settings

    loaded = load_settings(_flags(options))
    if options.command == "map":
        from sythoria_tui.subcommands import print_map

        folder = os.path.join(options.cwd, os.path.expanduser("".join(options.words)))
        return print_map(folder, options.tokens, loaded.settings)
    _keep_log(loaded.settings, at_exit)
    if options.command == "doctor":
        from sythoria_tui.subcommands import doctor

        return doctor(*loaded)
    if options.command == "acp":
        return _serve_editor(_flags(options), loaded.settings)

    from sythoria_tui.headless import run_once, serve
    from sythoria_tui.protocol.requests import Open

    here = partial(_engine_here, options.cwd, loaded.settings)
    opening = Open(options.resume or "", options.fork and bool(options.resume))
    if options.rpc:
        return serve(here, opening)
    return run_once(here, opening, " ".join(options.words) or options.print, options.json, options.stdin)


def _run_as_job(options: argparse.Namespace, at_exit: ExitStack) -> int:
    """The job's process is started first, so that it loads while the app does."""
    gc.disable()  # the app turns it on again once it is up
    import asyncio

    from msgspec.structs import replace

    from sythoria_tui.config.load import load_settings
    from sythoria_tui.domain.settings import USUAL_RUNS
    from sythoria_tui.folders import data_folder
    from sythoria_tui.jobs.boot import import_from_copy
    from sythoria_tui.jobs.reaching import NoJobPossible, Starting, reach
    from sythoria_tui.jobs.roster import is_live
    from sythoria_tui.protocol.jobs import Start

    settings, sources = load_settings(flags := _flags(options))
    if not sources.keys() & {"max_runs", "max_steps"}:
        settings = replace(settings, max_runs=USUAL_RUNS)
    message, resume = " ".join(options.words), options.resume or ""
    start = Start(
        project=options.cwd,
        settings=settings,
        flags=tuple(flags),
        resume=resume,
        fork=options.fork and bool(resume),
        message=message * options.detach,
        is_expecting=bool(message),
    )
    first: list[Starting] = []
    if start.fork or not is_live(resume):
        with suppress(NoJobPossible):  # the next try says why
            first.append(Starting(start, may_fork=True))
    if options.detach:
        from sythoria_tui.jobs.subcommand import detach

        return asyncio.run(detach(start, *first))
    from sythoria_tui.ui.app import Launch
    from sythoria_tui.ui.run import run

    async def connect(start: Start) -> "Client":
        try:
            client = (await reach(start, first.pop() if first else None))[1]
        except NoJobPossible as error:
            from sythoria_tui.session.engine import in_this_process

            _keep_log(settings, at_exit)
            return await in_this_process(start, str(error) * (sys.platform != "win32"))
        asyncio.get_running_loop().run_in_executor(None, import_from_copy, str(data_folder()))
        return client

    return run(Launch(connect, start, message, pick=options.resume == "", fork=options.fork))
