"""What the pipeline checks around a file tool's change."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.agent.call import Call
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.context.read_coverage import START, ReadCoverage
from sythoria_tui.domain.entries import Entry, ToolResult
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.tools import FileChange, ToolContext, ToolOutput
from sythoria_tui.tools.read import check_not_a_key
from sythoria_tui.tools.write import EditArguments, WriteArguments, changed, content_of, state_of, target
from sythoria_tui.workspace.editing.edits import LARGEST_EDITED
from sythoria_tui.workspace.editing.marks import as_shown, check_no_rows_of, has_numbered_row
from sythoria_tui.workspace.editing.syntax import introduced_error
from sythoria_tui.workspace.files.paths import shown
from sythoria_tui.workspace.files.text import NotText, decode
from sythoria_tui.workspace.files.whole import digest, read_limited


class OverwriteGuard(Plugin):
    """A whole file is replaced only by a model that has seen all of it, as it now is."""

    async def vet(self, call: Call) -> None:
        if isinstance(call.arguments, WriteArguments):
            transcript = call.agent.transcript
            entries = tuple(transcript.entries[transcript.view.origin :])
            await asyncio.to_thread(_check_seen, call.arguments.path, call.context, entries)

    async def wrote(self, call: Call, output: ToolOutput) -> None:
        if call.tool.effect == "execute":  # from here on, a file that is gone may be the model's own doing
            call.context.seen.clear()


class LineNumberGuard(Plugin):
    """A tool knows our numbers by the file that it changes. Only the transcript shows those copied from another."""

    async def vet(self, call: Call) -> None:
        arguments = call.arguments
        if isinstance(arguments, WriteArguments | EditArguments) and has_numbered_row(
            arguments.new if isinstance(arguments, EditArguments) else arguments.content
        ):
            diff = (await call.preview()).diff
            entries = call.agent.transcript.entries
            reads = [entry.text for entry in entries if isinstance(entry, ToolResult) and entry.shape == "file"]
            await asyncio.to_thread(check_no_rows_of, reads, diff)


class SyntaxCheck(Plugin):
    async def after(self, call: Call, output: ToolOutput) -> ToolOutput:
        if output.change and (error := await asyncio.to_thread(_syntax_error, output.change, call.context)):
            return replace(output, text=f"{output.text}\n{error}")
        return output


def _check_seen(named: str, context: ToolContext, entries: Sequence[Entry]) -> None:
    path = target(named, context)
    name, data = shown(path, context), content_of(path, context)
    if data is None:
        context.seen.setdefault(path, state_of(data))
        return
    try:
        text = _as_shown(data, context)
    except NotText as error:
        raise ToolError(
            f"{name} exists and cannot be read, so nothing was written: {error}. To replace it, delete it first."
        ) from error
    check_not_a_key(text, path, context)
    coverage = ReadCoverage(entries, name, text)
    if text and (gap := coverage.first_gap()):
        if coverage.are_stale:
            raise changed(name)
        if gap == START:
            raise ToolError(f"{name} exists, so nothing was written. Read all of it first, or use edit_file.")
        line, column = gap
        raise ToolError(
            f"You have seen only a part of {name}, so nothing was written. "
            f"Use edit_file, or first read the rest from offset={line}{f' column={column}' * (column > 1)}."
        )
    context.seen[path] = state_of(data)  # the tool writes over exactly this, however long consent takes


def _syntax_error(change: FileChange, context: ToolContext) -> str:
    path = Path(change.path)
    try:
        data = read_limited(path, LARGEST_EDITED)
        before, after = _as_shown(change.before or b"", context), _as_shown(data, context)
    except (OSError, NotText):
        return ""
    return introduced_error(shown(path, context), before, after) if digest(data) == change.after else ""


def _as_shown(data: bytes, context: ToolContext) -> str:
    return as_shown(decode(data, context.legacy_encoding), context.secrets)


PLUGINS = (OverwriteGuard, LineNumberGuard, SyntaxCheck)
