"""Commands for what goes ahead without a question: auto, and standing grants."""

from sythoria_tui.agent.grants import in_words
from sythoria_tui.domain.text import one_line
from sythoria_tui.features.command import BadForm, Choices, Command, first_word
from sythoria_tui.features.network.plugin import Network
from sythoria_tui.session.core import Session


async def _auto(session: Session, word: str) -> None:
    gate, agent = session.gate, session.chat.agent
    if word.lower() not in ("", "on", "off"):
        raise BadForm(f"Auto is on or off, not {one_line(word, 40)!r}.")
    if word:
        gate.set_auto(word.lower() == "on")
    if not gate.auto:
        then = "--yes still allows everything, now with no sandbox" if gate.always_yes else "edits and commands ask"
        session.notify(f"Auto is off: {then}.")
        return
    confinement, notices = await session.chat.confining.attempt(agent, agent.tool_context())
    commands = ", and so do commands, inside a sandbox that reaches only allowed hosts" if confinement else ""
    in_plan = ["In Plan mode it allows nothing."] * (session.selection.mode == "plan")
    session.notify(" ".join([f"Auto is on: edits go ahead{commands}.", *in_plan, *notices]))


async def _grants(session: Session, text: str) -> None:
    grants, project = session.gate.grants, str(session.chat.project)
    action, which = first_word(text.lower())
    if action == "remove":
        numbered = {str(number): each for number, each in enumerate(grants.listed(project), 1)}
        if which not in (*numbered, "all"):
            raise BadForm(f"There is no grant {one_line(which, 40)!r}." if which else "The grant's number is missing.")
        for standing in numbered.values() if which == "all" else [numbered[which]]:
            await grants.remove(project, standing)
            session.notify(f"Removed the grant for {one_line(in_words(standing.grant), 300)}.")
        await session.chat.plugin(Network).update_ports()
    elif action:
        raise BadForm(f"A grant can be removed, and {one_line(action, 40)!r} means nothing here.")
    rows = [f"{number}. {words}" for number, words in _rows(session)]
    lines = ["Allowed without asking in this project:", *rows, ":grants remove N takes one back."] if rows else []
    settings = session.settings
    for source, hosts in (("--allow-host", settings.allow_hosts), ("[sandbox] hosts", settings.sandbox.hosts)):
        lines += [f"By {source}, sandboxed commands may reach: {one_line(', '.join(hosts), 2000)}."] * bool(hosts)
    session.notify("\n".join(lines) or "There are no standing grants in this project.")


def _rows(session: Session) -> Choices:
    return [
        (str(number), f"{one_line(in_words(each.grant), 300)} ({'saved' if each.saved else 'this session'})")
        for number, each in enumerate(session.gate.grants.listed(str(session.chat.project)), 1)
    ]


def _switch(_: Session, given: list[str]) -> Choices:
    return [] if given else [("on", "edits and sandboxed commands go ahead"), ("off", "they ask")]


def _removals(session: Session, given: list[str]) -> Choices:
    return _rows(session) if given == ["remove"] else [] if given else [("remove", "take one back")]


COMMANDS = (
    Command("auto", "[on|off]", "Allow edits, and commands inside a sandbox", _auto, _switch),
    Command("grants", "[remove N|all]", "List what is allowed without asking, or take it back", _grants, _removals),
)
