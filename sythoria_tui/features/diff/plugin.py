"""The uncommitted changes, without the files that the file tools skip."""

import os
from functools import partial
from pathlib import Path

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.text import encodable
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext, ToolOutput
from sythoria_tui.workspace.files.paths import locate
from sythoria_tui.workspace.files.text import NotText, decode
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.jobs import attempt

_MOST_FILES = 200


class _Arguments(Arguments, frozen=True):
    path: str = "."


class Diff(Plugin):
    def tools(self, agent: Agent) -> list[Tool]:
        def useful() -> bool:
            return agent.parent is not None and not agent.spec.writes

        about = "Show the uncommitted changes, or those under a path."
        return [Tool("diff", about, _Arguments, "read", _diff, optional=True, useful=useful)]


async def _diff(arguments: _Arguments, context: ToolContext) -> ToolOutput:
    return ToolOutput(await attempt("read the changes", partial(_changes, arguments.path, context)))


def _changes(under: str, context: ToolContext) -> str:
    git, wanted = Git(context.root), locate(under, context)
    if not wanted.is_relative_to(context.root):
        raise ToolError("Only the project's own changes can be shown.")
    within = _literal([wanted.relative_to(context.root).as_posix()])
    base = git.commit("HEAD") or git.line("hash-object", "-t", "tree", os.devnull)
    # Unlike `git diff`, these never write the index, and run no program that a setting names.
    touched = git.fields("diff-index", "-z", "--relative", "--name-only", "--ignore-submodules", base, "--", *within)
    changed = [name for name in touched if _is_open(name, context)]
    untracked = git.fields("ls-files", "-z", "--others", "--exclude-standard", "--", *within)
    new = [name for name in untracked if _is_open(name, context)]
    parts = [_patch(git, base, changed[:_MOST_FILES], context.legacy_encoding)] if changed else []
    if new:
        parts.append("New files, which you can read:\n" + encodable("\n".join(new[:_MOST_FILES])))
    if max(len(changed), len(new)) > _MOST_FILES:
        parts.append(f"[Only {_MOST_FILES} files of each kind are shown. Give a path to see others.]")
    return "\n".join(filter(None, parts)) or "There are no uncommitted changes."


def _patch(git: Git, base: str, names: list[str], legacy: str) -> str:
    patch = git.run("diff-index", "--patch", "--relative", "--ignore-submodules", base, "--", *_literal(names))
    try:
        return decode(patch, legacy)
    except NotText:
        return "Changed, and not text:\n" + encodable("\n".join(names))


def _literal(names: list[str]) -> list[str]:
    return [f":(literal){name}" if name != "." else name for name in names]


def _is_open(name: str, context: ToolContext) -> bool:
    try:
        return not context.denied(locate(str(Path(context.root, name)), context))
    except ToolError:
        return False


PLUGINS = (Diff,)
