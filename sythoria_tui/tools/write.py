"""edit_file and write_file."""

import asyncio
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from sythoria_tui.domain.entries import Excerpt
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.text import counted, encodable
from sythoria_tui.domain.tools import Arguments, FileChange, Preview, Scope, Tool, ToolContext, ToolOutput
from sythoria_tui.tools.read import PATH_ALIASES, check_not_a_key, line_count, read_bytes
from sythoria_tui.workspace.editing.diff import unified_diff
from sythoria_tui.workspace.editing.edits import LARGEST_EDITED, Original, Revision
from sythoria_tui.workspace.editing.excerpts import changed_lines
from sythoria_tui.workspace.editing.line_endings import ending_for_new
from sythoria_tui.workspace.editing.marks import version
from sythoria_tui.workspace.files.paths import locate, make_writable, missing, on_disk, shown
from sythoria_tui.workspace.files.text import NotText, Reading, reading_of
from sythoria_tui.workspace.files.threads import Stop, in_thread
from sythoria_tui.workspace.files.whole import digest, explained, write_atomic


class _FileArguments(Arguments, frozen=True):
    path: str

    def grant_scope(self) -> Scope:
        return Scope("edits", self.path)


class EditArguments(_FileArguments, frozen=True):
    ALIASES: ClassVar[Mapping[str, str]] = {
        **PATH_ALIASES,
        **dict.fromkeys(("old_string", "oldString", "old_str", "old_text", "oldText", "search", "find"), "old"),
        **dict.fromkeys(("new_string", "newString", "new_str", "new_text", "newText", "replace", "replacement"), "new"),
        "replaceAll": "replace_all",
    }

    old: str
    new: str
    replace_all: bool = False


class WriteArguments(_FileArguments, frozen=True):
    ALIASES: ClassVar[Mapping[str, str]] = {
        **PATH_ALIASES,
        **dict.fromkeys(("contents", "text", "file_text", "file_content"), "content"),
    }

    content: str


class _Plan(NamedTuple):
    path: Path
    before: bytes | None
    shown: str  # the text before
    revision: Revision
    diff: str


async def _preview(arguments: EditArguments | WriteArguments, context: ToolContext) -> Preview:
    plan = await asyncio.to_thread(_plan, arguments, context)
    context.previewed[arguments] = await asyncio.to_thread(_gist, arguments, plan)
    verb = "Edit" if isinstance(arguments, EditArguments) else "Create" if plan.before is None else "Overwrite"
    return Preview(f"{verb} {shown(plan.path, context)}", diff=plan.diff)


async def _run(arguments: EditArguments | WriteArguments, context: ToolContext) -> ToolOutput:
    return await in_thread(partial(_write, arguments, context), finish=True)


def _write(arguments: EditArguments | WriteArguments, context: ToolContext, stop: Stop) -> ToolOutput:
    plan = _plan(arguments, context)
    path, before, text, revision, diff = plan
    name = shown(path, context)
    if (previewed := context.previewed.pop(arguments, None)) and previewed != _gist(arguments, plan):
        raise changed(name)
    if revision.data == before:
        return ToolOutput(f"{name} already has that content.", path=name)
    total = line_count(revision.shown)
    if isinstance(arguments, EditArguments):
        report = f"Edited {name}: {counted(revision.matches, 'replacement')}. Now:\n"
        report += changed_lines(text, revision.shown)
        excerpt = Excerpt(version(revision.shown), 1, 0, total, edited=version(text))
    else:
        report = f"{'Created' if before is None else 'Overwrote'} {name}: {counted(len(revision.data), 'byte')}."
        excerpt = Excerpt(version(revision.shown), 1, total, total)
    if content_of(path, context) != before:  # planning a large edit takes long enough for the user to save
        raise changed(name)
    stop.check()
    with explained(f"write {name}"):
        make_writable(path, context)
        write_atomic(path, revision.data)
    written = digest(revision.data)
    if _is_as_seen(path, before, context):  # an edit does not show the model what changed elsewhere
        context.seen[path] = written
    return ToolOutput(report, path=name, diff=diff, change=FileChange(str(path), before, written), excerpt=excerpt)


def _plan(arguments: EditArguments | WriteArguments, context: ToolContext) -> _Plan:
    path = target(arguments.path, context)
    name = shown(path, context)
    before = content_of(path, context)
    if before is None and isinstance(arguments, EditArguments):
        raise missing(path, context)
    if isinstance(arguments, WriteArguments) and not _is_as_seen(path, before, context):
        if before is not None:
            raise changed(name)
        del context.seen[path]
        raise ToolError(f"{name} was deleted since you saw it. If it should come back, make the same call again.")
    _check_writable(path, context)
    with explained(f"edit {name}"):
        try:
            reading = reading_of(before or b"", context.legacy_encoding)
        except NotText:
            if isinstance(arguments, EditArguments):
                raise
            reading = Reading("(binary data)\n")
    check_not_a_key(reading.text, path, context)
    file = Original(name, before or b"", reading, context.secrets, partial(_first_ending, path, context))
    if isinstance(arguments, EditArguments):
        revision = file.edited(encodable(arguments.old), encodable(arguments.new), arguments.replace_all)
    else:
        revision = file.rewritten(encodable(arguments.content))
    diff = unified_diff(name, None if before is None else file.shown, revision.shown)
    return _Plan(path, before, file.shown, revision, diff)


def _first_ending(path: Path, context: ToolContext, content: str) -> str:
    """By the user's own files, as core.autocrlf may have given a worktree's other endings."""
    root = context.checkout or context.root
    return ending_for_new(root / path.relative_to(context.root), content, root)


def _gist(arguments: EditArguments | WriteArguments, plan: _Plan) -> str:
    """What the user's consent is for. An edit's is the lines that it changes, wherever they have moved."""
    if isinstance(arguments, WriteArguments):
        return f"{plan.path} {state_of(plan.before)}"
    return version("\n".join(row for row in plan.diff.split("\n") if row.startswith(("+", "-"))))


def target(name: str, context: ToolContext) -> Path:
    if not name.strip() or name.endswith(("/", os.sep)):
        raise ToolError("`path` must name a file, not a folder.")
    return locate(name, context, writing=True)


def content_of(path: Path, context: ToolContext) -> bytes | None:
    with explained(f"write {shown(path, context)}"):
        try:
            on_disk(path, context).lstat()
        except FileNotFoundError:
            return None
    return read_bytes(path, context, LARGEST_EDITED)


def state_of(content: bytes | None) -> str:
    """As `ToolContext.seen` holds it."""
    return "" if content is None else digest(content)


def _is_as_seen(path: Path, content: bytes | None, context: ToolContext) -> bool:
    return path not in context.seen or context.seen[path] == state_of(content)


def changed(name: str) -> ToolError:
    return ToolError(f"{name} has changed since you saw it, so nothing was written. Read it again first.")


def _check_writable(path: Path, context: ToolContext) -> None:
    """An atomic write needs the folder, and would pass over the file's own mode."""
    folder = next(filter(os.path.exists, path.parents))
    for each in (path, folder):
        if os.path.exists(place := on_disk(each, context)) and not os.access(place, os.W_OK):
            raise ToolError(f"Cannot write {shown(path, context)}: {shown(each, context)} is read-only. Tell the user.")


EDIT_FILE = Tool(
    "edit_file",
    "Replace exact text, which must occur once unless replace_all.",
    EditArguments,
    "write",
    _run,
    _preview,
)
WRITE_FILE = Tool("write_file", "Create or overwrite a file.", WriteArguments, "write", _run, _preview)
