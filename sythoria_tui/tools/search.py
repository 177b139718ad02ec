"""glob and grep."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import ClassVar

from sythoria_tui.domain.details import Found
from sythoria_tui.domain.entries import Shape
from sythoria_tui.domain.text import counted, encodable
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext, ToolOutput
from sythoria_tui.tools.line_search import LineSearch
from sythoria_tui.tools.read import PATH_ALIASES, check_not_a_key, read_bytes
from sythoria_tui.tools.ripgrep import candidates
from sythoria_tui.workspace.files.globs import glob_matcher, split_glob
from sythoria_tui.workspace.files.ignore import is_private_key
from sythoria_tui.workspace.files.paths import files_under, locate, missing, on_disk, shown
from sythoria_tui.workspace.files.text import NotText, decode, is_binary
from sythoria_tui.workspace.files.threads import Stop, in_thread
from sythoria_tui.workspace.files.whole import LARGEST_FILE, explained, open_regular, size_text

_MOST_PATHS = 1000
_MOST_HITS = 500
_MOST_ROWS = 2000
_MOST_CONTEXT = 100
_FOLDER_ALIASES = dict.fromkeys(("directory", "dir", "dir_path", "folder", "target_directory"), "path")
_IGNORED_NOTE = "Ignored folders are skipped unless `path` names one."


class GlobArguments(Arguments, frozen=True):
    ALIASES: ClassVar[Mapping[str, str]] = {**_FOLDER_ALIASES, "glob": "pattern", "glob_pattern": "pattern"}

    pattern: str
    path: str = ""


class GrepArguments(Arguments, frozen=True):
    ALIASES: ClassVar[Mapping[str, str]] = {
        **PATH_ALIASES,
        **_FOLDER_ALIASES,
        **dict.fromkeys(("query", "regex"), "pattern"),
        **dict.fromkeys(("include", "include_pattern", "file_pattern"), "glob"),
        **dict.fromkeys(("-i", "ignoreCase", "case_insensitive"), "ignore_case"),
        **dict.fromkeys(("-C", "context_lines"), "context"),
        **dict.fromkeys(("-B", "before_context", "context_before", "lines_before"), "before"),
        **dict.fromkeys(("-A", "after_context", "context_after", "lines_after"), "after"),
    }

    pattern: str
    path: str = ""
    glob: str = ""
    ignore_case: bool = False
    context: int = 0
    before: int = 0
    after: int = 0


async def _glob(arguments: GlobArguments, context: ToolContext) -> ToolOutput:
    return await in_thread(partial(_list, arguments, context))


def _list(arguments: GlobArguments, context: ToolContext, stop: Stop) -> ToolOutput:
    files = _files(_existing(arguments.path, context), arguments.pattern, context, stop)
    rows = list(islice(files, _MOST_PATHS))
    more = sum(1 for _ in files)
    advice = f"[And {counted(more, 'more file')}. Narrow the pattern or the path.]" if more else ""
    return _output(rows, advice if rows else f"No files match. {_IGNORED_NOTE}", Found(len(rows) + more))


def _output(rows: list[str], advice: str, found: Found, shape: Shape = "text") -> ToolOutput:
    text = encodable("\n".join([*rows, advice] if advice else rows))
    return ToolOutput(text, shape=shape, details=found, advice=encodable(advice))


async def _grep(arguments: GrepArguments, context: ToolContext) -> ToolOutput:
    return await in_thread(partial(_search, arguments, context))


def _search(arguments: GrepArguments, context: ToolContext, stop: Stop) -> ToolOutput:
    search = LineSearch(arguments.pattern, arguments.ignore_case, stop)
    start = _existing(arguments.path, context)
    too_large: list[str] = []
    if os.path.isdir(on_disk(start, context)):
        names = _within_limit(_files(start, arguments.glob, context, stop), context, too_large)
        texts = _texts(stop.guard(candidates(names, search, context.root)), context)
    else:
        with explained(f"search {shown(start, context)}"):
            text = decode(read_bytes(start, context, LARGEST_FILE), context.legacy_encoding)
        check_not_a_key(text, start, context)
        texts = iter([(shown(start, context), context.secrets.hidden(text))])
    around = (min(max(lines or arguments.context, 0), _MOST_CONTEXT) for lines in (arguments.before, arguments.after))
    rows, found, is_bare = _rows(texts, search, *around)
    notes = [] if rows else [f"No matches. {_IGNORED_NOTE}"]
    if is_bare:
        notes.append(f"[After {_MOST_ROWS:,} lines, only the hits are given.]")
    if found.more:
        notes.append(f"[Stopped at {_MOST_HITS} hits. Narrow the pattern, the path or the glob.]")
    elif too_large:
        notes.append(
            f"[{counted(len(too_large), 'file')} over {size_text(LARGEST_FILE)} not searched: "
            f"{', '.join(too_large[:5])}. Use a shell command.]"
        )
    return _output(rows, "\n".join(notes), found, "search")


def _rows(
    texts: Iterator[tuple[str, str]], search: LineSearch, before: int, after: int
) -> tuple[list[str], Found, bool]:
    """Under each file's name, as ripgrep prints them. It also says whether lines around later hits were left out."""
    rows: list[str] = []
    files, hits, is_bare = 0, 0, False
    for name, text in texts:
        previous = 0
        for number, line, is_hit in search.lines(name, text, before, after):
            if is_hit and hits == _MOST_HITS:
                return rows, Found(files, hits, more=True), is_bare
            if not is_hit and (len(rows) >= _MOST_ROWS or (hits == _MOST_HITS and not previous)):
                is_bare |= len(rows) >= _MOST_ROWS
                continue
            if not previous:
                rows += ["", name] if rows else [name]
                files += 1
            elif (before or after) and previous < number - 1 and not is_bare:
                rows.append("--")
            rows.append(f"{number}{':' if is_hit else '-'}{line}")
            previous, hits = number, hits + is_hit
    return rows, Found(files, hits), is_bare


