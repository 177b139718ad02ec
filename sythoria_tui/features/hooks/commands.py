"""`:hooks`."""

from sythoria_tui.domain.text import visible_controls
from sythoria_tui.features.command import Command, Host
from sythoria_tui.features.trust.commands import current_setup, report


async def _hooks(session: Host, _: str) -> None:
    setup = await current_setup(session)
    waiting = session.services.setups.trust.waiting(session.chat.project, setup)
    lines = [
        f"{hook.title} · {hook.source} · {'waits for :trust' if hook.runnable in waiting else 'on'}\n"
        f"    {visible_controls(hook.command)}"
        for hook in setup.hooks
    ] or ["There are no hooks. They are read from .claude/settings.json and config.toml."]
    for verb, rules in (("Denied", setup.deny), ("Always asks", setup.ask)):
        lines += (f"{verb}: {rule.text} · {rule.source}" for rule in rules)
    report(session, lines, setup)


COMMANDS = (Command("hooks", "", "List your hooks and permission rules", _hooks),)
