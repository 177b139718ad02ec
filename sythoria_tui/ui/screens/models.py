"""First-run setup, and choosing a model."""

from collections.abc import Awaitable, Callable

from sythoria_tui.domain.model import Offer
from sythoria_tui.domain.text import compact_number
from sythoria_tui.protocol.requests import AddProvider, Models, Offers, Providers
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.parts.text import label
from sythoria_tui.ui.screens.dialogs import Ask
from sythoria_tui.ui.screens.picker import Choice, Picker

_ROLES = {"agent": "Agent mode", "plan": "Plan mode", "summary": "summaries"}
_ANOTHER_PROVIDER = " "  # no model has this name
_WAYS: list[Choice[Offer | str]] = [
    Choice(
        "local",
        "The built-in model",
        "no key, no server",
        "Downloaded once and run on this machine. A tiny model is for trying things out, not for real work.",
    ),
    Choice("server", "A server's URL", "", "Any OpenAI-compatible server, such as vLLM, llama.cpp or LM Studio."),
    Choice("key", "An API key", "", "OpenAI, Anthropic, OpenRouter, Gemini and others. Kept in the system keyring."),
]


class ModelPicker(Picker[str]):
    BINDINGS = [key("tab", "next_role", "Agent, Plan or summaries")]

    def __init__(self, app: Host, provider: str, role: str) -> None:
        async def models() -> list[Choice[str]]:
            return [
                Choice(model.id, model.id, _about(model.window, model.id == app.link.status.model))
                for model in await app.link.ask(Models(provider))
            ]

        other = [Choice(_ANOTHER_PROVIDER, "Another provider…")]
        super().__init__("", other, more=models, typed=lambda name: Choice(name, name, "use this name as typed"))
        self.role, self._provider = role, provider
        self._retitle()

    def action_next_role(self) -> None:
        roles = list(_ROLES)
        self.role = roles[(roles.index(self.role) + 1) % len(roles)]
        self._retitle()

    def _retitle(self) -> None:
        self.box.border_title = label(f"Model for {_ROLES[self.role]} · {self._provider}")


def _about(window: int | None, in_use: bool) -> str:
    return " · ".join(filter(None, ["in use" if in_use else "", f"{compact_number(window)} window" if window else ""]))


async def choose_model(app: Host, role: str) -> None:
    status = app.link.status
    role = role or status.mode
    if not status.provider or not await _pick_model(app, status.provider, role):
        await set_up(app, role)


async def set_up(app: Host, role: str = "agent") -> None:
    """Leads from nothing to a model. Esc goes one step back."""

    async def found() -> list[Choice[Offer | str]]:
        return [Choice(offer, offer.label, "found on this machine") for offer in await app.link.ask(Offers())]

    while True:
        explanation = "Where should answers come from? The choice is saved, and :model changes it."
        way = await app.ask(Picker("Set up a model", _WAYS, explanation=explanation, more=found))
        if way is None:
            if not app.link.status.model:
                app.main.say("No model is set up yet. Type :model to choose one.")
            return
        if way == "local":
            await app.link.command(f":model {role} local")
            return
        if isinstance(way, Offer):
            provider: str | None = way.provider
            if way.base_url:
                await app.link.ask(AddProvider(way.provider, way.base_url, ""))
        else:
            provider = await (_add_server(app) if way == "server" else _add_key(app))
        if provider and await _pick_model(app, provider, role, backing_out_ends=False):
            return


async def _pick_model(app: Host, provider: str, role: str, backing_out_ends: bool = True) -> bool:
    """Whether the user is done, and does not want another provider."""
    picker = ModelPicker(app, provider, role)
    name = await app.ask(picker)
    if name is None:
        return backing_out_ends
    return name != _ANOTHER_PROVIDER and await app.link.command(f":model {picker.role} {provider} {name}")


async def _add_server(app: Host) -> str | None:
    url = await app.ask(Ask("The server's URL", "For example http://localhost:8000/v1", accept=_saver(app, "custom")))
    if url is None:
        return None
    question = Ask(
        "The server's key",
        "Leave it empty if none is needed.",
        optional=True,
        secret=True,
        accept=_saver(app, "custom", url),
    )
    return None if await app.ask(question) is None else "custom"


async def _add_key(app: Host) -> str | None:
    names = [name for name in await app.link.ask(Providers()) if name not in ("local", "custom")]
    provider = await app.ask(Picker("Whose key is it?", [Choice(name, name) for name in names]))
    if provider is None:
        return None
    explanation = f"It is sent to {provider} alone. Leave it empty to use the key that is already set."
    question = Ask(f"The key for {provider}", explanation, optional=True, secret=True, accept=_saver(app, provider, ""))
    return None if await app.ask(question) is None else provider


def _saver(app: Host, provider: str, url: str | None = None) -> Callable[[str], Awaitable[bool]]:
    """Saves what was typed: the URL if there is none yet, else the key."""

    async def save(text: str) -> bool:
        if text:
            await app.link.ask(AddProvider(provider, *((text, "") if url is None else (url, text))))
        return True

    return save
