"""`:hooks`."""

from sythoria_tui.domain.text import visible_controls
from sythoria_tui.features.command import Command, Host
from sythoria_tui.features.trust.commands import current_setup, report


async def _hooks(session: Host, _: str) -> None:
    setup = await current_setup(session)
    trust, project = session.services.setups.trust, session.chat.project
    waiting = trust.waiting(project, setup).items()
    states = {each: "off" if trust.was_declined(project, mark) else "waits for :trust" for each, mark in waiting}
    lines = [
        f"{hook.title} · {hook.source} · {states.get(hook.runnable, 'on')}\n    {visible_controls(hook.command)}"
        for hook in setup.hooks
    ] or ["There are no hooks. They are read from .claude/settings.json, plugins and config.toml."]
    for verb, rules in (("Denied", setup.deny), ("Always asks", setup.ask)):
        lines += (f"{verb}: {rule.text} · {rule.source}" for rule in rules)
    report(session, lines, setup)


COMMANDS = (Command("hooks", "", "List your hooks and permission rules", _hooks),)
