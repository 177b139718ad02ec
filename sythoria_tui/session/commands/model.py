"""Commands for the mode, the models, their usage and MCP servers."""

import asyncio
import difflib

from sythoria_tui.context.cache import savings_lines
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.model import EFFORTS, LOCAL, Effort, ModelChoice
from sythoria_tui.domain.records import Mode, Totals
from sythoria_tui.domain.text import one_line
from sythoria_tui.features.command import BadForm, Choices, Command, first_word
from sythoria_tui.providers.endpoint import resolve
from sythoria_tui.providers.presets import provider_names
from sythoria_tui.session.core import Session
from sythoria_tui.session.selection import HOST, Role, checked_mode

_ROLES: dict[str, Role] = {"plan": "plan", "agent": "agent", "summary": "summary"}
_MODES: dict[str, Mode] = {"plan": "plan", "agent": "agent"}
_LEVELS: dict[str, Effort | None] = {**{level: level for level in EFFORTS}, "default": None}


async def _mode(session: Session, name: str) -> None:
    try:
        session.switch_mode(mode := checked_mode(name.lower()))
    except UsageError as error:
        raise BadForm(str(error)) from None
    await session.chat.change()  # so that it outlasts a kill
    session.notify(f"The mode is {mode}.")


def _providers(session: Session) -> list[str]:
    return [] if session.selection.current.provider == HOST else [LOCAL, *provider_names(session.models.settings)]


def _choice(session: Session, role: Role, text: str) -> ModelChoice:
    word, rest = first_word(text)
    provider = next((name for name in _providers(session) if name.lower() == word.lower()), None)
    if provider and (rest or provider == LOCAL):
        choice = ModelChoice(provider, rest)
    else:
        choice = ModelChoice(session.selection.of(role).provider, text)
    if not choice.provider:
        raise BadForm("No provider is set up yet, so name one too.")
    if choice.provider != LOCAL and len(choice.model.split()) > 1:
        raise BadForm(f"There is no provider {word!r}, and a model's name has no spaces.")
    if choice.provider not in (LOCAL, HOST):
        resolve(session.models.settings, choice.provider)
    return choice


def _in_use(session: Session, role: Role) -> str:
    choice = session.selection.of(role)
    line = f"{role.capitalize()} model: {session.models.label(choice) or 'none'} ({choice.provider or 'no provider'})"
    if model := session.models.known(choice):
        window = session.chat.engine.budget(model, has_tools=True).window
        line += f", with a window of {window.tokens:,} tokens ({window.source})"
    return line


async def _model(session: Session, text: str) -> None:
    word, rest = first_word(text)
    role, name = (_ROLES[word.lower()], rest) if word.lower() in _ROLES else (session.selection.mode, text)
    if not name:
        session.notify("\n".join(_in_use(session, each) for each in _ROLES.values()))
    else:
        role = role if session.selection.of("agent").provider else "agent"  # the first model serves every role
        choice = _choice(session, role, name)
        session.selection.choose(role, choice)
        session.notify(_in_use(session, role))
        if choice.provider != HOST:
            await session.preferences.save_model(role, choice, session.models.settings)
        session.warm_up()


def _model_words(session: Session, given: list[str]) -> Choices:
    roles = [] if given else [(role, "the role to choose for") for role in _ROLES]
    wants_provider = not given or (len(given) == 1 and given[0] in _ROLES)
    return roles + [(name, "provider") for name in _providers(session) if wants_provider]


def _spent(totals: Totals) -> str:
    return f"{totals.input:,} in ({totals.cached:,} cached) · {totals.output:,} out · {totals.cost_text}"


async def _usage(session: Session, _: str) -> None:
    chat = session.chat
    lines = [f"Total: {_spent(chat.agent.totals)}"]
    if chat.tree.children:
        lines.append(f"Chat: {_spent(chat.record.totals)}")
        lines += [
            f"{agent.id} {agent.record.title}: {_spent(agent.record.totals)}" for agent in chat.tree.children.values()
        ]
    model = session.models.known(session.selection.current)
    lines += await asyncio.to_thread(savings_lines, chat.transcript.entries[:], model.prices if model else None)
    session.notify("\n".join(lines))


async def _effort(session: Session, text: str) -> None:
    word, rest = first_word(text.lower())
    mode, level = (_MODES[word], rest) if word in _MODES else (session.selection.mode, text.lower())
    if level and level not in _LEVELS:
        close = ["none"] if level == "off" else difflib.get_close_matches(level, _LEVELS, 1)
        step = f"Did you mean {close[0]}?" if close else f"The levels are {', '.join(_LEVELS)}."
        raise BadForm(f"There is no effort {one_line(level, 40)!r}. {step}")
    if level:
        session.selection.set_effort(mode, _LEVELS[level])
        await session.preferences.save_effort(mode, _LEVELS[level])
    plan, agent = (session.selection.of(each).effort or "the model's default" for each in _MODES.values())
    session.notify(
        f"Reasoning effort: {agent}." if plan == agent else f"Reasoning effort: {agent} in Agent, {plan} in Plan."
    )


def _effort_words(_: Session, given: list[str]) -> Choices:
    wants_level = not given or (len(given) == 1 and given[0] in _MODES)
    modes = [] if given else [(mode, "the mode to set it for") for mode in _MODES]
    return [(level, "") for level in _LEVELS if wants_level] + modes


COMMANDS = (
    Command(
        "mode",
        "plan|agent",
        "Switch mode; Plan cannot edit or run commands",
        _mode,
        lambda _, given: [] if given else [("plan", ""), ("agent", "")],
    ),
    Command(
        "model", "[plan|agent|summary] [PROVIDER] [NAME]", "Choose a model, and save the choice", _model, _model_words
    ),
    Command(
        "effort", "[plan|agent] [LEVEL]", "Set how hard the model reasons, and save the choice", _effort, _effort_words
    ),
    Command("usage", "", "Show tokens and cost, by run and in total", _usage),
)