def _existing(name: str, context: ToolContext) -> Path:
    path = locate(name, context)
    if not os.path.exists(on_disk(path, context)):
        raise missing(path, context)
    return path


def _files(folder: Path, pattern: str, context: ToolContext, stop: Stop) -> Iterator[str]:
    """The matching files, as `shown` names them. A pattern without a slash matches at any depth."""
    negated = pattern.startswith("!")
    base, rest = ("", pattern[1:]) if negated else split_glob(pattern)
    if not rest or rest.endswith("/"):
        rest += "**"
    matches = glob_matcher(rest if "/" in pattern else f"**/{rest}")
    folder = locate(os.path.join(folder, os.path.expanduser(base)), context)
    if not os.path.isdir(on_disk(folder, context)):
        return
    prefix = "" if folder == context.root else f"{shown(folder, context).rstrip('/')}/"
    yield from (prefix + name for name in stop.guard(files_under(folder, context)) if matches(name) != negated)


def _place(name: str, context: ToolContext) -> str | Path:
    """The sieve passes over no file that it cannot find, such as one beneath a worktree."""
    path = os.path.join(context.root, name)
    return path if not context.checkout or os.path.isfile(path) else on_disk(Path(path), context)


def _within_limit(names: Iterator[str], context: ToolContext, too_large: list[str]) -> Iterator[str]:
    for name in names:
        try:
            size = os.stat(_place(name, context)).st_size
        except OSError:
            continue
        if size > LARGEST_FILE:
            too_large.append(name)
        else:
            yield name


def _texts(names: Iterator[str], context: ToolContext) -> Iterator[tuple[str, str]]:
    for name in names:
        try:
            with open_regular(_place(name, context)) as file:
                head = file.read(8192)
                if is_binary(head):  # no need to read the rest
                    continue
                text = decode(head + file.read(LARGEST_FILE), context.legacy_encoding)
        except (OSError, NotText):
            continue
        if not is_private_key(text):
            yield name, context.secrets.hidden(text)


GLOB = Tool("glob", "List files, such as src/**/*.py", GlobArguments, "read", _glob)
GREP = Tool(
    "grep",
    "Search files by regex. context, before, after: lines.",
    GrepArguments,
    "read",
    _grep,
)
