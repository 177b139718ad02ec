""":allow-host, for a host that no question can offer, such as a database on this machine."""

from sythoria_tui.agent.grants import in_words
from sythoria_tui.domain.hosts import REGISTRIES, checked_entry
from sythoria_tui.domain.settings import Grants
from sythoria_tui.features.command import BadForm, Choices, Command, Host, first_word
from sythoria_tui.features.network.plugin import Network


async def _allow(host: Host, text: str) -> None:
    entry, span = first_word(text)
    if not entry:
        raise BadForm("The host is missing.")
    if span.strip().lower() not in ("", "always"):
        raise BadForm("Give one host at a time.")
    grant = Grants(network=(checked_entry(entry),))
    await host.chat.gate.grants.add(str(host.chat.project), grant, save=bool(span))
    faults = await host.plugin(Network).update_ports()
    lasts = "always in this project" if span else "until you quit"
    host.notify(" ".join([f"A grant now allows {in_words(grant)}, {lasts}.", *faults]))


def _choices(_: Host, given: list[str]) -> Choices:
    if not given:
        return [(REGISTRIES, "package registries and your mirrors")]
    return [("always", "save it for this project")] * (len(given) == 1)


COMMANDS = (Command("allow-host", "HOST[:PORT] [always]", "Let sandboxed commands reach a host", _allow, _choices),)
