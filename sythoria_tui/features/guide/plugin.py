"""Leading a model that writes code better than calls towards a failing goal: we make the calls, and it writes the code.

The calls are stored and permitted as its own would be.
"""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.answer import Asked, ask
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.loop import Loop
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.preamble import Preambles
from sythoria_tui.context.budget import Budget
from sythoria_tui.domain.entries import AssistantMessage, Dropped, NoteToModel, Preamble, ToolResult, UserMessage
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.records import new_id
from sythoria_tui.domain.tools import Tool, ToolContext
from sythoria_tui.features.goal.plugin import Goal
from sythoria_tui.features.guide.functions import as_replacement, with_functions
from sythoria_tui.workspace.files.paths import locate, shown
from sythoria_tui.workspace.files.text import decode, with_lf
from sythoria_tui.workspace.files.whole import LARGEST_FILE, read_limited

if TYPE_CHECKING:
    from sythoria_tui.features.goal.pursuit import Pursuit

_TRIES_A_RUN, _MISSES_IN_A_ROW = 3, 3
_MOST_FILES, _MOST_NAMES = 3, 100
_FILE_NAME = lazy_re(r"(?<![\w./\\-])[\w./\\-]*\.[A-Za-z]\w*")
_TEST = lazy_re(r"(?:^|[/._-])(?:conf)?(?:test|spec)s?[/._-]", re.IGNORECASE)
_CODE_BLOCK = lazy_re(r"^```.*\n((?s:.*?))^```", re.MULTILINE)
# Some prose, one code block, and the end. A line that starts as code does must be in the block.
_GRAMMAR = r"""root ::= prose{1,14} "```" [a-z+#]{0,12} "\n" code{1,LINES} "```"
prose ::= ([^\n\t <{`a-z] | " "{1,4} "- " | "`" [^`\n]) [^\n]* "\n" "\n"?
code ::= ([^\n`] [^\n]*)? "\n"
"""
_SPARE_LINES, _MOST_LINES = 20, 300
_APPROACHES = (  # asked the same way again, it makes the same mistake
    "Explain briefly why the code gives the wrong result.",
    "Say briefly what the function must compute, and the standard way to do that. Then write it anew.",
    "Look for a small slip: an off-by-one, a wrong variable or operator, swapped operands, a missing case. Name it.",
)
_WHOLE = "Reply with the whole corrected function in one code block, which will be put in the file."


class _Rewrite(NamedTuple):
    path: str
    before: str
    after: str


