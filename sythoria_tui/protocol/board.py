"""What the board's forms ask of the engine."""

from sythoria_tui.protocol.requests import Request


class StartTeam(Request[None], frozen=True):
    name: str
    plan: str
    specialists: tuple[tuple[str, str], ...]  # each one's name and prompt


class AgentFiles(Request[list[tuple[str, str]]], frozen=True):
    """The name and description of each of the user's agents."""


class EditItem(Request[None], frozen=True, kw_only=True):
    team: str
    item: str
    title: str
    prompt: str
    check: str
    after: tuple[str, ...]  # ids or titles
