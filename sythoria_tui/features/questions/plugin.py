"""ask_user: a question from the chat's model to the person who is there."""

from functools import partial
from typing import Any, ClassVar

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.consent import Question
from sythoria_tui.domain.details import Answered
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.text import one_line, printable
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext, ToolOutput

_MOST_OPTIONS = 9
_LONGEST_OPTION = 300
_LONGEST_QUESTION = 4000


class _Ask(Arguments, frozen=True):
    ALIASES: ClassVar = {"choices": "options", "text": "question", "prompt": "question"}

    question: str
    options: tuple[str, ...] = ()

    @classmethod
    def reshaped(cls, given: dict[str, Any]) -> dict[str, Any]:
        match given.get("questions"):
            case [dict(only)]:
                given = {name: only[name] for name in cls.__struct_fields__ if name in only}
            case [_, _, *_]:
                raise ToolError("Ask one question in each call, as `question` with its `options`.")
        options = given.get("options")
        return {**given, "options": list(map(_label, options))} if isinstance(options, list) else given


class Questions(Plugin):
    def tools(self, agent: Agent) -> list[Tool]:
        about = "Ask the user what only they can decide."
        ask, can_ask = partial(_ask, agent), lambda: agent.services.person.ask is not None
        return (
            []
            if agent.parent
            else [Tool("ask_user", about, _Ask, "read", ask, alone=True, optional=True, useful=can_ask)]
        )


def _label(option: object) -> object:
    if not isinstance(option, dict):
        return option
    return ": ".join(str(option[name]) for name in ("label", "description") if option.get(name))


async def _ask(agent: Agent, arguments: _Ask, _: ToolContext) -> ToolOutput:
    text = printable(agent.clean(arguments.question)).strip()
    options = tuple(
        filter(None, dict.fromkeys(one_line(agent.clean(each), _LONGEST_OPTION) for each in arguments.options))
    )
    if not 0 < len(text) <= _LONGEST_QUESTION or len(options) > _MOST_OPTIONS:
        raise ToolError(
            f"Give a question of 1 to {_LONGEST_QUESTION:,} characters, and at most {_MOST_OPTIONS} options."
        )
    agent.doing("Waiting for your answer", phase="question")
    ask = agent.services.person.ask
    answer = await ask(Question(text, options)) if ask else None
    said = (
        f"The user answered: {answer}"
        if answer
        else "The user gave no answer. Decide yourself, and say what you chose."
    )
    return ToolOutput(said, details=Answered(agent.clean(answer or "")))


PLUGINS = (Questions,)