class Guide(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._loop, self._goal = chat.loop, chat.plugin(Goal)

    async def take_step(self, course: Course) -> Asked | None:
        if not (pursuit := self._goal.pursuit(course.agent)):
            return None
        if not (isinstance(guidance := pursuit.leader, _Guidance) and guidance.renewals == course.renewals):
            pursuit.leader = guidance = _Guidance(pursuit, self._loop)
        return await guidance.step()


class _WithoutTools(Struct, frozen=True):
    preambles: Preambles

    async def next_for(self, agent: Agent, model: str, budget: Budget) -> tuple[Preamble, dict[str, Tool]]:
        preamble, tools = await self.preambles.next_for(agent, model, budget)
        return replace(preamble, tools=()), tools

    def takes_no_tools(self, model: str) -> None:
        self.preambles.takes_no_tools(model)


class _Guidance:
    """For one request of the user's. Where it cannot help, it steps aside for good, and the model gets the tools.

    Each try starts afresh: shown its own failed code, such a model only makes that worse.
    """

    def __init__(self, pursuit: "Pursuit", loop: Loop) -> None:
        self.renewals = pursuit.course.renewals
        self._agent, self._pursuit, self._loop = pursuit.course.agent, pursuit, loop
        self._files: list[str] | None = None  # none are left once it has stepped aside
        self._calls: set[str] = set()  # those whose results are not looked at yet
        self._stopped_with: Asked | None = None  # the answer whose edit is being made
        self._rewrites: list[_Rewrite] = []  # several, if a hook sent the model on
        self._try_from: int | None = None  # the first message of the try in progress
        self._tries = self._misses = 0

    @property
    def leads(self) -> bool:
        return bool(self._files)

    @property
    def _failures(self) -> str:
        return self._pursuit.last.failures if self._pursuit.last else ""

    async def failed(self) -> bool:
        await self._take_back()
        return bool(self._files and self._tries % min(_TRIES_A_RUN, self._agent.spec.max_steps))

    async def step(self) -> Asked | None:
        agent = self._agent
        if not (self._failures and {"read_file", "edit_file"} <= agent.rights.permitted().keys()):
            self._step_aside()
        if self._files is None:
            model = await agent.model()
            room = model.window.tokens // 2
            self._files = await asyncio.to_thread(self._suspects, agent.tool_context(), room) if model.guided else []
            if self._files:
                return await self._call("read_file", [{"path": name} for name in self._files])
        if self._a_call_failed():
            self._step_aside()
        if not self._files:
            return None
        asked, self._stopped_with = self._stopped_with, None
        return asked or await self._try(self._files)

    async def _take_back(self) -> None:
        """After the goal has failed: undoes the try's edit, and leaves the try out of later requests."""
        agent, first, rewrites = self._agent, self._try_from, self._rewrites
        self._try_from, self._rewrites = None, []
        if first is None:
            return
        for rewrite in reversed(rewrites):
            undoing = await self._edit(rewrite.path, rewrite.after, rewrite.before)
            await self._loop.pipeline.dispatch(agent, undoing.answer.calls, undoing.tools, self._pursuit.course.repeats)
            if self._a_call_failed():
                return self._step_aside()
            await agent.remark(f"That try did not meet the goal, and {rewrite.path} is as it was.")
        view, told = agent.transcript.view, self._pursuit.told
        since = view.between(first, view.end)
        news = {message.seq for message in since if isinstance(message, NoteToModel) and message.delivers} - {told}
        group = tuple(message.seq for message in since if message.seq not in news)
        await agent.transcript.append(Dropped(group=group, by_user=False))
        if self._misses == _MISSES_IN_A_ROW:
            self._step_aside()

    def _step_aside(self) -> None:
        self._files, self._try_from = [], None

    async def _try(self, files: list[str]) -> Asked:
        agent = self._agent
        texts = await asyncio.to_thread(_texts, files, agent.tool_context())
        lines = min(sum(text.count("\n") for text in texts.values()) + _SPARE_LINES, _MOST_LINES)
        (note,) = await agent.transcript.append(
            NoteToModel(text=f"[{_APPROACHES[self._tries % len(_APPROACHES)]} {_WHOLE}]")
        )
        self._try_from, self._tries = self._try_from or note.seq, self._tries + 1
        form = {"grammar": _GRAMMAR.replace("LINES", str(lines))}  # in llama.cpp's GBNF
        asked = await ask(agent, _WithoutTools(self._loop.preambles), allow_calls=False, extra_body=form)
        block = _CODE_BLOCK.search(asked.answer.text) if asked.answer.stop == "done" else None
        rewrite = _placed(block[1], texts) if block else None
        self._misses = 0 if rewrite else self._misses + 1
        if not rewrite or rewrite.before == rewrite.after:
            return asked
        self._stopped_with = asked
        self._rewrites.append(rewrite)
        return await self._edit(*rewrite)

    async def _edit(self, path: str, before: str, after: str) -> Asked:
        old, new = as_replacement(before, after)
        return await self._call("edit_file", [{"path": path, "old": old, "new": new}])

    async def _call(self, tool: str, arguments: Sequence[dict[str, str]]) -> Asked:
        calls = tuple(ToolCall(f"call_{new_id(6)}", tool, json.dumps(each, ensure_ascii=False)) for each in arguments)
        self._calls, message = {call.id for call in calls}, AssistantMessage(calls=calls)
        await self._agent.transcript.append(message)
        return Asked(message, self._agent.rights.permitted(), "")

    def _a_call_failed(self) -> bool:
        calls, self._calls = self._calls, set()
        results = (
            entry for entry in self._agent.transcript.entries[self._agent.turn :] if isinstance(entry, ToolResult)
        )
        return any(result.call_id in calls and (result.is_error or result.denied) for result in results)

    def _suspects(self, context: ToolContext, room: int) -> list[str]:
        """The files that the user or the failure names, within `room` bytes. Never the check itself, or a test."""
        said = (entry.text for entry in reversed(self._agent.transcript.entries) if isinstance(entry, UserMessage))
        names = dict.fromkeys(_FILE_NAME.findall(f"{next(said, '')}\n{self._failures}"))
        check = self._pursuit.check
        found: dict[str, None] = {}
        for name in list(names)[:_MOST_NAMES]:
            with suppress(SythoriaError, OSError):
                path = locate(name, context, writing=True)
                name, size = shown(path, context), path.stat().st_size
                is_check = _TEST.search(name) or (check and check.holds(name))
                if path.is_file() and size <= room and not (name in found or is_check):
                    found[name], room = None, room - size
        return list(found)[:_MOST_FILES]


def _texts(files: Sequence[str], context: ToolContext) -> dict[str, str]:
    texts = {}
    for name in files:
        with suppress(SythoriaError, OSError):
            texts[name] = with_lf(decode(read_limited(locate(name, context), LARGEST_FILE), context.legacy_encoding))
    return texts


def _placed(code: str, texts: dict[str, str]) -> _Rewrite | None:
    """None unless the code has its place in exactly one file."""
    rewrites = [_Rewrite(name, text, after) for name, text in texts.items() if (after := with_functions(text, code))]
    return rewrites[0] if len(rewrites) == 1 else None


PLUGINS = (Guide,)
