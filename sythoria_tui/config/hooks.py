"""The definitions of hooks, in the form of Claude Code's settings."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from sythoria_tui.config.claude_names import spelled_right
from sythoria_tui.config.permissions import Rule, parse_rule
from sythoria_tui.config.trust import Runnable
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.setup.setup_files import Problems

EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "Stop", "SubagentStop", "PreCompact")
STOPPING = ("Stop", "SubagentStop")  # an objection sends the model on, which cannot mend a broken hook
_GUARDING = "PreToolUse"
_MOST = 200  # in one file
_LIST_OF_NAMES = lazy_re(r"[\w\s,|-]*")
_MATCH_SECONDS = 0.1
_USUAL_SECONDS, _MOST_SECONDS = 600, 86_400


class _Written(Struct):
    type: str = "command"
    command: str = ""
    args: tuple[str, ...] | None = None  # then `command` is a program, and no shell reads them
    timeout: Annotated[float, Meta(gt=0)] = _USUAL_SECONDS
    condition: str = field(default="", name="if")
    detached: bool = field(default=False, name="async")
    wakes: bool = field(default=False, name="asyncRewake")
    on_failure: Literal["block", "continue"] = field(default="continue", name="onFailure")


class _Group(Struct):
    hooks: list[Any]
    matcher: str | None = None


class Hook(Struct, frozen=True):
    event: str
    matcher: str
    command: str
    timeout: float
    condition: Rule | None
    detached: bool  # nothing waits for it
    source: str
    folder: Path
    needs_trust: bool
    wakes: bool = False  # it is detached, and the model hears of its objection
    fails_closed: bool = False  # any failure counts as its objection
    kind: str = "command"  # no other can be run
    variables: tuple[tuple[str, str], ...] = ()

    @property
    def is_guard(self) -> bool:
        return self.event == _GUARDING and not self.detached

    @property
    def title(self) -> str:
        """All of its definition but the command."""
        filters = filter(None, [self.matcher, self.condition.text if self.condition else ""])
        limit = [f"stopped after {self.timeout:g} s"] * (self.timeout != _USUAL_SECONDS)
        limit += [f"of type {self.kind}, which cannot run here: calls will go on without it"] * (self.kind != "command")
        return ", ".join([" for ".join([f"{self.event} hook", *filters]), *limit, *["async"] * self.detached])

    @property
    def runnable(self) -> Runnable:
        return Runnable(self.title, self.source, self.command, self.command, self.folder)

    def matches(self, names: Sequence[str]) -> bool:
        """Plain names match whole. Anything else is a regular expression, which may match a part.

        That does not see our own name for a tool, the last, or `^(?!Read$)` would match read_file.
        """
        if self.matcher in ("", "*"):
            return True
        if _LIST_OF_NAMES.fullmatch(self.matcher):
            return any(word in names or spelled_right(word) in names for word in re.split(r"[\s,|]+", self.matcher))
        import regex

        with suppress(TimeoutError):
            return any(regex.search(self.matcher, name, timeout=_MATCH_SECONDS) for name in names[:-1] or names)
        return True


def parse_hooks(table: object, source: str, folder: Path, needs_trust: bool, problems: Problems) -> list[Hook]:
    """A hook that is wrong costs only itself, unless it is a guard."""
    if not isinstance(table, dict):
        problems.skip(f"`hooks` in {source}", "it must map events to lists of hooks", is_guard=_GUARDING in str(table))
        return []
    if others := [event for event, groups in table.items() if event not in EVENTS and groups]:
        cause = f"the events that run hooks are {', '.join(EVENTS)}"
        is_guard = any(re.sub(r"[\W_]", "", event).lower() == _GUARDING.lower() for event in others)
        problems.skip(f"Each hook for {one_line(', '.join(others), 200)} in {source}", cause, is_guard=is_guard)
    hooks = []
    for event, matcher, entry in _entries(table, source, problems):
        try:
            written = msgspec.convert(entry, _Written, strict=False)
            if written.type != "command" and not (event == _GUARDING and needs_trust):  # that one asks instead
                raise SythoriaError(f"its type is {one_line(written.type, 20)!r}, and only type 'command' is run")
            command, condition = _checked(matcher, written, source, folder)
        except (SythoriaError, msgspec.ValidationError) as error:
            problems.skip(f"A {event} hook in {source}", error, is_guard=event == _GUARDING)
            continue
        seconds = min(written.timeout, _MOST_SECONDS)
        hook = Hook(
            event, matcher, command, seconds, condition, written.detached or written.wakes, source, folder, needs_trust
        )
        fails_closed = written.on_failure == "block" and not hook.detached and event not in STOPPING
        hooks.append(replace(hook, wakes=written.wakes, fails_closed=fails_closed, kind=one_line(written.type, 20)))
    if len(hooks) > _MOST:
        problems.skip(f"Each hook in {source}", f"there are over {_MOST}", is_guard=_GUARDING in table)
        return []
    return hooks


def _entries(table: dict[str, Any], source: str, problems: Problems) -> Iterator[tuple[str, str, object]]:
    for event in EVENTS:
        groups = table.get(event) or []
        for entry in groups if isinstance(groups, list) else [groups]:
            try:
                if isinstance(entry, dict) and "command" in entry and "hooks" not in entry:  # the short form
                    entry = {"matcher": entry.get("matcher"), "hooks": [entry]}
                group = msgspec.convert(entry, _Group)
                yield from ((event, (group.matcher or "").strip(), hook) for hook in group.hooks)
            except msgspec.ValidationError as error:
                problems.skip(f"A {event} hook in {source}", error, is_guard=event == _GUARDING)


def _checked(matcher: str, written: _Written, source: str, folder: Path) -> tuple[str, Rule | None]:
    command = written.command
    if written.args is not None:
        words = shlex.join([command, *written.args])
        command = words.replace("${CLAUDE_PROJECT_DIR}", "'\"$CLAUDE_PROJECT_DIR\"'")
    if (written.type == "command" and not written.command.strip()) or "\0" in command:
        raise SythoriaError("its command is missing, or holds a NUL character")
    if matcher != "*" and not _LIST_OF_NAMES.fullmatch(matcher):
        import regex

        try:
            regex.compile(matcher)
        except (regex.error, RecursionError, OverflowError) as error:
            raise SythoriaError(f"its matcher is not a regular expression ({error})") from error
    return command, parse_rule(written.condition, source, folder, folder) if written.condition else None
